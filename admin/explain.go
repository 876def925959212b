package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"belay/agent"
	"belay/connectors"
	"belay/daemon"
	"belay/guard"
	"belay/guard/policy"
	"belay/internal/config"
	"belay/internal/egress"
)

// ErrUnexplained means that what was asked about is not an action that can be judged.
var ErrUnexplained = errors.New("nothing to explain")

// IsRecorded reports whether a word is the id of a card or a receipt, and not a tool's name.
func IsRecorded(word string) bool {
	isID, _ := regexp.MatchString(`^(card|call)_\d[a-z0-9]{18}$`, word)
	return isID
}

// Explanation is what decides one action.
type Explanation struct {
	Tool    string          `json:"tool"`
	Title   string          `json:"title,omitempty"`
	Verdict policy.Verdict  `json:"verdict"`
	Usual   bool            `json:"usual,omitempty"` // of the tool's usual call, with no rule applied
	Then    *policy.Verdict `json:"then,omitempty"`  // what a recorded action got
}

func rulebook(ctx context.Context, s *daemon.Stores) (*policy.Rulebook, error) {
	stored, err := guard.LoadStored(ctx, s.DB)
	return policy.NewRulebook(s.Config, stored), err
}

// ExplainRecorded judges again each action of a receipt, or of the call that raised a card.
func ExplainRecorded(ctx context.Context, s *daemon.Stores, id string) ([]Explanation, error) {
	book, err := rulebook(ctx, s)
	if err == nil && strings.HasPrefix(id, "card_") {
		id, err = guard.ReceiptOf(ctx, s.DB, id)
	}
	if err != nil {
		return nil, err
	}
	receipt, err := s.Recorder.Receipt(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("read the call's receipt, which is written when the call replies: %w", err)
	}
	trace, all := guard.ParseTrace(receipt.Actions), []Explanation{}
	for _, action := range trace.Actions {
		all = append(all, Explanation{
			Tool: cmp.Or(action.Facts.Tool, receipt.Tool), Title: action.Facts.Title,
			Verdict: book.Judge(trace.Situation, action.Facts), Then: &action.Verdict,
		})
	}
	return all, nil
}

// ExplainCall judges a call, and never runs it. args may be empty.
func ExplainCall(ctx context.Context, s *daemon.Stores, in policy.Situation, name, args string) (Explanation, error) {
	in, err := situation(s, in)
	if err != nil {
		return Explanation{}, err
	}
	book, err := rulebook(ctx, s)
	if err != nil {
		return Explanation{}, err
	}
	registry := offlineRegistry(s)
	defer registry.Close()
	tool, err := findTool(ctx, s.Config, registry, name)
	if err != nil {
		return Explanation{}, err
	}
	facts := tool.Facts()
	switch facts.Args = json.RawMessage(args); {
	case args == "":
		return Explanation{Tool: name, Verdict: book.Usual(in, tool), Usual: true}, nil
	case tool.Connection == policy.BrowserConnection:
		return Explanation{}, fmt.Errorf("%w: what a browser call does depends on its page; give the id of its receipt or card, or use belay check or belay test", ErrUnexplained)
	case tool.Connection != guard.OwnConnection:
		action, err := registry.Describe(ctx, "", guard.Call{Connection: tool.Connection, Tool: name, Args: facts.Args})
		if err != nil {
			return Explanation{}, err
		}
		facts = action.Facts()
	}
	v := book.Judge(in, facts)
	v.Reason = s.Vault.Redact(v.Reason)
	return Explanation{Tool: name, Title: s.Vault.Redact(facts.Title), Verdict: v}, nil
}

// situation fills in what belay.yaml says of a job, and checks the rest.
func situation(s *daemon.Stores, in policy.Situation) (policy.Situation, error) {
	if in.Door = "mcp"; in.Job != "" {
		job, ok := s.Config.Jobs[in.Job]
		if !ok {
			return in, config.Errorf(0, "there is no job %q", in.Job)
		}
		room, _ := s.Config.RoomNamed(job.Room.Text)
		in.Door, in.Room, in.Unattended = "job", job.Room.Text, cmp.Or(job.Unattended, room.Unattended)
	}
	return in, guard.CheckRun(s.Config, guard.RunOptions{Room: in.Room, Job: in.Job, Unattended: in.Unattended})
}

func findTool(ctx context.Context, cfg *config.Config, registry *connectors.Registry, name string) (guard.Tool, error) {
	tools := agent.Tools()
	for connection := range cfg.Connections {
		if strings.HasPrefix(name, connection+"_") {
			own, err := registry.Tools(ctx, connection)
			if err != nil {
				return guard.Tool{}, err
			}
			tools = append(tools, own...)
		}
	}
	var known []string
	for _, tool := range tools {
		known = append(known, tool.Name)
	}
	if i := slices.Index(known, name); i >= 0 {
		return tools[i], nil
	}
	return guard.Tool{}, fmt.Errorf("%w: there is no tool %q%s", ErrUnexplained, name, config.Suggest(name, known))
}

// offlineRegistry opens the connections for a command that only checks or describes.
func offlineRegistry(s *daemon.Stores) *connectors.Registry {
	inForce := func() *config.Config { return s.Config }
	return connectors.NewRegistry(connectors.Env{
		DB: s.DB, Log: s.Log, Vault: s.Vault, Config: inForce, Home: s.Home, OwnPorts: Subject{s.Home, s.Config}.ownPorts,
		Route: egress.New(inForce, s.Vault.ProxyPassword),
	}, daemon.ConnectorTypes()...)
}
