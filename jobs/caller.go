package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"belay/audit/recording"
	"belay/guard"
	"belay/internal/workdir"
	"belay/jobs/prompt"
)

// call uses a tool, and waits for a person as long as the job may.
func (e *execution) call(ctx context.Context, tool string, args json.RawMessage) guard.Outcome {
	e.calls++
	e.doing.Store(new(fmt.Sprintf("Step %d: %s", e.calls, tool)))
	return e.withLiveCard(e.run.Call(ctx, tool, args))
}

// withLiveCard lets an outcome that did not run name a card only if that card outlives the run.
func (e *execution) withLiveCard(outcome guard.Outcome) guard.Outcome {
	if (outcome.Status == guard.Skipped || outcome.Status == guard.Refused) && !e.s.outlivesRun(context.WithoutCancel(e.ctx), outcome.Card) {
		outcome.Card = ""
	}
	return outcome
}

// outlivesRun takes a card that cannot be read for one that does, so that its change is not offered twice.
func (s *Scheduler) outlivesRun(ctx context.Context, cardID string) bool {
	if cardID == "" {
		return false
	}
	card, err := s.Guard.Card(ctx, cardID)
	return err != nil || card.Durable
}

// Save makes a new file in the workspace.
func (e *execution) Save(name string, content []byte) (string, error) {
	started := time.Now()
	workspace, err := workdir.Open(e.s.Guard.Config().Workspace, string(e.s.Home))
	if err != nil {
		return "", err
	}
	defer workspace.Close()
	file, name, err := workspace.CreateNew(name)
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, workspace.Root().Remove(name))
	}
	e.note(recording.Receipt{Tool: "save", Status: guard.Done.String(), Text: "Saved " + name + ".", Files: []string{name}, Started: started})
	return name, nil
}

func (e *execution) runPrompt(ctx context.Context) (string, error) {
	key, err := e.s.useSecret(ctx, e.plan.modelKey, e.record.Recording)
	if err != nil {
		return "", err
	}
	return e.plan.model.Run(ctx, prompt.Task{
		Prompt: e.plan.Prompt, Now: e.localTime(), Key: key, Route: e.s.Route, Tools: e.run.Tools(), MaxSteps: e.plan.MaxSteps, MaxTokens: e.plan.MaxTokens,
		Call: func(ctx context.Context, tool string, args json.RawMessage) guard.Outcome {
			outcome := e.call(ctx, tool, args)
			e.tally.Count(outcome) // a failed call is the model's to deal with
			return outcome
		},
		Answered: func(text string, started time.Time, usage recording.Usage) {
			e.record.Usage = e.record.Usage.Plus(usage)
			e.note(recording.Receipt{Tool: "model", Status: guard.Done.String(), Text: text, Started: started, Usage: usage})
		},
	})
}
