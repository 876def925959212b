package browser

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"belay/browser/gate"
	"belay/browser/links"
	"belay/browser/takeover"
	"belay/browser/view"
	"belay/guard"
)

// clear puts a request that needs no card of its own to the guard, which applies its rules and records it before it leaves.
func (b *guarded) clear(r *gate.Request, consent gate.Consent) gate.Event {
	cleared := gate.Cleared{Request: r}
	if consent.Person != "" && consent.Person != b.takeOver.Holder() {
		return cleared
	}
	t := b.taskBehind(r.Cause)
	action := view.Requests(t.cause(), []*gate.Request{r})
	action.NoCard, action.Operations, action.Essence = true, nil, nil
	switch {
	case r.Class == gate.Freed:
		action.Effect, action.AlwaysAsks, action.FreedBy, action.Background = guard.Reads, "", r.Finding.FreedBy, true
	case r.Class == gate.SignInStep:
		passageOf(r).signIn.Describe(&action)
		action.Background = true
	case consent.Person != "":
		action.Sends = view.Sent(r)
		takeover.Describe(&action, b.forSignIns(r), consent.Person)
	default:
		action.CoveredBy, action.Sends, action.NamesPayment = consent.ID, view.Sent(r), namesPayment(r)
		if consent.OnlyReads {
			action.Effect = guard.Reads
		}
	}
	action.Evidence = evidenceOf(r)
	action.Run = func(_ context.Context, approval guard.Approval) guard.Outcome {
		cleared.Record = approval.ID
		return guard.Success("Sent.")
	}
	if outcome := b.run.Do(t.record, action); outcome.Status != guard.Done && outcome.Status != guard.Held {
		cleared.Record, cleared.Refusal = "", outcome
		b.notes.replace("refused", r.Brief()+" was not sent. "+outcome.Text)
	}
	return cleared
}

// namesPayment reports whether a request holds a sum, or has a record in its address. A redirect only goes on with one that has left.
func namesPayment(r *gate.Request) bool {
	return r.Previous == "" && (len(r.Finding.Sums) > 0 || strings.Contains(links.PlaceAt(r.URL).ForAnyRecord().Path, "#"))
}

var statuses = map[gate.Outcome]guard.Status{gate.Done: guard.Done, gate.Failed: guard.Failed, gate.Unknown: guard.Unknown}

// record stores how a followed request has ended.
func (b *guarded) record(r *gate.Request) {
	if r.RecordID != "" && r.Class == gate.Change {
		b.run.Answered(r.RecordID, r.Status, r.Error, b.watch.Redact(r.End.Words), statuses[r.Outcome()])
	}
	b.unfollow(r)
}

// revise settles a card whose answer came after its call had stopped waiting.
func (b *guarded) revise(e gate.Revise) {
	outcome := view.Outcome(e.Result)
	outcome.Text = b.watch.Redact(outcome.Text)
	b.run.Settle(e.Card, outcome)
	b.notes.add("The answer for card " + e.Card + " has come. " + outcome.Text)
}

// dropReport answers telemetry in the site's place. The next receipt counts it.
func (b *guarded) dropReport(r *gate.Request) {
	t := b.taskBehind(b.gate.CauseOf(r))
	b.run.Do(t.record, guard.Action{
		Call: t.call, Kind: guard.KindRequest, Effect: guard.Reads, Account: r.Address.Origin(), Background: t.call.Tool == view.PageCall.Tool,
		View: guard.View{Title: "Drop the report " + r.Brief()}, NoCard: true,
		Run: func(context.Context, guard.Approval) guard.Outcome { return guard.Success("Dropped.") },
	})
	b.dropped.Add(1)
	b.fulfil(r, &Response{Status: http.StatusNoContent})
}

// reportBlocked tells the agent and the inbox of a request to a host that is not listed for it. The agent hears of a
// tracker once, of assets once for each page, and of data each time, since a page may not work without that.
func (b *guarded) reportBlocked(r *gate.Request) {
	pages := b.pagesBehind(r)
	if len(pages) == 0 {
		return // Chromium's own
	}
	page, access := pages[len(pages)-1], guard.AsSite
	if isAsset(r) {
		access = guard.AsAsset
	}
	b.run.Blocked(page.Origin(), r.Address.Origin(), access)
	switch host := r.Address.Rule(); {
	case r.Address.SeemsTracker() && !b.notes.first("tracker "+host):
	case access == guard.AsSite || b.notes.firstOnPage(host):
		b.notes.addBlocked(host)
	}
}

// reportForbidden has the guard record a request that is never allowed.
func (b *guarded) reportForbidden(r *gate.Request) {
	in := b.gate.CauseOf(r)
	waited := in != nil && r.LoadsTab && b.script.Load() == nil
	if !waited && !b.notes.first("forbidden "+r.Address.Origin()) {
		return
	}
	outcome := b.run.Do(b.ctx, guard.Action{
		Call: view.PageCall, Kind: guard.KindRequest, Forbidden: r.Reason, Background: !waited,
		Data: view.Raw(r), View: guard.View{Title: r.Method + " " + r.ShownURL()},
	})
	if waited {
		t := taskOf(in)
		t.forbidden = cmp.Or(t.forbidden, &outcome)
	} else {
		b.notes.add("A request of the page failed. " + outcome.Text)
	}
}
