// Package corpus holds the model-labelled requests, controls and labels by which belay's judgement is tested and measured.
// Only tests import it. README.md gives the formats.
package corpus

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"strconv"
	"strings"

	"belay/browser/classify"
	"belay/browser/control"
	"belay/browser/protocol"
	"belay/browser/words"
)

// Site is the origin of every address in the corpus.
const Site = "https://books.example"

var (
	//go:embed requests.txt
	requests string
	//go:embed controls.txt
	controls string
	//go:embed labels.tsv
	labels string
)

// A Row is one line of a file, with its heading: what it truly does, and what belay makes of it.
type Row struct{ Truth, Verdict, Line string }

func rows(file string) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		var row Row
		for line := range strings.Lines(file) {
			switch line = strings.TrimSuffix(line, "\n"); {
			case line == "" || line[0] == '#':
			case line[0] == '[':
				row.Truth, row.Verdict, _ = strings.Cut(strings.Trim(line, "[]"), ", ")
			default:
				if row.Line = line; !yield(row) {
					return
				}
			}
		}
	}
}

// Requests yields the rows of requests.txt. Request reads each.
func Requests() iter.Seq[Row] { return rows(requests) }

// Controls yields the rows of controls.txt. Control reads each.
func Controls() iter.Seq[Row] { return rows(controls) }

// Request reads "METHOD /path body ## option; option". It panics on an option that it does not know.
func Request(line string) (protocol.Request, classify.Context) {
	line, options, _ := strings.Cut(line, " ## ")
	method, rest, _ := strings.Cut(line, " ")
	path, body, _ := strings.Cut(rest, " ")
	if unquoted, err := strconv.Unquote(body); err == nil {
		body = unquoted
	}
	r := protocol.Request{Method: strings.ToUpper(method), URL: Site + path, Type: "Fetch", Header: http.Header{}, Body: []byte(body)}
	switch {
	case method == protocol.SocketMethod:
		r.Type, r.URL = protocol.WebSocket, "wss"+strings.TrimPrefix(r.URL, "https")
	case method != r.Method:
		r.Type = protocol.Document
	}
	switch {
	case strings.HasPrefix(body, "--b"):
		r.Header.Set("Content-Type", "multipart/form-data; boundary=b")
	case body != "" && body[0] > ' ' && body[0] <= '~' && !strings.ContainsAny(body[:1], "{[<"):
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	var c classify.Context
	for option := range strings.SplitSeq(options, "; ") {
		apply(option, &r, &c)
	}
	return r, c
}

func apply(option string, r *protocol.Request, c *classify.Context) {
	switch name, value, _ := strings.Cut(option, "="); name {
	case "":
	case "script":
		c.Scripted = true
	case "input":
		c.ByInput = true
	case "typed":
		c.Typed = append(c.Typed, value)
	case "type":
		r.Type = value
	case "header":
		key, content, _ := strings.Cut(value, ": ")
		r.Header.Set(key, content)
	case "probed":
		c.ByInput, c.Probed, c.ProbedAct = true, value, words.Label(value, "", words.Button)
	case "icon", "row-icon", "repeated", "icon-button":
		c.ByInput, c.Control = true, &control.Facts{Name: value, Icon: name != "repeated", Repeated: name == "repeated"}
		if name != "icon-button" {
			c.Control.Href = r.URL
		}
		if name == "row-icon" {
			c.Control.Within = []string{"cell", "row"}
		}
	default:
		panic(fmt.Sprintf("unknown option %q", option))
	}
}

// Verdict names a request's finding as the headings of requests.txt do.
func Verdict(f classify.Finding) string {
	switch {
	case f.Class == classify.Read:
		return "free"
	case f.Class == classify.Telemetry:
		return "dropped"
	case f.Final && f.Operations != nil:
		return "final and markable"
	case f.Final:
		return "final"
	case f.Operations != nil:
		return "markable"
	}
	return "asks"
}

// Control reads a control's facts, which are given as JSON.
func Control(line string) (*control.Facts, error) {
	var facts control.Facts
	return &facts, json.Unmarshal([]byte(line), &facts)
}

// A Label is the text of a link or a button, with nothing else to go by.
type Label struct {
	Final      bool
	Lang, Text string
	Link       bool
}

// Labels yields the rows of labels.tsv.
func Labels() iter.Seq[Label] {
	return func(yield func(Label) bool) {
		for row := range rows(labels) {
			columns := strings.Split(row.Line, "\t")
			if !yield(Label{Final: columns[0] == "final", Lang: columns[1], Link: columns[2] == "link", Text: columns[3]}) {
				return
			}
		}
	}
}
