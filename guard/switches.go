package guard

import (
	"context"
	"database/sql"
	"errors"

	"belay/audit"
	"belay/guard/policy"
	"belay/internal/store"
)

// Switched reports whether a setting holds, and whether belay.yaml sets it, in which case only the file can clear it.
func (g *Guard) Switched(s policy.Switch) (on, inFile bool) {
	book := g.Rulebook()
	return book.Switched(s.Normal()), book.InFile(s)
}

// SetSwitch stores a setting. Anyone may tighten; loosening takes a lead or an owner.
func (g *Guard) SetSwitch(ctx context.Context, p Person, s policy.Switch, on bool) error {
	s = s.Normal()
	needs := Member
	if on == (s.Setting == policy.SwitchAuto) {
		needs = Lead
	}
	if err := p.may(needs, "loosen a connection's settings"); err != nil {
		return err
	}
	if err := g.Rulebook().CheckSwitch(s, on); errors.Is(err, policy.ErrNoConnection) {
		return Problemf(ErrNotFound, "%v", err)
	} else if err != nil {
		return Problemf(ErrInvalid, "%v", err)
	}
	return g.storeSwitch(ctx, p.Name, s, on)
}

func (g *Guard) storeSwitch(ctx context.Context, actor string, s policy.Switch, on bool) error {
	id := store.JSON([]string{string(s.Setting), s.Connection, s.Tool})
	entry := audit.Entry{Event: "switch.cleared", Actor: actor, Connection: s.Connection, Tool: s.Tool, Subject: string(s.Setting)}
	if on {
		entry.Event = "switch.set"
	}
	return g.changeStored(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM switches WHERE id = $1`, id); err != nil || !on {
			return err
		}
		return store.ChangeOne(ctx, tx, `INSERT INTO switches (id, body) VALUES ($1, $2)`, id, store.JSON(s))
	}, entry)
}
