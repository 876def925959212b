package gate

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/shopspring/decimal"

	"belay/allowlist"
	"belay/browser/classify"
	"belay/browser/control"
	"belay/browser/protocol"
	"belay/browser/words"
)

// TestTraces plays the stories in testdata. Each "story" has a new browser; its lines are events, and below the
// dashes is all that the gate did after each. Run it with -rewrite to see a change of behaviour as a diff.
func TestTraces(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			w := newWorld()
			var out strings.Builder
			for line := range strings.Lines(d.Input) {
				w.lines = nil
				if !w.play(strings.Fields(line)) {
					t.Fatalf("%s: no such event: %s", d.Pos, line)
				}
				out.WriteString("> " + strings.TrimSpace(line) + "\n")
				for _, effect := range w.lines {
					out.WriteString("    " + effect + "\n")
				}
			}
			return out.String()
		})
	})
}

// options are the words of an event after its name: "final" or "form=/pay".
type options []string

func (o options) has(word string) bool { return slices.Contains(o, word) }

func (o options) get(key string) string {
	for _, word := range o {
		if value, ok := strings.CutPrefix(word, key+"="); ok {
			return value
		}
	}
	return ""
}

func pick[T any](o options, choices map[string]T, otherwise T) T {
	for _, word := range o {
		if choice, ok := choices[word]; ok {
			return choice
		}
	}
	return otherwise
}

var (
	authors = map[string]Author{"script": Script, "steps": Steps, "person": Person, "sign-in": SignIn}
	weights = map[string]Weight{"opener": Opener, "scripted": Scripted, "final": Final}
	acts    = map[string]words.Act{"deletes": words.Deletes, "sends": words.Sends, "pays": words.Pays}
	states  = map[byte]protocol.State{'2': protocol.Taken, '3': protocol.Taken, '4': protocol.TurnedDown}
)

func (o options) sums() (sums []decimal.Decimal) {
	if sum := o.get("sum"); sum != "" {
		sums = append(sums, decimal.RequireFromString(sum))
	}
	return sums
}

func (w *world) play(line []string) bool {
	event, name, o := line[0], append(line, "")[1], options(line[min(2, len(line)):])
	switch r := w.requests[name]; event {
	case "click", "type", "accept", "navigate":
		w.playInput(event, name, o)
	case "GET", "POST", "SEND":
		w.playRequest(event, name, o)
	case "approve":
		w.approve(name, Consent{OnlyReads: o.has("only-reads"), FillForm: o.has("fill-form"), SendsNone: o.has("fill-form")})
	case "reject":
		w.feed(Declined{w.questions[name], true})
	case "settled":
		w.feed(Settled{Input: w.inputs[name]})
	case "delivered":
		w.feed(Delivered{Input: w.inputs[name]})
		w.say("stalled: %t", w.Stalled(w.inputs[name]))
	case "interrupt":
		w.feed(Interrupted{w.inputs[name]})
	case "answer":
		status, _ := strconv.Atoi(o[0])
		w.feed(Responded{r, status, protocol.End{State: pick(o, map[string]protocol.State{"sign-in-page": protocol.TurnedDown}, states[o[0][0]])}, status/100 == 3})
	case "break":
		w.feed(Broke{r, "the connection ended", o.has("before-leaving")})
	case "abort":
		w.gone[r] = !o.has("kept-alive")
		w.feed(Aborted{r.NetworkID})
	case "drop":
		w.gone[r] = true
	case "socket":
		w.feed(Heard{Socket: 1, Said: []byte(strings.Join(o, " ")), Closed: name == "closes"})
	case "leave":
		w.feed(Left{"top", true})
	case "dialog":
		w.feed(DialogOpened{"top", name})
	case "wait":
		d, _ := time.ParseDuration(name)
		w.pass(d)
	case "mark":
		w.marked[r.Finding.Operation] = true
		w.feed(RulesChanged{func(allowlist.Address) bool { return true }})
	case "forbid":
		w.forbidden = r
		w.feed(RulesChanged{func(allowlist.Address) bool { return true }})
	case "unlist":
		w.feed(RulesChanged{func(allowlist.Address) bool { return false }})
	case "guard":
		w.guard = name
	case "look":
		w.seen = true
	case "hand-over":
		w.feed(HandedOver{})
	case "move-on":
		w.feed(MovedOn{name, "the script moved on"})
	case "stop":
		w.feed(Stopped{"the run ended"})
	case "state":
		w.say("unanswered: %d, parked on: %s", w.Unanswered(), cmp.Or(w.ParkedOn(), "nothing"))
	default:
		return false
	}
	return true
}

func (w *world) playInput(event, name string, o options) {
	weight := pick(o, weights, Harmless)
	act := words.None
	if weight != Harmless {
		act = pick(o, acts, words.Changes)
	}
	in := newInput(name, pick(o, authors, Agent), control.Verb(event), weight, act)
	g, c := &in.Gestures[0], in.Control
	in.Sums, in.TypesFreely, c.Href = o.sums(), o.has("freely"), absolute(o.get("href"))
	if o.has("double") {
		g.Text = "double"
	}
	if o.has("in-dialog") {
		c.Within = []string{"dialog"}
	}
	if action := o.get("form"); action != "" {
		c.Submits, c.Form = true, &control.Form{Method: http.MethodPost, Action: absolute(action), Fields: []control.Field{{Name: "to", Value: "kim"}}}
	}
	switch event {
	case "type":
		in.Weight, g.Text = Typing, "Kim"
	case "accept":
		in.Control, in.AnswersDialog, *g = nil, true, control.Gesture{Verb: control.Accept, Dialog: &control.Dialog{ID: name, Frame: "top"}}
	case "navigate":
		in.Control, in.Acts, in.Frame, *g = nil, false, "", control.Gesture{Verb: control.Navigate, Text: name}
	}
	w.inputs[name] = in
	w.feed(Planned{in})
}

func (w *world) playRequest(method, name string, o options) {
	r := w.newRequest(name, method, o[0], o.get("body"))
	r.Previous, r.Finding.Sums = o.get("after"), o.sums()
	if r.Finding.Act = pick(o, acts, words.None); r.Finding.Act != words.None || o.has("final") {
		r.Finding.Final = true
	}
	if o.has("page") {
		r.Type, r.LoadsTab = protocol.Document, true
	}
	if o.has("report") {
		r.Finding.Class = classify.Telemetry
	}
	if method == "SEND" {
		r.Type, r.Socket, r.Frame, r.NetworkID = protocol.WebSocket, 1, Frame{}, ""
	}
	w.judge(r)
	if o.has("sign-in-step") {
		r.Class = SignInStep
	}
	w.feed(Paused{r})
}
