package inbox

import (
	"cmp"
	"strings"

	"belay/guard"
	"belay/guard/policy"
	"belay/internal/plain"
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

type conditionBody struct {
	When string `json:"when" jsonschema:"a condition in CEL"`
}

type ruleFailuresReply struct {
	Failures []guard.RuleFailure `json:"failures"`
}

// ruleDraft is the page's form. Sending it tries the rule, and only the result offers to save it.
type ruleDraft struct {
	ID         string `json:"id"` // of the rule that it replaces
	Topic      string `json:"topic"`
	Over       string `json:"over"`
	Account    string `json:"account"`
	Room       string `json:"room"`
	Unattended bool   `json:"unattended"`
	When       string `json:"when"` // in place of the five above
	Name       string `json:"name"`
	Then       string `json:"then"`
	Message    string `json:"message"`
}

type rulesView struct {
	Rules    []policy.Rule
	Topics   []policy.Topic
	Rooms    []string
	Examples []policy.Rule

	Draft   ruleDraft
	Problem string      // why the draft is no rule
	Tried   policy.Rule // the draft, once it is one
	Trial   *guard.RuleTrial
}

// InCEL reports whether the draft's condition is written by hand.
func (v rulesView) InCEL() bool { return v.Draft.Topic == "" && v.Draft != ruleDraft{} }

// AsCEL is the draft as a start for a condition of one's own.
func (v rulesView) AsCEL() ruleDraft {
	return ruleDraft{When: v.Tried.When, Name: v.Tried.Name, Then: v.Draft.Then, Message: v.Draft.Message}
}

var ruleExamples = []policy.Rule{
	{Name: "Payments over 1,000", When: `effect == "moves-money" && amount > 1000`, Then: "owner"},
	{Name: "Sums that are not in dollars", When: `amount > 0 && currency != "USD"`, Then: "lead"},
	{Name: "Deleting with nobody there", When: `effect == "deletes" && !attended`, Then: "block"},
}

func (s *Server) rulesPage(r *request) (view, error) {
	v := rulesView{Rules: s.Guard.Rules(), Topics: policy.Topics, Rooms: s.roomNames(), Examples: ruleExamples}
	err := r.decode(&v.Draft)
	if err == nil && v.Draft != (ruleDraft{}) {
		if v.Tried, err = v.Draft.rule(); err != nil {
			v.Problem, err = err.Error(), nil
		} else {
			v.Trial = new(guard.RuleTrial)
			*v.Trial, err = s.Guard.TryRule(r.Context(), r.Person, v.Tried.When)
		}
	}
	return view{Title: "Rules", Data: v}, err
}

func (d ruleDraft) rule() (rule policy.Rule, err error) {
	rule = policy.Rule{ID: d.ID, Name: strings.TrimSpace(d.Name), When: strings.TrimSpace(d.When), Then: d.Then, Message: d.Message}
	if d.Topic != "" {
		var words string
		rule.When, words, err = policy.Condition{Topic: d.Topic, Over: d.Over, Account: d.Account, Room: d.Room, Unattended: d.Unattended}.Write()
		rule.Name = cmp.Or(rule.Name, words)
	}
	rule.Name = cmp.Or(rule.Name, plain.Cut(plain.Line(rule.When), 60))
	return rule, cmp.Or(err, rule.Check())
}

func (s *Server) ruleRoutes() {
	s.page(guard.Member, "/rules", "rules", s.rulesPage)
	api(s, guard.Lead, "POST /api/rules/try", "Try a condition on the latest calls, and store nothing", func(r *request, in conditionBody) (guard.RuleTrial, error) {
		return s.Guard.TryRule(r.Context(), r.Person, in.When)
	})
	api(s, guard.Member, "GET /api/rule-failures", "List the rules that could not be evaluated", func(r *request, _ none) (ruleFailuresReply, error) {
		failures, err := s.Guard.RuleFailures(r.Context())
		return ruleFailuresReply{list(failures)}, err
	})
	api(s, guard.Lead, "DELETE /api/rule-failures/{id}", "Stop listing a rule's failure until it fails again", func(r *request, _ none) (none, error) {
		return none{}, s.Guard.DismissRuleFailure(r.Context(), r.Person, r.PathValue("id"))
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
