package guard

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"belay/audit"
	"belay/guard/policy"
	"belay/internal/config"
)

// fileState is how belay.yaml on the disk stands to the configuration in force.
type fileState struct {
	mu      sync.Mutex
	digest  string // of the last file that loaded
	card    string // that waits for an owner
	broken  string
	pending string
	restart string
}

// Problem says why the configuration in force is not what belay.yaml says. It is empty when it is.
func (g *Guard) Problem() string {
	g.file.mu.Lock()
	defer g.file.mu.Unlock()
	return cmp.Or(g.file.broken, g.file.pending, g.file.restart)
}

// Reconfigure takes a changed belay.yaml, or the error of loading it. Whatever in it provably narrows
// access holds at once. The rest waits on a card for an owner. A broken file changes nothing.
func (g *Guard) Reconfigure(ctx context.Context, next *config.Config, loadErr error) {
	f := &g.file
	f.mu.Lock()
	defer f.mu.Unlock()
	defer g.Changed()
	if loadErr != nil {
		f.broken = g.redact(sentence(loadErr.Error())) + " The last good configuration stays in force."
		g.log.Note(audit.Entry{Event: "config.broken", Actor: actorBelay})
		return
	}
	if f.broken = ""; next.Digest() == f.digest && (f.pending == "" || g.holds(f.card)) {
		return
	}
	g.own.Withdraw(f.card, "belay.yaml changed again")
	f.digest, f.card, f.pending = next.Digest(), "", ""
	old := g.Config()
	next, f.restart = asStarted(old, next)
	narrow := policy.Narrowed(old, next)
	waits := policy.Differences(narrow, next)
	if len(waits) == 0 {
		narrow = next
	}
	if holds := policy.Differences(old, narrow); len(holds) > 0 {
		entry := audit.Entry{Event: "config.narrowed", Actor: actorBelay, Digest: f.digest, Data: holds}
		if g.log.Commit(ctx, nil, entry) != nil {
			g.log.Note(entry) // narrowing is safe whatever the disk does
		}
	}
	g.configure(narrow)
	if len(waits) > 0 {
		g.propose(ctx, next, waits)
	}
}

// asStarted leaves in next what a running daemon cannot change, so that its links and checks stay true.
func asStarted(old, next *config.Config) (_ *config.Config, problem string) {
	kept := *next
	kept.Listen, kept.Database, kept.Inbox.TLSCert, kept.Inbox.TLSKey = old.Listen, old.Database, old.Inbox.TLSCert, old.Inbox.TLSKey
	if kept.Listen == next.Listen && kept.Database == next.Database && kept.Inbox == next.Inbox {
		return next, ""
	}
	return &kept, "belay.yaml changes listen, database or the inbox's certificate, which holds only once belay is restarted."
}

// configure puts a configuration in force. A tighter policy also ends a person's switch to automatic.
func (g *Guard) configure(next *config.Config) {
	old := g.Rulebook()
	g.replaceBook(func(current *policy.Rulebook) *policy.Rulebook { return policy.NewRulebook(next, current.Stored()) })
	for _, r := range g.liveRuns() {
		if !old.PolicyOf(r.Room()).Within(g.Rulebook().PolicyOf(r.Room())) && !r.options.DryRun {
			r.change(r.ctx, func() {
				if r.mode == policy.Automatic {
					r.mode = ""
				}
			})
		}
	}
}

// propose files the card for a widening. It does not go by the table: no policy may approve its own loosening.
func (g *Guard) propose(ctx context.Context, next *config.Config, changes []policy.Difference) {
	f := &g.file
	var fields []Field
	for _, change := range changes {
		fields = append(fields, Field{Label: change.Label, Value: change.Value})
	}
	action := &Action{
		Call: Call{Connection: OwnConnection, Tool: "belay.yaml"}, Kind: KindCheckpoint, Effect: Checkpoint,
		Data: map[string]any{"digest": next.Digest(), "changes": changes},
		View: View{
			Title: "Apply the changes to belay.yaml?", Approve: "Apply the changes", Decline: "Keep the old settings", Fields: fields,
			Detail: "They may let agents do more. If you did not make them, something else on this machine did.",
		},
		Run: func(context.Context, Approval) Outcome {
			f.mu.Lock()
			defer f.mu.Unlock()
			if f.digest != next.Digest() {
				return Failure(errors.New("belay.yaml changed again, and has a new card"))
			}
			f.pending = ""
			g.configure(next)
			return Success("The changes are in force.")
		},
	}
	p := attempt{Run: g.own, action: action, call: g.own.newReceipt(action.Call), book: g.Rulebook()}
	p.verdict = policy.Verdict{Ruling: policy.Ask, Row: policy.RowDemanded, Needs: Owner, Reason: "a change that may widen access needs an owner"}
	o, err := p.hold(ctx)
	logFailure("file the card for a change to belay.yaml", err)
	f.card = o.Card
	f.pending = "belay.yaml has changes that are not in force. An owner must approve them on their card; " +
		"if that card is gone, undo them, or edit the file again for a new one."
}
