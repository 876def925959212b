package guard

import (
	"cmp"
	"context"
	"database/sql"
	"slices"

	"belay/audit"
	"belay/internal/store"
)

// Setting names what a switch does.
type Setting string

// The settings of a connection.
const (
	SwitchOff      Setting = "off"
	SwitchAuto     Setting = "auto-approve"
	SwitchSimulate Setting = "simulate"
)

// Switch is one setting of a connection, or of one of its tools.
type Switch struct {
	Setting    Setting `json:"setting"`
	Connection string  `json:"connection"`
	Tool       string  `json:"tool,omitempty"`    // empty for the whole connection
	Version    string  `json:"version,omitempty"` // the definition of the tool that is auto-approved
}

// switched reports whether a setting holds, for the tool or its whole connection, from either source.
func (b *Rulebook) switched(s Switch) bool {
	return b.switches[s] || b.switches[Switch{Setting: s.Setting, Connection: s.Connection}] || b.inFile(s)
}

func (b *Rulebook) inFile(s Switch) bool {
	settings := b.config.Connections[s.Connection]
	if s.Connection == BrowserConnection {
		settings.Off, settings.Simulate = b.config.Browser.Off, b.config.Browser.Simulate
	}
	switch s.Setting {
	case SwitchOff:
		return names(settings.Off, s.Connection, s.Tool)
	case SwitchAuto:
		return slices.Contains(settings.AutoApprove, "all") || names(settings.AutoApprove, s.Connection, s.Tool)
	default:
		return settings.Simulate
	}
}

func (s Switch) normal() Switch {
	if s.Setting != SwitchAuto || s.Tool == "" {
		s.Version = ""
	}
	return s
}

// Switched reports whether a setting holds, and whether belay.yaml sets it, in which case only the file can clear it.
func (g *Guard) Switched(s Switch) (on, inFile bool) {
	book := g.Rulebook()
	return book.switched(s.normal()), book.inFile(s)
}

// SetSwitch stores a setting. Anyone may tighten; loosening takes a lead or an owner.
func (g *Guard) SetSwitch(ctx context.Context, p Person, s Switch, on bool) error {
	s = s.normal()
	needs := Member
	if on == (s.Setting == SwitchAuto) {
		needs = Lead
	}
	if err := cmp.Or(p.may(needs, "loosen a connection's settings"), g.Rulebook().checkSwitch(s, on)); err != nil {
		return err
	}
	return g.storeSwitch(ctx, p.Name, s, on)
}

func (g *Guard) storeSwitch(ctx context.Context, actor string, s Switch, on bool) error {
	id := toJSON([]string{string(s.Setting), s.Connection, s.Tool})
	entry := audit.Entry{Event: "switch.cleared", Actor: actor, Connection: s.Connection, Tool: s.Tool, Subject: string(s.Setting)}
	if on {
		entry.Event = "switch.set"
	}
	return g.changeStored(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM switches WHERE id = $1`, id); err != nil || !on {
			return err
		}
		return store.ChangeOne(ctx, tx, `INSERT INTO switches (id, body) VALUES ($1, $2)`, id, toJSON(s))
	}, entry)
}

func (b *Rulebook) checkSwitch(s Switch, on bool) error {
	_, configured := b.config.Connections[s.Connection]
	switch {
	case !configured && s.Connection != BrowserConnection && s.Connection != OwnConnection:
		return Problemf(ErrNotFound, "there is no connection %q", s.Connection)
	case !slices.Contains([]Setting{SwitchOff, SwitchAuto, SwitchSimulate}, s.Setting):
		return Problemf(ErrInvalid, "a setting is off, auto-approve or simulate, not %q", s.Setting)
	case s.Setting == SwitchAuto && !configured:
		return Problemf(ErrInvalid, "%s has no auto-approval", s.Connection)
	case s.Setting == SwitchSimulate && s.Tool != "":
		return Problemf(ErrInvalid, "simulation holds for a whole connection, not for one tool")
	case !on && b.inFile(s):
		return Problemf(ErrInvalid, "belay.yaml sets this: change it there")
	case !on && s.Tool != "" && b.switches[Switch{Setting: s.Setting, Connection: s.Connection}]:
		return Problemf(ErrInvalid, "this is set for the whole connection: clear that first")
	}
	return nil
}
