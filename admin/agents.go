package admin

import (
	"context"
	"fmt"
	"strings"

	"belay/audit/recording"
	"belay/checkup"
	"belay/guard/policy"
	"belay/internal/home"
	"belay/internal/store"
)

// examineAgents says whether the agents that run now are confined or, if none does, whether the last one was.
func examineAgents(ctx context.Context, dir home.Dir) checkup.Diagnosis {
	var runs []recording.Run
	err := withDatabase(ctx, dir, func(db *store.DB) (err error) {
		runs, err = recentAgents(ctx, db)
		return err
	})
	if err != nil || len(runs) == 0 {
		return checkup.Diagnose("agents", "none has run yet; belay run -- COMMAND confines one", err, "")
	}
	d := checkup.Diagnosis{Part: "agents", State: checkup.Sound}
	var lines []string
	for _, run := range runs {
		how := "is confined"
		if !run.Confined {
			how = "is not confined"
			d.State, d.Fix = checkup.Warning, "if it has a shell as this user, start it with belay run, as belay setup shows"
		}
		if run.State != recording.Running {
			how = "ran last, and " + strings.Replace(how, "is", "was", 1)
		}
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %s", run.Client, run.ID, how)))
	}
	d.Detail = strings.Join(lines, "\n")
	return d
}

func recentAgents(ctx context.Context, db *store.DB) (agents []recording.Run, err error) {
	recorder := recording.ForReading(db)
	defer recorder.Close()
	for _, state := range []string{recording.Running, ""} {
		runs, _, err := recorder.Runs(ctx, recording.RunFilter{State: state})
		for _, run := range runs {
			if run.Door != policy.DoorJob && (state == recording.Running || len(agents) == 0) {
				agents = append(agents, run)
			}
		}
		if err != nil || len(agents) > 0 {
			return agents, err
		}
	}
	return nil, nil
}
