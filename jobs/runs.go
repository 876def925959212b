package jobs

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"belay/audit/recording"
	"belay/guard"
	"belay/internal/store"
)

// State says how far a job's run has come, or how it ended.
type State string

// A run is queued, then running or parked, and then ends in one of the others.
const (
	Queued      State = "queued"
	Running     State = "running"
	Parked      State = "parked" // it waits for a person
	Done        State = "done"
	Skipped     State = "skipped"  // it went on without a step that needed a person
	Rejected    State = "rejected" // it went on without a step to which a person said no
	Failed      State = "failed"
	Stopped     State = "stopped"
	Interrupted State = "interrupted" // its daemon ended first; it is never taken up again
)

// Run is one start of a job.
type Run struct {
	ID       string    `json:"id"`
	Job      string    `json:"job"`
	Cause    string    `json:"cause"`              // "schedule", or who asked for it
	Attended bool      `json:"attended,omitempty"` // a person started it, or pressed one of its cards
	Follows  string    `json:"follows,omitempty"`  // the run whose answered cards it goes on with
	State    State     `json:"state"`
	Queued   time.Time `json:"queued"`
	Started  time.Time `json:"started,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
	// Recording is the id of the run in receipts, cards and the audit log.
	Recording string `json:"recording,omitempty"`
	// Overlaps counts the scheduled starts that were left out because this run was still going.
	Overlaps int             `json:"overlaps,omitempty"`
	Summary  string          `json:"summary"`
	Usage    recording.Usage `json:"usage,omitzero"`

	daemon    int64
	stoppedBy string
	skipped   int    // steps that left no card
	wentOn    bool   // it reached its end without some steps
	cards     string // that it left, until they have ended
}

// Active reports whether the run has yet to end.
func (r Run) Active() bool { return r.Ended.IsZero() }

// Took is how long the run worked; zero until it has ended.
func (r Run) Took() time.Duration {
	if r.Started.IsZero() || r.Active() {
		return 0
	}
	return max(0, r.Ended.Sub(r.Started))
}

// Run returns one run.
func (s *Scheduler) Run(ctx context.Context, id string) (Run, error) {
	runs, err := selectRuns(ctx, s.DB, `id = $1`, store.Text(id))
	if err != nil {
		return Run{}, err
	}
	if len(runs) == 0 {
		return Run{}, guard.Problemf(guard.ErrNotFound, "there is no run %q; `belay jobs history` lists a job's runs", id)
	}
	return runs[0], nil
}

// Summary says how the run of a job with this recording ended. It is empty if there is none.
func (s *Scheduler) Summary(ctx context.Context, job, recording string) (string, error) {
	runs, err := selectRuns(ctx, s.DB, `job = $1 AND run = $2`, job, recording)
	if len(runs) == 0 {
		return "", err
	}
	return runs[0].Summary, nil
}

// History returns a page of a job's runs, newest first, and where the next page starts if there is one.
func (s *Scheduler) History(ctx context.Context, job, after string) (runs []Run, next string, err error) {
	const page = 50
	condition, args := `job = $1`, []any{store.Text(job)}
	if after != "" {
		condition, args = condition+` AND id < $2`, append(args, store.Text(after))
	}
	runs, err = selectRuns(ctx, s.DB, fmt.Sprintf(`%s ORDER BY id DESC LIMIT %d`, condition, page+1), args...)
	if len(runs) > page {
		return runs[:page], runs[page-1].ID, nil
	}
	return runs, "", err
}

const runColumns = `id, job, cause, state, queued, started, ended, daemon, run, stopped_by, overlaps_left_out, summary, input_tokens, output_tokens, cost,
	follows, attended, skipped, went_on, cards`

func selectRuns(ctx context.Context, from store.Querier, condition string, args ...any) ([]Run, error) {
	return store.Rows(ctx, from, func(rows *sql.Rows, r *Run) error {
		var queued, started, ended int64
		err := rows.Scan(&r.ID, &r.Job, &r.Cause, &r.State, &queued, &started, &ended, &r.daemon, &r.Recording, &r.stoppedBy,
			&r.Overlaps, &r.Summary, &r.Usage.InputTokens, &r.Usage.OutputTokens, &r.Usage.Cost, &r.Follows, &r.Attended, &r.skipped, &r.wentOn, &r.cards)
		r.Queued, r.Started, r.Ended = store.Time(queued), store.Time(started), store.Time(ended)
		return err
	}, `SELECT `+runColumns+` FROM job_runs WHERE `+condition, args...)
}
