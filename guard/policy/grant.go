package policy

import (
	"fmt"
	"time"
)

// GrantKind says what a grant allows.
type GrantKind string

// The kinds of grant.
const (
	GrantAlways GrantKind = "always"
	GrantSite   GrantKind = "site"
	GrantHost   GrantKind = "host"
	GrantAsset  GrantKind = "asset"
	GrantReads  GrantKind = "only-reads"
	GrantPermit GrantKind = "permit"
	GrantTyping GrantKind = "always-type"
)

// Grant is a standing approval. It holds in one room.
type Grant struct {
	ID         string    `json:"id"`
	Kind       GrantKind `json:"kind"`
	Room       string    `json:"room"`
	Connection string    `json:"connection,omitempty"`
	Tool       string    `json:"tool,omitempty"`
	Account    string    `json:"account,omitempty"`
	Version    string    `json:"version,omitempty"`
	Jobs       bool      `json:"jobs"` // an "always" also covers jobs
	Site       string    `json:"site,omitempty"`
	Asset      string    `json:"asset,omitempty"`
	Operation  string    `json:"operation,omitempty"`
	Job        string    `json:"job,omitempty"` // of a permit
	Step       string    `json:"step,omitempty"`
	Target     string    `json:"target,omitempty"`
	Limit      int       `json:"limit,omitempty"`
	By         string    `json:"by"`
	Given      time.Time `json:"given"`
	LastUsed   time.Time `json:"last_used,omitzero"`
}

// String says in plain words what the grant allows.
func (gr Grant) String() string {
	switch gr.Kind {
	case GrantSite:
		return "Open " + gr.Site
	case GrantHost:
		return "Let programs connect to " + gr.Site
	case GrantAsset:
		return fmt.Sprintf("Let %s serve the assets of %s", gr.Asset, gr.Site)
	case GrantTyping:
		return "Type on " + gr.Account + " without a card"
	case GrantReads:
		return gr.Operation + " only reads"
	case GrantPermit:
		step := gr.Tool
		if gr.Target != "" {
			step += " on “" + gr.Target + "”"
		}
		return fmt.Sprintf("Let the job “%s” use %s with no card, up to %d in a run", gr.Job, step, gr.Limit)
	default:
		text := "Always allow " + gr.Tool
		if gr.Account != "" {
			text += " on " + gr.Account
		}
		if gr.Jobs {
			text += ", also in jobs"
		}
		return text
	}
}
