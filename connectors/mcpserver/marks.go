package mcpserver

import (
	"cmp"
	"context"
	"database/sql"
	"slices"

	"belay/audit"
	"belay/connectors"
	"belay/guard"
	"belay/internal/store"
)

// Mark is a person's word on what a tool does. The zero value is no mark.
type Mark string

// Marks are the marks that a tool can have.
var Marks = []Mark{"read", "change", "send", "delete", "money", "delegate"}

// effects leaves a tool with no mark unclassified: it is a change, and in a room it always asks.
var effects = map[Mark]guard.Effect{
	"read": guard.Reads, "change": guard.Changes, "send": guard.Sends, "delete": guard.Deletes,
	"money": guard.MovesMoney, "delegate": guard.Checkpoint,
}

// MarkedTool is a tool with its mark, and with the mark that the server's own hints suggest.
type MarkedTool struct {
	guard.Tool
	Mark, Suggested Mark
}

// storedMark is a row of mcp_marks. Its version is empty once the tool has been seen to change.
type storedMark struct {
	tool, version string
	mark          Mark
}

// strict marks make a tool ask where an unmarked one may not. The server must not be able to lift
// that by rewording the tool, so they are remembered until a person marks it again.
func (m Mark) strict() bool { return m == "money" || m == "delegate" }

// standing is what a person's last word on a tool comes to, for the tool as it is now.
type standing struct {
	mark   Mark
	lapsed bool // it had a strict mark
}

func (m storedMark) standing(version string) standing {
	if m.version == version {
		return standing{mark: m.mark}
	}
	return standing{lapsed: m.mark.strict()}
}

func (s *Server) storedMarks(ctx context.Context, condition string, args ...any) ([]storedMark, error) {
	return store.Rows(ctx, s.link.DB, func(rows *sql.Rows, m *storedMark) error { return rows.Scan(&m.tool, &m.version, &m.mark) },
		`SELECT tool, version, mark FROM mcp_marks WHERE connection = $1`+condition, append([]any{s.link.Name}, args...)...)
}

func (s *Server) standingOf(ctx context.Context, d *definition) (standing, error) {
	found, err := s.storedMarks(ctx, ` AND tool = $2`, d.listing.Name)
	if len(found) == 0 {
		return standing{}, err
	}
	return found[0].standing(d.listing.Version), err
}

// Marked lists the server's tools by name.
func (s *Server) Marked(ctx context.Context) ([]MarkedTool, error) {
	_, tools, err := s.current(ctx, listLife)
	if err != nil {
		return nil, err
	}
	stored, err := s.storedMarks(ctx, "")
	if err != nil {
		return nil, err
	}
	marks := map[string]storedMark{}
	for _, m := range stored {
		marks[m.tool] = m
	}
	marked := make([]MarkedTool, len(tools))
	for i, tool := range tools.listings() {
		now := marks[tool.Name].standing(tool.Version)
		tool.Effect, tool.AlwaysAsks = effects[now.mark], now.lapsed
		marked[i] = MarkedTool{Tool: tool, Mark: now.mark, Suggested: tools[tool.Name].suggestion()}
	}
	return marked, nil
}

func (d *definition) suggestion() Mark {
	switch hints := d.Annotations; {
	case hints == nil:
		return ""
	case hints.ReadOnlyHint:
		return "read"
	case hints.DestructiveHint == nil:
		return ""
	case *hints.DestructiveHint:
		return "delete"
	}
	return "change"
}

// SetMark marks a tool, named without the connection's prefix, for a person who saw that version of it.
// The empty mark removes one.
func (s *Server) SetMark(ctx context.Context, actor, tool, version string, mark Mark) error {
	if mark != "" && !slices.Contains(Marks, mark) {
		return connectors.Invalid("there is no mark %.20q: use one of %v", mark, Marks)
	}
	_, tools, err := s.current(ctx, listLife)
	switch {
	case err != nil:
		return err
	case tools[tool] == nil:
		return connectors.Invalid("%w", connectors.UnknownTool(tool, tools.listings()))
	case tools[tool].listing.Version != version:
		return connectors.Invalid("the definition of %s has changed since it was shown: look at it again", tool)
	}
	return s.link.Log.Commit(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO mcp_marks (connection, tool, version, mark) VALUES ($1, $2, $3, $4)
			ON CONFLICT (connection, tool) DO UPDATE SET version = excluded.version, mark = excluded.mark`, s.link.Name, tool, version, string(mark))
		return err
	}, s.markEntry("tool.marked", actor, tool, cmp.Or(string(mark), "none")))
}

func (s *Server) markEntry(event, actor, tool, reason string) audit.Entry {
	return audit.Entry{Event: event, Actor: actor, Connection: s.link.Name, Tool: s.link.Name + "_" + tool, Reason: reason}
}

// forgetChanged ends the marks and standing approvals of tools whose definitions have changed, so
// that they stay ended if a definition changes back.
func (s *Server) forgetChanged(ctx context.Context, fresh catalog) error {
	s.link.Redefine(ctx, fresh.listings())
	stored, err := s.storedMarks(ctx, ` AND mark <> '' AND version <> ''`)
	for _, m := range stored {
		if d := fresh[m.tool]; err == nil && d != nil && d.listing.Version != m.version {
			err = s.link.Log.Commit(ctx, func(tx *sql.Tx) error {
				_, err := tx.ExecContext(ctx, `UPDATE mcp_marks SET version = '' WHERE connection = $1 AND tool = $2 AND version = $3`, s.link.Name, m.tool, m.version)
				return err
			}, s.markEntry("tool.unmarked", "", m.tool, "its definition changed"))
		}
	}
	return err
}
