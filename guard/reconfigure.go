package guard

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"sync"

	"belay/audit"
	"belay/guard/policy"
	"belay/guard/settings"
	"belay/internal/config"
	"belay/internal/home"
)

// fileState is how belay.yaml on the disk stands to the configuration in force.
type fileState struct {
	home home.Dir

	mu      sync.Mutex
	digest  string // of the file that the card is for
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
	f.broken = ""
	standing, err := settings.Load(ctx, g.db, f.home, next, g.Config())
	if err != nil { // narrowing is safe whatever the disk does
		logFailure("compare belay.yaml with what was accepted", err)
		standing = settings.Standing{File: next}
		standing.InForce, standing.Waiting = settings.Compare(g.Config(), next)
	}
	g.takeUp(ctx, standing)
	if len(standing.Waiting) > 0 && next.Digest() == f.digest && g.holds(f.card) {
		return
	}
	if len(standing.Waiting) == 0 {
		g.own.Withdraw(f.card, "all of belay.yaml is in force now")
		f.digest, f.card, f.pending = "", "", ""
		return
	}
	g.own.Withdraw(f.card, "belay.yaml changed again")
	g.propose(ctx, standing)
}

// takeUp stores and puts in force all of the file that needs no card.
func (g *Guard) takeUp(ctx context.Context, standing settings.Standing) {
	old := g.Config()
	next, restart := asStarted(old, standing.InForce)
	changes := policy.Differences(old, next)
	entry := audit.Entry{Event: "config.narrowed", Actor: actorBelay, Digest: standing.File.Digest(), Data: changes}
	if standing.Unasked != "" {
		entry.Event, entry.Reason = "config.accepted", standing.Unasked
	} else if _, wider := settings.Compare(old, next); len(wider) > 0 {
		entry.Event, entry.Reason = "config.loaded", "an owner accepted it"
	}
	save := func(tx *sql.Tx) error {
		if !standing.Unsaved() {
			return nil
		}
		return standing.Save(ctx, tx)
	}
	if len(changes) == 0 && standing.Unsaved() {
		logFailure("store the settings in force", g.db.Write(ctx, save))
	} else if len(changes) > 0 && g.log.Commit(ctx, save, entry) != nil {
		g.log.Note(entry)
	}
	if g.file.restart = restart; len(changes) > 0 || next.Digest() != old.Digest() {
		g.configure(next)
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
func (g *Guard) propose(ctx context.Context, standing settings.Standing) {
	f, next, changes := &g.file, standing.File, standing.Waiting
	var fields []Field
	for _, change := range changes {
		fields = append(fields, Field{Label: change.Label, Value: change.Value})
	}
	action := &Action{
		Call: Call{Connection: OwnConnection, Tool: "belay.yaml"}, Kind: KindCheckpoint, Effect: Checkpoint,
		Data: map[string]any{"digest": next.Digest(), "changes": changes},
		View: View{
			Title: "Apply the changes to belay.yaml?", Approve: "Apply the changes", Decline: "Keep the old settings", Fields: fields, Diff: standing.Diff(),
			Detail: "They may let agents do more. If you did not make them, something else on this machine did.",
		},
		Run: func(ctx context.Context, approval Approval) Outcome {
			f.mu.Lock()
			defer f.mu.Unlock()
			if f.digest != next.Digest() {
				return Failure(errors.New("belay.yaml changed again, and has a new card"))
			}
			entry := audit.Entry{Event: "config.accepted", Actor: actorBelay, Card: approval.Card, Digest: next.Digest()}
			if err := g.log.Commit(ctx, func(tx *sql.Tx) error { return standing.Accept(ctx, tx) }, entry); err != nil {
				return Failure(err)
			}
			inForce, restart := asStarted(g.Config(), next)
			f.pending, f.restart = "", restart
			g.configure(inForce)
			return Success(cmp.Or(restart, "The changes are in force."))
		},
	}
	p := attempt{Run: g.own, action: action, call: g.own.newReceipt(action.Call), book: g.Rulebook()}
	p.verdict = policy.Verdict{Ruling: policy.Ask, Row: policy.RowDemanded, Needs: Owner, Reason: "a change that may widen access needs an owner"}
	o, err := p.hold(ctx)
	logFailure("file the card for a change to belay.yaml", err)
	f.digest, f.card, f.pending = next.Digest(), o.Card, settings.WaitingNotice
}
