package browser

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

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
	// Steps says that an owner wrote the calls, as a job's steps. Their typing is staged, and each waits for a
	// page that is still loading, until its context ends.
	Steps bool
}

// Session is a run's browser. It starts with the first call, and again after a crash or browser_close.
type Session struct {
	pool    *Pool
	options Options
	run     *guard.Run
	turn    *turn
	links   *links.Memory
	inbox   string // its origin
	divert  atomic.Pointer[func(protocol.Request) *Response]

	mu     sync.Mutex
	open   *guarded
	closed bool
}

// Open gives a run a browser of its own.
func (p *Pool) Open(options Options) *Session {
	s := &Session{pool: p, options: options, run: options.Run, turn: newTurn(), links: links.New()}
	if inbox, err := allowlist.ParseURL(options.InboxURL); err == nil {
		s.inbox = inbox.Origin()
	}
	s.run.OnSites(func() {
		if b := s.current(); b != nil {
			b.onRules()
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
		if b := s.current(); b != nil {
			if err := b.takeOver.Wait(ctx); err != nil {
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
	if b := s.current(); b != nil && b.takeOver.Holder() != "" {
		return guard.Outcome{}, true
	}
	if call.Tool == "browser_close" {
		return s.closeByTool(ctx, call), false
	}
	b, err := s.browser(ctx)
	if err != nil {
		return guard.Failure(err), false
	}
	if call.Tool == "browser_wait_for" {
		var cancel context.CancelFunc
		ctx, cancel = s.turn.yielding(ctx)
		defer cancel()
	}
	outcome = b.call(ctx, call)
	if outcome.Status == guard.Failed && !call.OnlyLooks && errors.Is(context.Cause(ctx), guard.ErrCancelled) {
		b.pages.StopLoading()
	}
	return outcome, outcome.Status == guard.Failed && errors.Is(context.Cause(ctx), errYield)
}

func (b *guarded) call(ctx context.Context, call guard.Call) guard.Outcome {
	defer b.pictures.holdBack()()
	return b.signer.Call(ctx, call)
}

// Page names the page that is open, and is the Page of a call.
func (s *Session) Page(ctx context.Context) string {
	if b := s.current(); b != nil && b.alive() {
		return b.pages.Identity(ctx)
	}
	return ""
}

func (s *Session) current() *guarded {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open
}

// browser returns the run's browser, starting one if need be. The caller has the turn.
func (s *Session) browser(ctx context.Context) (*guarded, error) {
	previous := s.current()
	if previous != nil && previous.alive() {
		return previous, nil
	}
	s.closeBrowser("the browser crashed")
	in, err := s.pool.take(ctx)
	if err != nil {
		return nil, err
	}
	b := newGuarded(s, in)
	err = in.pages.Configure(page.Options{
		Patient:   s.options.Steps,
		Workspace: s.options.Workspace,
		Redact:    b.watch.Redact,
		OnLeave:   b.onLeave,
		Mask:      b.watch.Veil,
		OnLinks:   s.links.Add,
	})
	if err != nil {
		b.close("the browser could not start")
		return nil, err
	}
	s.mu.Lock()
	closed := s.closed
	if !closed {
		s.open = b
	}
	s.mu.Unlock()
	if closed {
		b.close("the run ended")
		return nil, errors.New("the run has ended")
	}
	if previous != nil {
		b.notes.add("The browser crashed and was restarted, so its tabs are gone. Open the page again.")
	}
	if !s.options.KeepCookies {
		return b, nil
	}
	if err := b.signer.Restore(ctx); err != nil {
		s.closeBrowser("the browser could not start")
		return nil, err
	}
	return b, nil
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
	b := s.open
	s.open = nil
	s.mu.Unlock()
	if b != nil {
		b.close(why)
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
