package prompt

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"belay/credentials"
)

const (
	maxReplyBytes = 8 << 20
	attempts      = 4
	longestWait   = 5 * time.Minute
)

type message struct {
	Role       string `json:"role"`
	Content    string `json:"content"`
	ToolCallID string `json:"tool_call_id,omitempty"`

	page bool // a reply of the browser's, still whole
}

type request struct {
	// Messages holds the model's own as it sent them: some endpoints want their extra fields back.
	Messages []any
	Tools    []toolSpec
}

type toolSpec struct {
	Type     string       `json:"type"`
	Function functionSpec `json:"function"`
}

type functionSpec struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
}

type toolCall struct {
	ID       string
	Function struct {
		Name      string
		Arguments json.RawMessage // JSON inside a string; some local servers send it bare
	}
}

func (c toolCall) args() json.RawMessage {
	text := string(c.Function.Arguments)
	_ = json.Unmarshal(c.Function.Arguments, &text) // leaves text alone unless it is a string
	if text = strings.TrimSpace(text); text == "" || text == "null" {
		text = "{}"
	}
	return json.RawMessage(text)
}

// turn is one answer of the model.
type turn struct {
	raw                       json.RawMessage
	text, finish              string
	calls                     []toolCall
	inputTokens, outputTokens int64
	estimated                 bool // the endpoint did not count them
	fingerprint               string
}

// statusError is an endpoint's refusal.
type statusError struct {
	status int
	detail string
	wait   time.Duration
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("the model's endpoint answered %d %s: %s", e.status, http.StatusText(e.status), e.detail)
	if e.status == http.StatusUnauthorized {
		text += "; save its key with `belay jobs secret`"
	}
	if strings.Contains(e.detail, "no user query found") { // Ollama, once it has dropped the task
		text += "; " + contextAdvice
	}
	return text
}

func (e *statusError) mayPass() bool {
	return (e.status >= http.StatusInternalServerError || e.status == http.StatusTooManyRequests) && e.wait <= longestWait
}

// complete asks for the next turn. Asking changes nothing, so a passing failure is tried again.
func (m Model) complete(ctx context.Context, key credentials.Secret, r request) (turn, error) {
	fields := map[string]any{"model": m.name, "messages": r.Messages}
	if maps.Copy(fields, m.fields); len(r.Tools) > 0 {
		fields["tools"] = r.Tools
	}
	body, err := json.Marshal(fields)
	if err != nil {
		return turn{}, err
	}
	for attempt, wait := 1, time.Second; ; attempt, wait = attempt+1, wait*4 {
		reply, err := m.post(ctx, key, body)
		if err == nil {
			return parseTurn(reply, len(body))
		}
		refusal, refused := errors.AsType[*statusError](err)
		if attempt == attempts || refused && !refusal.mayPass() {
			return turn{}, err
		}
		if refused && refusal.wait >= 0 {
			wait = refusal.wait
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return turn{}, context.Cause(ctx)
		}
	}
}

func (m Model) post(ctx context.Context, key credentials.Secret, body []byte) ([]byte, error) {
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, m.endpoint, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	post.Header.Set("Content-Type", "application/json")
	if !key.IsZero() {
		post.Header.Set("Authorization", "Bearer "+key.Reveal())
	}
	response, err := m.client.Do(post)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("the model's endpoint cannot be reached: %w", failure.Err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil || response.StatusCode == http.StatusOK {
		return reply, err
	}
	refusal := &statusError{status: response.StatusCode, detail: errorDetail(reply), wait: -1}
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32); err == nil {
		refusal.wait = time.Duration(seconds) * time.Second
	}
	for _, detail := range readFault(reply).Details {
		if wait, err := time.ParseDuration(detail.RetryDelay); err == nil {
			refusal.wait = max(refusal.wait, wait)
		}
	}
	return nil, refusal
}

type fault struct {
	Message string
	Details []struct{ RetryDelay string }
}

// readFault returns the zero value for a reply that holds none. Gemini puts its own in a list.
func readFault(reply []byte) fault {
	bodies := make([]struct{ Error fault }, 1)
	if json.Unmarshal(reply, &bodies) != nil {
		_ = json.Unmarshal(reply, &bodies[0])
	}
	if len(bodies) == 0 {
		return fault{}
	}
	return bodies[0].Error
}

func errorDetail(reply []byte) string {
	if message := readFault(reply).Message; message != "" {
		return message
	}
	if len(reply) > 1000 || bytes.HasPrefix(reply, []byte("<")) {
		return `a web page, so "url" may be wrong` // not a part of it: half a key would not be redacted
	}
	return string(reply)
}

func parseTurn(reply []byte, sent int) (turn, error) {
	var body struct {
		Choices []struct {
			Message json.RawMessage
			Finish  string `json:"finish_reason"`
		}
		Fingerprint string `json:"system_fingerprint"`
		Usage       struct {
			Input  int64 `json:"prompt_tokens"`
			Output int64 `json:"completion_tokens"`
		}
	}
	var said struct {
		Content any // text, null, or a list of parts
		Refusal string
		Calls   []toolCall `json:"tool_calls"`
	}
	if json.Unmarshal(reply, &body) != nil || len(body.Choices) == 0 || json.Unmarshal(body.Choices[0].Message, &said) != nil {
		return turn{}, fmt.Errorf("the model's endpoint sent no chat completion: %s", errorDetail(reply))
	}
	t := turn{
		raw: body.Choices[0].Message, text: textOf(said.Content), finish: body.Choices[0].Finish, calls: said.Calls,
		inputTokens: body.Usage.Input, outputTokens: body.Usage.Output, fingerprint: body.Fingerprint,
	}
	if said.Refusal != "" {
		t.text, t.finish = said.Refusal, "refusal"
	}
	if t.inputTokens <= 0 || t.outputTokens < 0 { // not reported, but the limit must still hold
		t.inputTokens, t.outputTokens, t.estimated = int64(sent/4), int64(len(t.raw)/4), true
	}
	return t, nil
}

func textOf(content any) string {
	switch content := content.(type) {
	case string:
		return content
	case map[string]any:
		return textOf(content["text"])
	case []any:
		var text strings.Builder
		for _, part := range content {
			text.WriteString(textOf(part))
		}
		return text.String()
	}
	return ""
}
