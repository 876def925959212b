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
	case t.Skipped+t.RowsUnknown > 0:
		state = Skipped
	case t.Rejected > 0:
		state = Rejected
	}
	words = plain.Clip(e.s.Vault.Redact(words), maxSummary)
	account := describe(t)
	if t.Skipped-t.Waiting+t.Rejected > 0 {
		left := e.s.notDone(context.WithoutCancel(e.ctx), e.record.Recording, 3, true)
		account = strings.Join(append([]string{account}, left...), "\nNot done: ")
	}
	if err != nil {
		return state, strings.TrimSpace(words + "\n" + account)
	}
	return state, strings.TrimSpace(account + "\n" + words)
}

// notDone names the first actions of a run that were skipped and left no card, and perhaps those that a person refused.
func (s *Scheduler) notDone(ctx context.Context, recording string, most int, rejectedToo bool) (lines []string) {
	recorded, _ := s.Recorder.Steps(ctx, recording) // the counts stand without them
	for _, step := range recorded {
		asked, found := guard.ParseTrace(step.Actions).Asked()
		if len(lines) == most || !found || asked.Facts.Background {
			continue
		}
		skipped := step.Status == guard.Skipped.String() || step.Status == guard.Expired.String()
		if skipped && !s.outlivesRun(ctx, step.Card) || rejectedToo && step.Status == guard.Rejected.String() {
			lines = append(lines, fmt.Sprintf("%s (%s).", plain.Clip(asked.Facts.Title, 200), asked.Verdict.Reason))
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
	if e.record.Follows != "" {
		return Interrupted, fmt.Sprintf("Interrupted: %v. The next start goes on with what is approved.", cause)
	}
	return Interrupted, fmt.Sprintf("Interrupted: %v. It is not run again.", cause)
}

func describe(t steps.Tally) string {
	return strings.TrimSpace(counted("Steps", []count{
		{t.Done, "done"}, {t.Simulated, "simulated"}, {t.Waiting, "left in the inbox for approval"},
		{t.Skipped - t.Waiting, "skipped for want of a person"}, {t.Rejected, "rejected"}, {t.LeftOut, "not run because of that"},
	}) + "\n" + counted("Rows left out", []count{
		{t.RowsThrough, "already through"}, {t.RowsWaiting, "waiting in the inbox"}, {t.RowsUnknown, "with an unknown outcome that a person must check"},
	}))
}

type count struct {
	number int
	words  string
}

func counted(what string, counts []count) string {
	var parts []string
	for _, c := range counts {
		if c.number > 0 {
			parts = append(parts, fmt.Sprint(c.number, " ", c.words))
		}
	}
	if parts == nil {
		return ""
	}
	return what + ": " + strings.Join(parts, ", ") + "."
}
