package guard

import (
	"cmp"
	"fmt"
	"slices"
)

// Ruling is what a verdict says to do. The zero value refuses.
type Ruling string

// The rulings.
const (
	Refuse   Ruling = ""
	Simulate Ruling = "simulate"
	Skip     Ruling = "skip" // it would ask, and nobody is there
	Ask      Ruling = "ask"
	Allow    Ruling = "allow"
)

func (r Ruling) String() string { return cmp.Or(string(r), "refuse") }

// MarshalText spells out the zero value.
func (r Ruling) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText takes any word that it does not know for a refusal.
func (r *Ruling) UnmarshalText(text []byte) error {
	if *r = Ruling(text); !slices.Contains([]Ruling{Simulate, Skip, Ask, Allow}, *r) {
		*r = Refuse
	}
	return nil
}

// The rows of the verdict table. The first that fits wins.
const (
	rowRefused = iota + 1
	rowSimulated
	rowDemanded
	rowAlwaysAsks
	rowCheckpoint
	rowRead
	rowStanding
	rowOther
)

// Verdict says what happens to an action, and why.
type Verdict struct {
	Ruling Ruling   `json:"ruling"`
	Row    int      `json:"row"`
	Reason string   `json:"reason"`
	Rule   string   `json:"rule,omitempty"`  // the name of the rule that decided
	Grant  string   `json:"grant,omitempty"` // the id of the standing approval that decided
	Needs  Role     `json:"needs,omitempty"` // the lowest role that can approve
	Advice []string `json:"advice,omitempty"`

	ground string // stands in for Reason in the audit log, where Reason may quote a value
}

var rowNames = [...]string{"", "refused", "simulation", "a rule demands", "always asks", "checkpoint", "reads", "standing approval", "anything else"}

// String gives the verdict in a line.
func (v Verdict) String() string {
	text := fmt.Sprintf("%s, by row %d (%s): %s", v.Ruling, v.Row, rowNames[min(max(v.Row, 0), rowOther)], v.Reason)
	if v.Grant != "" {
		text += " (" + v.Grant + ")"
	}
	return text
}

// trial is one action on its way down the table.
type trial struct {
	book *Rulebook
	room *roomBook
	Situation
	Facts
	policies []policy // each must agree
}

// Judge returns the verdict on an action. It is pure, and its time does not grow with sites or grants.
func (b *Rulebook) Judge(s Situation, f Facts) Verdict { return b.judge(s, f, b.rules) }

func (b *Rulebook) judge(s Situation, f Facts, rules []compiledRule) Verdict {
	room, ok := b.rooms[s.Room]
	if !ok {
		return decided(Refuse, rowRefused, fmt.Sprintf("there is no room %q in belay.yaml", s.Room))
	}
	t := trial{book: b, room: room, Situation: s, Facts: f, policies: []policy{room.policy, *cmp.Or(s.began, &room.policy)}}
	if v, refused := t.refusal(); refused {
		return v
	}
	byRules := applyRules(rules, s, f)
	if byRules.Row == rowRefused {
		return byRules
	}
	v := t.alone(t.rest(byRules))
	v.Advice = byRules.Advice
	return v
}

func decided(ruling Ruling, row int, reason string) Verdict {
	return Verdict{Ruling: ruling, Row: row, Reason: reason}
}

// quoting is for a reason that the action's describer wrote.
func quoting(ruling Ruling, row int, reason, ground string) Verdict {
	return Verdict{Ruling: ruling, Row: row, Reason: reason, ground: ground}
}

func (t *trial) changes() bool { return t.Effect != Reads }

// refusal is row 1, but for the rules.
func (t *trial) refusal() (Verdict, bool) {
	refuse := func(format string, args ...any) (Verdict, bool) {
		return decided(Refuse, rowRefused, fmt.Sprintf(format, args...)), true
	}
	switch {
	case t.Forbidden != "":
		return quoting(Refuse, rowRefused, t.Forbidden, "it is never allowed"), true
	case t.Connection != BrowserConnection && t.Connection != OwnConnection && !slices.Contains(t.room.Uses, t.Connection):
		return refuse("this run may not use the connection %q", t.Connection)
	case t.book.switched(Switch{Setting: SwitchOff, Connection: t.Connection, Tool: t.Tool}):
		return refuse("%s is switched off", cmp.Or(t.Tool, t.Connection))
	case t.ReadOnly && t.changes():
		return refuse("this run is read-only, and the action would change something")
	}
	for _, p := range t.policies {
		if listed(p.Refuse, t.Tool) {
			return refuse("the policy %q refuses %s", p.name, t.Tool)
		}
		if t.changes() && p.barsChanges(t.Tool) {
			return refuse("the policy %q only reads, and the action would change something", p.name)
		}
	}
	if t.NeedsOwner != "" && t.Unattended != "" {
		return quoting(Refuse, rowRefused, t.NeedsOwner, "an unattended run may not do it"), true
	}
	return Verdict{}, false
}

// rest is rows 2 to 8.
func (t *trial) rest(byRules Verdict) Verdict {
	if t.changes() && t.book.switched(Switch{Setting: SwitchSimulate, Connection: t.Connection}) {
		return decided(Simulate, rowSimulated, fmt.Sprintf("the connection %q is in simulation", t.Connection))
	}
	if !t.Covered.AtLeast(byRules.Needs) {
		return byRules
	}
	if t.Covered != "" {
		return decided(Allow, rowStanding, "it is part of an approved action")
	}
	if t.AlwaysAsks != "" {
		return quoting(Ask, rowAlwaysAsks, t.AlwaysAsks, "it always asks")
	}
	if reason := t.alwaysAsks(); reason != "" {
		return decided(Ask, rowAlwaysAsks, reason)
	}
	if t.Effect == Checkpoint && !t.automatic(func(p policy) bool { return p.Base == autonomous }) {
		return decided(Ask, rowCheckpoint, "it is a checkpoint")
	}
	switch t.Effect {
	case Reads:
		return decided(Allow, rowRead, "it only reads")
	case KeepsInside:
		return decided(Allow, rowRead, "it stays inside belay")
	default:
		return t.standing()
	}
}

// classified leaves out commands, which may do anything: rm would be a way around the card for deleting.
var classified = []Effect{Reads, KeepsInside, Changes, Overwrites, Deletes, Sends, MovesMoney, Checkpoint}

// alwaysAsks holds whatever the describer says, so that its mistake cannot lift row 4.
func (t *trial) alwaysAsks() string {
	inRoom := t.Room != ""
	switch {
	case t.Effect == MovesMoney:
		return "it moves money"
	case t.Connection == BrowserConnection && t.changes():
		return "it may change something on the site"
	case inRoom && t.Effect == Deletes:
		return "deleting always asks in a room"
	case inRoom && t.Effect == Overwrites:
		return "overwriting always asks in a room"
	case inRoom && !slices.Contains(classified, t.Effect):
		return "belay cannot tell what it does, which always asks in a room"
	}
	for _, p := range t.policies {
		if listed(p.Ask, t.Tool) && !t.pageLoad() {
			return fmt.Sprintf("the policy %q asks every time for %s", p.name, t.Tool)
		}
	}
	return ""
}

// automatic reports whether the person's switch, or else every policy, lets the run go on by itself.
func (t *trial) automatic(lets func(policy) bool) bool {
	if t.Mode != "" {
		return t.Mode == Automatic
	}
	return lets(t.policies[0]) && lets(t.policies[1])
}

// standing is rows 7 and 8.
func (t *trial) standing() Verdict {
	grant := t.room.always[toolUse{t.Connection, t.Tool, t.Account}]
	forJob := t.Job != "" || t.Door == doorJob
	switch {
	case grant != nil && grant.Version == t.Version && (grant.Jobs || !forJob) && t.Effect != RunsCommand:
		v := decided(Allow, rowStanding, grant.By+" always allows it")
		v.Grant = grant.ID
		return v
	case t.Trusted:
		return decided(Allow, rowStanding, "a person trusts this run")
	case t.Room == "" && t.book.switched(Switch{Setting: SwitchAuto, Connection: t.Connection, Tool: t.Tool, Version: t.Version}):
		return decided(Allow, rowStanding, fmt.Sprintf("the connection %q approves it automatically", t.Connection))
	case t.Mode == Automatic:
		return decided(Allow, rowStanding, "a person switched this run to automatic")
	case t.automatic(func(p policy) bool { return p.frees(t.Tool) }):
		return decided(Allow, rowStanding, fmt.Sprintf("the policy %q allows it", t.room.policy.name))
	}
	return decided(Ask, rowOther, "nothing allows it without asking")
}

// alone turns a question into what a run does when nobody can answer.
func (t *trial) alone(v Verdict) Verdict {
	switch {
	case v.Ruling != Ask || t.Unattended == "" || t.Unattended == unattendedPark || t.Watched:
	case v.Row == rowOther && t.book.goesOnAlone(t.Situation):
		v.Ruling, v.Reason = Allow, "nobody is there, and belay.yaml says unattended: allow"
	default:
		v.Ruling = Skip
	}
	return v
}

func (b *Rulebook) goesOnAlone(s Situation) bool {
	return s.Unattended == unattendedAllow && s.Mode != Asking && allowsUnattended(b.config, s.Room, s.Job)
}
