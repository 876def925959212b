package gate

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"belay/allowlist"
	"belay/browser/control"
	"belay/browser/protocol"
	"belay/browser/words"
	"belay/internal/proptest"
)

// chaos gives a gate events in any order, late and twice too, and checks each effect against what has happened.
type chaos struct {
	*world
	t         *rapid.T
	all       []*Request
	begun     []*Input
	asked     []*Question
	replies   []Event // the loop's answers, not yet given
	ends      map[*Request]int
	audited   map[*Request]string // by the consent's id
	consented map[string]bool
	left      map[string][]*Request       // by consent, the changes that were sent
	answers   map[*Request]protocol.State // the last word of the site
	concluded map[*Input]int
}

func (c *chaos) step(event Event) {
	for _, effect := range c.Step(event, c.now) {
		c.observe(effect)
	}
	if next := c.Next(); !next.IsZero() && !next.After(c.now) {
		c.t.Fatalf("a tick is due in the past, which would spin the loop")
	}
}

func (c *chaos) observe(effect Effect) {
	switch e := effect.(type) {
	case Send:
		c.observeSend(e.Request)
	case Block:
		c.ends[e.Request]++
	case Clear:
		if e.Request.Class == Change && !c.consented[e.Consent.ID] {
			c.t.Fatalf("%s goes to the guard as covered, with no consent", e.Request.ID)
		}
		answer := Cleared{Request: e.Request, Record: "entry " + e.Consent.ID}
		switch rapid.IntRange(0, 9).Draw(c.t, "verdict") {
		case 0:
			answer.Record = ""
		case 1:
			answer.Record, answer.Refusal = "", "a rule"
		}
		c.replies = append(c.replies, answer)
	case Rejudge:
		c.replies = append(c.replies, Paused(e))
	case Recall:
		c.replies = append(c.replies, Recalled{e.Question, rapid.Bool().Draw(c.t, "unseen")})
	case Check:
		if c.gone[e.Request] {
			c.replies = append(c.replies, Gone(e))
		}
	case Ask:
		c.ask(e.Question)
	case Submit:
		if e.Question != nil {
			c.ask(e.Question)
		} else if e.Joins == "" {
			c.begin(e.Input, nil, Consent{})
		}
	case Revise:
		c.checkOutcome(e.Card, e.Result)
	case Concluded:
		c.observeEnd(e)
	}
}

func (c *chaos) observeSend(r *Request) {
	c.ends[r]++
	consent, audited := c.audited[r]
	if r.Class != Read && !audited {
		c.t.Fatalf("%s left with no audit entry", r.ID)
	}
	if r.Class != Change {
		return
	}
	for _, earlier := range c.left[consent] {
		if earlier.sameKey() == r.sameKey() && r.Socket == 0 {
			c.t.Fatalf("one approval sent %s and its twin %s", earlier.ID, r.ID)
		}
	}
	c.left[consent] = append(c.left[consent], r)
}

func (c *chaos) observeEnd(e Concluded) {
	if c.concluded[e.Input]++; e.Input.approval != nil && e.Result.Void == "" {
		c.checkOutcome(e.Input.approval.ID, e.Result)
	}
	for _, q := range e.Result.Questions {
		c.ask(q)
	}
}

// checkOutcome holds a card's outcome against what the site was sent and what it said.
func (c *chaos) checkOutcome(consent string, result Result) {
	for _, r := range c.left[consent] {
		answer, answered := c.answers[r]
		switch {
		case r.State == Blocked: // the browser says that it never left
		case result.Outcome == NothingSent:
			c.t.Fatalf("%s left, and its card says that nothing did", r.ID)
		case result.Outcome == Done && (!answered || answer != protocol.Taken):
			c.t.Fatalf("%s was not taken, and its card is done", r.ID)
		case result.Outcome == Failed && (!answered || answer != protocol.TurnedDown):
			c.t.Fatalf("%s may be stored, and its card has failed", r.ID)
		}
	}
}

func (c *chaos) ask(q *Question) {
	if slices.Contains(c.asked, q) {
		c.t.Fatal("a question has two cards")
	}
	c.asked = append(c.asked, q)
	c.replies = append(c.replies, Filed{q, fmt.Sprint("card", len(c.asked))})
}

func (c *chaos) begin(in *Input, q *Question, consent Consent) {
	c.begun = append(c.begun, in)
	c.replies = append(c.replies, Began{in, q, consent})
}

func (c *chaos) reply(i int) {
	event := c.replies[i]
	c.replies = append(c.replies[:i:i], c.replies[i+1:]...)
	switch e := event.(type) {
	case Cleared:
		if consent, recorded := len("entry "), e.Record != ""; recorded {
			c.audited[e.Request] = e.Record[consent:]
		}
	case Paused:
		if e.Request.State == Held {
			c.judge(e.Request)
		}
	}
	c.step(event)
}

func anyOf[T any](t *rapid.T, items []T) T {
	if len(items) == 0 {
		t.Skip("there is none yet")
	}
	return items[len(items)-1-rapid.IntRange(0, len(items)-1).Draw(t, "from the last")]
}

func (c *chaos) actions() map[string]func(*rapid.T) {
	pressed := map[*Question]bool{}
	reply := func(t *rapid.T) {
		if len(c.replies) == 0 {
			t.Skip("nothing is asked")
		}
		c.reply(rapid.IntRange(0, len(c.replies)-1).Draw(t, "reply"))
	}
	request := func(t *rapid.T) {
		r := c.newRequest(fmt.Sprint("r", len(c.all)), anyOf(t, []string{"GET", "SEND", http.MethodPost, http.MethodPost}),
			anyOf(t, []string{"https://other.test/", "/pay", "/b", "/a"}), anyOf(t, []string{"to=lee", "to=kim"}))
		if r.Method == "SEND" {
			r.Socket, r.Type = 1, protocol.WebSocket
		} else if rapid.IntRange(0, 4).Draw(t, "page") == 4 {
			r.Type, r.LoadsTab = protocol.Document, true
		}
		c.all = append(c.all, r)
		c.judge(r)
		c.step(Paused{r})
	}
	return map[string]func(*rapid.T){
		"reply": reply, "reply again": reply, "request": request, "another request": request,
		"catch up": func(*rapid.T) {
			for len(c.replies) > 0 {
				c.reply(0)
			}
		},
		"input": func(t *rapid.T) {
			in := newInput(anyOf(t, []string{"Next", "Save"}), anyOf(t, []Author{Script, Steps, Agent}), control.Click,
				anyOf(t, []Weight{Harmless, Typing, Scripted, Final}), anyOf(t, []words.Act{words.Pays, words.Deletes, words.Changes}))
			c.step(Planned{in})
		},
		"approve": func(t *rapid.T) {
			q := anyOf(t, c.asked)
			if pressed[q] {
				t.Skip("the guard runs a card once")
			}
			pressed[q] = true
			in, id := q.Input, fmt.Sprint("consent", len(pressed))
			if len(q.Requests) > 0 {
				if in == nil {
					in = &Input{Author: Page}
				}
				in = in.Sequel()
			}
			c.consented[id] = true
			c.step(Pressed{q})
			c.begin(in, q, Consent{ID: id, Card: id})
		},
		"decline": func(t *rapid.T) { c.step(Declined{anyOf(t, c.asked), true}) },
		"settle":  func(t *rapid.T) { c.step(Settled{Input: anyOf(t, c.begun)}) },
		"answer": func(t *rapid.T) {
			r, state := anyOf(t, c.all), anyOf(t, []protocol.State{protocol.Unknown, protocol.TurnedDown, protocol.Taken})
			if r.Socket != 0 {
				for _, message := range c.all {
					if message.Socket != 0 && message.State == Sent {
						c.answers[message] = protocol.Taken
					}
				}
				c.step(Heard{Socket: 1})
				return
			}
			if r.State == Sent {
				c.answers[r] = state
			}
			c.step(Responded{Request: r, Status: http.StatusOK, End: protocol.End{State: state}})
		},
		"trouble": func(t *rapid.T) {
			r := anyOf(t, c.all)
			c.gone[r] = true
			c.step(anyOf(t, []Event{
				HandedOver{}, MovedOn{Why: "gone"}, RulesChanged{func(allowlist.Address) bool { return true }}, Heard{Socket: 1, Closed: true}, DialogOpened{"top", "confirm"},
				Left{"top", true}, Broke{r, "refused", true}, Broke{Request: r, Why: "cut"}, Aborted{r.NetworkID},
			}))
		},
		"wait": func(t *rapid.T) {
			c.now = c.now.Add(anyOf(t, []time.Duration{time.Minute, 5 * time.Second, 200 * time.Millisecond}))
			c.step(Tick{})
		},
	}
}

func TestMain(m *testing.M) {
	checks := "2000"
	if proptest.Seed() {
		checks = "20000"
	}
	_, _ = flag.Set("rapid.checks", checks), flag.Set("rapid.steps", "60")
	m.Run()
}

func TestInAnyOrderOfEventsARequestEndsOnceAndACardIsTrue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := &chaos{
			world: newWorld(), t: t, ends: map[*Request]int{}, audited: map[*Request]string{}, consented: map[string]bool{},
			left: map[string][]*Request{}, answers: map[*Request]protocol.State{}, concluded: map[*Input]int{},
		}
		t.Repeat(c.actions())
		c.step(Stopped{"the run ended"})
		for len(c.replies) > 0 {
			c.reply(0)
		}
		for _, r := range c.all {
			if c.ends[r] != 1 {
				t.Fatalf("%s was sent or blocked %d times", r.ID, c.ends[r])
			}
		}
		for _, in := range c.begun {
			if c.concluded[in] != 1 {
				t.Fatalf("an input ended %d times", c.concluded[in])
			}
		}
		if len(c.Machine.requests)+len(c.Machine.inputs)+len(c.Machine.questions) > 0 {
			t.Fatal("a stopped gate still holds something")
		}
	})
}
