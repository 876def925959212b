package guard

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"belay/audit/recording"
	"belay/guard/cards"
	"belay/guard/policy"
	"belay/internal/ident"
)

// StatusJoined is the status of a receipt whose call only waited for, or collected, another call's card.
// The receipt of that other call has the outcome.
const StatusJoined = "joined"

// receipt gathers what happens in one call.
type receipt struct {
	run     *Run
	id      string
	call    Call
	started time.Time
	number  int // among its run's calls
	repeat  int // see Action.repeat

	mu         sync.Mutex
	trace      Trace
	advice     []string
	changed    bool   // a change ran at an outside service, with no card
	durableKey string // the call's key, until it has looked for a durable card
	joined     bool
	waits      bool // it is approval_wait
	outcome    *Outcome
	settled    *bool // set once its unknown outcome is settled: whether that needs attention
	took       time.Duration
}

type receiptKey struct{}

func (r *Run) newReceipt(call Call) *receipt {
	return &receipt{run: r, id: ident.New("call"), call: call, started: r.g.now()}
}

func (r *Run) callIn(ctx context.Context) *receipt {
	if rec, ok := ctx.Value(receiptKey{}).(*receipt); ok && rec.run == r {
		return rec
	}
	return nil
}

// Evidence keeps v, as JSON, with the receipt of the call that ctx belongs to.
func (r *Run) Evidence(ctx context.Context, v any) {
	if rec, data := r.callIn(ctx), traced(v); rec != nil && data != nil {
		rec.amend(func() {
			if len(rec.trace.Evidence) < tracedActions {
				rec.trace.Evidence = append(rec.trace.Evidence, data)
			}
		})
	}
}

// MaskArgs replaces the arguments in the receipt of the call that ctx belongs to.
func (r *Run) MaskArgs(ctx context.Context, args json.RawMessage) {
	if rec := r.callIn(ctx); rec != nil {
		rec.amend(func() { rec.call.Args = args })
	}
}

func traced(value any) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil || len(data) > tracedBytes || string(data) == "null" {
		return nil
	}
	return data
}

func (rec *receipt) judged(f policy.Facts, v policy.Verdict, evidence any) {
	rec.noteBroken(v.Broken, f.Tool)
	if f.PageLoad() && v.Ruling == policy.Allow && evidence == nil && f.FreedBy == "" {
		return
	}
	f.Args, f.Data = traced(f.Args), traced(f.Data)
	if !rec.run.g.grantable(f.Operations...) {
		f.Operations = nil
	}
	judged, situation := Judged{Facts: f, Verdict: v, Evidence: traced(evidence)}, rec.run.situation()
	rec.amend(func() {
		if len(rec.trace.Actions) == 0 {
			rec.trace.Situation = situation
		}
		// Reads stop short of the limit, so that they cannot crowd out a change.
		if room := tracedActions - len(rec.trace.Actions); room > tracedActions/4 || room > 0 && v.Row != policy.RowRead {
			rec.trace.Actions = append(rec.trace.Actions, judged)
		}
		for _, advice := range v.Advice {
			if !slices.Contains(rec.advice, advice) {
				rec.advice = append(rec.advice, advice)
			}
		}
	})
}

// amend changes the receipt, and stores it again if its call is over and has no card to wait for.
func (rec *receipt) amend(change func()) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	size := len(rec.trace.Actions) + len(rec.trace.Evidence)
	change()
	if rec.outcome != nil && rec.outcome.Status != Held && size < len(rec.trace.Actions)+len(rec.trace.Evidence) {
		rec.store()
	}
}

func (rec *receipt) noteChange() { rec.amend(func() { rec.changed = true }) }
func (rec *receipt) onlyWaits()  { rec.amend(func() { rec.joined, rec.waits = true, true }) }

func (rec *receipt) join(o Outcome) Outcome {
	rec.amend(func() { rec.joined = true })
	return o
}

func (rec *receipt) did() (changed, waits bool) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	return rec.changed, rec.waits
}

func (rec *receipt) advised(o Outcome) Outcome {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	for _, advice := range rec.advice {
		o = o.With(advice)
	}
	return o
}

// finish stores the receipt. That of a held call is stored again when its card ends.
func (rec *receipt) finish(o Outcome) {
	rec.mu.Lock()
	if rec.settled != nil { // the late answer overtook the outcome that it replaces
		o = *rec.outcome
	}
	o.Images, o.Value = nil, nil
	if rec.outcome == nil {
		rec.took = rec.run.g.now().Sub(rec.started)
	}
	rec.outcome = &o
	rec.store()
	follows := o.Status == Held && o.Card != "" && !rec.joined
	rec.mu.Unlock()
	if follows {
		rec.run.g.spawn(func() {
			if last, _ := rec.run.follow(rec.run.g.life, o, nil); last.Status != Held {
				rec.finish(last)
			}
		})
	}
}

func (rec *receipt) finished() bool {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	return rec.outcome != nil
}

// settle replaces an unknown outcome for good.
func (rec *receipt) settle(o Outcome, attention bool) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	o.Images, o.Value = nil, nil
	rec.outcome, rec.settled = &o, &attention
	rec.store()
}

func (rec *receipt) store() {
	r, o := rec.run, rec.outcome
	if r.options.DryRun || r == r.g.own {
		return
	}
	stored := recording.Receipt{
		ID: rec.id, Run: r.id, Room: r.options.Room, Person: r.options.Person, Connection: rec.call.Connection, Tool: rec.call.Tool,
		Args: rec.call.Args, Status: o.Status.String(), Text: o.Text, Card: o.Card, Started: rec.started, Took: rec.took, Files: o.Files,
		Attention: needsAttention(*o, rec.changed || o.Card != ""),
	}
	if o.Status == Done && o.BrokenPage != "" && o.Card == "" {
		stored.Status = Failed.String() // the agent can read an error page, but the step did not get what it went for
	}
	if o.Card == rec.id { // a handle, and no card
		stored.Card = ""
	}
	if rec.settled != nil {
		stored.Attention = *rec.settled
	}
	if rec.joined {
		stored.Status, stored.Attention = StatusJoined, false
	}
	if len(rec.trace.Actions)+len(rec.trace.Evidence) > 0 {
		stored.Actions, _ = json.Marshal(rec.trace) // every part is already JSON
	}
	if own := r.secrets.Load(); own != nil { // the recorder knows only the saved ones
		stored.Args, stored.Actions, stored.Text = own.ReplaceJSON(stored.Args), own.ReplaceJSON(stored.Actions), own.Replace(stored.Text)
	}
	r.g.recorder.Record(stored)
}

// needsAttention is true for work left undone for want of a person and with no card, and for a change that went wrong.
func needsAttention(o Outcome, change bool) bool {
	return o.Status == Unknown || o.Status == Skipped && o.Card == "" || o.Status == Expired || o.Status == Failed && change
}

// amendReceipt gives a card's outcome to the receipt of a call whose run may be long over.
func (g *Guard) amendReceipt(ctx context.Context, c *cards.Record, o Outcome, attention bool) {
	found, err := g.recorder.Receipt(ctx, c.Receipt)
	if err != nil { // it has aged out, or a crash came before it was written
		found = recording.Receipt{
			ID: c.Receipt, Run: c.Run, Room: c.Room, Person: c.Person, Connection: c.Connection, Tool: c.Tool, Args: c.Args, Started: c.Created,
		}
	}
	found.Status, found.Text, found.Card, found.Files, found.Attention = o.Status.String(), o.Text, o.Card, o.Files, attention
	if c.Run != "" {
		g.recorder.Record(found)
	}
}
