package jobs

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/shopspring/decimal"

	"belay/guard"
	"belay/internal/money"
	"belay/internal/store"
	"belay/jobs/steps"
)

// Review is what a run has left for a person, on one page.
type Review struct {
	Run      Run    `json:"run"`
	Headline string `json:"headline"`
	// Ready has the job's waiting cards, also those that earlier runs left.
	Ready    []Item       `json:"ready"`
	Answered []guard.Card `json:"answered"`
	// NotDone names what was skipped and left no card.
	NotDone []string `json:"not_done,omitempty"`
	Stuck   []Row    `json:"stuck,omitempty"`  // the rows that have failed or are in doubt
	Latest  *Run     `json:"latest,omitempty"` // the last run that followed this one up
}

// Item is a waiting card, with the cards of the steps that follow from it.
type Item struct {
	Card guard.Card   `json:"card"`
	Then []guard.Card `json:"then,omitempty"`
}

// Link is the path of the page on which the run is reviewed.
func (r Run) Link() string { return "/job-runs/" + url.PathEscape(cmp.Or(r.Follows, r.ID)) }

// Review gathers what a run, and those that followed it up, have left.
func (s *Scheduler) Review(ctx context.Context, id string) (review Review, err error) {
	if review.Run, err = s.Run(ctx, id); err == nil && review.Run.Follows != "" {
		review.Run, err = s.Run(ctx, review.Run.Follows)
	}
	if err != nil {
		return review, err
	}
	run := review.Run
	cards, err := s.cardsSince(ctx, &review)
	review.Answered = slices.DeleteFunc(cards, func(card guard.Card) bool {
		return card.State == guard.StatePending || card.Background || isReplaced(card)
	})
	var itemsErr, rowsErr error
	review.Ready, itemsErr = s.items(ctx, run.Job)
	review.Stuck, rowsErr = s.shownRows(ctx, listed+` AND state IN ('unknown', 'failed') ORDER BY label LIMIT 50`, run.Job)
	review.NotDone = s.notDone(ctx, run.Recording, 20, false)
	review.Headline = headline(run.Job, cardsOf(review.Ready), len(review.NotDone))
	return review, cmp.Or(err, itemsErr, rowsErr)
}

// cardsSince returns a run's cards, and those of earlier runs that were answered since, as they may have been on its page.
func (s *Scheduler) cardsSince(ctx context.Context, review *Review) (cards []guard.Card, _ error) {
	run := review.Run
	origins, err := selectRuns(ctx, s.DB, `id = $2 OR id IN (SELECT follows FROM job_runs WHERE job = $1 AND id > $2 AND follows < $2) ORDER BY id`, run.Job, run.ID)
	for _, origin := range origins {
		family, filed, err := s.withFollowUps(ctx, origin)
		if err != nil {
			return nil, err
		}
		if last := family[len(family)-1]; last.Follows != "" && (review.Latest == nil || last.ID > review.Latest.ID) {
			review.Latest = &last
		}
		cards = append(cards, slices.DeleteFunc(filed, func(card guard.Card) bool { return origin.ID != run.ID && card.Decided.Before(run.Queued) })...)
	}
	return append([]guard.Card{}, cards...), err
}

// withFollowUps returns a run and its follow-ups, and the cards that they filed, oldest first.
func (s *Scheduler) withFollowUps(ctx context.Context, run Run) (family []Run, cards []guard.Card, err error) {
	family, err = selectRuns(ctx, s.DB, `job = $1 AND id >= $2 AND (id = $2 OR follows = $2) ORDER BY id`, run.Job, run.ID)
	for _, member := range family {
		if member.Recording != "" && err == nil {
			var filed []guard.Card
			filed, err = s.Guard.Cards(ctx, guard.CardFilter{Run: member.Recording, Limit: 1000})
			slices.Reverse(filed)
			cards = append(cards, filed...)
		}
	}
	return family, cards, err
}

// isReplaced is true for a card that came to nothing by no choice of a person's, and whose work is on another card or comes up again.
func isReplaced(card guard.Card) bool {
	return card.State == guard.StateWithdrawn || card.Next != "" || card.State == guard.StateExpired && !card.Durable
}

// waiting returns the pending cards of each job, oldest first.
func (s *Scheduler) waiting(ctx context.Context) (map[string][]guard.Card, error) {
	cards, err := s.Guard.Cards(ctx, guard.CardFilter{State: guard.StatePending})
	return leftByJobs(cards), err
}

func leftByJobs(pending []guard.Card) map[string][]guard.Card {
	byJob := map[string][]guard.Card{}
	for _, card := range slices.SortedFunc(slices.Values(pending), func(a, b guard.Card) int { return strings.Compare(a.ID, b.ID) }) {
		if card.Job != "" && card.Durable {
			byJob[card.Job] = append(byJob[card.Job], card)
		}
	}
	return byJob
}

func (s *Scheduler) items(ctx context.Context, job string) ([]Item, error) {
	waiting, err := s.waiting(ctx)
	drafts, draftsErr := s.drafts(ctx, job)
	items := []Item{}
	for _, card := range waiting[job] {
		item := Item{Card: card}
		for _, draft := range drafts[card.ID] {
			item.Then = append(item.Then, draft.Card())
		}
		items = append(items, item)
	}
	return items, cmp.Or(err, draftsErr)
}

// drafts returns the cards of a job's steps whose turn has not come, by the card that they follow.
func (s *Scheduler) drafts(ctx context.Context, job string) (map[string][]guard.Draft, error) {
	rows, err := selectRows(ctx, s.DB, `job = $1 AND (cards <> '' OR due = 1)`, job)
	drafts := map[string][]guard.Draft{}
	for _, row := range rows {
		if _, err := s.catchUp(ctx, &row.Row); err != nil {
			return nil, err
		}
		for _, e := range inOrder(&row.Row) {
			var draft guard.Draft
			if cause := row.Steps[e.After]; cause != nil && (e.State == steps.LeftOut || e.State == steps.Approved) && json.Unmarshal(e.Draft, &draft) == nil {
				drafts[cause.Card] = append(drafts[cause.Card], draft)
			}
		}
	}
	return drafts, err
}

// Drafts returns the cards of a job's steps whose turn has not come, by their ids.
func (s *Scheduler) Drafts(ctx context.Context, job string) (map[string]guard.Draft, error) {
	byCause, err := s.drafts(ctx, job)
	byID := map[string]guard.Draft{}
	for _, draft := range slices.Concat(slices.Collect(maps.Values(byCause))...) {
		byID[draft.Card().ID] = draft
	}
	return byID, err
}

func cardsOf(items []Item) (cards []guard.Card) {
	for _, item := range items {
		cards = append(cards, item.Card)
	}
	return cards
}

// headline is such as "Payables: 12 ready, $3,412.50".
func headline(job string, ready []guard.Card, notDone int) string {
	first, size := utf8.DecodeRuneInString(job)
	var parts []string
	if len(ready) > 0 {
		parts = append([]string{fmt.Sprint(len(ready), " ready")}, totals(ready)...)
	}
	if notDone > 0 {
		parts = append(parts, fmt.Sprint(notDone, " left undone"))
	}
	return string(unicode.ToUpper(first)) + job[size:] + ": " + cmp.Or(strings.Join(parts, ", "), "nothing waits")
}

// totals adds up each currency. A row counts once: its payment and its booking are the same money.
func totals(cards []guard.Card) (sums []string) {
	largest, unread := map[[2]string]decimal.Decimal{}, 0
	for _, card := range cards {
		key := [2]string{card.Currency, card.ID}
		if card.Row != "" {
			key[1] = card.Run + card.Row
		}
		if largest[key] = decimal.Max(largest[key], card.Amount); card.AmountUnknown {
			unread++
		}
	}
	byCurrency := map[string]decimal.Decimal{}
	for key, amount := range largest {
		if !amount.IsZero() {
			byCurrency[key[0]] = byCurrency[key[0]].Add(amount)
		}
	}
	for _, currency := range slices.Sorted(maps.Keys(byCurrency)) {
		sums = append(sums, money.Sum{Value: byCurrency[currency], Currency: currency}.Display())
	}
	if unread > 0 {
		sums = append(sums, fmt.Sprint(unread, " with a sum that belay cannot read"))
	}
	return sums
}

// Notice tells Home that a job has something for a person.
type Notice struct {
	Job, Headline, Link string
	Cards               int  // that its page stands for
	RunAgain            bool // something was left that only an attended run can do
	InDoubt             int  // rows that wait for a person's word
}

// Notices returns one for each job that has waiting cards or rows in doubt, or whose last run left something undone.
func (s *Scheduler) Notices(ctx context.Context, pending []guard.Card) (notices []Notice, _ error) {
	if len(s.Guard.Config().Jobs) == 0 {
		return nil, nil
	}
	jobs, err := s.Jobs(ctx)
	waiting := leftByJobs(pending)
	doubted, doubtedErr := store.Rows(ctx, s.DB, scanText, `SELECT job FROM job_rows WHERE state = 'unknown' AND cards = ''`)
	for _, job := range jobs {
		if job.Latest == nil {
			continue
		}
		n := Notice{Job: job.Name, Link: job.Latest.Link(), Cards: len(waiting[job.Name]), RunAgain: job.Latest.skipped > 0}
		n.InDoubt = len(slices.DeleteFunc(slices.Clone(doubted), func(name string) bool { return name != job.Name }))
		if n.Headline = headline(job.Name, waiting[job.Name], job.Latest.skipped+n.InDoubt); n.Cards+n.InDoubt > 0 || n.RunAgain {
			notices = append(notices, n)
		}
	}
	return notices, cmp.Or(err, doubtedErr)
}

const sinceThen = "\nSince then: "

// restateRuns lets the state and the summary of ended runs follow the answers to their cards.
func (s *Scheduler) restateRuns(ctx context.Context) error {
	runs, err := selectRuns(ctx, s.DB, `cards <> '' AND `+atRest)
	if len(runs) == 0 {
		return err
	}
	pending, err := s.pendingCards(ctx)
	for _, run := range runs {
		if err == nil && !pending.hasAll(run.cards) {
			err = s.restate(ctx, run)
		}
	}
	return err
}

func (s *Scheduler) restate(ctx context.Context, run Run) error {
	family, cards, err := s.withFollowUps(ctx, run)
	if err != nil {
		return err
	}
	counts, open, state := map[guard.State]int{}, []string{}, run.State
	for _, card := range cards {
		if card.Durable && !isReplaced(card) {
			counts[card.State]++
		}
		if card.State.Open() || card.State == guard.StateUnknown {
			open = append(open, card.ID)
		}
	}
	if run.wentOn { // a run that failed or was cut off stays so
		state = stateAfter(family, counts, len(open))
	}
	var parts []string
	for _, cardState := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[cardState], " ", cardState))
	}
	summary, _, _ := strings.Cut(run.Summary, sinceThen)
	summary += sinceThen + cmp.Or(strings.Join(parts, ", "), "its cards were withdrawn") + "."
	if cards := strings.Join(open, " "); summary != run.Summary || state != run.State || cards != run.cards {
		_, err = s.DB.Change(ctx, `UPDATE job_runs SET state = $1, summary = $2, cards = $3 WHERE id = $4`, state, summary, cards, run.ID)
		s.Recorder.Restate(run.Recording, string(state))
		s.Guard.Changed()
	}
	return err
}

func stateAfter(family []Run, cards map[guard.State]int, open int) State {
	last := family[len(family)-1]
	switch {
	case cards[guard.StateFailed]+cards[guard.StateUnknown] > 0 || len(family) > 1 && last.State == Failed:
		return Failed
	case open+cards[guard.StateExpired]+family[0].skipped+last.skipped > 0 || len(cards) == 0:
		return Skipped
	case cards[guard.StateRejected] > 0:
		return Rejected
	}
	return Done
}
