package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/browser/signin"
	"belay/guard"
)

// maxTools is the most that OpenAI's models and VS Code take in one request.
const maxTools = 128

// TooManyTools is the warning for a list of tools that some clients refuse, or "".
func TooManyTools(count int) string {
	if count <= maxTools {
		return ""
	}
	return fmt.Sprintf("an agent is offered %d tools, and many clients and models take at most %d. "+
		"Connect it to a room that has fewer connections in belay.yaml, or turn some tools off in its client.", count, maxTools)
}

// withProperties gives every tool's schema a "properties", without which some models refuse the whole list.
func withProperties(tools []guard.Tool) []guard.Tool {
	for i, tool := range tools {
		var schema map[string]json.RawMessage
		if json.Unmarshal(tool.Schema, &schema) != nil || schema == nil {
			continue
		}
		if given := schema["properties"]; len(given) == 0 || given[0] != '{' {
			schema["properties"] = json.RawMessage("{}")
			tools[i].Schema, _ = json.Marshal(schema) // it was just read as JSON
		}
	}
	return tools
}

// annotations say what a tool can do, whatever the guard then lets it. A hint that is left out means the worst.
func annotations(tool guard.Tool) *mcp.ToolAnnotations {
	var hints mcp.ToolAnnotations
	switch own := tool.Connection == guard.OwnConnection; {
	case tool.Name == signin.Tool.Name, tool.Name == "browser_table": // they read, but by typing and clicking
	case tool.Effect == guard.Reads && !tool.AddsFiles:
		hints.ReadOnlyHint = true
	case tool.Effect == guard.Reads, own && tool.Effect == guard.Checkpoint:
		hints.DestructiveHint = new(false)
	}
	if tool.Connection == guard.OwnConnection {
		hints.OpenWorldHint = new(false)
	}
	if hints == (mcp.ToolAnnotations{}) {
		return nil
	}
	return &hints
}

func (s *roomServer) offers(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, connected := s.connected[name]
	return connected || hasTool(Tools(), name)
}

// refresh brings the connections' tools up to date, and returns them. The SDK tells clients of any change.
func (s *roomServer) refresh(ctx context.Context) []guard.Tool {
	tools := s.door.connectionTools(ctx, s.room)
	if ctx.Err() != nil { // the list is cut short
		return tools
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	gone, before := s.connected, len(s.connected)
	s.connected = map[string]guard.Tool{}
	for _, tool := range tools {
		if hasTool(Tools(), tool.Name) {
			continue
		}
		if !reflect.DeepEqual(gone[tool.Name], tool) {
			s.offer(tool)
		}
		s.connected[tool.Name] = tool
		delete(gone, tool.Name)
	}
	s.RemoveTools(slices.Collect(maps.Keys(gone))...)
	if warning := TooManyTools(len(Tools()) + len(s.connected)); warning != "" && before != len(s.connected) {
		slog.Warn(warning, "room", s.room)
	}
	return tools
}

func (s *roomServer) offer(tool guard.Tool) {
	defer func() {
		// The SDK panics on a schema that it dislikes, and an outside server writes its own.
		if problem := recover(); problem != nil {
			slog.Warn("a tool is left out", "tool", tool.Name, "error", fmt.Sprint(problem))
		}
	}()
	s.AddTool(&mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.Schema, Annotations: annotations(tool)}, callTool)
}

// isFollowed reports whether a connected client may hold the list of tools.
func (s *roomServer) isFollowed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for range s.Sessions() {
		return s.connected != nil
	}
	return false
}

// followTools announces changes of tools until ctx ends: those that belay.yaml makes, and those of a connection's own.
func (d *Door) followTools(ctx context.Context) {
	changed, unsubscribe := d.Guard.Subscribe()
	defer unsubscribe()
	for known := d.Guard.Config(); ; {
		select {
		case <-ctx.Done():
			return
		case <-d.Registry.ToolsChanged():
		case <-changed:
			if d.Guard.Config() == known {
				continue
			}
		}
		known = d.Guard.Config()
		d.mu.Lock()
		servers := slices.Collect(maps.Values(d.servers))
		d.mu.Unlock()
		for _, s := range servers {
			if s.isFollowed() {
				s.refresh(ctx)
			}
		}
	}
}
