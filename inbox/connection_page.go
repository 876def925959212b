package inbox

import (
	"context"

	"belay/audit/recording"
	"belay/connectors"
	"belay/connectors/email"
	"belay/connectors/mcpserver"
)

const callsOnConnection = 10

// ConnectionAction is one action of a connection, and how a run without a room fares with it.
type ConnectionAction struct {
	Name        string         `json:"name"` // without the connection's prefix
	Description string         `json:"description"`
	Does        string         `json:"does"`
	Treatment   string         `json:"treatment"`
	Version     string         `json:"version,omitempty"`
	Markable    bool           `json:"markable"`
	Mark        mcpserver.Mark `json:"mark,omitempty"`
	Suggested   mcpserver.Mark `json:"suggested,omitempty"` // by the server itself
}

type actionsReply struct {
	Actions []ConnectionAction `json:"actions"`
}

func (s *Server) actionsOf(ctx context.Context, name string) ([]ConnectionAction, error) {
	tools, err := s.Registry.Tools(ctx, name)
	if err != nil {
		return nil, err
	}
	marked := map[string]mcpserver.MarkedTool{}
	if server, err := connectorAs[*mcpserver.Server](s, name, ""); err == nil {
		all, err := server.Marked(ctx)
		if err != nil {
			return nil, err
		}
		for _, tool := range all {
			marked[tool.Version] = tool
		}
	}
	actions := make([]ConnectionAction, len(tools))
	for i, tool := range tools {
		marks, markable := marked[tool.Version]
		actions[i] = ConnectionAction{
			Name: tool.Name[len(name+"_"):], Description: tool.Description, Does: effectWords[tool.Effect], Treatment: s.Guard.Treatment("", tool).Label,
			Version: tool.Version, Markable: markable, Mark: marks.Mark, Suggested: marks.Suggested,
		}
	}
	return actions, nil
}

type connectionView struct {
	connectors.Status
	Actions []ConnectionAction
	Problem string // why there are no actions to show
	Marks   []mcpserver.Mark
	Drafts  []email.Draft
	Calls   []recording.Receipt
}

func (s *Server) connectionPage(r *request) (view, error) {
	ctx, name := r.Context(), r.PathValue("name")
	status, err := s.Registry.Status(ctx, name)
	if err != nil {
		return view{}, connectionError(err)
	}
	v := connectionView{Status: status, Marks: mcpserver.Marks}
	if v.Actions, err = s.actionsOf(ctx, name); err != nil {
		v.Problem = s.Vault.Redact(err.Error())
	}
	if mailbox, err := email.Open(s.Registry, name); err == nil {
		if v.Drafts, err = mailbox.Drafts(ctx); err != nil {
			return view{}, err
		}
	}
	v.Calls, _, err = s.Recorder.Receipts(ctx, recording.ReceiptFilter{Connection: name, Page: recording.Page{Limit: callsOnConnection}})
	return view{Title: name, Data: v}, err
}
