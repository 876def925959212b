package inbox

import (
	"cmp"
	"slices"

	"belay/guard"
)

// No run can fill the page: past these counts its cards are single lines.
const (
	openCardsPerRun = 3
	openCards       = 30
)

// queue is the pending cards as a page shows them.
type queue struct {
	Open     []shownCard
	Overflow []overflow
	Together []guard.Card // the open cards that Approve all covers
	Count    int
}

// overflow is one run's cards beyond its share of the page.
type overflow struct {
	First guard.Card
	Cards []guard.Card
}

func (s *Server) loadQueue(r *request, filter guard.CardFilter) (queue, error) {
	filter.State = guard.StatePending
	cards, err := s.Guard.Cards(r.Context(), filter)
	if err != nil || len(cards) == 0 {
		return queue{}, err
	}
	known, err := s.knownHosts(r.Context())
	open, rest := shareOut(cards)
	q := queue{Overflow: rest, Count: len(cards)}
	for _, card := range open {
		shown := showCard(r, card, known, textInList)
		q.Open = append(q.Open, shown)
		if card.Offers(guard.ForRun) && shown.MayDecide {
			q.Together = append(q.Together, card)
		}
	}
	return q, err
}

// shareOut chooses the cards to show in full, in the guard's order, which takes turns among runs.
// It shows them oldest first, so that a new card lands below the one being read.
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
	slices.SortFunc(open, func(a, b guard.Card) int {
		return cmp.Or(patience(a)-patience(b), a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
	})
	return open, rest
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
