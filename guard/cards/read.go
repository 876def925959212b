package cards

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"belay/internal/store"
)

// Filter chooses cards. An empty field matches all.
type Filter struct {
	State  State
	Room   *string
	Run    string
	Unseen bool   // nobody has acknowledged it
	Before string // the id of the last card of the page before
	Limit  int    // by default every pending card, or else 100
}

func scanRecord(rows *sql.Rows, c *Record) error {
	var (
		id            string
		state         State
		decided, seen int64
		given         Answer
	)
	err := rows.Scan(&id, &state, &c.Daemon, &c.signature, &decided, &seen, &c.Cancelled, store.FromJSON(&given), store.FromJSON(&c.Outcome), &c.signed)
	if err != nil {
		return err
	}
	if json.Unmarshal([]byte(c.signed), &c.Terms) != nil || c.ID != id {
		c.Terms, c.signed = Terms{Card: Card{ID: id, Choices: []Choice{Reject}}}, "" // which no signature fits
	}
	c.State, c.Decided, c.Seen = state, store.Time(decided), seen != 0
	c.DecidedBy, c.Choice, c.Note, c.Parts, c.Result = given.By, given.Choice, given.Note, given.Parts, c.Outcome.Text
	c.AwaitsJob, c.proof = c.Deferred && state == StateExecuting && c.Daemon == 0, given.Proof
	if c.ResolvedBy = c.Outcome.ResolvedBy; c.Outcome.Status == Held {
		c.Next = c.Outcome.Card
	}
	return nil
}

const selectRecords = `SELECT id, state, daemon, signature, decided, seen, cancelled <> 0, answer, outcome, terms FROM cards WHERE `

func (s *Store) where(ctx context.Context, condition string, args ...any) ([]Record, error) {
	return store.Rows(ctx, s.DB, scanRecord, selectRecords+condition, args...)
}

// first returns the first card that meets a condition, or nil.
func (s *Store) first(ctx context.Context, condition string, args ...any) (*Record, error) {
	found, err := s.where(ctx, condition, args...)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

// Get returns a card, or nil if there is none.
func (s *Store) Get(ctx context.Context, id string) (*Record, error) {
	return s.first(ctx, `id = $1`, store.Text(id))
}

// List returns cards, newest first. Pending ones come in turns, the oldest of each run before the
// second of any, and pages' background requests last: a flood cannot bury another card.
func (s *Store) List(ctx context.Context, f Filter) ([]Record, error) {
	where, args := `1 = 1`, []any{}
	and := func(applies bool, condition string, arg any) {
		if applies {
			args = append(args, arg)
			where += fmt.Sprintf(" AND %s $%d", condition, len(args))
		}
	}
	pending := f.State == StatePending
	and(f.State != "", "state =", store.Text(string(f.State)))
	and(pending, "expires >", s.Now().UnixMilli())
	and(f.Room != nil, "room =", store.Text(*cmp.Or(f.Room, new(string))))
	and(f.Run != "", "run =", store.Text(f.Run))
	and(f.Unseen, "seen =", 0)
	and(f.Before != "", "id <", store.Text(f.Before))
	if where += ` ORDER BY id DESC`; !pending {
		where += fmt.Sprintf(` LIMIT %d`, cmp.Or(max(f.Limit, 0), 100))
	}
	found, err := s.where(ctx, where, args...)
	if err != nil {
		return nil, fmt.Errorf("read the cards: %w", err)
	}
	if pending {
		found = inTurns(found)[:min(len(found), cmp.Or(max(f.Limit, 0), len(found)))]
	}
	return found, nil
}

func inTurns(newestFirst []Record) []Record {
	slices.Reverse(newestFirst)
	turn, taken := map[string]int{}, map[string]int{}
	for _, c := range newestFirst {
		if c.Background {
			turn[c.ID] = len(newestFirst)
			continue
		}
		turn[c.ID] = taken[c.Run]
		taken[c.Run]++
	}
	slices.SortStableFunc(newestFirst, func(a, b Record) int { return turn[a.ID] - turn[b.ID] })
	return newestFirst
}

// Waiter is the little of a pending card that a count or a notification needs.
type Waiter struct {
	ID         string    `json:"id"`
	Room       string    `json:"room"`
	Background bool      `json:"background"`
	Created    time.Time `json:"created"`
}

// Pending lists the pending cards, oldest first, without loading them or counting them as shown.
func (s *Store) Pending(ctx context.Context) ([]Waiter, error) {
	return store.Rows(ctx, s.DB, func(rows *sql.Rows, w *Waiter) error {
		var created int64
		err := rows.Scan(&w.ID, &w.Room, &w.Background, &created)
		w.Created = store.Time(created)
		return err
	}, `SELECT id, room, background, created FROM cards WHERE state = 'pending' AND expires > $1 ORDER BY id`, s.Now().UnixMilli())
}

// Picture returns a card's JPEG, or sql.ErrNoRows.
func (s *Store) Picture(ctx context.Context, id string) (jpeg []byte, err error) {
	err = s.DB.QueryRowContext(ctx, `SELECT jpeg FROM card_pictures WHERE card = $1`, store.Text(id)).Scan(&jpeg)
	return jpeg, err
}

// OpenDurable returns the durable card with a digest that has yet to end, or nil.
func (s *Store) OpenDurable(ctx context.Context, digest string) (*Record, error) {
	return s.first(ctx, `digest = $1 AND call_key <> '' AND state IN ('pending', 'executing')`, digest)
}

// CountDurable counts the pending durable cards, and those of them that one run filed.
func (s *Store) CountDurable(ctx context.Context, run string) (all, ofRun int, err error) {
	err = s.DB.QueryRowContext(ctx, `SELECT COUNT(*), COUNT(CASE WHEN run = $1 THEN 1 END) FROM cards
		WHERE state = 'pending' AND daemon = 0`, run).Scan(&all, &ofRun)
	return all, ofRun, err
}

// Uncollected returns the durable card that the same call raised, in any run, if it is running, or was
// answered within the hour and a rule demanded it or its outcome is unknown. Its digest would not find it: the
// action has changed the world. Once a skipped change is done, a job's next run means another.
func (s *Store) Uncollected(ctx context.Context, callKey string) string {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	found, _ := s.where(ctx, `call_key = $1
		AND (state = 'executing' OR state IN ('done', 'failed', 'unknown', 'rejected') AND decided > $2) ORDER BY id`,
		callKey, s.Now().Add(-collectWithin).UnixMilli()) // if the database is lost, the change is refused later
	for _, c := range found {
		if c.Needs != "" || c.State == StateExecuting || c.State == StateUnknown {
			return c.ID
		}
	}
	return ""
}

// Unfinished is the little of an open card that tells whether anyone still answers for it.
type Unfinished struct {
	ID      string
	State   State
	Daemon  int64
	Expired bool
}

// Unfinished lists the open cards that a daemon holds, and the durable ones whose time is up.
func (s *Store) Unfinished(ctx context.Context) ([]Unfinished, error) {
	return store.Rows(ctx, s.DB, func(rows *sql.Rows, u *Unfinished) error { return rows.Scan(&u.ID, &u.State, &u.Daemon, &u.Expired) },
		`SELECT id, state, daemon, expires <= $1 FROM cards WHERE state IN ('pending', 'executing') AND (daemon <> 0 OR expires <= $1)`, s.Now().UnixMilli())
}

// Fingerprint changes whenever a card that a person has yet to deal with does. It needs Postgres.
func (s *Store) Fingerprint(ctx context.Context) (fingerprint string, err error) {
	err = s.DB.QueryRowContext(ctx, `SELECT md5(concat(string_agg(signature || state || cancelled, '' ORDER BY id))) FROM cards
		WHERE state IN ('pending', 'executing') OR state = 'unknown' AND seen = 0`).Scan(&fingerprint)
	return fingerprint, err
}

// CountByState counts the stored cards in each state.
func (s *Store) CountByState(ctx context.Context) (map[State]int, error) {
	counts := map[State]int{}
	_, err := store.Rows(ctx, s.DB, func(rows *sql.Rows, state *State) error {
		var count int
		err := rows.Scan(state, &count)
		counts[*state] = count
		return err
	}, `SELECT state, COUNT(*) FROM cards GROUP BY state`)
	return counts, err
}
