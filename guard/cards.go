package guard

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"belay/internal/store"
)

// CardFilter chooses cards. An empty field matches all.
type CardFilter struct {
	State  State
	Room   *string
	Run    string
	Unseen bool   // nobody has acknowledged it
	Before string // the id of the last card of the page before
	Limit  int    // by default every pending card, or else 100
}

func scanRecord(rows *sql.Rows, c *record) error {
	var (
		id            string
		state         State
		decided, seen int64
		given         answer
	)
	err := rows.Scan(&id, &state, &c.daemon, &c.signature, &decided, &seen, asJSON{&given}, asJSON{&c.outcome}, &c.signed)
	if err != nil {
		return err
	}
	if json.Unmarshal([]byte(c.signed), &c.terms) != nil || c.ID != id {
		c.terms, c.signed = terms{Card: Card{ID: id, Choices: []Choice{Reject}}}, "" // which no signature fits
	}
	c.State, c.Decided, c.Seen = state, store.Time(decided), seen != 0
	c.DecidedBy, c.Choice, c.Note, c.Result = given.By, given.Choice, given.Note, c.outcome.Text
	return nil
}

func (g *Guard) records(ctx context.Context, where string, args ...any) ([]record, error) {
	return store.Rows(ctx, g.db, scanRecord,
		`SELECT id, state, daemon, signature, decided, seen, answer, outcome, terms FROM cards WHERE `+where, args...)
}

func (g *Guard) record(ctx context.Context, id string) (*record, error) {
	found, err := g.records(ctx, `id = $1`, store.Text(id))
	if err != nil {
		return nil, fmt.Errorf("read the card: %w", err)
	}
	if len(found) == 0 {
		return nil, Problemf(ErrNotFound, "there is no such card")
	}
	return &found[0], nil
}

// Card returns one card, for a person to see.
func (g *Guard) Card(ctx context.Context, id string) (Card, error) {
	c, err := g.record(ctx, id)
	if err != nil {
		return Card{}, err
	}
	return g.shown(ctx, c), nil
}

// Cards returns cards for a person to see, newest first. Pending ones come in turns, the oldest of each
// run before the second of any, and pages' background requests last: a flood cannot bury another card.
func (g *Guard) Cards(ctx context.Context, f CardFilter) ([]Card, error) {
	where, args := `1 = 1`, []any{}
	and := func(applies bool, condition string, arg any) {
		if applies {
			args = append(args, arg)
			where += fmt.Sprintf(" AND %s $%d", condition, len(args))
		}
	}
	pending := f.State == StatePending
	and(f.State != "", "state =", store.Text(string(f.State)))
	and(pending, "expires >", g.now().UnixMilli())
	and(f.Room != nil, "room =", store.Text(*cmp.Or(f.Room, new(string))))
	and(f.Run != "", "run =", store.Text(f.Run))
	and(f.Unseen, "seen =", 0)
	and(f.Before != "", "id <", store.Text(f.Before))
	if where += ` ORDER BY id DESC`; !pending {
		where += fmt.Sprintf(` LIMIT %d`, cmp.Or(max(f.Limit, 0), 100))
	}
	found, err := g.records(ctx, where, args...)
	if err != nil {
		return nil, fmt.Errorf("read the cards: %w", err)
	}
	if pending {
		found = inTurns(found)[:min(len(found), cmp.Or(max(f.Limit, 0), len(found)))]
	}
	cards := make([]Card, len(found))
	for i := range found {
		cards[i] = g.shown(ctx, &found[i])
	}
	return cards, nil
}

func inTurns(newestFirst []record) []record {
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
	slices.SortStableFunc(newestFirst, func(a, b record) int { return turn[a.ID] - turn[b.ID] })
	return newestFirst
}

// shown notes that a person has the card before them, so that it is no longer recalled.
func (g *Guard) shown(ctx context.Context, c *record) Card {
	if c.State != StatePending || !c.Background {
		return c.Card
	}
	if t := g.ticket(c); t != nil {
		t.shown.Store(true)
	} else if g.db.Postgres && !c.Seen {
		logFailure("mark a card as shown", g.exec(ctx, `UPDATE cards SET seen = 1 WHERE id = $1 AND state = 'pending'`, c.ID))
	}
	return c.Card
}

// Picture returns a card's JPEG.
func (g *Guard) Picture(ctx context.Context, cardID string) ([]byte, error) {
	var jpeg []byte
	err := g.db.QueryRowContext(ctx, `SELECT jpeg FROM card_pictures WHERE card = $1`, store.Text(cardID)).Scan(&jpeg)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, Problemf(ErrNotFound, "the card has no picture")
	}
	return jpeg, err
}

// Waiter is the little of a pending card that a count or a notification needs.
type Waiter struct {
	ID         string    `json:"id"`
	Room       string    `json:"room"`
	Background bool      `json:"background"`
	Created    time.Time `json:"created"`
}

// Pending lists the pending cards, oldest first, without loading them or counting them as shown.
func (g *Guard) Pending(ctx context.Context) ([]Waiter, error) {
	return store.Rows(ctx, g.db, func(rows *sql.Rows, w *Waiter) error {
		var created int64
		err := rows.Scan(&w.ID, &w.Room, &w.Background, &created)
		w.Created = store.Time(created)
		return err
	}, `SELECT id, room, background, created FROM cards WHERE state = 'pending' AND expires > $1 ORDER BY id`, g.now().UnixMilli())
}

// Waiting counts the pending cards of each room.
func (g *Guard) Waiting(ctx context.Context) (map[string]int, error) {
	waiters, err := g.Pending(ctx)
	counts := map[string]int{}
	for _, w := range waiters {
		counts[w.Room]++
	}
	return counts, err
}

// Acknowledge says that a person has checked what became of a card whose outcome was unknown.
func (g *Guard) Acknowledge(ctx context.Context, p Person, cardID string) error {
	if err := p.may(Member, "acknowledge a card"); err != nil {
		return err
	}
	c, err := g.record(ctx, cardID)
	if err != nil {
		return err
	}
	defer g.Changed()
	err = g.log.Commit(ctx, func(tx *sql.Tx) error {
		return store.ChangeOne(ctx, tx, `UPDATE cards SET seen = 1 WHERE id = $1 AND state = 'unknown'`, c.ID)
	}, c.entry("card.acknowledged", p.Name))
	return orProblem(err, ErrConflict, "the outcome of this card is known")
}

// Settle stores what a connector found out later about a card whose outcome was unknown.
// It gives an error while the card is running, and leaves any other card as it is.
func (g *Guard) Settle(ctx context.Context, cardID string, o Outcome) error {
	c, err := g.record(ctx, cardID)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	if err == nil && c.State == StateExecuting {
		return errors.New("the card is still running")
	}
	if err != nil || c.State != StateUnknown {
		return err
	}
	o = g.redactOutcome(o)
	o.Card = c.ID
	err = g.commit(ctx, c, move{from: c.State, to: stateAfter(o), outcome: o, reason: "established later"})
	if errors.Is(err, store.ErrNoRow) {
		return nil
	}
	if err == nil {
		g.amendReceipt(ctx, c, o, true)
	}
	return err
}

func (g *Guard) announce(c Card) {
	if g.onCard != nil && !c.Background {
		g.onCard(c)
	}
}
