package jobs

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"belay/audit"
	"belay/guard"
	"belay/internal/ident"
	"belay/internal/plain"
	"belay/internal/store"
	"belay/jobs/steps"
)

// A follow-up is a run that goes on with what people have answered since an earlier one: it carries out
// the approved cards, and then the steps that waited for them. It is found in the database, so no crash loses it.

// byAnswer is the cause of a follow-up when no card says who answered.
const byAnswer = "an answer"

// followAnswers looks for work whenever a card may have changed.
func (s *Scheduler) followAnswers() {
	changed, unsubscribe := s.Guard.Subscribe()
	defer unsubscribe()
	for first := true; ; first = false {
		var again <-chan time.Time
		if first || len(s.Guard.Config().Jobs) > 0 {
			s.answering.Lock()
			err := s.queueFollowUps(s.ctx)
			s.answering.Unlock()
			if err != nil && s.ctx.Err() == nil {
				slog.Error("answered cards cannot be followed up; trying again", "error", err)
			}
			again = time.After(repairEvery)
		}
		select {
		case <-changed:
		case <-again:
		case <-s.ctx.Done():
			return
		}
	}
}

// Together keeps follow-ups from starting while several cards are answered, so that one run serves them all.
func (s *Scheduler) Together(answer func()) {
	s.answering.Lock()
	defer s.answering.Unlock()
	answer()
}

// atRest holds for the rows of a job that no run is writing.
const atRest = `job NOT IN (SELECT job FROM job_runs WHERE ended = 0)`

func (s *Scheduler) queueFollowUps(ctx context.Context) error {
	approved, err := s.Guard.AwaitingJobs(ctx)
	if err = cmp.Or(err, s.settleRows(ctx, atRest), s.endOrphans(ctx, approved)); err != nil {
		return err
	}
	due, err := selectRows(ctx, s.DB, `(cards <> '' OR due = 1) AND due = 1 AND parent = '' AND run <> '' AND `+atRest+` ORDER BY run`)
	for _, row := range due {
		cause := byAnswer
		if i := slices.IndexFunc(approved, func(card guard.Card) bool { return card.Job == row.job }); i >= 0 {
			cause = approved[i].DecidedBy
		}
		id := ident.New("job")
		added, err := s.DB.Change(ctx, `INSERT INTO job_runs (id, job, cause, state, queued, follows, attended) VALUES ($1, $2, $3, $4, $5, $6, 1)
			ON CONFLICT (job) WHERE ended = 0 DO NOTHING`, id, row.job, cause, Queued, s.Now().UnixMilli(), row.Run)
		if err == nil && added > 0 {
			err = s.offer(id)
		}
		if err != nil {
			return err
		}
	}
	return cmp.Or(err, s.restateRuns(ctx))
}

// endOrphans ends the approved cards that no row knows of, and that no run would therefore come to.
func (s *Scheduler) endOrphans(ctx context.Context, approved []guard.Card) error {
	if len(approved) == 0 {
		return nil
	}
	known, err := store.Rows(ctx, s.DB, scanText, `SELECT cards FROM job_rows WHERE (cards <> '' OR due = 1)
		UNION ALL SELECT 'job ' || job FROM job_runs WHERE ended = 0`)
	for _, card := range approved {
		// The wait lets another daemon's press reach the card that a draft follows.
		if err == nil && s.Now().Sub(card.Decided) > repairEvery &&
			!slices.ContainsFunc(known, func(text string) bool { return text == "job "+card.Job || strings.Contains(text, card.ID) }) {
			err = s.endUnlessDrafted(ctx, card)
		}
	}
	return err
}

// endUnlessDrafted spares a card that was approved ahead of a step that still waits.
func (s *Scheduler) endUnlessDrafted(ctx context.Context, card guard.Card) error {
	rows, err := selectRows(ctx, s.DB, `job = $1 AND cards <> '' AND record LIKE $2`, card.Job, "%"+card.ID+"%")
	if err != nil || len(rows) > 0 {
		return err
	}
	return s.Guard.WithdrawDeferred(ctx, card.ID, "its row was forgotten, or has been taken up again since")
}

func scanText(rows *sql.Rows, text *string) error { return rows.Scan(text) }

type cardSet map[string]bool

func (set cardSet) hasAll(ids string) bool {
	return !slices.ContainsFunc(strings.Fields(ids), func(id string) bool { return !set[id] })
}

func (s *Scheduler) pendingCards(ctx context.Context) (cardSet, error) {
	waiters, err := s.Guard.Pending(ctx)
	pending := cardSet{}
	for _, waiter := range waiters {
		pending[waiter.ID] = true
	}
	return pending, err
}

// settleRows stores what has become of the cards that rows wait on, and marks as due those that can go on.
func (s *Scheduler) settleRows(ctx context.Context, condition string, args ...any) error {
	watched, err := store.Rows(ctx, s.DB, func(rows *sql.Rows, r *storedRow) error { return rows.Scan(&r.job, &r.Key, &r.cards) },
		`SELECT job, digest, cards FROM job_rows WHERE (cards <> '' OR due = 1) AND cards <> '' AND `+condition, args...)
	if len(watched) == 0 {
		return err
	}
	pending, err := s.pendingCards(ctx)
	for _, row := range watched {
		if err == nil && !pending.hasAll(row.cards) {
			err = s.reviseRow(ctx, row.job, row.Key, func(*steps.Row) (bool, error) { return false, nil }, nil)
		}
	}
	if errors.Is(err, store.ErrNoRow) { // a run has written it meanwhile, and knows better
		return nil
	}
	return err
}

// reviseRow brings a row up to date with its cards, lets revise change it, and stores it if anything is new.
func (s *Scheduler) reviseRow(ctx context.Context, job, key string, revise func(*steps.Row) (bool, error), entry *audit.Entry) error {
	chain, err := s.withOuterRows(ctx, job, key)
	if len(chain) == 0 {
		return cmp.Or(err, store.ErrNoRow)
	}
	row, wasDue := &chain[0], chain[0].Due
	caughtUp, catchErr := s.catchUp(ctx, &row.Row)
	revised, reviseErr := revise(&row.Row)
	if err = cmp.Or(err, catchErr, reviseErr); err != nil {
		return err
	}
	hasFollowers := slices.ContainsFunc(chain, func(r storedRow) bool { return r.HasFollowers() })
	row.Due = wasDue || row.Pressed() || row.Due && (hasFollowers || !row.Ended)
	if !row.Due && !row.Has(steps.Waiting, steps.Unknown) {
		err = s.endApproved(ctx, &row.Row, "the step before it was not done")
	}
	if err != nil || !caughtUp && !revised && (!row.Due || chain[len(chain)-1].Due && wasDue) {
		return err
	}
	defer s.Guard.Changed()
	write := func(tx *sql.Tx) error {
		err := s.writeRow(ctx, tx, job, &row.Row, row.version)
		for _, outer := range chain[1:] {
			if err == nil && row.Due {
				_, err = tx.ExecContext(ctx, `UPDATE job_rows SET due = 1, version = version + 1 WHERE job = $1 AND digest = $2`, job, outer.Key)
			}
		}
		return err
	}
	if entry != nil {
		return s.Log.Commit(ctx, write, *entry)
	}
	return s.DB.Write(ctx, write)
}

// withOuterRows returns a row, and after it those around it.
func (s *Scheduler) withOuterRows(ctx context.Context, job, key string) (chain []storedRow, _ error) {
	for key != "" {
		rows, err := selectRows(ctx, s.DB, `job = $1 AND digest = $2`, job, store.Text(key))
		if len(rows) == 0 {
			return chain, err
		}
		chain, key = append(chain, rows[0]), rows[0].Parent
	}
	return chain, nil
}

// endApproved ends a row's cards that wait for a run.
func (s *Scheduler) endApproved(ctx context.Context, row *steps.Row, why string) error {
	for _, e := range row.Steps {
		if e.State != steps.Approved {
			continue
		}
		if err := s.Guard.WithdrawDeferred(ctx, e.Card, why); err != nil {
			return err
		}
	}
	return nil
}

// pressedCards lists the approved cards that a follow-up starts with.
func (e *execution) pressedCards(ctx context.Context) (cards []string, _ error) {
	rows, err := e.followedRows(ctx)
	for _, row := range rows {
		for _, entry := range row.Steps {
			if entry.State == steps.Approved && entry.Draft == nil {
				cards = append(cards, entry.Card)
			}
		}
	}
	return cards, err
}

func (e *execution) followedRows(ctx context.Context) ([]storedRow, error) {
	return selectRows(ctx, e.s.DB, `job = $1 AND run = $2 AND (cards <> '' OR due = 1)`, e.record.Job, e.record.Follows)
}

// leaveCards ends those of the run's cards that must not outlive it. A follow-up that is unfinished or interrupted is queued again.
func (e *execution) leaveCards(unfinished bool) {
	ctx, run := context.WithoutCancel(e.ctx), &e.record
	var err error
	if run.State == Stopped {
		for _, card := range e.s.leftBy(ctx, *run) {
			err = cmp.Or(err, e.s.Guard.WithdrawDeferred(ctx, card, "its run was stopped"))
		}
	}
	if run.Follows != "" && run.State != Interrupted && (!unfinished || run.State == Stopped) {
		failure := ""
		if run.State == Failed || run.State == Stopped {
			failure = run.Summary
		}
		if e.pressed == nil && failure != "" { // it may have ended before it looked
			e.pressed, _ = e.pressedCards(ctx)
		}
		unreached, endErr := e.endFollowUp(ctx, failure)
		if err = cmp.Or(err, endErr); unreached > 0 && failure == "" {
			run.State, run.Summary = Failed, strings.TrimSpace(fmt.Sprintf("Failed: it did not come to %d of the approved cards. Each says why.\n%s", unreached, run.Summary))
		}
	}
	if err != nil {
		slog.Error("the cards of a job's run cannot be ended", "job", run.Job, "error", err)
	}
}

// leftBy lists the cards that a run has filed and that outlive it.
func (s *Scheduler) leftBy(ctx context.Context, run Run) (ids []string) {
	if run.Recording == "" {
		return nil
	}
	cards, _ := s.Guard.Cards(ctx, guard.CardFilter{Run: run.Recording, Limit: 1000}) // if the database fails, so does the caller
	for _, card := range cards {
		if card.Durable && card.State.Open() {
			ids = append(ids, card.ID)
		}
	}
	return ids
}

// endFollowUp ends the approved cards that the run did not come to, and leaves nothing due, or it would start again and again.
// It returns how many there were.
func (e *execution) endFollowUp(ctx context.Context, failure string) (unreached int, _ error) {
	rows, err := e.followedRows(ctx)
	for _, row := range rows {
		why := cmp.Or(row.Problem, "its job did not come to it again: its row may no longer be in the list, or its step may have been edited")
		if failure != "" && row.Problem == "" {
			why = "its job ended before it came to it. " + failure
		}
		for _, entry := range row.Steps {
			if card, _ := e.s.Guard.Card(ctx, entry.Card); card.AwaitsJob && slices.Contains(e.pressed, card.ID) {
				unreached++
				err = cmp.Or(err, e.s.Guard.FailDeferred(ctx, card.ID, plain.Clip(why, 600)))
			}
		}
	}
	if err == nil {
		_, err = e.s.DB.Change(ctx, `UPDATE job_rows SET due = 0, version = version + 1 WHERE job = $1 AND run = $2 AND due = 1`, e.record.Job, e.record.Follows)
	}
	return unreached, err
}
