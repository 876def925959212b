package connectortest

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"belay/guard"
	"belay/guard/policy"
)

// Subject is a connected connector and the service behind it.
type Subject struct {
	*Rig
	// Calls has a valid call of every tool. The suite carries them out in order, and describes
	// each only when those before it have run.
	Calls []Call
	// State reads from the service, not through the connector, whatever a change would alter.
	State func() any
}

// Call is a tool's name, without the connection's prefix, and its arguments as JSON.
type Call struct{ Tool, Args string }

// Exercise checks what every connector promises.
func Exercise(t *testing.T, s Subject) {
	t.Helper()
	if err := s.Registry.Check(t.Context(), Name); err != nil {
		t.Fatalf("Check: %v", err)
	}
	tools, err := s.Registry.Tools(t.Context(), Name)
	if err != nil {
		t.Fatal(err)
	}
	for _, tool := range tools {
		s.checkTool(t, tool)
	}
	if _, err := s.Describe("no_such_tool", `{}`); err == nil || !strings.Contains(err.Error(), "no_such_tool") {
		t.Errorf("an unknown tool gives %v, want an error that names it", err)
	}
	guarded := s.Guard()
	for _, call := range s.Calls {
		s.checkCall(t, guarded, call)
	}
}

func (s Subject) checkTool(t *testing.T, tool guard.Tool) {
	t.Helper()
	short := strings.TrimPrefix(tool.Name, Name+"_")
	if !regexp.MustCompile(`^`+Name+`_[\w-]+$`).MatchString(tool.Name) || tool.Connection != Name || tool.Description == "" {
		t.Errorf("%s needs a plain name, its connection and a description", tool.Name)
	}
	if !slices.ContainsFunc(s.Calls, func(c Call) bool { return c.Tool == short }) {
		t.Errorf("Subject.Calls has no call of %s", short)
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(tool.Schema, &schema); err != nil || schema.Type != "object" {
		t.Errorf("%s: the schema %s is not an object's: %v", short, tool.Schema, err)
	}
	bad := []string{`[]`, `"text"`, `{"unclosed`}
	if len(schema.Required) > 0 {
		bad = append(bad, `{}`)
	}
	before := s.State()
	for _, args := range bad {
		if _, err := s.Describe(short, args); err == nil || !strings.Contains(err.Error(), "argument") {
			t.Errorf("%s %s gives %v, want an error about its arguments", short, args, err)
		}
	}
	s.unchanged(t, before, "a call with bad arguments")
}

func (s Subject) unchanged(t *testing.T, before any, cause string) {
	t.Helper()
	if after := s.State(); !reflect.DeepEqual(before, after) {
		t.Fatalf("%s changed the service:\nbefore: %v\nafter:  %v", cause, before, after)
	}
}

func (s Subject) checkCall(t *testing.T, guarded Guarded, call Call) {
	t.Helper()
	before := s.State()
	action, err := s.Describe(call.Tool, call.Args)
	if err != nil || action.Forbidden != "" {
		t.Fatalf("describe %s: %v%s", call.Tool, err, action.Forbidden)
	}
	s.checkDescription(t, call, action)
	s.unchanged(t, before, "describing "+call.Tool)

	try := func(how string, options guard.RunOptions, choice guard.Choice, want ...guard.Status) {
		t.Helper()
		if outcome := guarded.Call(options, call.Tool, call.Args, choice); !slices.Contains(want, outcome.Status) || outcome.Text == "" {
			t.Fatalf("%s, %s, ended as %s: %s", call.Tool, how, outcome.Status, outcome.Text)
		}
	}
	if action.Effect == guard.Reads || action.Effect == guard.KeepsInside {
		try("with nobody there", guard.RunOptions{Unattended: "deny"}, guard.Reject, guard.Done)
		s.unchanged(t, before, call.Tool+", which changes nothing outside,")
		return
	}
	simulate := policy.Switch{Setting: policy.SwitchSimulate, Connection: Name}
	s.must(guarded.SetSwitch(t.Context(), Owner, simulate, true))
	try("simulated", guard.RunOptions{}, guard.Once, guard.Simulated)
	s.must(guarded.SetSwitch(t.Context(), Owner, simulate, false))
	try("read-only", guard.RunOptions{ReadOnly: true}, guard.Once, guard.Refused)
	try("with nobody there", guard.RunOptions{Unattended: "deny"}, guard.Once, guard.Skipped, guard.Refused)
	try("rejected", guard.RunOptions{}, guard.Reject, guard.Rejected)
	s.unchanged(t, before, call.Tool+", which was never approved,")
	try("approved", guard.RunOptions{}, guard.Once, guard.Done)
	if reflect.DeepEqual(before, s.State()) {
		t.Errorf("Subject.State does not show what %s changed, so it proves nothing", call.Tool)
	}
}

func (s Subject) checkDescription(t *testing.T, call Call, action guard.Action) {
	t.Helper()
	if action.View.Title == "" || action.Account == "" || action.Run == nil {
		t.Errorf("%s needs a title, an account and a way to run: %+v", call.Tool, action.View)
	}
	if action.Effect != guard.Reads && action.View.Approve == "" {
		t.Errorf("%s needs words for its button", call.Tool)
	}
	shown := func(a guard.Action) []any { return []any{a.Effect, a.Account, a.Data, a.View} }
	first := s.holdsNoSecret(t, shown(action))
	again, err := s.Describe(call.Tool, call.Args)
	if second := s.holdsNoSecret(t, shown(again)); err != nil || first != second {
		t.Errorf("describing %s again differs (%v):\n%s\n%s", call.Tool, err, first, second)
	}
}

// holdsNoSecret returns the value as JSON.
func (s Subject) holdsNoSecret(t *testing.T, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	if masked := s.Env.Vault.Redact(string(data)); masked != string(data) {
		t.Errorf("it holds a secret: %s", masked)
	}
	return string(data)
}
