package realclients

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"belay/e2e/rig"
)

// turn is one answer of a scripted model: a call of one of belay's tools, or its last words.
type turn struct {
	after string // a pattern that the last tool's result must match; its group goes to args
	call  string
	args  func(found string) rig.Args
	say   string
}

// model speaks as much of OpenAI's Responses API as Codex needs.
type model struct {
	*httptest.Server
	onTurn func(call string)
}

type offeredTool struct {
	Name  string
	Tools []offeredTool // of a namespace
}

func newModel(t *testing.T, script ...turn) *model {
	m, mux := &model{}, http.NewServeMux()
	mux.HandleFunc("POST /responses", func(w http.ResponseWriter, r *http.Request) {
		item, err := m.answer(r, script)
		if err != nil {
			t.Error(err)
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range []rig.Args{
			{"type": "response.created", "response": rig.Args{"id": "response"}},
			{"type": "response.output_item.done", "item": item},
			{"type": "response.completed", "response": rig.Args{"id": "response"}},
		} {
			data, _ := json.Marshal(event)
			fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event["type"], data)
		}
	})
	m.Server = httptest.NewServer(mux)
	t.Cleanup(m.Close)
	return m
}

func (m *model) answer(r *http.Request, script []turn) (item rig.Args, err error) {
	var request struct {
		Tools []offeredTool
		Input []struct {
			Type   string
			Output json.RawMessage
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return nil, err
	}
	number, result := 0, ""
	for _, input := range request.Input {
		if input.Type == "function_call_output" {
			number, result = number+1, string(input.Output)
		}
	}
	now := script[number]
	found := regexp.MustCompile(now.after).FindStringSubmatch(result)
	if found == nil {
		return nil, fmt.Errorf("turn %d wants %q, and the model got %s", number, now.after, result)
	}
	if m.onTurn(now.call); now.call == "" {
		return rig.Args{"type": "message", "role": "assistant", "content": []rig.Args{{"type": "output_text", "text": now.say}}}, nil
	}
	args, _ := json.Marshal(now.args(found[len(found)-1]))
	for _, namespace := range request.Tools {
		for _, tool := range namespace.Tools {
			if strings.Contains(namespace.Name, "belay") && tool.Name == now.call {
				return rig.Args{"type": "function_call", "call_id": fmt.Sprint("call", number), "namespace": namespace.Name, "name": tool.Name, "arguments": string(args)}, nil
			}
		}
	}
	return nil, fmt.Errorf("the model was not offered %s: %v", now.call, request.Tools)
}
