// Package prompttest is a scripted chat completions endpoint, for tests.
package prompttest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// Request is what the endpoint was sent.
type Request struct {
	Authorization   string
	Model           string
	ReasoningEffort string `json:"reasoning_effort"`
	Messages        []struct {
		Role, Content string
		CallID        string `json:"tool_call_id"`
	}
	Tools []struct{ Function struct{ Name string } }
}

// Endpoint answers each request with the next of its replies, and then with the last one again.
type Endpoint struct {
	URL string

	mu       sync.Mutex
	requests []Request
}

// Start serves until the test ends.
func Start(t testing.TB, replies ...http.HandlerFunc) *Endpoint {
	e, mux := &Endpoint{}, http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		request := Request{Authorization: r.Header.Get("Authorization")}
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			t.Error(err)
		}
		e.mu.Lock()
		reply := replies[min(len(e.requests), len(replies)-1)]
		e.requests = append(e.requests, request)
		e.mu.Unlock()
		reply(w, r)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	e.URL = server.URL + "/v1"
	return e
}

// Requests returns what has been sent so far.
func (e *Endpoint) Requests() []Request {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.requests)
}

// Says is a final answer. Like Calls, it uses 1,000 tokens in and 100 out.
func Says(text string) http.HandlerFunc {
	return completion("stop", map[string]any{"role": "assistant", "content": text})
}

// Calls asks for tools, given as a name and JSON arguments each.
func Calls(namesAndArgs ...string) http.HandlerFunc {
	var calls []any
	for call := range slices.Chunk(namesAndArgs, 2) {
		calls = append(calls, map[string]any{
			"id": fmt.Sprint("call_", len(calls)), "type": "function", "function": map[string]string{"name": call[0], "arguments": call[1]},
		})
	}
	return completion("tool_calls", map[string]any{"role": "assistant", "content": nil, "tool_calls": calls})
}

func completion(finish string, message map[string]any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]any{
			"choices": []any{map[string]any{"finish_reason": finish, "message": message}},
			"usage":   map[string]int{"prompt_tokens": 1000, "completion_tokens": 100},
		})
	}
}

// After holds a reply back until release is closed.
func After(release <-chan struct{}, reply http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
			reply(w, r)
		case <-r.Context().Done():
		}
	}
}
