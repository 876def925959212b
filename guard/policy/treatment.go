package policy

// Treatment is how a tool is usually treated.
type Treatment struct {
	Label  string `json:"label"` // no approval, asks first, always allowed, asks every time, simulated or off
	Reason string `json:"reason"`
	Except string `json:"except,omitempty"` // the calls that fare worse
}

// Usual returns the verdict on a usual call of a tool, on whichever account a grant names.
// Rules are left out: they need a call.
func (b *Rulebook) Usual(s Situation, tool Tool) Verdict {
	facts := tool.Facts()
	for _, grant := range b.stored.Grants {
		if grant.Room == s.Room && grant.Connection == tool.Connection && grant.Tool == tool.Name && grant.Version == tool.Version {
			facts.Account = grant.Account
		}
	}
	return b.judge(s, facts, nil)
}

// Treatment says how an attended run in a room usually fares with a tool.
func (b *Rulebook) Treatment(room string, tool Tool) Treatment {
	v := b.Usual(Situation{Room: room}, tool)
	labels := map[int]string{
		RowRefused: "off", RowSimulated: "simulated", RowAlwaysAsks: "asks every time", RowCheckpoint: "asks every time",
		RowRead: "no approval", RowStanding: "always allowed", RowOther: "asks first",
	}
	treatment := Treatment{Label: labels[v.Row], Reason: v.Reason}
	if tool.Effect = Overwrites; tool.MayOverwrite && v.Ruling == Allow && b.Usual(Situation{Room: room}, tool).Ruling != Allow {
		treatment.Except = "replacing a file still asks"
	}
	return treatment
}
