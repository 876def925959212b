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

type assetsReply struct {
	Assets []guard.BlockedAsset `json:"assets"`
}

type idsBody struct {
	IDs []string `json:"ids"`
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

	api(s, guard.Member, "GET /api/assets", "List unlisted hosts that pages tried to load assets from", func(r *request, _ none) (assetsReply, error) {
		assets, err := s.Guard.BlockedAssets(r.Context())
		return assetsReply{list(assets)}, err
	})
	api(s, guard.Member, "POST /api/assets/add", "Let blocked hosts serve their sites' assets", func(r *request, in idsBody) (none, error) {
		return none{}, s.Guard.AddAssets(r.Context(), r.Person, in.IDs...)
	})
	api(s, guard.Member, "POST /api/assets/dismiss", "Leave hosts blocked, and stop listing them", func(r *request, in idsBody) (none, error) {
		return none{}, s.Guard.DismissAssets(r.Context(), r.Person, in.IDs...)
	})
}
