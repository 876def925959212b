package agent

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"belay/connectors"
	"belay/documents"
	"belay/guard"
	"belay/internal/store"
	"belay/internal/workdir"
)

// desk is where belay's own tools work: one room's part of the database, and the workspace.
type desk struct {
	db        *store.DB
	room      string
	redact    func(string) string
	workspace func() (*workdir.Dir, error)
	documents *documents.Reader
}

var ownTools = connectors.Toolset[desk]{
	connectors.NewTool(guard.Tool{
		Connection: guard.OwnConnection, Name: "submit_plan", Effect: guard.Checkpoint,
		Description: "Show the person a plan before you start. They can edit it, or strike out steps. Risky steps still ask when you reach them.",
	}, desk.submitPlan),
	connectors.NewTool(guard.Tool{
		Connection: guard.OwnConnection, Name: "note_save", Effect: guard.KeepsInside,
		Description: "Keep a note for later runs in this room.",
	}, desk.saveNote),
	connectors.NewTool(guard.Tool{
		Connection: guard.OwnConnection, Name: "note_list", Effect: guard.Reads,
		Description: "Read this room's notes.",
	}, desk.listNotes),
	connectors.NewTool(guard.Tool{
		Connection: guard.OwnConnection, Name: "note_forget", Effect: guard.KeepsInside,
		Description: "Remove a note.",
	}, desk.forgetNote),
	connectors.NewTool(guard.Tool{
		Connection: guard.OwnConnection, Name: "read_document", Effect: guard.Reads,
		Description: "Read a PDF, spreadsheet or saved mail in the workspace, such as a download. A scanned page comes as a picture.",
	}, desk.readDocument),
}

func (desk) submitPlan(_ context.Context, args struct {
	Plan  string   `json:"plan" jsonschema:"What you mean to do, in plain words"`
	Steps []string `json:"steps,omitempty" jsonschema:"Steps that the person can accept or reject singly"`
}) (guard.Action, error) {
	if strings.TrimSpace(args.Plan) == "" {
		return guard.Action{}, errors.New("the plan is empty: say what you mean to do")
	}
	view := guard.View{
		Title: "Go ahead with this plan?", Approve: "Go ahead",
		Detail: "The agent wrote this. Approving it approves none of its risky steps.",
		Fields: []guard.Field{{Label: "Plan", Value: args.Plan, Arg: "plan"}},
	}
	for i, step := range args.Steps {
		number := strconv.Itoa(i + 1)
		view.Parts = append(view.Parts, guard.Part{ID: number, Label: "Step " + number, After: step})
	}
	return guard.Action{View: view, Run: func(_ context.Context, approval guard.Approval) guard.Outcome {
		lines := []string{"Go ahead with this plan: " + args.Plan}
		for _, part := range view.Parts {
			verdict := "do"
			if !slices.Contains(approval.Parts, part.ID) {
				verdict = "rejected, leave out"
			}
			lines = append(lines, part.Label+" ("+verdict+"): "+part.After)
		}
		return guard.Success(strings.Join(lines, "\n"))
	}}, nil
}
