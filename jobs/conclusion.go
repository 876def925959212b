package jobs

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"belay/guard"
	"belay/internal/plain"
	"belay/jobs/steps"
)

// maxSummary is the most bytes of an error or an answer that a summary quotes. The log has all of it.
const maxSummary = 2000

// stoppedError is the cause of a run's end when a person stopped its job.
type stoppedError struct{ by string }

func (s stoppedError) Error() string { return "stopped by " + s.by }

// conclude says how a run ended. words are a model's or a command's last ones.
func (e *execution) conclude(words string, err error) (State, string) {
	state, t := Done, e.tally
	cause := context.Cause(e.ctx)
	if cause == nil && e.run != nil {
		cause = context.Cause(e.run.Guard().Context())
	}
	switch {
	case cause != nil && err != nil:
		state, words = e.cutOff(cause)
	case err != nil:
		state, words = Failed, "Failed: "+err.Error()
	case t.Skipped > 0:
		state = Skipped
	case t.Rejected > 0:
		state = Rejected
	}
	words = plain.Clip(e.s.Vault.Redact(words), maxSummary)
	account := describe(t) + e.notDone()
	if err != nil {
		return state, strings.TrimSpace(words + "\n" + account)
	}
	return state, strings.TrimSpace(account + "\n" + words)
}

// notDone names, a line each, the first few actions that a person refused or was not there for.
func (e *execution) notDone() (lines string) {
	const most = 3
	left := min(most, e.tally.Skipped-e.tally.Waiting+e.tally.Rejected)
	if left == 0 {
		return ""
	}
	recorded, _ := e.s.Recorder.Steps(context.WithoutCancel(e.ctx), e.record.Recording) // the counts stand without them
	for _, step := range recorded {
		asked, found := guard.ParseTrace(step.Actions).Asked()
		if left == 0 || !found || asked.Facts.Background || step.Status == guard.Done.String() {
			continue
		}
		if step.Status == guard.Rejected.String() || !e.outlivesRun(step.Card) {
			lines += fmt.Sprintf("\nNot done: %s (%s).", plain.Clip(asked.Facts.Title, 200), asked.Verdict.Reason)
			left--
		}
	}
	return lines
}

// cutOff says how a run ends whose context has.
func (e *execution) cutOff(cause error) (State, string) {
	if stop, ok := errors.AsType[stoppedError](cause); ok {
		return Stopped, "Stopped by " + stop.by + "."
	}
	switch {
	case errors.Is(cause, guard.ErrStopped):
		return Stopped, "Stopped from the inbox."
	case errors.Is(cause, context.DeadlineExceeded):
		return Failed, fmt.Sprintf("Failed: it reached its time limit of %s. Raise \"timeout\" if it needs longer.", e.plan.Timeout)
	}
	return Interrupted, fmt.Sprintf("Interrupted: %v. It is not run again.", cause)
}

func describe(t steps.Tally) string {
	var parts []string
	for _, part := range []struct {
		count int
		words string
	}{
		{t.Done, "done"}, {t.Simulated, "simulated"}, {t.Waiting, "left in the inbox for approval"},
		{t.Skipped - t.Waiting, "skipped for want of a person"}, {t.Rejected, "rejected"}, {t.LeftOut, "not run because of that"},
	} {
		if part.count > 0 {
			parts = append(parts, fmt.Sprint(part.count, " ", part.words))
		}
	}
	if parts == nil {
		return ""
	}
	return "Steps: " + strings.Join(parts, ", ") + "."
}
