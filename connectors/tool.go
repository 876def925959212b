package connectors

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"belay/guard"
	"belay/internal/workdir"
)

// Tool is a tool of a connector of type C.
type Tool[C any] struct {
	name     string
	listing  func() guard.Tool
	describe func(context.Context, C, json.RawMessage) (guard.Action, error)
}

// NewTool makes a tool from a method, such as (*Books).createVendor, whose arguments are the
// struct A. A field is required unless its json tag has omitempty; its jsonschema tag describes it,
// and an enum tag lists a string's values, separated by commas. The schema is built on first use.
//
// An action that leaves them out gets the tool's Effect and AlwaysAsks, and its arguments as Data.
// A workdir.ErrOutside from describe becomes a forbidden action.
func NewTool[C, A any](tool guard.Tool, describe func(C, context.Context, A) (guard.Action, error)) Tool[C] {
	schema := sync.OnceValue(schemaOf[A])
	return Tool[C]{
		name:    tool.Name,
		listing: sync.OnceValue(func() guard.Tool { return withSchema(tool, schema()) }),
		describe: func(ctx context.Context, connector C, raw json.RawMessage) (guard.Action, error) {
			var args A
			if err := decodeArgs(schema(), raw, &args); err != nil {
				return guard.Action{}, err
			}
			action, err := describe(connector, ctx, args)
			if errors.Is(err, workdir.ErrOutside) {
				action = guard.Action{Forbidden: err.Error(), View: guard.View{Title: "Use a file outside the workspace"}}
			} else if err != nil {
				return guard.Action{}, err
			}
			return withDefaults(action, tool, args), nil
		},
	}
}

func withSchema(tool guard.Tool, schema *jsonschema.Schema) guard.Tool {
	var err error
	if tool.Schema, err = json.Marshal(schema); err != nil {
		panic(err) // the schema comes from a Go type
	}
	return tool
}

func withDefaults(action guard.Action, tool guard.Tool, args any) guard.Action {
	if action.Effect == guard.Unclassified {
		action.Effect = tool.Effect
	}
	if action.Data == nil {
		action.Data = args
	}
	if tool.AlwaysAsks && action.AlwaysAsks == "" {
		action.AlwaysAsks = "this action asks every time"
	}
	return withKind(action)
}

func withKind(action guard.Action) guard.Action {
	switch {
	case action.Kind != "":
	case action.Effect == guard.Checkpoint:
		action.Kind = guard.KindCheckpoint
	default:
		action.Kind = guard.KindTool
	}
	return action
}

// Toolset is all the tools of a connector of type C.
type Toolset[C any] []Tool[C]

// List returns the tools with their schemas.
func (set Toolset[C]) List() []guard.Tool {
	tools := make([]guard.Tool, len(set))
	for i, tool := range set {
		tools[i] = tool.listing()
	}
	return tools
}

// Describe checks a call's arguments and builds its action.
func (set Toolset[C]) Describe(ctx context.Context, connector C, name string, args json.RawMessage) (guard.Action, error) {
	for _, tool := range set {
		if tool.name == name {
			return tool.describe(ctx, connector, args)
		}
	}
	return guard.Action{}, UnknownTool(name, set.List())
}

// UnknownTool is the error for a name that is not among tools.
func UnknownTool(name string, tools []guard.Tool) error {
	return fmt.Errorf("there is no action %q%s", name, choices(name, toolNames(tools)))
}

// Simple is an action that needs no more than a title and a function, such as a read.
func Simple(title string, run func(context.Context) (guard.Outcome, error)) guard.Action {
	return guard.Action{
		View: guard.View{Title: title, Approve: "Allow"},
		Run: func(ctx context.Context, _ guard.Approval) guard.Outcome {
			outcome, err := run(ctx)
			if err != nil {
				return guard.Failure(err)
			}
			return outcome
		},
	}
}

// Result is the outcome of an action that ran and has a value for a job's later steps.
func Result(text string, value any) guard.Outcome {
	return guard.Outcome{Status: guard.Done, Text: text, Value: value}
}
