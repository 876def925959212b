package browser

import (
	"context"
	"errors"
	"sync"

	"belay/allowlist"
	"belay/audit"
	"belay/browser/links"
	"belay/browser/page"
	"belay/browser/protocol"
	"belay/browser/signin"
	"belay/credentials"
	"belay/guard"
	"belay/internal/workdir"
)

// Options is what a run's browser works with.
type Options struct {
	Run       *guard.Run
	Workspace *workdir.Dir
	Vault     *credentials.Vault
	Log       *audit.Log
	Mail      signin.Mail
	// InboxURL is out of the browser's reach even where a proxy on another machine serves it.
	InboxURL string
	// KeepCookies restores the room's cookies and storage, and saves them at the end.
	KeepCookies bool
	// Patient makes each call wait for a page that is still loading, until its context ends.
	Patient bool
}

// Session is a run's browser. It starts with the first call, and again after a crash or browser_close.
type Session struct {
	pool    *Pool
	options Options
	run     *guard.Run
	turn    *turn
	links   *links.Memory
	inbox   string // its origin

	mu     sync.Mutex
	gate   *gate
	closed bool
	divert func(protocol.Request) *Response
}

// Open gives a run a browser of its own.
func (p *Pool) Open(options Options) *Session {
	s := &Session{pool: p, options: options, run: options.Run, turn: newTurn(), links: links.New()}
	if inbox, err := allowlist.ParseURL(options.InboxURL); err == nil {
		s.inbox = inbox.Origin()
	}
	s.run.OnSites(func() {
		if g := s.current(); g != nil {
			g.onRules()
		}
	})
	return s
}

// Call carries out one of the browser's tools, as far as the guard lets it.
func (s *Session) Call(ctx context.Context, call guard.Call) guard.Outcome {
	if call.Tool == "browser_table" {
		return s.readTablePages(ctx, call)
	}
	return s.callOnce(ctx, call)
}

func (s *Session) callOnce(ctx context.Context, call guard.Call) guard.Outcome {
	for {
		if g := s.current(); g != nil {
			if err := g.takeOver.Wait(ctx); err != nil {
				return guard.Failure(err)
			}
		}
		if outcome, yielded := s.callInTurn(ctx, call); !yielded {
			return outcome
		}
	}
}

func (s *Session) callInTurn(ctx context.Context, call guard.Call) (outcome guard.Outcome, yielded bool) {
	if err := s.turn.take(ctx); err != nil {
		return guard.Failure(err), false
	}
	defer s.turn.release()
	if g := s.current(); g != nil && g.takeOver.Holder() != "" {
		return guard.Outcome{}, true
	}
	if call.Tool == "browser_close" {
		return s.closeByTool(ctx, call), false
	}
	g, err := s.open(ctx)
	if err != nil {
		return guard.Failure(err), false
	}
	if call.Tool == "browser_wait_for" {
		var cancel context.CancelFunc
		ctx, cancel = s.turn.yielding(ctx)
		defer cancel()
	}
	outcome = g.call(ctx, call)
	return outcome, outcome.Status == guard.Failed && errors.Is(context.Cause(ctx), errYield)
}

func (g *gate) call(ctx context.Context, call guard.Call) guard.Outcome {
	g.pictures.postpone()
	return g.signer.Call(ctx, call)
}

func (s *Session) current() *gate {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.gate
}

// open returns the run's browser, starting one if need be. The caller has the turn.
func (s *Session) open(ctx context.Context) (*gate, error) {
	previous := s.current()
	if previous != nil && previous.alive() {
		return previous, nil
	}
	s.closeBrowser("the browser crashed")
	in, err := s.pool.take()
	if err != nil {
		return nil, err
	}
	g := newGate(s, in)
	err = in.pages.Configure(page.Options{
		Patient:   s.options.Patient,
		Workspace: s.options.Workspace,
		Redact:    g.watch.Redact,
		OnLeave:   func(frame string) { g.events.push(func() { g.onLeave(frame) }) },
		Mask:      g.watch.Veil,
		OnLinks:   s.links.Add,
	})
	if err != nil {
		g.close("the browser could not start")
		return nil, err
	}
	s.mu.Lock()
	closed := s.closed
	if !closed {
		s.gate = g
	}
	s.mu.Unlock()
	if closed {
		g.close("the run ended")
		return nil, errors.New("the run has ended")
	}
	if previous != nil {
		g.notes.add("The browser crashed and was restarted, so its tabs are gone. Open the page again.")
	}
	if !s.options.KeepCookies {
		return g, nil
	}
	if err := g.signer.Restore(ctx); err != nil {
		s.closeBrowser("the browser could not start")
		return nil, err
	}
	return g, nil
}

func (s *Session) closeByTool(ctx context.Context, call guard.Call) guard.Outcome {
	return s.run.Do(ctx, guard.Action{
		Call: call, Kind: guard.KindTool, Effect: guard.Reads,
		View: guard.View{Title: "Close the browser", Approve: "Close it"},
		Run: func(context.Context, guard.Approval) guard.Outcome {
			s.closeBrowser("the browser was closed")
			return guard.Success("The browser is closed. The next call opens a new one.")
		},
	})
}

func (s *Session) closeBrowser(why string) {
	s.mu.Lock()
	g := s.gate
	s.gate = nil
	s.mu.Unlock()
	if g != nil {
		g.close(why)
		s.pool.warm()
	}
}

// Close ends the browser and removes its profile.
func (s *Session) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.closeBrowser("the run ended")
}
