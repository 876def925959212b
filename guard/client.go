package guard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"belay/guard/cards"
)

// ErrCancelled is the cause of a call's context when its client has cancelled it.
var ErrCancelled = errors.New("the client cancelled this call")

var errNotRun = errors.New("this call was not run, because one that was sent with it, and before it, did not go through. " +
	"Look at the page, and call again if it still makes sense")

// Client is the program that an agent's call comes from. It sends calls together, cancels them, and gives up on slow ones.
type Client struct {
	// Placed is called once the call has its place in the order, or has been refused one.
	Placed func()
	// OnCard is told of each pending card that the call begins to wait for. If it returns true, the call replies at once.
	OnCard func(Card) (reply bool)
}

type clientKey struct{}

// WithClient makes the call that is given the returned context one of a client's. Such calls run in the order in which
// they come, and one that takes long replies with an id for [Run.Wait] and goes on.
func WithClient(ctx context.Context, client *Client) context.Context {
	return context.WithValue(ctx, clientKey{}, client)
}

func clientIn(ctx context.Context) *Client {
	client, _ := ctx.Value(clientKey{}).(*Client)
	return client
}

// clientCall is a call that goes on by itself, while its client waits for as long as it may.
type clientCall struct {
	run     *Run
	place   *place
	receipt *receipt

	// Guarded by line.mu.
	outcome *Outcome // of its work, which may be a card
	handle  *awaited // set if it has replied before it had an outcome
}

// callInOrder returns the outcome of a call's work, or else a handle for it.
func (r *Run) callInOrder(ctx context.Context, key string, rec *receipt, p *place, do func(context.Context) Outcome) Outcome {
	c := &clientCall{run: r, place: p, receipt: rec}
	work, stop := context.WithCancelCause(context.WithoutCancel(WithClient(ctx, nil))) // what it calls in turn has no place of its own
	go func() {
		defer stop(nil)
		unhook := context.AfterFunc(r.ctx, func() { stop(context.Cause(r.ctx)) })
		defer unhook()
		c.finish(c.work(work, key, do))
	}()

	wait, began := r.g.Config().Approvals.Wait, time.Now()
	within := func(limit time.Duration, holds func() bool) bool {
		patient, cancel := context.WithDeadline(ctx, began.Add(limit))
		defer cancel()
		return r.line.until(patient, holds)
	}
	if !within(wait, func() bool { return c.outcome != nil }) {
		within(r.g.leastPatience, func() bool { return c.outcome != nil || p.behindCard })
	}
	if ctx.Err() != nil {
		r.line.update(func() { p.replied, p.cancelled = true, true })
		stop(ErrCancelled)
		r.line.until(context.Background(), func() bool { return c.outcome != nil })
	}
	return c.reply(key)
}

func (c *clientCall) work(ctx context.Context, key string, do func(context.Context) Outcome) (o Outcome) {
	defer func() {
		if recover() != nil {
			slog.Error("a call panicked", "tool", c.place.call.Tool, "stack", string(debug.Stack()))
			o = uncertainty("belay failed while it was running")
		}
	}()
	if refusal, ok := c.run.line.awaitTurn(ctx, c.place); !ok {
		return refusal
	}
	return c.run.joinOrDo(ctx, key, c.receipt, do)
}

// finish hands over the outcome of the call's work, and keeps its place until its cards have ended.
func (c *clientCall) finish(o Outcome) {
	r, p := c.run, c.place
	needed, release := context.WithCancel(r.ctx)
	defer release()
	held := o.Status == Held && o.Card != ""
	var handle *awaited
	r.line.update(func() {
		c.outcome, handle, p.sentWith = &o, c.handle, nil
		if p.progress = ended; held {
			p.progress, p.release = onCard, release
		}
	})
	if handle != nil {
		r.handleEnded(handle.id, p.call, o)
		handle.release(c.receipt.advised(o), true)
	}
	if held {
		last, _ := r.follow(needed, o, nil)
		r.line.update(func() { p.progress, p.declined = ended, last.IsError() })
	}
}

func (c *clientCall) reply(key string) (o Outcome) {
	r := c.run
	r.line.update(func() {
		if c.outcome != nil {
			o = *c.outcome
			return
		}
		c.handle = r.newAwaited(c.receipt.id)
		c.handle.phase, c.handle.isHandle = running, true
		r.mu.Lock()
		defer r.mu.Unlock()
		r.handles[c.handle.id] = c.handle
		r.joins = append(r.joins, &join{key: key, card: c.handle.id, underWay: true, number: c.receipt.number})
		o = notOver(c.handle.id)
	})
	return o
}

func notOver(handle string) Outcome {
	return Outcome{Status: Held, Card: handle, Text: fmt.Sprintf(
		"Still running: this call is slow, or waits for one that was sent before it. It goes on. Call approval_wait with the id %s to get its result.", handle)}
}

// markCancelled makes a pending card say that no call waits for it, or no longer say so.
func (r *Run) markCancelled(ctx context.Context, t *awaited, cancelled bool) {
	if now, c, _ := t.state(); now == waiting && c != nil && (t.cancelled.Swap(cancelled) != cancelled || c.Cancelled) {
		logFailure("note that a card's call was cancelled", r.g.cards.MarkCancelled(context.WithoutCancel(ctx), t.id, cancelled))
		r.g.Changed()
	}
}

func warnOfCancelling(c *cards.Record) {
	if c.Cancelled {
		c.View.Warnings = append(c.View.Warnings, "The call that asked for this was cancelled: the agent was stopped, or gave up waiting. Approving still carries it out.")
	}
}
