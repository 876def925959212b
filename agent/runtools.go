package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"belay/connectors"
	"belay/guard"
)

// runToolset holds the tools that concern the run's own cards and replies. They act on nothing,
// so there is no action to judge.
var runToolset = connectors.Toolset[*Run]{
	connectors.NewTool(guard.Tool{
		Connection: guard.OwnConnection, Name: "approval_wait", Effect: guard.Reads,
		Description: "Wait for the card named in a reply that starts with \"Held for approval\", or the call in one that starts with \"Still running\", and collect its result.",
	}, (*Run).approvalWait),
	connectors.NewTool(guard.Tool{
		Connection: guard.OwnConnection, Name: "ask_person", Effect: guard.Reads,
		Description: "Ask the person a question. With no answer in three minutes, the recommended option is taken. It approves nothing.",
	}, (*Run).askPerson),
	connectors.NewTool(guard.Tool{
		Connection: guard.OwnConnection, Name: "reply_continue", Effect: guard.Reads,
		Description: "Read the rest of the last reply that was cut short.",
	}, (*Run).replyContinue),
}

var runTools = sync.OnceValue(runToolset.List)

func (r *Run) doRunTool(ctx context.Context, call guard.Call) guard.Outcome {
	action, err := runToolset.Describe(ctx, r, call.Tool, call.Args)
	if err != nil {
		return guard.Failure(err)
	}
	return action.Run(ctx, guard.Approval{})
}

func doing(run func(context.Context) guard.Outcome) (guard.Action, error) {
	return guard.Action{Run: func(ctx context.Context, _ guard.Approval) guard.Outcome { return run(ctx) }}, nil
}

func (r *Run) approvalWait(_ context.Context, args struct {
	ID string `json:"id" jsonschema:"The id from that reply"`
}) (guard.Action, error) {
	return doing(func(ctx context.Context) guard.Outcome { return r.guard.Wait(ctx, args.ID) })
}

func (r *Run) askPerson(_ context.Context, args struct {
	Question    string   `json:"question"`
	Options     []string `json:"options" jsonschema:"The answers to choose from"`
	Recommended string   `json:"recommended,omitempty" jsonschema:"One of the options; by default the first"`
}) (guard.Action, error) {
	if len(args.Options) == 0 {
		return guard.Action{}, errors.New("give at least one option")
	}
	recommended := cmp.Or(args.Recommended, args.Options[0])
	if !slices.Contains(args.Options, recommended) {
		return guard.Action{}, errors.New("recommended must be one of the options, written the same way")
	}
	return doing(func(ctx context.Context) guard.Outcome {
		return r.guard.Ask(ctx, args.Question, args.Options, recommended)
	})
}

func (r *Run) replyContinue(context.Context, struct{}) (guard.Action, error) {
	rest := r.takeRest()
	if rest == "" {
		return guard.Action{}, errors.New("no reply was cut short; for more of a page, follow what its snapshot says")
	}
	return doing(func(context.Context) guard.Outcome { return guard.Success(rest) })
}
