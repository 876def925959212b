package policy

import (
	"errors"
	"fmt"
	"slices"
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

// Switched reports whether a setting holds, for the tool or its whole connection, from either source.
func (b *Rulebook) Switched(s Switch) bool {
	return b.switches[s] || b.switches[Switch{Setting: s.Setting, Connection: s.Connection}] || b.InFile(s)
}

// InFile reports whether belay.yaml sets it.
func (b *Rulebook) InFile(s Switch) bool {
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

// Normal drops a version where it does not count.
func (s Switch) Normal() Switch {
	if s.Setting != SwitchAuto || s.Tool == "" {
		s.Version = ""
	}
	return s
}

// ErrNoConnection is the cause when a switch names a connection that belay.yaml does not have.
var ErrNoConnection = errors.New("there is no connection")

// CheckSwitch says why a switch cannot be set or cleared in the inbox, if it cannot.
func (b *Rulebook) CheckSwitch(s Switch, on bool) error {
	_, configured := b.config.Connections[s.Connection]
	switch {
	case !configured && s.Connection != BrowserConnection && s.Connection != OwnConnection:
		return fmt.Errorf("%w %q", ErrNoConnection, s.Connection)
	case !slices.Contains([]Setting{SwitchOff, SwitchAuto, SwitchSimulate}, s.Setting):
		return fmt.Errorf("a setting is off, auto-approve or simulate, not %q", s.Setting)
	case s.Setting == SwitchAuto && !configured:
		return fmt.Errorf("%s has no auto-approval", s.Connection)
	case s.Setting == SwitchSimulate && s.Tool != "":
		return errors.New("simulation holds for a whole connection, not for one tool")
	case !on && b.InFile(s):
		return errors.New("belay.yaml sets this: change it there")
	case !on && s.Tool != "" && b.switches[Switch{Setting: s.Setting, Connection: s.Connection}]:
		return errors.New("this is set for the whole connection: clear that first")
	}
	return nil
}
