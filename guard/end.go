package guard

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"
)

// A run ends in two steps. First it is ending: its cards are withdrawn and it takes no new call.
// Its context, and with it its browser, goes once no approved change is under way in a page.

// Close withdraws the run's cards and records how it ended, once what is approved in a page has
// finished. Only the first call counts.
func (r *Run) Close(state string) {
	r.closed.Do(func() {
		r.halt(errEnded)
		<-r.ctx.Done()
		r.pageChanges.Wait() // a change that was cut off has yet to store that
		r.closeUnanswered()
		r.g.mu.Lock()
		delete(r.g.runs, r.id)
		r.g.mu.Unlock()
		if r.options.DryRun {
			return
		}
		if errors.Is(context.Cause(r.work), ErrStopped) {
			state = stateStopped
		}
		r.g.recorder.End(r.id, state)
		r.g.log.Note(r.entry("run.ended", state))
		r.g.unpublish(r.id)
	})
}

// Hurried is for what outlives the run's context. It is closed if a person has stopped the run, or once belay shuts down.
func (r *Run) Hurried() <-chan struct{} {
	if errors.Is(context.Cause(r.work), ErrStopped) {
		return r.work.Done()
	}
	return r.g.closing.Done()
}

// stop also cuts off what the run is doing at outside services.
func (r *Run) stop(cause error) {
	r.stopWork(cause)
	r.halt(cause)
}

func (r *Run) halt(cause error) {
	r.mu.Lock()
	r.beginEnd(cause)
	r.endIfIdle()
	waiting := slices.Collect(maps.Values(r.awaiting))
	if r.limit != nil {
		r.limit.Stop()
	}
	r.mu.Unlock()
	for _, t := range waiting {
		t.abandon()
	}
}

// endIfIdle needs r.mu.
func (r *Run) endIfIdle() {
	if r.ending.Err() != nil && r.underWay == 0 {
		r.cancel(context.Cause(r.ending))
	}
}

// cutOffSoon ends the run after a moment, whatever is still under way in it.
func (r *Run) cutOffSoon() {
	timer := time.AfterFunc(r.g.grace, func() {
		r.halt(errEnded)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.cancel(context.Cause(r.ending))
	})
	context.AfterFunc(r.ctx, func() { timer.Stop() })
}

// lasting returns the context of an allowed change, which a client that gives up must not cut in half.
// One in a page also keeps the run from ending until done is called. It is nil if the run has ended.
func (r *Run) lasting(ctx context.Context, a *Action) (_ context.Context, done func()) {
	if !a.InPage {
		return r.g.outlasting(ctx, r.work)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return nil, nil
	}
	r.underWay++
	r.pageChanges.Add(1)
	ctx, release := r.g.outlasting(ctx, r.ctx)
	return ctx, func() {
		release()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.underWay--
		r.endIfIdle()
		r.pageChanges.Done()
	}
}

// outlasting keeps ctx's values, but ends only with until or the guard.
func (g *Guard) outlasting(ctx, until context.Context) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	first, second := context.AfterFunc(until, cancel), context.AfterFunc(g.life, cancel)
	return ctx, func() { first(); second(); cancel() }
}

// whyOver is empty while the run goes on.
func (r *Run) whyOver() string {
	switch cause := context.Cause(r.ending); {
	case cause == nil:
		return ""
	case errors.Is(cause, context.DeadlineExceeded):
		return "the run reached its time limit"
	default:
		return cause.Error()
	}
}
