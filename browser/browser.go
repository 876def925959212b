// Package browser gives a run its own Chromium behind the wall, which is its only way out, and runs the
// loop that puts each input and each request through the gate. It describes actions to the guard and
// carries them out when told. It decides no card and grants nothing.
package browser

import (
	"bytes"
	"encoding/json"
	"slices"
	"sync"

	"belay/browser/signin"
	"belay/browser/tools"
	"belay/guard"
	"belay/guard/policy"
)

// Tools lists the browser's tools.
var Tools = sync.OnceValue(func() []guard.Tool {
	var list []guard.Tool
	for _, tool := range tools.List() {
		entry := guard.Tool{
			Connection: policy.BrowserConnection, Name: tool.Name, Description: tool.Description,
			Schema: tool.Schema, Effect: guard.Reads, AddsFiles: tool.ReadOnly && bytes.Contains(tool.Schema, []byte(`"filename"`)),
		}
		if !tool.ReadOnly {
			entry.Effect, entry.AlwaysAsks = guard.Changes, true
		}
		list = append(list, entry)
	}
	return append(list, signin.Tool)
})

// OnlyLooks reports whether a tool gives the page no input of its own.
func OnlyLooks(name string) bool {
	return name != signin.Tool.Name && slices.ContainsFunc(Tools(), func(tool guard.Tool) bool { return tool.Name == name && tool.Effect == guard.Reads })
}

// Gist returns a call's arguments without the agent's own descriptions of its targets, which it may
// word differently when it tries again. It returns nil if there is nothing to take out.
func Gist(args json.RawMessage) json.RawMessage {
	var fields map[string]json.RawMessage
	if !bytes.Contains(args, []byte(`lement"`)) || json.Unmarshal(args, &fields) != nil {
		return nil
	}
	for _, name := range []string{"element", "startElement", "endElement"} {
		delete(fields, name)
	}
	gist, _ := json.Marshal(fields) // they were just read as JSON
	return gist
}
