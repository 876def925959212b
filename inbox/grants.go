package inbox

import (
	"belay/guard"
	"belay/guard/policy"
)

type grantsReply struct {
	Grants []policy.Grant `json:"grants"`
}

type offersReply struct {
	Offers []guard.Offer `json:"offers"`
}

type offerBody struct {
	Answer guard.OfferAnswer `json:"answer"`
	Jobs   bool              `json:"jobs,omitempty"`
}

func (s *Server) grantRoutes() {
	s.page(guard.Member, "/grants", "grants", func(r *request) (view, error) {
		grants, err := s.Guard.Grants(r.Context())
		return view{Title: "Standing approvals", Live: true, Data: grants}, err
	})
	api(s, guard.Member, "GET /api/grants", "List standing approvals, added sites and only-reads marks", func(r *request, _ none) (grantsReply, error) {
		grants, err := s.Guard.Grants(r.Context())
		return grantsReply{list(grants)}, err
	})
	api(s, guard.Member, "DELETE /api/grants/{id}", "Revoke a grant, from the next action on", func(r *request, _ none) (none, error) {
		return none{}, s.Guard.Revoke(r.Context(), r.Person, r.PathValue("id"))
	})

	api(s, guard.Member, "GET /api/offers", "List offers to always allow an action", func(r *request, _ none) (offersReply, error) {
		offers, err := s.Guard.Offers(r.Context())
		return offersReply{list(offers)}, err
	})
	api(s, guard.Member, "POST /api/offers/{id}/answer", "Answer an offer", func(r *request, in offerBody) (none, error) {
		return none{}, s.Guard.AnswerOffer(r.Context(), r.Person, r.PathValue("id"), in.Answer, in.Jobs)
	})
}
