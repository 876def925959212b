package guard

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"belay/audit"
	"belay/audit/recording"
	"belay/credentials/redact"
	"belay/guard/policy"
	"belay/internal/config"
	"belay/internal/store"
	"belay/internal/store/storetest"
)

const (
	secret = "hunter2-Zq"
	base   = "connections: {svc: {type: test}}\nrooms: {a: {}, b: {}}\napprovals: {wait: 20ms}\n"
)

var (
	owner  = Person{"olive", Owner}
	lead   = Person{"lee", Lead}
	member = Person{"max", Member}
)

// service is the outside world. It outlives daemons, and keeps what it was sent.
type service struct {
	mu       sync.Mutex
	received []string
	state    string        // part of every action's data
	gate     chan struct{} // if set, each change waits for it
	drops    atomic.Int32
}

type arguments struct {
	Text    string `json:"text"`
	Effect  Effect `json:"effect"`
	Count   int    `json:"count"`
	Version string `json:"version"`
	Owner   bool   `json:"owner"`
}

func (s *service) describe(_ context.Context, _ string, call Call) (Action, error) {
	args := arguments{Effect: Changes}
	if err := json.Unmarshal(call.Args, &args); err != nil {
		return Action{}, err
	}
	switch args.Text {
	case "invalid":
		return Action{}, errors.New("that text is not valid")
	case "existing":
		args.Effect = Overwrites
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	a := Action{
		Call: call, Kind: KindTool, Effect: args.Effect, Account: "acme", Version: args.Version, Durable: true,
		Data: map[string]any{"text": args.Text, "count": args.Count, "state": s.state},
		View: View{Title: "Send " + args.Text, Approve: "Send", Fields: []Field{
			{Label: "Text", Value: args.Text, Arg: "text"}, {Label: "Count", Value: fmt.Sprint(args.Count), Arg: "count"},
		}},
		Drop: func(Outcome) { s.drops.Add(1) },
	}
	gate := s.gate
	a.Run = func(ctx context.Context, _ Approval) Outcome {
		if args.Effect == Reads {
			return Success("read " + args.Text)
		}
		s.mu.Lock()
		s.received = append(s.received, args.Text)
		s.mu.Unlock()
		if gate != nil {
			select {
			case <-gate:
			case <-ctx.Done():
				return Failure(ctx.Err())
			}
		}
		return Outcome{Status: Done, Text: fmt.Sprintf("sent %s x%d", args.Text, args.Count), Value: map[string]string{"text": args.Text}}
	}
	if args.Owner {
		a.NeedsOwner = "it goes to a stranger"
	}
	if args.Text == "forbidden" {
		a.Forbidden = "that is belay's own"
	}
	return a, nil
}

func (s *service) got() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.received)
}

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Cleanup(func())
	Context() context.Context
	Fatalf(format string, args ...any)
}

// rig is one daemon's guard on a real database, audit log and recorder.
type rig struct {
	*Guard
	*service
	t       tester
	skew    *atomic.Int64
	close   func()
	crashed bool
}

func parse(t tester, text string) *config.Config {
	t.Helper()
	cfg, err := config.Parse([]byte(text), policy.CheckConfig)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return cfg
}

func newRig(t testing.TB, text string) *rig {
	t.Helper()
	return openRig(t, storetest.Open(t), parse(t, text), &service{})
}

func openRig(t tester, db *store.DB, cfg *config.Config, s *service) *rig {
	t.Helper()
	r := &rig{t: t, service: s, skew: new(atomic.Int64)}
	key := bytes.Repeat([]byte{7}, 32)
	mask := func(text string) string { return strings.ReplaceAll(text, secret, redact.Mask) }
	log, err := audit.Open(t.Context(), db, key, audit.Options{Redact: mask})
	r.must(err)
	maskJSON := func(data []byte) []byte { return []byte(mask(string(data))) }
	recorder, err := recording.Open(db, recording.Options{Redact: mask, RedactJSON: maskJSON})
	r.must(err)
	r.Guard, err = New(t.Context(), Options{
		DB: db, Log: log, Recorder: recorder, Key: key, Config: cfg, Redact: mask, RedactJSON: maskJSON, Describe: s.describe,
		Now: func() time.Time { return time.Now().Add(time.Duration(r.skew.Load())) },
	})
	r.must(err)
	r.close = sync.OnceFunc(func() {
		if r.crashed {
			r.end()
		}
		r.Close()
		_, _ = recorder.Close(), log.Close()
	})
	t.Cleanup(r.close)
	return r
}

// another is a second daemon on the same database, or the first after a restart.
func (r *rig) another() *rig {
	r.t.Helper()
	return openRig(r.t, r.db, r.Config(), r.service)
}

// crash leaves the database as a killed daemon would: nothing is withdrawn and no outcome is stored.
func (r *rig) crash() {
	r.t.Helper()
	r.shut()
	_, _, err := r.recorder.Runs(r.t.Context(), recording.RunFilter{})
	r.must(err)
	for _, run := range r.liveRuns() {
		run.closed.Do(func() {})
	}
	r.cluster.Leave()
	r.crashed = true
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("%v", err)
	}
}

func (r *rig) fails(err, want error) {
	r.t.Helper()
	if !errors.Is(err, want) {
		r.t.Fatalf("got error %v, want %v", err, want)
	}
}

func (r *rig) start(o RunOptions) *Run {
	r.t.Helper()
	run, err := r.Start(r.t.Context(), o)
	r.must(err)
	return run
}

func (r *rig) callWith(ctx context.Context, run *Run, args string) Outcome {
	call := Call{Connection: "svc", Tool: "svc_send", Args: []byte(args)}
	return run.Call(ctx, call, func(ctx context.Context) Outcome {
		action, err := r.service.describe(ctx, run.Room(), call)
		if err != nil {
			return Failure(err)
		}
		return run.Do(ctx, action)
	})
}

// expect checks an outcome's status, and that its text holds each of the words.
func (r *rig) expect(o Outcome, want Status, words ...string) Outcome {
	r.t.Helper()
	if o.Status != want || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(o.Text, word) }) {
		r.t.Fatalf("got %v %q, want %v with %q", o.Status, o.Text, want, words)
	}
	return o
}

func (r *rig) call(run *Run, args string, want Status, words ...string) Outcome {
	r.t.Helper()
	return r.expect(r.callWith(r.t.Context(), run, args), want, words...)
}

func (r *rig) card(id string) Card {
	r.t.Helper()
	card, err := r.Card(r.t.Context(), id)
	r.must(err)
	return card
}

func (r *rig) held(run *Run, args string) Card {
	r.t.Helper()
	return r.card(r.call(run, args, Held, "Held for approval").Card)
}

func (r *rig) pending() []Card {
	r.t.Helper()
	cards, err := r.Cards(r.t.Context(), CardFilter{State: StatePending})
	r.must(err)
	return cards
}

func (r *rig) press(p Person, card Card, choice Choice) error {
	return r.Decide(r.t.Context(), p, card.ID, Decision{Choice: choice, Digest: card.Digest})
}

// answer presses a card as the owner, and collects its result.
func (r *rig) answer(run *Run, card Card, choice Choice) Outcome {
	r.t.Helper()
	r.must(r.press(owner, card, choice))
	return r.result(run, card)
}

func (r *rig) result(run *Run, card Card) Outcome {
	run.Await(r.t.Context(), card.ID)
	return run.Wait(r.t.Context(), card.ID)
}

func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func (r *rig) reaches(card Card, state State) {
	r.t.Helper()
	r.until("the card is "+string(state), func() bool { return r.card(card.ID).State == state })
}

func (r *rig) sent(want ...string) {
	r.t.Helper()
	if got := r.got(); !slices.Equal(got, want) {
		r.t.Fatalf("the service received %q, want %q", got, want)
	}
}

func (r *rig) column(query string) string {
	r.t.Helper()
	r.must(r.log.Commit(r.t.Context(), nil, audit.Entry{Event: "test.flushed"}))
	lines, err := store.Column[string](r.t.Context(), r.db, query)
	r.must(err)
	return strings.Join(lines, "\n")
}

func (r *rig) auditLog() string { return r.column(`SELECT line FROM audit_entries ORDER BY seq`) }

func (r *rig) receipts(run *Run) []recording.Receipt {
	r.t.Helper()
	receipts, _, err := r.recorder.Receipts(r.t.Context(), recording.ReceiptFilter{Run: run.ID()})
	r.must(err)
	slices.Reverse(receipts)
	return receipts
}

func (r *rig) sql(statement string, args ...any) {
	r.t.Helper()
	r.must(r.exec(r.t.Context(), statement, args...))
}

// request is something that a page sends.
func (r *rig) request(text string) Action {
	action, err := r.service.describe(r.t.Context(), "", Call{Connection: policy.BrowserConnection, InPage: true, Tool: "browser_click", Args: fmt.Appendf(nil, `{"text":%q}`, text)})
	r.must(err)
	action.Kind, action.Durable, action.Operations = KindRequest, false, []string{"POST https://shop.example/" + text}
	return action
}

func onEach(t *testing.T, text string, test func(t *testing.T, r *rig)) {
	t.Helper()
	t.Parallel()
	storetest.Each(t, func(t *testing.T, db *store.DB) { test(t, openRig(t, db, parse(t, text), &service{})) })
}
