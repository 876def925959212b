package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"
)

// Card is a card as the API gives it.
type Card struct {
	ID      string          `json:"id"`
	Kind    string          `json:"kind"`
	Digest  string          `json:"digest"`
	Choices []string        `json:"choices"`
	Raw     json.RawMessage `json:"raw"`
	// JSON is the whole of it.
	JSON string `json:"-"`
}

// UnmarshalJSON keeps the whole text too.
func (c *Card) UnmarshalJSON(data []byte) error {
	type fields Card
	c.JSON = string(data)
	return json.Unmarshal(data, (*fields)(c))
}

// String keeps a test's output short.
func (c Card) String() string { return c.JSON }

// Token signs in as the owner, once.
func (b *Belay) Token() string {
	b.t.Helper()
	if b.token == "" {
		var reply struct{ Token string }
		if status := b.request("", http.MethodPost, "/api/login", map[string]string{"name": "owner", "password": Password}, &reply); status != http.StatusOK {
			b.t.Fatalf("signing in gave status %d", status)
		}
		b.token = reply.Token
	}
	return b.token
}

// API makes a request as the owner, reads the reply into into if that is not nil, and returns the
// status, or 0 if the daemon did not answer.
func (b *Belay) API(method, path string, body, into any) int {
	b.t.Helper()
	return b.request(b.Token(), method, path, body, into)
}

func (b *Belay) request(token, method, path string, body, into any) int {
	b.t.Helper()
	var data []byte
	if body != nil {
		data, _ = json.Marshal(body)
	}
	request, _ := http.NewRequestWithContext(context.Background(), method, b.URL+path, bytes.NewReader(data))
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	if data, err = io.ReadAll(response.Body); err != nil {
		return 0
	}
	if into != nil {
		if err := json.Unmarshal(data, into); err != nil {
			b.t.Errorf("%s %s: %v in %q", method, path, err, data)
		}
	}
	return response.StatusCode
}

// Pending lists the cards that wait.
func (b *Belay) Pending() []Card {
	b.t.Helper()
	var reply struct{ Approvals []Card }
	b.API(http.MethodGet, "/api/approvals?state=pending", nil, &reply)
	return reply.Approvals
}

// Idle waits until no card is being carried out. An approved change leaves only while its card is.
func (b *Belay) Idle() {
	b.t.Helper()
	Eventually(b.t, "no card is being carried out", func() bool {
		var reply struct{ Approvals []Card }
		return b.API(http.MethodGet, "/api/approvals?state=executing", nil, &reply) == http.StatusOK && len(reply.Approvals) == 0
	})
}

// RunsOver waits until every run has ended. Their browsers can then send nothing more.
func (b *Belay) RunsOver() {
	b.t.Helper()
	Eventually(b.t, "every run has ended", func() bool {
		var reply struct{ Runs []json.RawMessage }
		return b.API(http.MethodGet, "/api/runs?state=running", nil, &reply) == http.StatusOK && len(reply.Runs) == 0
	})
}

// Card waits until a card is pending, and fails the test if more than one is.
func (b *Belay) Card() Card {
	b.t.Helper()
	var cards []Card
	Eventually(b.t, "a card is pending", func() bool { cards = b.Pending(); return len(cards) > 0 })
	if len(cards) > 1 {
		b.t.Fatalf("%d cards are pending: %s and %s", len(cards), cards[0].JSON, cards[1].JSON)
	}
	return cards[0]
}

// Decide answers a card and returns the status.
func (b *Belay) Decide(card Card, choice string) int {
	b.t.Helper()
	return b.API(http.MethodPost, "/api/approvals/"+card.ID+"/decision", map[string]string{"choice": choice, "digest": card.Digest}, nil)
}

// Attend answers every card with choose until stop is called, which returns the cards that it saw.
func (b *Belay) Attend(choose func(Card) string) (stop func() []Card) {
	b.t.Helper()
	return b.AttendEvery(5*time.Millisecond, choose)
}

// AttendEvery is Attend with a person who looks for cards at an interval.
func (b *Belay) AttendEvery(interval time.Duration, choose func(Card) string) (stop func() []Card) {
	b.t.Helper()
	b.Token()
	var seen []Card
	var person sync.WaitGroup
	ctx, cancel := context.WithCancel(context.Background())
	person.Go(func() {
		for last := false; !last; time.Sleep(interval) {
			last = ctx.Err() != nil
			for _, card := range b.Pending() {
				if !slices.ContainsFunc(seen, func(other Card) bool { return other.ID == card.ID }) {
					seen = append(seen, card)
				}
				b.Decide(card, choose(card))
			}
		}
	})
	stop = func() []Card { cancel(); person.Wait(); return seen }
	b.t.Cleanup(func() { stop() })
	return stop
}

// Preferring is the choose of a person who gives the first of these answers that a card offers, or else "once".
func Preferring(choices ...string) func(Card) string {
	return func(card Card) string {
		if i := slices.IndexFunc(choices, func(choice string) bool { return slices.Contains(card.Choices, choice) }); i >= 0 {
			return choices[i]
		}
		return "once"
	}
}

// Always is the choose of a person who gives every card the same answer.
func Always(choice string) func(Card) string { return func(Card) string { return choice } }
