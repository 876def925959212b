package browser

import (
	"strings"

	"belay/allowlist"
	"belay/browser/classify"
	"belay/browser/gate"
	"belay/browser/protocol"
)

// judge asks first where a request goes, then what it does, and last what secrets it holds. It runs on the loop.
func (b *guarded) judge(r *gate.Request) gate.Ruling {
	var err error
	if r.Address, err = allowlist.ParseURL(r.URL); err != nil {
		return gate.Ruling{Reason: err.Error()}
	}
	if b.wall.Own(r.Address) || r.Address.Origin() == b.session.inbox {
		return gate.Ruling{Reason: "that address is belay's own"}
	}
	ruling := b.judgeDestination(r)
	switch {
	case ruling.Class == gate.Read && strings.HasPrefix(r.Header.Get("Sec-Purpose"), "prefetch"):
		return gate.Ruling{Class: gate.Prefetch}
	case ruling.Class == gate.Read:
		ruling.Finding = classify.Request(r.Request, b.contextOf(r))
		ruling.Class, ruling.Reason = classOf(ruling.Finding), ruling.Finding.Reason
	case ruling.Class != gate.NewSite:
		return ruling
	}
	return b.judgeSecrets(r, ruling)
}

func classOf(finding classify.Finding) gate.Class {
	switch {
	case finding.Class == classify.Telemetry:
		return gate.Report
	case finding.Class != classify.Read:
		return gate.Change
	case finding.FreedBy != "":
		return gate.Freed
	}
	return gate.Read
}

func (b *guarded) contextOf(r *gate.Request) classify.Context {
	c := b.gate.Context(r)
	c.Sites, c.Marked, c.Memory = b.run.Sites(), b.run.OnlyReads, b.session.links
	c.Given = isPlanned(r) || c.Scripted && r.Type == protocol.Document && r.Header.Get("Referer") == ""
	c.AfterRead = r.Previous != "" && r.Previous == b.postedRead
	return c
}

// isPlanned reports whether a request stands for an address that the agent gave, before any tab has moved.
func isPlanned(r *gate.Request) bool { return r.ID == "" && r.Type == protocol.Document }
