package steps

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"

	"belay/internal/config"
)

const (
	opening = "${{"
	closing = "}}"
)

// value is a part of a step that is worked out when the step runs.
type value func(ctx context.Context, results map[string]any) (any, error)

func constant(v any) value {
	return func(context.Context, map[string]any) (any, error) { return v, nil }
}

var language = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(ext.Strings(), cel.OptionalTypes(), cel.Lib(textFunctions{}), cel.EnableMacroCallTracking(),
		cel.CrossTypeNumericComparisons(true), cel.Variable("today", cel.StringType))
})

// scope is the names that an expression can use.
type scope struct {
	names []string
	used  *[]string // collects the names that expressions did use
}

func (s scope) with(name string) scope {
	s.names = append(slices.Clip(s.names), name)
	return s
}

// expression compiles a key whose whole value is CEL, with or without ${{ }} around it.
func (s scope) expression(source config.Located) (value, error) {
	if strings.HasPrefix(strings.TrimSpace(source.Text), opening) {
		return s.text(source, verbatim)
	}
	return s.compile(source.Text, source.Line)
}

func (s scope) compile(code string, line int) (value, error) {
	code = strings.TrimSpace(code)
	program, err := s.program(code)
	if err != nil {
		return nil, config.Errorf(line, "the expression %q is wrong: %v", code, err)
	}
	return func(ctx context.Context, results map[string]any) (any, error) {
		result, _, err := program.ContextEval(ctx, results)
		if err != nil {
			return nil, fmt.Errorf("%s: %w%s", code, err, suggestKey(err, code, results))
		}
		return native(result), nil
	}, nil
}

// suggestKey finds the nearest key among the results that a failed expression names, and their tables' columns.
func suggestKey(err error, code string, results map[string]any) string {
	missing, found := strings.CutPrefix(err.Error(), "no such key: ")
	var known []string
	for name, result := range results {
		if record, ok := result.(map[string]any); ok && found && name != "" && strings.Contains(code, name) {
			known = slices.AppendSeq(known, maps.Keys(record))
			columns, _ := record["columns"].([]any)
			for _, column := range columns {
				known = append(known, cellText(column))
			}
		}
	}
	slices.Sort(known)
	return config.Suggest(missing, known)
}

func (s scope) program(code string) (cel.Program, error) {
	env, err := language()
	if err != nil {
		return nil, err
	}
	var variables []cel.EnvOption
	for _, name := range s.names {
		variables = append(variables, cel.Variable(name, cel.DynType))
	}
	if env, err = env.Extend(variables...); err != nil {
		return nil, err
	}
	checked, issues := env.Compile(code)
	if issues.Err() != nil {
		message, _, _ := strings.Cut(issues.Errors()[0].Message, " (in container")
		if name, unknown := strings.CutPrefix(message, "undeclared reference to "); unknown {
			name = strings.Trim(name, "'")
			message = fmt.Sprintf(`%s is no function, and no earlier step has "as: %s"%s`, name, name, config.Suggest(name, s.names))
		}
		return nil, errors.New(message)
	}
	for _, reference := range checked.NativeRep().ReferenceMap() {
		if slices.Contains(s.names, reference.Name) {
			*s.used = append(*s.used, reference.Name)
		}
	}
	return env.Program(checked, cel.InterruptCheckFrequency(100))
}

func native(v ref.Val) any {
	switch v := v.(type) {
	case traits.Mapper:
		object := map[string]any{}
		for keys := v.Iterator(); keys.HasNext() == types.True; {
			key := keys.Next()
			object[fmt.Sprint(key.Value())] = native(v.Get(key))
		}
		return object
	case traits.Lister:
		list := []any{}
		for items := v.Iterator(); items.HasNext() == types.True; {
			list = append(list, native(items.Next()))
		}
		return list
	}
	if v.Type() == cel.NullType {
		return nil
	}
	return v.Value()
}

// text compiles a string with expressions in it. One that is a single expression keeps that
// expression's type. In any other, each result is escaped for the text around it.
func (s scope) text(source config.Located, escape func(string) string) (value, error) {
	var literals []string // one more than there are expressions
	var expressions []value
	for rest := source.Text; ; {
		literal, after, found := strings.Cut(rest, opening)
		if literals = append(literals, literal); !found {
			break
		}
		code, after, closed := strings.Cut(after, closing)
		if !closed {
			return nil, config.Errorf(source.Line, "%s has no %s after it", opening, closing)
		}
		expression, err := s.compile(code, source.Line)
		if err != nil {
			return nil, err
		}
		expressions, rest = append(expressions, expression), after
	}
	if len(expressions) == 1 && strings.TrimSpace(literals[0]+literals[1]) == "" {
		return expressions[0], nil
	}
	return func(ctx context.Context, results map[string]any) (any, error) {
		var text strings.Builder
		text.WriteString(literals[0])
		for i, expression := range expressions {
			part, err := evalText(ctx, expression, results)
			if err != nil {
				return nil, err
			}
			text.WriteString(escape(part) + literals[i+1])
		}
		return text.String(), nil
	}, nil
}

func evalText(ctx context.Context, v value, results map[string]any) (string, error) {
	result, err := v(ctx, results)
	if err != nil {
		return "", err
	}
	switch result := result.(type) {
	case string:
		return result, nil
	case float64:
		return strconv.FormatFloat(result, 'f', -1, 64), nil
	case int64, uint64, bool:
		return fmt.Sprint(result), nil
	}
	return "", fmt.Errorf("an expression gives %s where text is needed", kindOf(result))
}

func kindOf(v any) string {
	switch reflect.ValueOf(v).Kind() {
	case reflect.Invalid:
		return "nothing"
	case reflect.Map:
		return "a mapping"
	case reflect.Slice:
		return "a list"
	case reflect.String:
		return "text"
	default:
		return "a single value"
	}
}

func verbatim(text string) string { return text }

func addressPart(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func fileNamePart(text string) string { return strings.NewReplacer("/", "-", `\`, "-").Replace(text) }

// selectorPart uses CSS's numeric escapes, which mean the same in a name and between quotes.
func selectorPart(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsLetter(r) {
			escaped.WriteRune(r)
		} else {
			fmt.Fprintf(&escaped, `\%x `, r)
		}
	}
	return escaped.String()
}
