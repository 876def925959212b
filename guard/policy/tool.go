// Package policy decides what happens to an action: the verdict table, team rules, and which changes
// of belay.yaml narrow or widen access. It is pure: it reads no database, clock or network.
package policy

import "encoding/json"

// Kind says what a card is about.
type Kind string

// The kinds of card.
const (
	KindClick      Kind = "click"
	KindType       Kind = "type"
	KindUpload     Kind = "upload"
	KindRequest    Kind = "request"
	KindScript     Kind = "script"
	KindHost       Kind = "host" // a confined program's own connection
	KindSite       Kind = "site"
	KindCredential Kind = "credential"
	KindTool       Kind = "tool"
	KindCheckpoint Kind = "checkpoint"
)

// Effect says what an action does. The zero value is what belay cannot classify.
type Effect string

// The effects of an action.
const (
	Unclassified Effect = ""
	Reads        Effect = "reads"
	KeepsInside  Effect = "keeps-inside" // notes and drafts
	Changes      Effect = "changes"
	Overwrites   Effect = "overwrites"
	Deletes      Effect = "deletes"
	Sends        Effect = "sends"
	MovesMoney   Effect = "moves-money"
	RunsCommand  Effect = "runs-command"
	Checkpoint   Effect = "checkpoint" // a plan, a merge, a push, a pull request, delegating
)

// Connections that every run has.
const (
	BrowserConnection = "browser"
	OwnConnection     = "belay"
)

// Tool is something that a run can call.
type Tool struct {
	Connection   string
	Name         string // as the agent calls it, such as "books_create_vendor"
	Description  string
	Schema       json.RawMessage // JSON Schema of its arguments
	Effect       Effect          // the usual one; each Action states its own
	MayOverwrite bool            // some calls replace what is there, whatever the usual effect
	AddsFiles    bool            // although it reads, it can save what it read as a new file in the workspace
	AlwaysAsks   bool
	Version      string // changes when the tool's definition does, which ends its standing approvals
}
