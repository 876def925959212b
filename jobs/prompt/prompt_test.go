package prompt

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"belay/audit/recording"
	"belay/credentials"
	"belay/guard"
	"belay/internal/config"
	"belay/jobs/prompt/prompttest"
)

type attempt struct {
	answer   string
	err      error
	calls    []string
	usage    recording.Usage
	requests []prompttest.Request
}

func at(text string) config.Located { return config.Located{Text: text, Line: 7} }

func run(t *testing.T, maxSteps int, maxTokens int64, replies ...http.HandlerFunc) (a attempt) {
	t.Helper()
	endpoint := prompttest.Start(t, replies...)
	model, err := NewModel(config.Model{URL: at(endpoint.URL + "/"), Model: "small", InputPrice: at("0.15"), OutputPrice: at("0.60")})
	if err != nil {
		t.Fatal(err)
	}
	a.answer, a.err = model.Run(t.Context(), Task{
		Prompt: "Pay the bills.", Key: credentials.NewSecret("sk-1"), Tools: []guard.Tool{{Name: "read"}}, MaxSteps: maxSteps, MaxTokens: maxTokens,
		Call: func(_ context.Context, tool string, args json.RawMessage) guard.Outcome {
			if a.calls = append(a.calls, tool+string(args)); tool == "pay" {
				return guard.Outcome{Status: guard.Skipped, Text: "Skipped"}
			}
			return guard.Success("a page")
		},
		Answered: func(_ string, _ time.Time, usage recording.Usage) { a.usage = a.usage.Plus(usage) },
	})
	a.requests = endpoint.Requests()
	return a
}

func raw(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "0")
		w.Header().Set("Location", "/v1/chat/completions")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestAModelWorksThroughItsTools(t *testing.T) {
	a := run(t, 9, 9000, prompttest.Calls("read", "", "pay", `{"n":1}`, "book", "{}"), raw(429, ""), raw(503, ""),
		prompttest.Calls("read", "{broken"), prompttest.Says("One was skipped."))
	if a.err != nil || a.answer != "One was skipped." || strings.Join(a.calls, " ") != `read{} pay{"n":1}` {
		t.Fatalf("%+v", a)
	}
	if a.usage.Tokens() != 3300 || a.usage.Cost.String() != "0.00063" {
		t.Errorf("usage: %+v", a.usage)
	}
	last := a.requests[len(a.requests)-1]
	if last.Authorization != "Bearer sk-1" || last.Model != "small" || last.Tools[0].Function.Name != "read" || len(last.Messages) != 8 ||
		last.Messages[4].CallID != "call_1" || last.Messages[4].Content != "Skipped" || !strings.HasPrefix(last.Messages[5].Content, "Not run") {
		t.Errorf("%+v", last)
	}
}

func TestLimitsAndFailuresEndTheRun(t *testing.T) {
	reads := prompttest.Calls("read", "{}")
	unmetered := raw(200, `{"choices":[{"message":{"content":[{"text":"x"}],"tool_calls":[{"function":{"name":"read","arguments":{"a":1}}}]}}]}`)
	for _, c := range []struct {
		want            string
		got             attempt
		calls, requests int
	}{
		{"raise max_steps", run(t, 2, 9000, reads), 2, 3},
		{"raise max_tokens", run(t, 9, 2000, reads), 1, 2},
		{"raise max_tokens", run(t, 9, 10, unmetered), 0, 1},
		{"401 Unauthorized: bad key", run(t, 9, 9000, raw(401, `{"error":{"message":"bad key"}}`)), 0, 1},
		{"500", run(t, 9, 9000, raw(500, "")), 0, attempts},
		{"307", run(t, 9, 9000, raw(307, "")), 0, 1},
		{"no chat completion", run(t, 9, 9000, raw(200, `{"choices":[]}`)), 0, 1},
		{"broke off", run(t, 9, 9000, raw(200, `{"choices":[{"finish_reason":"length","message":{"content":"Do"}}]}`)), 0, 1},
	} {
		if a := c.got; a.err == nil || !strings.Contains(a.err.Error(), c.want) || len(a.calls) != c.calls || len(a.requests) != c.requests {
			t.Errorf("want %q, got %v after %d calls and %d requests", c.want, a.err, len(a.calls), len(a.requests))
		}
	}
}

func TestABadModelIsRefusedWithItsLine(t *testing.T) {
	for want, entry := range map[string]config.Model{
		"https://": {URL: at("api.example")}, "unencrypted": {URL: at("http://api.example/v1")}, "password": {URL: at("https://u:p@api.example")},
		"not a price": {URL: at("http://gpu:8000"), InputPrice: at("$2")},
	} {
		if _, err := NewModel(entry); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "line 7") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
