package inbox

import (
	"context"
	"strconv"

	"belay/audit/recording"
	"belay/connectors"
	"belay/connectors/email"
	"belay/connectors/mcpserver"
)

const (
	callsOnConnection = 10
	// staleConsent is the parameter that says when a person came back from a consent that nothing waited for.
	staleConsent = "stale_consent"
)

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
	Stale   bool   // the person has just come back from a consent that nothing waited for
	Marks   []mcpserver.Mark
	Drafts  []email.Draft
	Calls   []recording.Receipt
}

// Usable reports whether the connection has all that it needs to be tried.
func (v connectionView) Usable() bool {
	return v.State != connectors.StateNotConnected && v.State != connectors.StateRevoked
}

// NeedsPerson reports whether connecting is the next thing to do, and so comes first on the page.
func (v connectionView) NeedsPerson() bool {
	return !v.Usable() || v.State == connectors.StateFailing || v.Stale || v.History[0].Event == connectors.Failed || v.EndsSoon()
}

func (s *Server) connectionPage(r *request) (view, error) {
	ctx, name := r.Context(), r.PathValue("name")
	v := connectionView{Marks: mcpserver.Marks}
	var err error
	if v.Actions, err = s.actionsOf(ctx, name); err != nil { // first, as listing them may change the state
		v.Problem = s.Vault.Redact(err.Error())
	}
	if v.Status, err = s.Registry.Status(ctx, name); err != nil {
		return view{}, connectionError(err)
	}
	cameBack, _ := strconv.ParseInt(r.URL.Query().Get(staleConsent), 10, 64) // long ago, if there is none
	v.Stale = v.History[0].At.UnixMilli() <= cameBack
	if mailbox, err := email.Open(s.Registry, name); err == nil {
		if v.Drafts, err = mailbox.Drafts(ctx); err != nil {
			return view{}, err
		}
	}
	v.Calls, _, err = s.Recorder.Receipts(ctx, recording.ReceiptFilter{Connection: name, Page: recording.Page{Limit: callsOnConnection}})
	return view{Title: name, Data: v}, err
}
