package browser

import (
	"context"
	"errors"
	"fmt"

	"belay/allowlist"
	"belay/browser/gate"
	"belay/browser/page"
	"belay/browser/protocol"
	"belay/browser/tools"
	"belay/browser/view"
	"belay/guard"
	"belay/internal/workdir"
)

// task is one input on its way through the gate, as its author sees it. It is the input's Handle.
type task struct {
	input  *gate.Input
	call   guard.Call
	record context.Context // ties what is put to the guard to the call's receipt
	step   *tools.Step     // of a tool
	shown  view.Step

	proceed chan gate.Effect
	ended   chan struct{}

	// The loop sets the rest, before the author hears of it.

	submit    gate.Submit
	result    gate.Result
	passed    Evidence       // what was let through as a read, but for plain subresources
	forbidden *guard.Outcome // what became of a page that it may never load
	stop      context.CancelFunc
}

func (b *guarded) newTask(call guard.Call, in *gate.Input) *task {
	t := &task{input: in, call: call, record: b.ctx, proceed: make(chan gate.Effect, 1), ended: make(chan struct{}), stop: func() {}}
	in.Handle = t
	return t
}

func taskOf(in *gate.Input) *task { return in.Handle.(*task) }

// taskBehind gives a stand-in where the page acts by itself.
func (b *guarded) taskBehind(in *gate.Input) *task {
	if in == nil {
		return b.newTask(view.PageCall, &gate.Input{Author: gate.Page})
	}
	return taskOf(in)
}

// sequel returns the task that goes on with this one, once its requests are approved.
func (b *guarded) sequel(t *task) *task {
	next := b.newTask(t.call, t.input.Sequel())
	next.step, next.shown = t.step, t.shown
	return next
}

func (t *task) cause() view.Cause {
	return view.Cause{Call: t.call, Step: t.shown, Act: t.input.Act, Probed: t.input.Probed(), ByPerson: t.input.Author == gate.Person}
}

// signal never blocks: the gate gives no second one before the author has answered the first.
func (t *task) signal(effect gate.Effect) { t.proceed <- effect }

func (t *task) conclude(result gate.Result) {
	t.result = result
	t.stop()
	close(t.ended)
}

// begin lets a task's input into the gate, and reports whether it may be given.
func (b *guarded) begin(ctx context.Context, t *task, q *gate.Question, consent gate.Consent) (proceed gate.Proceed, ok bool) {
	t.record = context.WithoutCancel(ctx) // what the page sends must reach the guard even if the caller has gone
	b.openVisit(t.input.Visit)
	if !b.step(gate.Began{Input: t.input, Question: q, Consent: consent}) {
		return proceed, false
	}
	select {
	case effect := <-t.proceed:
		b.trail.note(t, q != nil)
		return effect.(gate.Proceed), true
	default:
		return proceed, false
	}
}

// give carries a task from its input to the answers of what it sent. The caller has the turn.
func (b *guarded) give(ctx context.Context, t *task, q *gate.Question, consent gate.Consent, do func(ctx context.Context, again bool) error) error {
	// The gate can conclude while the page still waits for a silent site.
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	t.stop = stop
	proceed, ok := b.begin(ctx, t, q, consent)
	if !ok {
		return t.void()
	}
	if q == nil && (t.input.Weight == gate.Harmless || t.input.Weight == gate.Typing) && !t.input.Probed() && !t.input.AnswersDialog {
		waiting = page.Promptly(waiting)
	}
	err := do(waiting, proceed.Again)
	if waiting.Err() != nil && ctx.Err() == nil {
		err = nil
	}
	for {
		b.report(gate.Settled{Input: t.input, Over: err != nil})
		select {
		case <-t.proceed:
			b.pages.Settle(waiting)
			continue
		case <-t.ended:
		case <-ctx.Done():
			b.step(gate.Interrupted{Input: t.input})
		}
		return err
	}
}

func (t *task) void() error {
	select {
	case <-t.ended:
		return errors.New("nothing was done: " + t.result.Void)
	default:
		return errClosed
	}
}

// finish says how a task has ended: by what it sent, what it still wants to send, and what the page then shows.
func (b *guarded) finish(ctx context.Context, t *task, err error, read func(context.Context) (tools.Reply, error)) guard.Outcome {
	select {
	case <-t.ended:
	default:
		return guard.Failure(errClosed)
	}
	if t.passed.Dropped = int(b.dropped.Swap(0)); len(t.passed.Requests)+t.passed.Dropped > 0 {
		b.run.Evidence(ctx, t.passed)
	}
	result := t.result
	if next, stopped := b.obstacle(t); stopped {
		return view.Stopped(result, next)
	}
	if err != nil && result.Outcome == gate.NothingSent {
		return b.failure(b.explain(t, err))
	}
	b.signer.AfterInput(ctx)
	reply, readErr := b.readReply(ctx, t, read)
	if readErr != nil && result.Outcome == gate.NothingSent {
		return b.failure(readErr)
	}
	outcome := view.Outcome(result)
	if result.Expected && result.Outcome == gate.NothingSent {
		outcome = view.NothingSent(result, b.complaint(ctx, t), reply.Unchanged)
	}
	if err != nil && result.Outcome == gate.Done {
		outcome = outcome.With("Afterwards: " + err.Error())
	}
	if outcome.Text = b.watch.Redact(outcome.Text); outcome.Text == "" {
		outcome.Text = reply.Text
	} else if !reply.Unchanged {
		outcome = outcome.With(reply.Text)
	}
	outcome.Text += b.notes.take(b.watch.Redact)
	outcome.Value, outcome.Files, outcome.BrokenPage, outcome.PageAsks = reply.Value, reply.Files, reply.BrokenPage, reply.PageAsks
	if reply.Image != nil {
		outcome.Images = []guard.Image{{MIME: reply.MIME, Data: reply.Image}}
	}
	return outcome
}

// obstacle files the cards of what a task tried to send, and returns the first of them, or else what was refused.
func (b *guarded) obstacle(t *task) (next guard.Outcome, stopped bool) {
	for i, q := range t.result.Questions {
		if outcome := b.askAbout(t.record, q, len(t.result.Requests) == 0); i == 0 {
			next, stopped = outcome, true
		}
	}
	switch refusal, refused := t.result.Refusal.(guard.Outcome); {
	case stopped:
	case refused:
		next, stopped = refusal, true
	case t.forbidden != nil:
		next, stopped = *t.forbidden, true
	}
	return next, stopped
}

func (b *guarded) readReply(ctx context.Context, t *task, read func(context.Context) (tools.Reply, error)) (tools.Reply, error) {
	if t.result.Awaits() && t.result.Requests[0].LoadsTab {
		return tools.Reply{}, nil // the tab cannot be read before its next page comes
	}
	reply, err := read(ctx)
	if t.result.Expected || len(t.result.Requests) > 0 {
		if frame, known := b.pages.Frame(t.input.Frame); known && frame.Tab != b.pages.CurrentTab() {
			reply.Text, reply.Unchanged = reply.Text+"\nIt was done in another tab than the current one. Select that tab with browser_tabs to see its page.", false
		}
	}
	return reply, err
}

// complaint gives what the browser or the page has against the form of a task's control, if anything.
func (b *guarded) complaint(ctx context.Context, t *task) string {
	if t.input.Control == nil || b.pages.Dialog() != nil {
		return ""
	}
	complaint, _ := b.pages.Complaint(ctx, t.input.Control) // a page that has gone has none
	return complaint
}

// inTurn runs an approved action with the browser to itself. One that waited for no card has it already.
func (b *guarded) inTurn(ctx context.Context, approval guard.Approval, run func() guard.Outcome) guard.Outcome {
	if approval.Waited {
		if err := b.session.turn.takeForPress(ctx); err != nil {
			return guard.Failure(err)
		}
		defer b.session.turn.release()
		defer b.pictures.holdBack()()
	}
	return run()
}

// explain adds what the wall knows to Chromium's bare error for a page that did not load.
func (b *guarded) explain(t *task, err error) error {
	for _, seen := range t.passed.Requests {
		address, parseErr := allowlist.ParseURL(seen.URL)
		if parseErr != nil || seen.Type != protocol.Document {
			continue
		}
		if why := b.wall.Failure(address); why != "" {
			return fmt.Errorf("%w: %s", err, why)
		}
	}
	return err
}

func (b *guarded) failure(err error) guard.Outcome {
	if errors.Is(err, page.ErrParked) {
		if id := b.navigationCard(); id != "" {
			err = fmt.Errorf("this tab is about to load a page, which waits for a person on card %s. "+
				"Call approval_wait with that id, or navigate elsewhere to withdraw it", id)
		}
	}
	if errors.Is(err, workdir.ErrOutside) {
		return guard.Refusal("%s", err)
	}
	outcome := guard.Failure(err)
	outcome.Text += b.notes.take(b.watch.Redact)
	return outcome
}

// navigationCard returns the id of a card that keeps a tab from loading its next page.
func (b *guarded) navigationCard() (id string) {
	b.do(func() { id = b.gate.ParkedOn() })
	return id
}
