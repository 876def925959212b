package quickbooks

import (
	"context"
	"errors"
	"fmt"
	"time"

	"belay/guard"
)

// writeLock lets one change at a time reach a company, so that each is confirmed against the books
// as the one before left them. A write that is open while the lock is free was cut off by a crash.
const writeLock = "writes"

// carryOut makes an approved change. A crash leaves, in order: no journal, and nothing sent; a
// journal with no steps, and nothing sent; a step that Recover looks up; a finished journal, whose
// outcome Recover passes on.
func (b *books) carryOut(ctx context.Context, approval guard.Approval, approved *plan, replan planner) guard.Outcome {
	unlock, err := b.link.Lock(ctx, writeLock)
	if err != nil {
		return guard.Failure(fmt.Errorf("nothing was sent: %w", err))
	}
	defer unlock()
	j := &journal{ID: approval.ID, Card: approval.Card, Realm: approved.Company.Realm, Planned: len(approved.Requests)}
	if err := b.begin(ctx, j, approved.intent()); err != nil {
		return guard.Failure(fmt.Errorf("nothing was sent: %w", err))
	}
	if err = b.write(ctx, j, approved, replan); err != nil {
		j.Problem = err.Error()
	}
	j.Finished = true
	if b.saveOrLog(ctx, j); errors.Is(err, errChanged) {
		return guard.Outdated(err) // perhaps by the change that held the lock
	}
	return j.outcome()
}

// write returns an error for what stopped it before or between steps.
func (b *books) write(ctx context.Context, j *journal, approved *plan, replan planner) error {
	var current *plan
	err := b.persist(ctx, func() (err error) {
		current, err = replan.confirm(ctx, approved)
		return err
	})
	if err != nil {
		return err
	}
	var content []byte // read first, so that no expense goes in without the receipt that was approved
	if file := current.Requests[len(current.Requests)-1].File; file != nil {
		if content, err = b.link.ReadFile(*file); err != nil {
			return err
		}
	}
	var latest ref
	for i, r := range current.Requests {
		s, err := newStep(fmt.Sprintf("%s-%d", j.ID, i+1), r, latest)
		if err != nil {
			return err
		}
		j.Steps = append(j.Steps, s)
		if err := b.save(ctx, j); err != nil {
			j.Steps = j.Steps[:i]
			return err
		}
		if b.deliver(ctx, j.Realm, s, content); s.Record == "" {
			return nil
		}
		latest = ref{Type: s.Entity, Value: s.Record}
	}
	return nil
}

// persist repeats try while its error may pass, for a few minutes at most.
func (b *books) persist(ctx context.Context, try func() error) error {
	deadline := time.Now().Add(b.pace.resend)
	for n := 0; ; n++ {
		if err := try(); !mayPass(err) || time.Now().After(deadline) || !b.rest(ctx, n) {
			return err
		}
	}
}

// deliver sends a step until its outcome is known or time is up. Once a try is in doubt it looks in
// the books before each resend, since nobody knows how long QuickBooks remembers a request id.
func (b *books) deliver(ctx context.Context, realm string, s *step, content []byte) {
	call := s.call(realm, content)
	var doubt error
	err := b.persist(ctx, func() error {
		if doubt != nil {
			if err := b.lookUp(ctx, realm, s); err != nil || s.Record != "" {
				return err
			}
			if s.Operation == uploading { // an upload may ignore its request id
				return doubt
			}
		}
		reply, err := b.send(ctx, call)
		if err == nil {
			err = s.readReply(reply)
		}
		if errors.Is(err, errLost) {
			doubt = err
		}
		return err
	})
	if s.Record == "" && doubt != nil { // even a refusal may only mean that an earlier try went through
		_ = b.lookUp(ctx, realm, s)
	}
	if s.Record == "" {
		s.Problem, s.Refused = err.Error(), doubt == nil
	}
}
