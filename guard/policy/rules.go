package policy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	celast "cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"

	"belay/internal/config"
)

const (
	maxRuleBytes = 10_000
	maxRuleCost  = 10_000_000 // in CEL's units, for one evaluation
)

// What a rule does when its condition holds. It may also name a role.
const (
	thenBlock  = "block"
	thenAdvise = "advise"
)

// Rule is a team rule.
type Rule struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	When    string `json:"when"` // CEL
	Then    string `json:"then"` // block, advise, owner or lead
	Message string `json:"message"`
	By      string `json:"by,omitempty"`
	Keeper  Role   `json:"keeper,omitempty"` // the lowest role that can change it
	Line    int    `json:"line,omitempty"`   // in belay.yaml, if that is where it is written
}

// Broken is a rule that could not be evaluated.
type Broken struct {
	Rule  Rule   `json:"rule"`
	Error string `json:"error"`
}

func ruleFromFile(r config.Rule) Rule {
	return Rule{Name: r.Name, When: r.When, Then: r.Then, Message: r.Message, Line: r.Line}
}

// Check says what is wrong with a rule.
func (r Rule) Check() error {
	switch {
	case strings.TrimSpace(r.Name) == "":
		return errors.New("a rule needs a name")
	case len(r.Name)+len(r.When)+len(r.Message) > maxRuleBytes:
		return fmt.Errorf("a rule has at most %d characters: split it", maxRuleBytes)
	case !slices.Contains([]string{thenBlock, thenAdvise, string(Owner), string(Lead)}, r.Then):
		return fmt.Errorf(`"then" is block, advise, owner or lead, not %q`, r.Then)
	case r.Then == thenAdvise && r.Message == "":
		return errors.New("a rule that advises needs a message")
	}
	_, err := compile(r.When)
	return err
}

var ruleEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{
		cel.Variable("amount", cel.DoubleType), cel.Variable("attended", cel.BoolType), cel.Variable("args", cel.DynType), cel.Variable("data", cel.DynType),
		cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(), ext.Strings(),
		cel.ASTValidators(cel.ValidateRegexLiterals()),
	}
	for _, name := range []string{"tool", "connection", "kind", "effect", "account", "room", "door", "person", "job", "title", "where", "payee", "currency"} {
		options = append(options, cel.Variable(name, cel.StringType))
	}
	return cel.NewEnv(options...)
})

func compile(condition string) (cel.Program, error) {
	env, err := ruleEnvironment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Parse(condition)
	if issues.Err() == nil {
		celast.PostOrderVisit(ast.NativeRep().Expr(), celast.NewExprVisitor(widenBesideAmount))
		ast, issues = env.Check(ast)
	}
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("the condition is not valid CEL at character %d: %s", first.Location.Column()+1, first.Message)
	}
	if kind := ast.OutputType(); !kind.IsExactType(cel.BoolType) && !kind.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("the condition must be true or false, and this one gives a %s", kind)
	}
	return env.Program(ast, cel.CostLimit(maxRuleCost), cel.EvalOptions(cel.OptOptimize))
}

// widenBesideAmount lets a rule say amount == 0, which CEL takes only with a decimal point.
func widenBesideAmount(e celast.Expr) {
	operands := e.AsCall().Args()
	if !slices.ContainsFunc(operands, func(operand celast.Expr) bool { return operand.AsIdent() == "amount" }) {
		return
	}
	for _, operand := range operands {
		if whole, ok := operand.AsLiteral().(types.Int); ok {
			operand.SetKindCase(celast.NewExprFactory().NewLiteral(operand.ID(), types.Double(whole)))
		}
	}
}

type compiledRule struct {
	Rule
	program func() (cel.Program, error)
}

// lazily leaves the cost of CEL to those who have rules, at their first action.
func lazily(rule Rule) compiledRule {
	return compiledRule{rule, sync.OnceValues(func() (cel.Program, error) { return compile(rule.When) })}
}

func (r compiledRule) holds(variables map[string]any) (bool, error) {
	program, err := r.program()
	if err != nil {
		return false, err
	}
	result, _, err := program.Eval(variables)
	if err != nil {
		return false, err
	}
	holds, ok := result.Value().(bool)
	if !ok {
		return false, errors.New("it gave neither true nor false")
	}
	return holds, nil
}

func (r compiledRule) verdict(ruling Ruling, row int, does, detail string) Verdict {
	v := Verdict{Ruling: ruling, Row: row, Rule: r.Name, Ground: fmt.Sprintf("the rule %q %s", r.Name, does)}
	if v.Reason = v.Ground; detail != "" {
		v.Reason += ": " + detail
	}
	return v
}

// applyRules gives a refusal, or else the highest role that any rule demands, with all advice.
func applyRules(rules []compiledRule, s Situation, f Facts) Verdict {
	var demand Verdict
	if len(rules) == 0 {
		return demand
	}
	variables := ruleVariables(s, f)
	var advice []string
	for _, rule := range rules {
		holds, err := rule.holds(variables)
		switch role := Role(rule.Then); {
		case err != nil:
			v := rule.verdict(Refuse, RowRefused, "could not be evaluated", err.Error())
			v.Broken = &Broken{Rule: rule.Rule, Error: err.Error()}
			return v
		case !holds:
		case rule.Then == thenAdvise:
			advice = append(advice, fmt.Sprintf("Advice from the rule %q: %s", rule.Name, rule.Message))
		case role != Owner && role != Lead:
			return rule.verdict(Refuse, RowRefused, "blocks it", rule.Message)
		case !demand.Needs.AtLeast(role):
			demand = rule.verdict(Ask, RowDemanded, "demands the approval of "+role.Who(), rule.Message)
			demand.Needs = role
		}
	}
	demand.Advice = advice
	return demand
}

func ruleVariables(s Situation, f Facts) map[string]any {
	return map[string]any{
		"tool": f.Tool, "connection": f.Connection, "kind": string(f.Kind), "effect": cmp.Or(string(f.Effect), "unclassified"),
		"account": f.Account, "title": f.Title, "where": f.Where, "args": decodedLater(f.Args), "data": decodedLater(f.Data),
		"payee": f.Payee, "amount": f.ruleAmount(), "currency": f.Currency,
		"room": s.Room, "door": s.Door, "person": s.Person, "job": s.Job, "attended": s.Unattended == "",
	}
}

// decodedLater gives CEL a value as plain JSON data, if and when a rule reads it.
func decodedLater(value any) func() any {
	return func() any {
		var decoded any
		data, _ := json.Marshal(value)
		if json.Unmarshal(data, &decoded) != nil || decoded == nil {
			return map[string]any{}
		}
		return decoded
	}
}

// Rules returns the rules of belay.yaml, then those written in the inbox.
func (b *Rulebook) Rules() []Rule {
	rules := []Rule{}
	for _, rule := range b.rules {
		rules = append(rules, rule.Rule)
	}
	return rules
}
