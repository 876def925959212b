package mcpserver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/guard"
)

const (
	maxTools      = 1000
	maxDefinition = 100 << 10
	// maxToolName is the longest name that models' APIs take, with the connection's prefix.
	maxToolName = 64
)

// definition is one of the server's tools.
type definition struct {
	*mcp.Tool
	listing guard.Tool
	// schema is nil if belay cannot read it; the server then checks the arguments by itself.
	schema func() *jsonschema.Resolved
}

// catalog holds the server's tools by the names that belay gives them.
type catalog map[string]*definition

func (c catalog) listings() []guard.Tool {
	var tools []guard.Tool
	for _, name := range slices.Sorted(maps.Keys(c)) {
		tools = append(tools, c[name].listing)
	}
	return tools
}

// list reads the server's tools again, unless it did so within maxAge and nothing has changed.
func (s *Server) list(ctx context.Context, n *session, maxAge time.Duration) error {
	if !n.changed.Swap(false) && time.Since(n.listed) < maxAge {
		return nil
	}
	n.listed = time.Time{}
	ctx, cancel := n.bound(ctx, listTimeout)
	defer cancel()
	tools, err := n.allTools(ctx)
	// A server may close an idle connection just as it is taken, and a list is safe to repeat.
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		tools, err = n.allTools(ctx)
	}
	if err != nil {
		err = fmt.Errorf("list the tools of %s: %w", s.link.Name, s.explain(n, err))
	}
	if s.link.NoteResult(s.life, err); err != nil {
		return err
	}
	fresh := catalog{}
	for _, tool := range tools {
		if d, err := s.define(tool); err != nil {
			slog.Warn("leave out a tool of an MCP server", "connection", s.link.Name, "tool", tool.Name, "error", err)
		} else if fresh[d.listing.Name] != nil {
			return fmt.Errorf("the server of %s lists the tool %q twice", s.link.Name, tool.Name)
		} else {
			fresh[d.listing.Name] = d
		}
	}
	if !maps.EqualFunc(fresh, n.catalog, func(a, b *definition) bool { return a.listing.Version == b.listing.Version }) {
		if err := s.forgetChanged(ctx, fresh); err != nil {
			return err
		}
		n.catalog = fresh
	}
	n.listed = time.Now()
	return nil
}

func (n *session) allTools(ctx context.Context) (all []*mcp.Tool, err error) {
	if capabilities := n.client.InitializeResult().Capabilities; capabilities != nil && capabilities.Tools == nil {
		return nil, nil
	}
	params := &mcp.ListToolsParams{}
	for range maxTools { // a page may be empty, and a cursor may lead in a circle
		page, err := n.client.ListTools(ctx, params)
		if err != nil {
			return nil, err
		}
		if all = append(all, page.Tools...); len(all) > maxTools {
			break
		}
		if params = (&mcp.ListToolsParams{Cursor: page.NextCursor}); page.NextCursor == "" {
			return all, nil
		}
	}
	return nil, fmt.Errorf("it has more than %d tools or pages of them", maxTools)
}

func (s *Server) define(tool *mcp.Tool) (*definition, error) {
	// The same words from another program or address are another tool.
	whole, err := json.Marshal([]any{s.settings.Command, s.settings.URL, tool.Name, tool.Title, tool.Description, tool.InputSchema, tool.OutputSchema, tool.Annotations})
	if err != nil || len(whole) > maxDefinition {
		return nil, fmt.Errorf("its definition is longer than %d bytes", maxDefinition)
	}
	if input, _ := tool.InputSchema.(map[string]any); input["type"] != "object" {
		return nil, errors.New("its input schema is not an object's")
	}
	schema, err := json.Marshal(tool.InputSchema)
	if err != nil {
		return nil, err
	}
	return &definition{
		Tool: tool,
		listing: guard.Tool{
			Name: s.shortName(tool.Name), Description: cmp.Or(tool.Description, tool.Title, tool.Name),
			Schema: schema, Version: fmt.Sprintf("%x", sha256.Sum256(whole))[:32],
		},
		schema: sync.OnceValue(func() *jsonschema.Resolved { return resolve(schema) }),
	}, nil
}

func resolve(data []byte) *jsonschema.Resolved {
	var schema jsonschema.Schema
	if json.Unmarshal(data, &schema) != nil {
		return nil
	}
	if strings.Contains(schema.Schema, "draft-04") || strings.Contains(schema.Schema, "draft-06") || strings.Contains(schema.Schema, "2019-09") {
		return nil // the library would refuse every value
	}
	resolved, _ := schema.Resolve(nil)
	return resolved
}

// shortName gives a name that had to be altered a mark of the original, so that no two meet.
func (s *Server) shortName(name string) string {
	room := maxToolName - len(s.link.Name+"_")
	if name != "" && name == plainName(name) && len(name) <= room {
		return name
	}
	digest := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.*s_%x", room-7, plainName(name), digest[:3])
}

func plainName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
}
