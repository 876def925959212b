package browser

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"belay/allowlist"
	"belay/browser/classify"
	"belay/browser/control"
	"belay/browser/gate"
	"belay/browser/protocol"
	"belay/browser/view"
	"belay/browser/words"
	"belay/guard"
	"belay/guard/policy"
)

// Sighting is what the gate made of a request, before any rule about its content.
type Sighting struct {
	Class      classify.Class `json:"class"`
	Final      bool           `json:"final,omitempty"`
	Act        words.Act      `json:"act,omitempty"`
	Reason     string         `json:"reason,omitempty"`
	Operations []string       `json:"operations,omitempty"`
	Unlisted   bool           `json:"unlisted,omitempty"` // it went to an asset host, or on a person's one visit
}

// Rejudge returns the facts that a recorded action would have under another rulebook. Only what
// the rules decide is judged again: whether the site is listed, and what is safe or only reads.
func Rejudge(book *policy.Rulebook, room string, was policy.Facts, evidence Evidence) policy.Facts {
	gestures := evidence.Gestures
	switch {
	case was.Connection != policy.BrowserConnection || was.Forbidden != "" || was.Kind == guard.KindCredential:
		return was
	case len(gestures) > 0 && gestures[0].Verb == control.Navigate:
		evidence.Requests = []protocol.Request{{Method: http.MethodGet, URL: gestures[0].Text, Type: protocol.Document}}
	case len(gestures) > 0:
		return rejudgeGestures(book, room, was, evidence)
	case len(evidence.Requests) == 0:
		return was
	}
	for i := range evidence.Requests {
		if now, stopped := rejudgeRequest(book, room, was, evidence, i); stopped {
			return now
		}
	}
	was.Effect, was.AlwaysAsks, was.Site = guard.Reads, "", ""
	return was
}

// RejudgePassed returns the facts of the requests that passed during a call, and no longer would.
func RejudgePassed(book *policy.Rulebook, room string, call policy.Facts, evidence Evidence) []policy.Facts {
	var all []policy.Facts
	for i, r := range evidence.Requests {
		was := policy.Facts{Connection: call.Connection, Tool: call.Tool, Args: call.Args, Title: r.Method + " " + r.URL}
		if now, stopped := rejudgeRequest(book, room, was, evidence, i); stopped && i < len(evidence.Sightings) && !evidence.Sightings[i].Unlisted {
			all = append(all, now)
		}
	}
	return all
}

func rejudgeRequest(book *policy.Rulebook, room string, facts policy.Facts, evidence Evidence, i int) (now policy.Facts, stopped bool) {
	r, sites := evidence.Requests[i], book.Sites(room)
	address, err := allowlist.ParseURL(r.URL)
	if err != nil {
		return facts, facts.AlwaysAsks != "" // about:blank, or an address with a secret taken out
	}
	facts.Account = address.Origin()
	var finding classify.Finding
	if i < len(evidence.Sightings) && evidence.Sightings[i].Reason != "" {
		seen := evidence.Sightings[i]
		finding = classify.Finding{Class: seen.Class, Final: seen.Final, Act: seen.Act, Reason: seen.Reason, Operations: seen.Operations}
	} else if finding = classify.Request(r, classify.Context{}); facts.Kind == guard.KindRequest && facts.AlwaysAsks != "" {
		finding.Class, finding.Reason, finding.Operations = classify.Change, facts.AlwaysAsks, facts.Operations
	}
	marked := func(operation string) bool { return book.OnlyReads(room, operation) }
	visited := i < len(evidence.Sightings) && evidence.Sightings[i].Unlisted && facts.Kind != guard.KindSite
	switch match := sites.Match(address); {
	case !match.Allowed && !match.Upgrade && !visited && r.Type != protocol.Document:
		facts.Kind, facts.Forbidden = guard.KindRequest, match.Reason
	case !match.Allowed && !match.Upgrade && !visited:
		facts.Kind, facts.Effect, facts.AlwaysAsks, facts.Covered = guard.KindSite, guard.Reads, match.Reason, ""
	case classOf(classify.Free(finding, r, classify.Context{Sites: sites, Marked: marked, Paying: finding.Act == words.Pays})) == gate.Change:
		facts.Kind, facts.Effect, facts.AlwaysAsks = guard.KindRequest, view.EffectOf(finding.Act), finding.Reason
	default:
		return facts, false
	}
	return facts, true
}

// rejudgeGestures plans the gestures in a gate of their own.
func rejudgeGestures(book *policy.Rulebook, room string, was policy.Facts, evidence Evidence) policy.Facts {
	page := was.Account
	if strings.HasPrefix(was.Where, "http") {
		page = was.Where
	}
	t := &task{
		call:  guard.Call{Connection: was.Connection, Tool: was.Tool, Args: was.Args},
		input: &gate.Input{Author: *cmp.Or(evidence.Author, new(gate.Agent)), Gestures: evidence.Gestures},
	}
	t.judge(page, book.Sites(room), func(origin string) bool {
		free, _ := book.TypesFreely(room, origin)
		return free || evidence.Staged
	})
	action := t.action()
	if submit := gate.New().Step(gate.Planned{Input: t.input}, time.Time{})[0].(gate.Submit); submit.Question == nil {
		view.Free(&action)
	}
	now := action.Facts()
	now.Data, now.Covered = was.Data, was.Covered
	if now.Effect == was.Effect { // the sums around the control are not kept
		now.Amount, now.Currency, now.AmountUnknown = was.Amount, was.Currency, was.AmountUnknown
	}
	return now
}
