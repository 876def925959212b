package inbox

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"belay/guard"
)

// No run can fill the page: past these counts its cards are single lines.
const (
	openCardsPerRun = 3
	openCards       = 30
	endedCards      = 10
)

const briefly = 20 * time.Second

// shownHeader lists the cards that a page has on screen as it redraws.
const shownHeader = "Belay-Shown"

// queue is the pending cards as a page shows them.
type queue struct {
	Open     []shownCard // with those that ended on screen, each in its place
	Overflow []overflow
	Together []guard.Card // the open cards that Approve all covers
	Count    int          // of the pending ones
}

// overflow is one run's cards beyond its share of the page.
type overflow struct {
	First guard.Card
	Cards []guard.Card
}

func (s *Server) loadQueue(r *request, filter guard.CardFilter) (queue, error) {
	filter.State = guard.StatePending
	cards, err := s.Guard.Cards(r.Context(), filter)
	if err != nil {
		return queue{}, err
	}
	return s.queueOf(r, cards)
}

func (s *Server) queueOf(r *request, pending []guard.Card) (queue, error) {
	open, rest := shareOut(pending)
	if open = append(open, s.endedOnScreen(r, pending)...); len(open) == 0 {
		return queue{}, nil
	}
	slices.SortFunc(open, inReadingOrder)
	known, err := s.knownHosts(r.Context())
	q := queue{Overflow: rest, Count: len(pending)}
	for _, card := range open {
		shown := showCard(r, card, known, textInList)
		q.Open = append(q.Open, shown)
		if shown.Pending && card.Offers(guard.ForRun) && card.Kind != guard.KindHost && shown.MayDecide && !shown.Shortened {
			q.Together = append(q.Together, card)
		}
	}
	return q, err
}

// endedOnScreen finds the cards that the reader has before them and that ended in another way than they chose.
// If one of those just went, they would take it for approved.
func (s *Server) endedOnScreen(r *request, pending []guard.Card) (ended []guard.Card) {
	for _, id := range firstOf(strings.Fields(r.Header.Get(shownHeader)), 2*openCards) {
		if slices.ContainsFunc(pending, func(card guard.Card) bool { return card.ID == id }) {
			continue
		}
		card, err := s.Guard.Card(r.Context(), id)
		if card.State == guard.StatePending && !card.Expires.After(time.Now()) {
			card.State = guard.StateExpired // the list leaves it out a moment before the guard ends it
		}
		if err == nil && lingers(card, r.Person.Name) {
			ended = append(ended, card)
		}
	}
	slices.SortFunc(ended, func(a, b guard.Card) int { return b.Decided.Compare(a.Decided) })
	return firstOf(ended, endedCards)
}

func lingers(card guard.Card, reader string) bool {
	switch {
	case card.Erased, card.ResolvedBy == reader, card.State == guard.StateUnknown && card.Seen:
		return false
	case card.DecidedBy == reader && (card.State == guard.StateDone || card.State == guard.StateRejected):
		return false
	case card.State == guard.StateDone, card.Background && card.State == guard.StateWithdrawn:
		return time.Since(card.Decided) < briefly // no news, and they would pile up on a screen that nobody uses
	}
	return true
}

// shareOut chooses the cards to show in full, in the guard's order, which takes turns among runs.
func shareOut(cards []guard.Card) (open []guard.Card, rest []overflow) {
	shown, overflowAt := map[string]int{}, map[string]int{}
	for _, card := range cards {
		if shown[card.Run] < openCardsPerRun && len(open) < openCards {
			shown[card.Run]++
			open = append(open, card)
			continue
		}
		if _, started := overflowAt[card.Run]; !started {
			overflowAt[card.Run] = len(rest)
			rest = append(rest, overflow{First: card})
		}
		group := &rest[overflowAt[card.Run]]
		group.Cards = append(group.Cards, card)
	}
	return open, rest
}

// inReadingOrder puts the oldest first, so that a new card lands below the one being read.
func inReadingOrder(a, b guard.Card) int {
	return cmp.Or(patience(a)-patience(b), a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
}

// patience puts what an agent is waiting for above what a job left for the morning, and a page's own writes last.
func patience(card guard.Card) int {
	switch {
	case card.Background:
		return 2
	case card.Durable && card.Job != "":
		return 1
	}
	return 0
}
