package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"belay/audit/recording"
	"belay/browser"
	"belay/browser/control"
	"belay/guard"
	"belay/jobs/steps"
)

// FromRun writes a steps job that repeats a recorded run, as YAML. The id "last" is the newest run.
func FromRun(ctx context.Context, recorder *recording.Recorder, id, name string) ([]byte, error) {
	if !isName(name) {
		return nil, fmt.Errorf("a job's name %s", nameRule)
	}
	run, err := FindRecording(ctx, recorder, id)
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
	var paging time.Time // until when a table was being read
	for _, step := range recorded {
		if step.Tool == "browser_click" && step.Started.Before(paging) { // the table's own click on next
			var click struct{ Target string }
			_ = json.Unmarshal(step.Args, &click) // belay wrote them
			calls[len(calls)-1].Next = click.Target
			continue
		} else if step.Tool == "browser_table" {
			paging = step.Started.Add(step.Took).Truncate(time.Millisecond)
		}
		if step.Connection == connectionJob || step.Tool == "" {
			continue
		}
		calls = append(calls, steps.Recorded{
			Selectors: selectorsOf(step.Receipt),
			Tool:      step.Tool, Args: step.Args, Reply: step.Text, Files: step.Files, Repeat: slices.Contains(wanted, step.Status) && !isBackground(step.Receipt),
		})
	}
	job, err := steps.FromRun(name, run.Room, calls)
	if err != nil {
		return nil, guard.Problemf(guard.ErrInvalid, "%v", err)
	}
	return job, nil
}

// selectorsOf reads, from what the gate saw, what singled out each element of a call.
func selectorsOf(receipt recording.Receipt) (selectors []string) {
	for _, judged := range guard.ParseTrace(receipt.Actions).Actions {
		var evidence browser.Evidence
		if json.Unmarshal(judged.Evidence, &evidence) != nil || len(evidence.Gestures) == 0 {
			continue
		}
		last := ""
		for _, gesture := range evidence.Gestures {
			for _, element := range []*control.Facts{gesture.From, gesture.Control} {
				if element != nil && element.Node != last { // typing and then Enter are two inputs to one element
					selectors, last = append(selectors, element.Selector), element.Node
				}
			}
		}
		break
	}
	return selectors
}

// FindRecording returns a recorded run. The id "last" is the newest.
func FindRecording(ctx context.Context, recorder *recording.Recorder, id string) (recording.Run, error) {
	if id != "last" {
		return recorder.Run(ctx, id)
	}
	runs, _, err := recorder.Runs(ctx, recording.RunFilter{Page: recording.Page{Limit: 1}})
	if err != nil || len(runs) == 0 {
		return recording.Run{}, errors.Join(err, errors.New("no run has been recorded yet"))
	}
	return runs[0], nil
}
