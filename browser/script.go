package browser

import (
	"context"
	"encoding/json"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"belay/allowlist"
	"belay/browser/chromium"
)

// Script is a browser that a DevTools client drives. The client runs code in its pages, so their
// markup proves nothing, and an approval covers only the request on its card.
type Script struct {
	gate   *gate
	tell   func(text string)
	steps  atomic.Int64
	camera sync.Mutex // held while a tab is the current one for its picture

	// Guarded by gate.mu.
	inputs  map[string]lastInput // by tab
	sequels map[*sequel]struct{}
	askers  map[context.Context]func(tab string, challenge json.RawMessage) bool
}

// lastInput is what a tab was last given, which its next requests and dialogs are put down to.
type lastInput struct {
	act      *act
	at       time.Time
	confirms bool // it was approved, and so is the first dialog that it opens
}

// HandOver gives the browser to DevTools clients, with one blank tab: whatever was typed in the others
// goes with them. tell gets a line for each thing that was not done, and must not block.
func (s *Session) HandOver(ctx context.Context, tell func(text string)) (*Script, error) {
	if err := s.turn.take(ctx); err != nil {
		return nil, err
	}
	defer s.turn.release()
	g, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	if script := g.script.Load(); script != nil {
		return script, nil
	}
	if g.takeOver.Holder() != "" {
		return nil, errTakenOver
	}
	if err := g.watch.HandOver(ctx); err != nil {
		return nil, err
	}
	g.withdrawAll("a script took over the browser")
	if err := g.pages.Share(ctx); err != nil {
		return nil, err
	}
	script := &Script{
		gate: g, tell: tell, inputs: map[string]lastInput{}, sequels: map[*sequel]struct{}{},
		askers: map[context.Context]func(string, json.RawMessage) bool{},
	}
	g.script.Store(script)
	return script, nil
}

func (g *gate) isScripted() bool { return g.script.Load() != nil }

// Conn is the browser's connection. A client must get sessions of its own on it.
func (s *Script) Conn() *chromium.Conn { return s.gate.conn }

// Dir is the browser's private folder.
func (s *Script) Dir() string { return s.gate.process.Dir() }

// Done is closed when the browser has ended.
func (s *Script) Done() <-chan struct{} { return s.gate.process.Done() }

// Stage returns a private copy of a workspace file, for a file input.
func (s *Script) Stage(path string) (string, error) {
	upload, err := s.gate.pages.Stage([]string{path})
	if err != nil {
		return "", err
	}
	return upload.Copies()[0], nil
}

// NoteLinks has the wire gate learn where a tab's links lead, ahead of the next command for that tab. It does not wait.
func (s *Script) NoteLinks(tab string) { s.gate.pages.NoteLinksIn(tab, "") }

// Failure says why an address could not be reached, if the wall knows.
func (s *Script) Failure(address string) string {
	a, _ := allowlist.ParseURL(address)
	return s.gate.wall.Failure(a)
}

// Busy says that the script is at work, so that the recording's next picture waits for a pause.
func (s *Script) Busy() {
	if s.gate.pictures.due.Load() {
		s.gate.pictures.schedule()
	}
}

// Abandon withdraws every request that waits, once no client is left to see its answer.
func (s *Script) Abandon() {
	s.gate.abandon("the script has gone", func(*request) bool { return true })
}

// Notes returns what the gates did on the side since it was last called, such as blocking an unlisted host.
func (s *Script) Notes() string { return s.gate.notes.take(s.gate.watch.Redact) }

// OnChallenge offers take each Fetch.authRequired until ctx ends: Chromium tells only the gate's session of them.
// If take returns true, it answers the challenge on that session, with the script's own credentials.
func (s *Script) OnChallenge(ctx context.Context, take func(tab string, challenge json.RawMessage) bool) {
	s.gate.mu.Lock()
	defer s.gate.mu.Unlock()
	s.askers[ctx] = take
	context.AfterFunc(ctx, func() {
		s.gate.mu.Lock()
		defer s.gate.mu.Unlock()
		delete(s.askers, ctx)
	})
}

func (g *gate) offerChallenge(params json.RawMessage) {
	var event struct{ FrameID string }
	if s := g.script.Load(); s != nil && json.Unmarshal(params, &event) == nil {
		g.mu.Lock()
		askers := maps.Clone(s.askers)
		g.mu.Unlock()
		frame, _ := g.pages.Frame(event.FrameID)
		for _, take := range askers {
			if take(frame.Tab, params) {
				return
			}
		}
	}
	g.onChallenge(params)
}
