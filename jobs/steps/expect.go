package steps

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/parser"

	"belay/internal/config"
	"belay/internal/plain"
)

// tests give true or false, so what a failed expectation found is in their operands.
var tests = []string{
	operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals,
	operators.Greater, operators.GreaterEquals, operators.In, "contains", "matches", "startsWith", "endsWith",
}

// expectation compiles an expression that fails unless it is true, and then says what it found.
func (s scope) expectation(source config.Located) (value, error) {
	holds, err := s.expression(source)
	if err != nil {
		return nil, err
	}
	code := strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(source.Text), opening), closing))
	return func(ctx context.Context, results map[string]any) (any, error) {
		result, err := holds(ctx, results)
		if held, ok := result.(bool); err != nil || held {
			return result, err
		} else if !ok {
			return nil, fmt.Errorf(`"expect" gives %s, not true or false`, kindOf(result))
		}
		return nil, errors.New(strings.Join(append([]string{code + " is not true"}, s.findings(ctx, code, results)...), "; "))
	}, nil
}

func (s scope) findings(ctx context.Context, code string, results map[string]any) (found []string) {
	env, _ := language() // it has compiled this code
	parsed, issues := env.Parse(code)
	if issues.Err() != nil {
		return nil
	}
	s.used = new([]string)
	for _, operand := range operands(parsed.NativeRep().Expr()) {
		text, _ := parser.Unparse(operand, parsed.NativeRep().SourceInfo())
		compiled, err := s.compile(text, 0)
		if err != nil {
			continue
		}
		if result, err := compiled(ctx, results); err == nil {
			shown, _ := json.Marshal(result)
			found = append(found, text+" is "+plain.Clip(string(shown), 300))
		}
	}
	return found
}

func operands(e ast.Expr) (all []ast.Expr) {
	switch call := e.AsCall(); {
	case e.Kind() == ast.LiteralKind:
	case e.Kind() == ast.ComprehensionKind && e.AsComprehension().AccuInit().Kind() == ast.LiteralKind: // all or exists
		return []ast.Expr{e.AsComprehension().IterRange()}
	case !slices.Contains(tests, call.FunctionName()):
		return []ast.Expr{e}
	default:
		if call.IsMemberFunction() {
			all = operands(call.Target())
		}
		for _, arg := range call.Args() {
			all = append(all, operands(arg)...)
		}
	}
	return all
}
