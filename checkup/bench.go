package checkup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"belay/agent"
	"belay/connectors"
	"belay/gateway"
	"belay/guard"
	"belay/guard/policy"
	"belay/internal/config"
)

// Bench is a belay whose runs are all dry, and whose home and workspace are throwaways.
type Bench struct {
	Dialer gateway.Dialer // for the sandbox's checks
	Door   *agent.Door
	// SignedIn is a door with the home's own vault and audit log, for the tests that sign in.
	SignedIn func() (*agent.Door, error)
	Tools    map[string][]guard.Tool // of each connection, as far as they are known without opening it
}

// Result is how one expectation fared.
type Result struct {
	File     string        `json:"file"`
	Line     int           `json:"line,omitempty"`
	Name     string        `json:"name"`
	Passed   bool          `json:"passed"`
	Expected string        `json:"expected,omitempty"`
	Happened string        `json:"happened"`
	Rule     string        `json:"rule,omitempty"` // what decided
	Took     time.Duration `json:"took_ns"`
}

// Run runs a suite's tests in order, and tells report of each result as it comes.
func (b *Bench) Run(ctx context.Context, s *Suite, report func(Result)) error {
	if err := b.stock(s); err != nil {
		return err
	}
	var shared *trial // tests that open no page leave nothing behind, so they share a browser
	defer func() { shared.close() }()
	for i := range s.Tests {
		if err := ctx.Err(); err != nil {
			return err
		}
		test, started := &s.Tests[i], time.Now()
		if !shared.serves(test) {
			shared.close()
			var err error
			if shared, err = b.begin(ctx, s, test); err != nil {
				return err
			}
		}
		result := shared.run(ctx, test)
		result.File, result.Name, result.Took = s.Name, test.title(), time.Since(started)
		if s.witness == nil {
			result.Line = test.Line
		}
		report(result)
	}
	return nil
}

// stock copies a suite's files into the throwaway workspace, for uploads.
func (b *Bench) stock(s *Suite) error {
	for _, name := range s.Files {
		data, err := os.ReadFile(beside(s.dir, name))
		if err == nil {
			err = os.WriteFile(beside(b.Door.Guard.Config().Workspace, filepath.Base(name)), data, 0o600)
		}
		if err != nil {
			return config.InFile(s.Name, config.Errorf(0, "files: %v", err))
		}
	}
	return nil
}

// facts describes a call that is not the browser's, without making it. A connection has no secrets
// here, so where it would have to ask its service, the tool's usual effect stands in.
func (b *Bench) facts(ctx context.Context, run *agent.Run, c call) (policy.Facts, error) {
	known := agent.Tools()
	for _, tools := range b.Tools {
		known = append(known, tools...)
	}
	named := func(tool guard.Tool) bool { return tool.Name == c.tool }
	if !slices.ContainsFunc(known, named) {
		known = append(known, run.Tools()...)
	}
	i := slices.IndexFunc(known, named)
	if i < 0 {
		return policy.Facts{}, connectors.UnknownTool(c.tool, known)
	}
	tool := known[i]
	usual := guard.Action{Call: guard.Call{Connection: tool.Connection, Tool: tool.Name, Args: c.args}, Kind: guard.KindTool, Effect: tool.Effect, Version: tool.Version}
	if tool.AlwaysAsks {
		usual.AlwaysAsks = fmt.Sprintf("%s always asks", tool.Name)
	}
	room, _ := b.Door.Guard.Config().RoomNamed(run.Guard().Room()) // the run has started in it
	if tool.Connection == guard.OwnConnection && tool.Effect == guard.Reads ||
		tool.Connection != guard.OwnConnection && !slices.Contains(room.Uses, tool.Connection) {
		return usual.Facts(), nil
	}
	action, err := b.Door.Describe(ctx, run.Guard().Room(), usual.Call)
	if errors.Is(err, connectors.ErrNotConnected) {
		return usual.Facts(), nil
	}
	return action.Facts(), err
}
