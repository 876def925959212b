package inbox

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"belay/guard"
	"belay/internal/money"
	"belay/jobs"
)

type tickedBody struct {
	Items []string `json:"items" jsonschema:"each is ID:DIGEST of a ready card, then of any that follow it, with spaces between them"`
	Shown string   `json:"shown,omitempty" jsonschema:"ignored; the page pauses its button when this changes"`
}

type tickedReply struct {
	Approved int `json:"approved"`
}

type reviewView struct {
	jobs.Review
	Items    []shownItem
	Answered []itemCard
	Stuck    rowsReply
	Shown    string
}

// shownItem has one tick for a card and those that follow from it.
type shownItem struct {
	Cards             []itemCard
	Value             string
	Ticked, MayDecide bool
}

type itemCard struct{ shownCard }

// Sum is empty if the card involves no money.
func (c itemCard) Sum() string {
	if c.AmountUnknown {
		return "Sum unknown"
	} else if c.Amount.IsZero() {
		return ""
	}
	return money.Sum{Value: c.Amount, Currency: c.Currency}.Display()
}

// Party is who is paid or written to, as far as one of its cards says, and where it happens.
func (item shownItem) Party() string {
	payee, first := "", item.Cards[0]
	for _, c := range item.Cards {
		payee = cmp.Or(payee, c.View.Payee)
	}
	return strings.Trim(payee+" · "+cmp.Or(first.Place.Host, first.Account), " ·")
}

// isPlain is true for a change that may be ticked for the person: never money, and nothing that they should stop at.
func (c itemCard) isPlain() bool {
	return (c.Effect == guard.Changes || c.Effect == guard.KeepsInside) && c.Sum() == "" && !c.View.Irreversible && len(c.Warnings) == 0 && c.Needs == ""
}

func (s *Server) reviewRoutes() {
	s.page(guard.Member, "/job-runs/{id}", "review", s.reviewPage)
	api(s, guard.Member, "GET /api/job-runs/{id}/review", "Get what a run of a job has left for a person", func(r *request, _ none) (jobs.Review, error) {
		return s.Jobs.Review(r.Context(), r.PathValue("id"))
	})
	api(s, guard.Member, "POST /api/job-runs/{id}/approve", "Approve the ticked items of a run's review, once each", s.approveTicked)
}

func (s *Server) reviewPage(r *request) (view, error) {
	review, err := s.Jobs.Review(r.Context(), r.PathValue("id"))
	known, knownErr := s.knownHosts(r.Context())
	v := reviewView{Review: review, Stuck: rowsReply{Rows: review.Stuck, Job: review.Run.Job}}
	for _, item := range review.Ready {
		shown, values := shownItem{Ticked: true, MayDecide: true}, []string{}
		for _, card := range append([]guard.Card{item.Card}, item.Then...) {
			c := itemCard{showCard(r, card, known, textInList)}
			shown.Cards, values = append(shown.Cards, c), append(values, card.ID+":"+card.Digest)
			shown.Ticked, shown.MayDecide = shown.Ticked && c.isPlain() && !c.Shortened, shown.MayDecide && c.MayDecide && card.Blocked == ""
		}
		shown.Value = strings.Join(values, " ")
		v.Items, v.Shown = append(v.Items, shown), v.Shown+item.Card.Digest[:min(8, len(item.Card.Digest))]
	}
	for _, card := range review.Answered {
		v.Answered = append(v.Answered, itemCard{showCard(r, card, known, textInList)})
	}
	return view{Title: review.Headline, Live: true, Data: v}, cmp.Or(err, knownErr)
}

// approveTicked goes on past an item that cannot be approved, and then says why.
func (s *Server) approveTicked(r *request, in tickedBody) (reply tickedReply, _ error) {
	run, err := s.Jobs.Run(r.Context(), r.PathValue("id"))
	if err != nil {
		return reply, err
	}
	if len(in.Items) == 0 {
		return reply, refuse(http.StatusUnprocessableEntity, "nothing is ticked: tick each item that you approve")
	}
	drafts, err := s.Jobs.Drafts(r.Context(), run.Job)
	if err != nil {
		return reply, err
	}
	s.Jobs.Together(func() {
		for _, item := range in.Items {
			if itemErr := s.approveItem(r, item, drafts); itemErr != nil {
				err = cmp.Or(err, itemErr)
			} else {
				reply.Approved++
			}
		}
	})
	if err != nil && reply.Approved > 0 {
		err = refuse(http.StatusConflict, "%d of %d were approved. The others were not: %v", reply.Approved, len(in.Items), err)
	}
	return reply, err
}

// approveItem approves the first card last, so that its job finds the others approved when it gets to them.
func (s *Server) approveItem(r *request, item string, drafts map[string]guard.Draft) error {
	for i, part := range slices.Backward(strings.Fields(item)) {
		id, digest, _ := strings.Cut(part, ":")
		var err error
		if i > 0 {
			err = s.Guard.ApproveDraft(r.Context(), r.Person, drafts[id], digest)
		} else {
			err = s.Guard.Decide(r.Context(), r.Person, id, guard.Decision{Choice: guard.Once, Digest: digest})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
