package inbox

import (
	"errors"
	"net/http"
	"slices"

	"belay/audit/recording"
	"belay/guard"
)

type cardQuery struct {
	State  guard.State `json:"state,omitempty"`
	Room   string      `json:"room,omitempty" jsonschema:"a room's name, or - for runs without one"`
	Run    string      `json:"run,omitempty"`
	Before string      `json:"before,omitempty" jsonschema:"the id of the last card of the page before"`
	Limit  int         `json:"limit,omitempty"`
}

type cardsReply struct {
	Approvals []guard.Card `json:"approvals"`
}

// shownCards names cards by what a person saw, so that a press never covers one that came later.
type shownCards struct {
	Cards map[string]string `json:"cards" jsonschema:"each card's digest, by its id"`
}

type outcomeBody struct {
	Ended guard.State `json:"ended" jsonschema:"done if it happened, failed if it did not"`
}

type cardView struct {
	Card shownCard
	Next *guard.Card // one that an agent waits for, once this one is answered
}

type countReply struct {
	Count int `json:"count"`
}

var cardStates = []guard.State{
	guard.StatePending, guard.StateExecuting, guard.StateDone, guard.StateFailed,
	guard.StateUnknown, guard.StateRejected, guard.StateExpired, guard.StateWithdrawn,
}

func (s *Server) approvalRoutes() {
	api(s, guard.Member, "GET /api/approvals", "List cards", s.listCards)
	api(s, guard.Member, "GET /api/approvals/{id}", "Get one card", func(r *request, _ none) (guard.Card, error) {
		return s.Guard.Card(r.Context(), r.PathValue("id"))
	})
	api(s, guard.Member, "POST /api/approvals/{id}/decision", "Answer a card", s.decide)
	api(s, guard.Member, "POST /api/approvals/approve-all", "Approve those of the given cards that offer run", func(r *request, in shownCards) (countReply, error) {
		approved, err := s.Guard.ApproveAll(r.Context(), r.Person, in.Cards)
		return countReply{approved}, err
	})
	api(s, guard.Member, "POST /api/approvals/reject-all", "Reject those of the given cards that are still pending", s.rejectAll)
	api(s, guard.Member, "POST /api/approvals/{id}/checked", "Take a card off Home whose outcome nobody can tell", func(r *request, _ none) (none, error) {
		return none{}, s.Guard.Acknowledge(r.Context(), r.Person, r.PathValue("id"))
	})
	api(s, guard.Member, "POST /api/approvals/{id}/outcome", "Say how a card ended whose outcome is unknown", func(r *request, in outcomeBody) (none, error) {
		if in.Ended != guard.StateDone && in.Ended != guard.StateFailed {
			return none{}, refuse(http.StatusBadRequest, `"ended" is done if it happened, or failed if it did not`)
		}
		return none{}, s.Guard.Resolve(r.Context(), r.Person, r.PathValue("id"), in.Ended == guard.StateDone)
	})
	s.page(guard.Member, "/approvals/{id}", "approval", s.cardPage)
	s.handle(guard.Member, "GET /api/approvals/{id}/picture", s.serveCardPicture)
	s.cardFileRoutes()
}

func (s *Server) decide(r *request, in guard.Decision) (none, error) {
	if in.Choice == guard.Reject {
		in.Edits, in.Parts = nil, nil // a half-made edit must not stand in the way of saying no
	}
	err := s.Guard.Decide(r.Context(), r.Person, r.PathValue("id"), in)
	if errors.Is(err, guard.ErrConflict) {
		if card, _ := s.Guard.Card(r.Context(), r.PathValue("id")); approver(card) != "" || card.State == guard.StateRejected {
			return none{}, refuse(http.StatusConflict, "your press did nothing, because %s had already answered this card: it is %s", card.DecidedBy, card.State)
		}
	}
	return none{}, err
}

func (s *Server) listCards(r *request, in cardQuery) (cardsReply, error) {
	if in.State != "" && !slices.Contains(cardStates, in.State) {
		return cardsReply{}, refuse(http.StatusBadRequest, "state must be one of %v", cardStates)
	}
	filter := guard.CardFilter{State: in.State, Run: in.Run, Before: in.Before, Limit: in.Limit}
	if in.Room != "" {
		filter.Room = new(roomName(in.Room))
	}
	cards, err := s.Guard.Cards(r.Context(), filter)
	return cardsReply{list(cards)}, err
}

// roomName reads a room from an address, where the lack of one is written "-".
func roomName(inAddress string) string {
	if inAddress == recording.NoRoom {
		return ""
	}
	return inAddress
}

func (s *Server) rejectAll(r *request, in shownCards) (reply countReply, err error) {
	for id, digest := range in.Cards {
		err := s.Guard.Decide(r.Context(), r.Person, id, guard.Decision{Choice: guard.Reject, Digest: digest})
		if err == nil {
			reply.Count++
		} else if statusOf(err) >= http.StatusInternalServerError {
			return reply, err
		}
	}
	return reply, nil
}

func (s *Server) cardPage(r *request) (view, error) {
	card, err := s.Guard.Card(r.Context(), r.PathValue("id"))
	if err != nil {
		return view{}, err
	}
	known, knownErr := s.knownHosts(r.Context())
	waiting, err := s.Guard.Pending(r.Context())
	v := cardView{Card: showCard(r, card, known, textOnOwnPage)}
	waiting = slices.DeleteFunc(waiting, func(w guard.Waiter) bool { return w.Background })
	if card.State != guard.StatePending && len(waiting) > 0 {
		var next guard.Card
		next, err = s.Guard.Card(r.Context(), waiting[0].ID)
		v.Next = &next
	}
	return view{Title: "Approval", Live: true, Data: v}, errors.Join(knownErr, err)
}
