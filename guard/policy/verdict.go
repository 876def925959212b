package policy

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
	RowRefused = iota + 1
	RowSimulated
	RowDemanded
	RowAlwaysAsks
	RowCheckpoint
	RowRead
	RowStanding
	RowOther
)

// Verdict says what happens to an action, and why.
type Verdict struct {
	Ruling Ruling   `json:"ruling"`
	Row    int      `json:"row"`
	Reason string   `json:"reason"`
	Rule   string   `json:"rule,omitempty"` // the name of the rule that decided
	Broken *Broken  `json:"-"`
	Grant  string   `json:"grant,omitempty"` // the id of the standing approval that decided
	Needs  Role     `json:"needs,omitempty"` // the lowest role that can approve
	Advice []string `json:"advice,omitempty"`

	Ground string `json:"-"` // stands in for Reason in the audit log, where Reason may quote a value
}

// Liftable reports whether a standing approval, or trust in the run, could stand in for asking.
func (v Verdict) Liftable() bool { return v.Row > RowCheckpoint }

var rowNames = [...]string{"", "refused", "simulation", "a rule demands", "always asks", "checkpoint", "reads", "standing approval", "anything else"}

// String gives the verdict in a line.
func (v Verdict) String() string {
	text := fmt.Sprintf("%s, by row %d (%s): %s", v.Ruling, v.Row, rowNames[min(max(v.Row, 0), RowOther)], v.Reason)
	if v.Grant != "" {
		text += " (" + v.Grant + ")"
	}
	return text
}

// evaluation is one action on its way down the table.
type evaluation struct {
	book *Rulebook
	room *roomBook
	Situation
	Facts
	policies []Named // each must agree
}

// Judge returns the verdict on an action. It is pure, and its time does not grow with sites or grants.
func (b *Rulebook) Judge(s Situation, f Facts) Verdict { return b.judge(s, f, b.rules) }

// JudgeWithoutRules is for a call that has not been described yet, of which a rule would see too little.
func (b *Rulebook) JudgeWithoutRules(s Situation, f Facts) Verdict { return b.judge(s, f, nil) }

func (b *Rulebook) judge(s Situation, f Facts, rules []compiledRule) Verdict {
	room, ok := b.rooms[s.Room]
	if !ok {
		return decided(Refuse, RowRefused, fmt.Sprintf("there is no room %q in belay.yaml", s.Room))
	}
	t := evaluation{book: b, room: room, Situation: s, Facts: f, policies: []Named{room.policy, *cmp.Or(s.Began, &room.policy)}}
	if v, refused := t.refusal(); refused {
		return v
	}
	byRules := applyRules(rules, s, f)
	if byRules.Row == RowRefused {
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
	return Verdict{Ruling: ruling, Row: row, Reason: reason, Ground: ground}
}

func (t *evaluation) changes() bool { return t.Effect != Reads }

// refusal is row 1, but for the rules.
func (t *evaluation) refusal() (Verdict, bool) {
	refuse := func(format string, args ...any) (Verdict, bool) {
		return decided(Refuse, RowRefused, fmt.Sprintf(format, args...)), true
	}
	switch {
	case t.Forbidden != "":
		return quoting(Refuse, RowRefused, t.Forbidden, "it is never allowed"), true
	case t.Connection != BrowserConnection && t.Connection != OwnConnection && !slices.Contains(t.room.Uses, t.Connection):
		return refuse("this run may not use the connection %q", t.Connection)
	case t.book.Switched(Switch{Setting: SwitchOff, Connection: t.Connection, Tool: t.Tool}):
		return refuse("%s is switched off", cmp.Or(t.Tool, t.Connection))
	case t.ReadOnly && t.changes():
		return refuse("this run is read-only, and the action would change something")
	}
	for _, p := range t.policies {
		if listed(p.Refuse, t.Tool) {
			return refuse("the policy %q refuses %s", p.Name, t.Tool)
		}
		if t.changes() && p.barsChanges(t.Tool) {
			return refuse("the policy %q only reads, and the action would change something", p.Name)
		}
	}
	if t.NeedsOwner != "" && t.Unattended != "" {
		return quoting(Refuse, RowRefused, t.NeedsOwner, "an unattended run may not do it"), true
	}
	return Verdict{}, false
}

// rest is rows 2 to 8.
func (t *evaluation) rest(byRules Verdict) Verdict {
	if t.changes() && t.book.Switched(Switch{Setting: SwitchSimulate, Connection: t.Connection}) {
		return decided(Simulate, RowSimulated, fmt.Sprintf("the connection %q is in simulation", t.Connection))
	}
	if !t.Covered.AtLeast(byRules.Needs) {
		return byRules
	}
	if t.Covered != "" {
		return decided(Allow, RowStanding, "it is part of an approved action")
	}
	if t.Permit != "" && t.permitCovers() {
		v := decided(Allow, RowStanding, "its step has a permit")
		v.Grant = t.Permit
		return v
	}
	if t.AlwaysAsks != "" {
		return quoting(Ask, RowAlwaysAsks, t.AlwaysAsks, "it always asks")
	}
	if reason := t.alwaysAsks(); reason != "" {
		return decided(Ask, RowAlwaysAsks, reason)
	}
	if t.Effect == Checkpoint && !t.automatic(Named.Autonomous) {
		return decided(Ask, RowCheckpoint, "it is a checkpoint")
	}
	switch t.Effect {
	case Reads:
		if t.Kind == KindHost {
			return decided(Allow, RowRead, "the program may connect to it")
		}
		if t.FreedBy != "" {
			return quoting(Allow, RowRead, "it only reads, by "+t.FreedBy, "a site's entry or a person's mark says that it only reads")
		}
		return decided(Allow, RowRead, "it only reads")
	case KeepsInside:
		return decided(Allow, RowRead, "it stays inside belay")
	default:
		return t.standing()
	}
}

// classified leaves out commands, which may do anything: rm would be a way around the card for deleting.
var classified = []Effect{Reads, KeepsInside, Changes, Overwrites, Deletes, Sends, MovesMoney, Checkpoint}

// alwaysAsks holds whatever the describer says, so that its mistake cannot lift row 4.
func (t *evaluation) alwaysAsks() string {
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
		if listed(p.Ask, t.Tool) && !t.PageLoad() {
			return fmt.Sprintf("the policy %q asks every time for %s", p.Name, t.Tool)
		}
	}
	return ""
}

// automatic reports whether the person's switch, or else every policy, lets the run go on by itself.
func (t *evaluation) automatic(lets func(Named) bool) bool {
	if t.Mode != "" {
		return t.Mode == Automatic
	}
	return lets(t.policies[0]) && lets(t.policies[1])
}

// standing is rows 7 and 8.
func (t *evaluation) standing() Verdict {
	grant := t.room.always[toolUse{t.Connection, t.Tool, t.Account}]
	forJob := t.Job != "" || t.Door == DoorJob
	switch {
	case grant != nil && grant.Version == t.Version && (grant.Jobs || !forJob) && t.Effect != RunsCommand:
		v := decided(Allow, RowStanding, grant.By+" always allows it")
		v.Grant = grant.ID
		return v
	case t.Trusted:
		return decided(Allow, RowStanding, "a person trusts this run")
	case t.Room == "" && t.book.Switched(Switch{Setting: SwitchAuto, Connection: t.Connection, Tool: t.Tool, Version: t.Version}):
		return decided(Allow, RowStanding, fmt.Sprintf("the connection %q approves it automatically", t.Connection))
	case t.Mode == Automatic:
		return decided(Allow, RowStanding, "a person switched this run to automatic")
	case t.automatic(func(p Named) bool { return p.frees(t.Tool) }):
		return decided(Allow, RowStanding, fmt.Sprintf("the policy %q allows it", t.room.policy.Name))
	}
	return decided(Ask, RowOther, "nothing allows it without asking")
}

// alone turns a question into what a run does when nobody can answer.
func (t *evaluation) alone(v Verdict) Verdict {
	switch {
	case v.Ruling != Ask || t.Unattended == "" || t.Unattended == UnattendedPark || t.Watched:
	case v.Row == RowOther && t.book.GoesOnAlone(t.Situation):
		v.Ruling, v.Reason = Allow, "nobody is there, and belay.yaml says unattended: allow"
	default:
		v.Ruling = Skip
	}
	return v
}

// GoesOnAlone reports whether a run may do, with nobody there, what only the last row asks about.
func (b *Rulebook) GoesOnAlone(s Situation) bool {
	return s.Unattended == UnattendedAllow && s.Mode != Asking && allowsUnattended(b.config, s.Room, s.Job)
}
