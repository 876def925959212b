package steps

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"belay/guard"
	"belay/guard/policy"
	"belay/internal/config"
)

var (
	// targetArgs are the arguments of browser tools that name an element.
	targetArgs = []string{"target", "startTarget", "endTarget", "submit", "next"}
	// programArgs hold code, in which no escaping could keep a page's text from running.
	programArgs = []string{"function", "command", "code"}
)

// schemas spares a thousand jobs from parsing one tool's schema a thousand times.
var schemas sync.Map

func schemaOf(tool guard.Tool) (*jsonschema.Schema, error) {
	if known, ok := schemas.Load(string(tool.Schema)); ok {
		return known.(*jsonschema.Schema), nil
	}
	schema := &jsonschema.Schema{}
	if len(tool.Schema) > 0 {
		if err := json.Unmarshal(tool.Schema, schema); err != nil {
			return nil, fmt.Errorf("the schema of %s: %w", tool.Name, err)
		}
	}
	schemas.Store(string(tool.Schema), schema)
	return schema, nil
}

// arguments compiles one call's arguments, led by the tool's schema:
// 12.50 and 007 stay as they are written where the tool takes text.
type arguments struct {
	scope
	tool guard.Tool
}

func compileArgs(tool guard.Tool, node *yaml.Node, line int, names scope) (value, error) {
	schema, err := schemaOf(tool)
	if err != nil {
		return nil, err
	}
	if node.Kind != yaml.MappingNode && node.ShortTag() != "!!null" {
		return nil, config.Errorf(line, "the arguments of %s must be a mapping, written as {name: value}", tool.Name)
	}
	return arguments{names, tool}.mapping(node, schema, line)
}

// Arguments reads a call's arguments as a step's are read, for a caller that has no earlier results.
func Arguments(tool guard.Tool, node *yaml.Node, line int) (json.RawMessage, error) {
	compiled, err := compileArgs(tool, node, line, scope{})
	if err != nil {
		return nil, err
	}
	args, err := compiled(context.Background(), nil)
	if err != nil {
		return nil, err
	}
	return json.Marshal(args)
}

func allows(schema *jsonschema.Schema, kinds ...string) bool {
	if schema.Type == "" && len(schema.Types) == 0 {
		return true
	}
	return slices.ContainsFunc(kinds, func(kind string) bool { return schema.Type == kind || slices.Contains(schema.Types, kind) })
}

// wantsList reports whether a lone value can only mean a list of one.
func wantsList(schema *jsonschema.Schema) bool {
	return allows(schema, "array") && !allows(schema, "string", "number", "integer", "boolean")
}

func (a arguments) any(name string, node *yaml.Node, schema *jsonschema.Schema) (value, error) {
	if schema == nil {
		schema = &jsonschema.Schema{}
	}
	switch {
	case node.Kind == yaml.MappingNode && a.isTarget(name) && allows(schema, "string"):
		return a.roleTarget(node)
	case node.Kind == yaml.MappingNode && allows(schema, "object"):
		return a.mapping(node, schema, node.Line)
	case node.Kind == yaml.SequenceNode && allows(schema, "array"):
		return a.list(name, node, schema.Items)
	case node.Kind != yaml.ScalarNode:
		return nil, a.wrongKind(name, node, schema)
	case strings.Contains(node.Value, opening):
		return a.template(name, node, schema)
	case wantsList(schema):
		return a.list(name, &yaml.Node{Content: []*yaml.Node{node}}, schema.Items)
	}
	return a.literal(name, node, schema)
}

func (a arguments) isTarget(name string) bool {
	return a.tool.Connection == policy.BrowserConnection && slices.Contains(targetArgs, name)
}

func (a arguments) wrongKind(name string, node *yaml.Node, schema *jsonschema.Schema) error {
	return config.Errorf(node.Line, "%q of %s must be of the type %s", name, a.tool.Name, schema.Type+strings.Join(schema.Types, " or "))
}

func (a arguments) mapping(node *yaml.Node, schema *jsonschema.Schema, line int) (value, error) {
	known, fields := slices.Sorted(maps.Keys(schema.Properties)), map[string]value{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		if schema.Properties != nil && schema.Properties[key.Value] == nil {
			return nil, config.Errorf(key.Line, "%s has no argument %q%s", a.tool.Name, key.Value, config.Suggest(key.Value, known))
		}
		var err error
		if fields[key.Value], err = a.any(key.Value, pair[1], schema.Properties[key.Value]); err != nil {
			return nil, err
		}
	}
	for _, name := range schema.Required {
		if fields[name] == nil {
			return nil, config.Errorf(line, "%s needs the argument %q", a.tool.Name, name)
		}
	}
	return func(ctx context.Context, results map[string]any) (_ any, err error) {
		object := make(map[string]any, len(fields))
		for name, field := range fields {
			if object[name], err = field(ctx, results); err != nil {
				return nil, err
			}
		}
		return object, nil
	}, nil
}

func (a arguments) list(name string, node *yaml.Node, schema *jsonschema.Schema) (value, error) {
	items := make([]value, len(node.Content))
	for i, item := range node.Content {
		var err error
		if items[i], err = a.any(name, item, schema); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context, results map[string]any) (_ any, err error) {
		list := make([]any, len(items))
		for i, item := range items {
			if list[i], err = item(ctx, results); err != nil {
				return nil, err
			}
		}
		return list, nil
	}, nil
}

func (a arguments) literal(name string, node *yaml.Node, schema *jsonschema.Schema) (value, error) {
	kinds := map[string][]string{"!!bool": {"boolean"}, "!!int": {"integer", "number"}, "!!float": {"number"}}[node.ShortTag()]
	var literal any = node.Value
	switch {
	case node.ShortTag() == "!!null":
		return nil, config.Errorf(node.Line, "%q has no value; one that starts with # needs quotes", name)
	case kinds != nil && allows(schema, kinds...):
		if err := node.Decode(&literal); err != nil {
			return nil, config.Errorf(node.Line, "%v", err)
		}
	case !allows(schema, "string"):
		return nil, a.wrongKind(name, node, schema)
	}
	if len(schema.Enum) > 0 && !slices.ContainsFunc(schema.Enum, func(choice any) bool { return fmt.Sprint(choice) == node.Value }) {
		return nil, config.Errorf(node.Line, "%q of %s must be one of %v", name, a.tool.Name, schema.Enum)
	}
	return constant(literal), nil
}

func (a arguments) template(name string, node *yaml.Node, schema *jsonschema.Schema) (value, error) {
	escape := verbatim
	switch {
	case slices.Contains(programArgs, name):
		return nil, config.Errorf(node.Line, "%q is run as a program, so it cannot hold %s %s: pass the value in another argument or a file", name, opening, closing)
	case a.isTarget(name):
		escape = selectorPart
	case name == "url":
		escape = addressPart
	case name == "path" || name == "filename":
		escape = fileNamePart
	}
	template, err := a.text(config.Located{Text: node.Value, Line: node.Line}, escape)
	if err != nil {
		return nil, err
	}
	wantsText := allows(schema, "string") && !allows(schema, "number", "integer", "boolean", "array", "object")
	return func(ctx context.Context, results map[string]any) (result any, err error) {
		if wantsText {
			result, err = evalText(ctx, template, results)
		} else {
			result, err = template(ctx, results)
		}
		if text, lone := result.(string); lone && wantsList(schema) {
			result = []any{text}
		}
		if err == nil && a.tool.Connection == policy.BrowserConnection && placeholders(result) > placeholders(strings.ReplaceAll(node.Value, opening, "")) {
			err = errors.New("a result holds {{, which would be typed as a saved sign-in's placeholder")
		}
		return result, err
	}, nil
}

func placeholders(v any) int { return strings.Count(fmt.Sprint(v), "{{") }

// target is an element by its role and name, as a snapshot shows them.
type target struct {
	Role string         `yaml:"role" config:"required"`
	Name config.Located `yaml:"name"`
	Row  config.Located `yaml:"row"` // the text of a cell in the table row that holds it
	Nth  int            `yaml:"nth" config:"positive"`
}

func (a arguments) roleTarget(node *yaml.Node) (value, error) {
	var t target
	if err := config.Decode(node, &t); err != nil {
		return nil, err
	}
	if !IsIdentifier(t.Role) {
		return nil, config.Errorf(node.Line, "%q is not a role: write one that a snapshot shows, such as button, link or textbox", t.Role)
	}
	name, nameErr := a.text(t.Name, verbatim)
	row, rowErr := a.text(t.Row, verbatim)
	if nameErr != nil {
		return nil, nameErr
	}
	return func(ctx context.Context, results map[string]any) (any, error) {
		nameText, nameErr := evalText(ctx, name, results)
		rowText, rowErr := evalText(ctx, row, results)
		selector := "role=" + t.Role
		if t.Name.Line != 0 {
			selector += "[name=" + quoted(nameText) + "]"
		}
		if t.Row.Line != 0 {
			selector = "role=row[text=" + quoted(rowText) + "] >> " + selector
		}
		if t.Nth != 0 {
			selector += fmt.Sprintf(" >> nth=%d", t.Nth-1)
		}
		return selector, errors.Join(nameErr, rowErr)
	}, rowErr
}

func quoted(text string) string {
	data, _ := json.Marshal(text) // cannot fail
	return string(data)
}
