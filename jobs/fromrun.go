package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"belay/audit/recording"
	"belay/guard"
	"belay/jobs/steps"
)

// FromRun writes a steps job that repeats a recorded run, as YAML. The id "last" is the newest run.
func FromRun(ctx context.Context, recorder *recording.Recorder, id, name string) ([]byte, error) {
	if !isName(name) {
		return nil, fmt.Errorf("a job's name %s", nameRule)
	}
	run, err := findRun(ctx, recorder, id)
	if err != nil {
		return nil, err
	}
	recorded, err := recorder.Steps(ctx, run.ID)
	if err != nil {
		return nil, err
	}
	// A step that only lacked a person belongs in the job. One that failed or was turned down does not.
	wanted := []string{guard.Done.String(), guard.Skipped.String(), guard.Simulated.String()}
	var calls []steps.Recorded
	for _, step := range recorded {
		if step.Connection == connectionJob || step.Tool == "" {
			continue
		}
		calls = append(calls, steps.Recorded{
			Tool: step.Tool, Args: step.Args, Reply: step.Text, Files: step.Files, Repeat: slices.Contains(wanted, step.Status) && !isBackground(step.Receipt),
		})
	}
	return steps.FromRun(name, run.Room, calls)
}

func findRun(ctx context.Context, recorder *recording.Recorder, id string) (recording.Run, error) {
	if id != "last" {
		return recorder.Run(ctx, id)
	}
	runs, _, err := recorder.Runs(ctx, recording.RunFilter{Page: recording.Page{Limit: 1}})
	if err != nil || len(runs) == 0 {
		return recording.Run{}, errors.Join(err, errors.New("no run has been recorded yet"))
	}
	return runs[0], nil
}
