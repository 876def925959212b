package page

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"belay/internal/plain"
)

// longestMessage bounds what is kept of one console message, in characters.
const longestMessage = 4000

// Message is one line of a page's console.
type Message struct {
	Level  string // error, warning, info or debug
	Text   string
	Source string // address and line

	load int
}

// remoteValue is DevTools' description of a script's value.
type remoteValue struct {
	Type, Subtype, Description string
	Value                      json.RawMessage
	Preview                    *struct {
		Properties []struct{ Name, Value string }
	}
}

func (v remoteValue) String() string {
	var text string
	if json.Unmarshal(v.Value, &text) == nil && v.Type == "string" {
		return text
	}
	if v.Preview == nil || (v.Subtype != "" && v.Subtype != "array") {
		return cmp.Or(v.Description, string(v.Value), v.Type)
	}
	var parts []string
	for _, property := range v.Preview.Properties {
		// V8 cuts the middle out of a long value, and the end of a secret cannot be recognised.
		value, _, cut := strings.Cut(property.Value, "…")
		if cut {
			value += "…"
		}
		if v.Subtype != "array" {
			value = property.Name + ": " + value
		}
		parts = append(parts, value)
	}
	if v.Subtype == "array" {
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

func (b *Browser) followConsole() {
	type place struct {
		URL        string
		LineNumber int
	}
	add := func(t *tab, level, text string, at place) {
		if b.muted > 0 {
			return
		}
		m := &Message{Level: consoleLevel(level), load: t.loads}
		if at.URL != "" {
			m.Source = fmt.Sprintf("%s:%d", at.URL, at.LineNumber+1)
		}
		redact := b.options.Redact
		b.later = append(b.later, func() {
			m.Text, m.Source = plain.Cut(redact(text), longestMessage), plain.Cut(redact(m.Source), longestMessage)
			b.update(func() { t.console.add(m) })
		})
	}
	on(b, "Runtime.consoleAPICalled", func(t *tab, _ string, e *struct {
		Type       string
		Args       []remoteValue
		StackTrace struct{ CallFrames []place }
	},
	) {
		parts := make([]string, len(e.Args))
		for i, arg := range e.Args {
			parts[i] = arg.String()
		}
		add(t, e.Type, strings.Join(parts, " "), append(e.StackTrace.CallFrames, place{})[0])
	})
	on(b, "Runtime.exceptionThrown", func(t *tab, _ string, e *struct{ ExceptionDetails exception }) {
		add(t, "error", e.ExceptionDetails.String(), place{e.ExceptionDetails.URL, e.ExceptionDetails.LineNumber})
	})
	on(b, "Log.entryAdded", func(t *tab, _ string, e *struct {
		Entry struct {
			place
			Level, Text string
		}
	},
	) {
		add(t, e.Entry.Level, e.Entry.Text, e.Entry.place)
	})
}

func consoleLevel(kind string) string {
	switch kind {
	case "error", "assert":
		return "error"
	case "warning":
		return "warning"
	case "debug", "verbose", "trace":
		return "debug"
	}
	return "info"
}

// Console lists the current tab's messages since its last navigation, or all that are kept.
func (b *Browser) Console(ctx context.Context, all bool) ([]Message, error) {
	t, err := b.tab()
	if err != nil {
		return nil, err
	}
	b.settleScripts(ctx) // its answer comes after the messages that are on their way
	list := locked(b, func() (list []Message) {
		for _, m := range t.console.items {
			if all || m.load == t.loads {
				list = append(list, *m)
			}
		}
		return list
	})
	redact := b.Options().Redact // again, for a secret that was saved since
	for i, m := range list {
		list[i].Text, list[i].Source = redact(m.Text), redact(m.Source)
	}
	return list, nil
}

// Mute keeps console messages and requests out of the lists until undo is called.
func (b *Browser) Mute() (undo func()) {
	b.update(func() { b.muted++ })
	return func() { b.update(func() { b.muted-- }) }
}
