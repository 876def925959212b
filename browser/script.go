package browser

import (
	"context"
	"encoding/json"
	"sync/atomic"

	"belay/allowlist"
	"belay/browser/chromium"
	"belay/browser/gate"
)

// Script is a browser that a DevTools client drives. The client runs code in its pages, so their
// markup proves nothing, and an approval covers only the request on its card.
type Script struct {
	browser *guarded
	tell    func(text string)
	steps   atomic.Int64

	// Only the loop uses these.
	followers map[*follower]struct{}
	askers    map[context.Context]func(tab string, challenge json.RawMessage) bool
}

// HandOver gives the browser to DevTools clients, with one blank tab: whatever was typed in the others
// goes with them. tell gets a line for each thing that was not done, and must not block.
func (s *Session) HandOver(ctx context.Context, tell func(text string)) (*Script, error) {
	if err := s.turn.take(ctx); err != nil {
		return nil, err
	}
	defer s.turn.release()
	b, err := s.browser(ctx)
	if err != nil {
		return nil, err
	}
	if script := b.script.Load(); script != nil {
		return script, nil
	}
	if b.takeOver.Holder() != "" {
		return nil, errTakenOver
	}
	if err := b.watch.HandOver(ctx); err != nil {
		return nil, err
	}
	if err := b.pages.Share(ctx); err != nil {
		return nil, err
	}
	script := &Script{
		browser: b, tell: tell, followers: map[*follower]struct{}{}, askers: map[context.Context]func(string, json.RawMessage) bool{},
	}
	b.do(func() {
		b.script.Store(script)
		b.feed(gate.HandedOver{})
	})
	return script, nil
}

// Conn is the browser's connection. A client must get sessions of its own on it.
func (s *Script) Conn() *chromium.Conn { return s.browser.conn }

// Dir is the browser's private folder.
func (s *Script) Dir() string { return s.browser.process.Dir() }

// Done is closed when the browser has ended.
func (s *Script) Done() <-chan struct{} { return s.browser.process.Done() }

// Stage returns a private copy of a workspace file, for a file input.
func (s *Script) Stage(path string) (string, error) {
	upload, err := s.browser.pages.Stage([]string{path})
	if err != nil {
		return "", err
	}
	return upload.Copies()[0], nil
}

// NoteLinks has the gate learn where a tab's links lead, ahead of the next command for that tab. It does not wait.
func (s *Script) NoteLinks(tab string) { s.browser.pages.NoteLinksIn(tab, "") }

// Failure says why an address could not be reached, if the wall knows.
func (s *Script) Failure(address string) string {
	a, _ := allowlist.ParseURL(address)
	return s.browser.wall.Failure(a)
}

// Busy says that the script is at work, so that the recording's next picture waits for a pause.
func (s *Script) Busy() {
	if s.browser.pictures.due.Load() {
		s.browser.pictures.schedule()
	}
}

// Abandon withdraws every request that waits, once no client is left to see its answer.
func (s *Script) Abandon() {
	s.browser.step(gate.MovedOn{Why: "the script has gone"})
}

// Notes returns what the gate did on the side since it was last called, such as blocking an unlisted host.
func (s *Script) Notes() string { return s.browser.notes.take(s.browser.watch.Redact) }

// OnChallenge offers take each Fetch.authRequired until ctx ends: Chromium tells only the gate's session of them.
// If take returns true, it answers the challenge on that session, with the script's own credentials.
func (s *Script) OnChallenge(ctx context.Context, take func(tab string, challenge json.RawMessage) bool) {
	s.browser.do(func() { s.askers[ctx] = take })
	context.AfterFunc(ctx, func() { s.browser.do(func() { delete(s.askers, ctx) }) })
}

// offerChallenge runs on the loop.
func (b *guarded) offerChallenge(params json.RawMessage) {
	var event struct{ FrameID string }
	if s := b.script.Load(); s != nil && json.Unmarshal(params, &event) == nil {
		frame, _ := b.pages.Frame(event.FrameID)
		for _, take := range s.askers {
			if take(frame.Tab, params) {
				return
			}
		}
	}
	b.onChallenge(params)
}
