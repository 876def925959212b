package inbox

import (
	"belay/agent"
	"belay/guard"
)

type tokensReply struct {
	Tokens []agent.Token `json:"tokens"`
}

type tokenBody struct {
	Name string `json:"name"`
	Room string `json:"room,omitempty"`
}

type tokensView struct {
	Tokens []agent.Token
	Rooms  []string
	URL    string
}

func (s *Server) tokenRoutes() {
	s.page(guard.Owner, "/tokens", "tokens", func(r *request) (view, error) {
		tokens, err := s.Tokens.List(r.Context())
		return view{Title: "Agent tokens", Data: tokensView{tokens, s.roomNames(), s.Guard.Config().InboxURL()}}, err
	})
	api(s, guard.Owner, "GET /api/tokens", "List the agents' tokens", func(r *request, _ none) (tokensReply, error) {
		tokens, err := s.Tokens.List(r.Context())
		return tokensReply{list(tokens)}, err
	})
	api(s, guard.Owner, "POST /api/tokens", "Make a token for an agent; it is shown only here", func(r *request, in tokenBody) (tokenReply, error) {
		token, err := s.Tokens.Create(r.Context(), r.Person.Name, in.Name, in.Room)
		return tokenReply{token}, err
	})
	api(s, guard.Owner, "DELETE /api/tokens/{name}", "Revoke an agent's token and end its runs", func(r *request, _ none) (none, error) {
		return none{}, s.Tokens.Revoke(r.Context(), r.Person.Name, r.PathValue("name"))
	})
}
