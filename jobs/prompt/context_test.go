package prompt

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"belay/audit/recording"
	"belay/credentials"
	"belay/guard"
	"belay/internal/config"
	"belay/internal/egress"
	"belay/jobs/prompt/prompttest"
)

// browse runs a task whose every call gives a page of 2,000 words.
func browse(t *testing.T, fields map[string]any, replies ...http.HandlerFunc) (a attempt) {
	t.Helper()
	endpoint := prompttest.Start(t, replies...)
	model, err := NewModel(config.Model{URL: at(endpoint.URL), Model: "small", Request: fields})
	if err != nil {
		t.Fatal(err)
	}
	a.answer, a.err = model.Run(t.Context(), Task{
		Prompt: "Pay the bills.", MaxSteps: 40, MaxTokens: 1e6, Answered: func(string, time.Time, recording.Usage) {},
		Call: func(_ context.Context, tool string, _ json.RawMessage) guard.Outcome {
			a.calls = append(a.calls, tool)
			return guard.Success(fmt.Sprintf("Page %d.%s", len(a.calls), strings.Repeat(" word", 2000)))
		},
	})
	a.requests = endpoint.Requests()
	return a
}

func TestFurtherRequestFields(t *testing.T) {
	a := browse(t, map[string]any{"reasoning_effort": "none"}, prompttest.Says("Done."))
	if a.err != nil || a.requests[0].ReasoningEffort != "none" || a.requests[0].Model != "small" {
		t.Errorf("%+v", a)
	}
	for _, fields := range []map[string]any{{"messages": nil}, {"stream": true}, {"logit_bias": map[any]any{1: 2}}} {
		if _, err := NewModel(config.Model{URL: at("https://api.example"), Request: fields, Line: 7}); err == nil || !strings.Contains(err.Error(), "line 7") {
			t.Errorf("%v gives %v", fields, err)
		}
	}
}

func TestGeminisErrors(t *testing.T) {
	refusal := func(delay string) http.HandlerFunc {
		return raw(429, `[{"error": {"code": 429, "message": "You exceeded your quota.", "details": [{"@type": "QuotaFailure", "violations": ["`+
			strings.Repeat("x", 1000)+`"]}, {"@type": "RetryInfo", "retryDelay": "`+delay+`"}]}}]`)
	}
	model, _ := NewModel(config.Model{URL: at(prompttest.Start(t, refusal("34.5s")).URL)})
	model.client = (*egress.Route)(nil).Client()
	_, err := model.post(t.Context(), credentials.Secret{}, []byte("{}"))
	if refused, ok := err.(*statusError); !ok || refused.wait != 34500*time.Millisecond { //nolint:errorlint // it is not wrapped
		t.Errorf("got %#v", err)
	}
	if a := browse(t, nil, refusal("7200s")); a.err == nil || !strings.HasSuffix(a.err.Error(), "You exceeded your quota.") || len(a.requests) != 1 {
		t.Errorf("a quota for the day gives %v after %d requests", a.err, len(a.requests))
	}
}

func TestAModelThatWasNotGivenEverythingFails(t *testing.T) {
	for _, c := range []struct {
		fingerprint string
		counts      []int
		calls       int // before it fails; all of them if it does not
	}{
		{"fp_ollama", []int{3000, 5100, 7200, 9300}, 4},
		{"fp_ollama", []int{1900, 3950, 3970}, 2}, // old messages make room
		{"fp_ollama", []int{9000, 9010}, 1},
		{"fp_ollama", []int{40}, 0},
		{"", []int{3000, 2050}, 1},     // cut at half the window, behind a gateway
		{"", []int{3000, 12, 2200}, 3}, // cached tokens are left out
	} {
		var replies []http.HandlerFunc
		for _, count := range c.counts {
			replies = append(replies, raw(200, fmt.Sprintf(`{"system_fingerprint": %q, "usage": {"prompt_tokens": %d, "completion_tokens": 9},
				"choices": [{"message": {"tool_calls": [{"function": {"name": "browser_snapshot"}}]}}]}`, c.fingerprint, count)))
		}
		a := browse(t, nil, append(replies, prompttest.Says("Done."))...)
		failed := a.err != nil && strings.Contains(a.err.Error(), "OLLAMA_CONTEXT_LENGTH")
		if len(a.calls) != c.calls || failed != (c.calls < len(c.counts)) {
			t.Errorf("%+v: %v after %d calls", c, a.err, len(a.calls))
		}
	}
}

func TestALongRunShedsOldPages(t *testing.T) {
	a := browse(t, nil, prompttest.Calls("mail_read", "{}"), prompttest.Calls("browser_snapshot", "{}"))
	for i, request := range a.requests[1:] {
		size, messages := 0, request.Messages
		for _, m := range messages {
			size += len(m.Content)
		}
		if size > 2*mostPageBytes || messages[1].Content != "Pay the bills." || len(messages[3].Content) < 10_000 || len(messages[len(messages)-1].Content) < 10_000 {
			t.Fatalf("request %d has %d bytes, or has lost the task, the mail or the latest page", i+2, size)
		}
	}
	if old := a.requests[40].Messages[5].Content; !strings.HasPrefix(old, "Page 2.") || !strings.HasSuffix(old, shedNote) {
		t.Errorf("an old page reads %q", old)
	}
}
