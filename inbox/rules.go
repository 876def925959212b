package inbox

import (
	"belay/guard"
	"belay/guard/policy"
)

type rulesReply struct {
	Rules []policy.Rule `json:"rules"`
}

type ruleBody struct {
	Name    string `json:"name"`
	When    string `json:"when" jsonschema:"a condition in CEL"`
	Then    string `json:"then" jsonschema:"block, advise, lead or owner"`
	Message string `json:"message,omitempty"`
}

type rulesView struct {
	Rules []policy.Rule
	Blank policy.Rule
}

func (s *Server) ruleRoutes() {
	s.page(guard.Member, "/rules", "rules", func(*request) (view, error) {
		return view{Title: "Rules", Data: rulesView{Rules: s.Guard.Rules()}}, nil
	})
	api(s, guard.Member, "GET /api/rules", "List the team's rules", func(*request, none) (rulesReply, error) {
		return rulesReply{list(s.Guard.Rules())}, nil
	})
	save := func(r *request, in ruleBody) (none, error) {
		rule := policy.Rule{ID: r.PathValue("id"), Name: in.Name, When: in.When, Then: in.Then, Message: in.Message}
		return none{}, s.Guard.SaveRule(r.Context(), r.Person, rule)
	}
	api(s, guard.Lead, "POST /api/rules", "Add a rule", save)
	api(s, guard.Lead, "PUT /api/rules/{id}", "Change a rule", save)
	api(s, guard.Lead, "DELETE /api/rules/{id}", "Delete a rule", func(r *request, _ none) (none, error) {
		return none{}, s.Guard.DeleteRule(r.Context(), r.Person, r.PathValue("id"))
	})
}
