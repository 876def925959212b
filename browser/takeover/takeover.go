// Package takeover lets a person act in a run's page while its agent waits, as for a CAPTCHA or a code
// sent to their phone. It shows them no saved secret, and keeps what they type from the agent.
// It sends no request itself: it gives its inputs through the gate.
package takeover

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"belay/audit"
	"belay/browser/secrets"
	"belay/browser/signin/forms"
	"belay/guard"
	"belay/guard/policy"
)

const (
	// absence is how long a take-over lasts once its person has stopped looking.
	absence = 2 * time.Minute
)

// Refusal says why a person cannot do that with a run's page now.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// ErrNoPage is for a run whose browser is not open.
const ErrNoPage = Refusal("this run has no page open")

// Gate is what a take-over needs of the browser's gate.
type Gate interface {
	// BetweenCalls runs do once the agent's call under way has ended, and before its next begins.
	BetweenCalls(ctx context.Context, do func() error) error
	// GiveAs gives an input whose author is a person. It needs no card, and waits for none.
	GiveAs(ctx context.Context, person string, input func(context.Context) error) error
	// NavigationCard returns the id of a card that keeps a tab from loading its next page, if one does.
	NavigationCard() string
	// Note tells the agent something with its next reply.
	Note(text string)
}

// Options is what a Page works with.
type Options struct {
	Watch *secrets.Watch
	Gate  Gate
	// Keep saves the room's cookies, since a person may have signed in.
	Keep func(context.Context)
}

// Page is a browser as people can take it over, one at a time. It is safe for concurrent use.
type Page struct {
	options Options
	watch   *secrets.Watch

	mu   sync.Mutex
	hold *hold
}

// hold is one person's time with the page.
type hold struct {
	person string
	over   chan struct{}
	lapse  *time.Timer
	unmute func()
	undraw func()
}

// New returns the Page of a browser, which the agent has.
func New(options Options) *Page { return &Page{options: options, watch: options.Watch} }

func (p *Page) current() *hold {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.hold
}

// Holder names the person who has the page, if one does.
func (p *Page) Holder() string {
	if h := p.current(); h != nil {
		return h.person
	}
	return ""
}

// Wait returns when the page is the agent's again, or fails when the agent is owed a reply.
func (p *Page) Wait(ctx context.Context) error {
	h := p.current()
	if h == nil {
		return nil
	}
	ctx, done := p.watch.Run.WaitForPerson(ctx)
	defer done()
	select {
	case <-h.over:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%s has taken over the page, so nothing was done. Call again, and it waits for them to hand it back", h.person)
	}
}

// Take gives a person the page, once the call under way has ended. Later calls wait.
// An owner can take it from someone else.
func (p *Page) Take(ctx context.Context, person guard.Person) error {
	return p.options.Gate.BetweenCalls(ctx, func() error {
		switch holder := p.Holder(); {
		case holder == person.Name:
			return nil
		case holder != "" && person.Role != guard.Owner:
			return Refusal(holder + " has this page already")
		case p.watch.HandedOver():
			return Refusal("a script drives this browser. It cannot be made to wait, and would see what you type")
		}
		if err := p.watch.Audited(audit.Entry{Event: "takeover.started", Actor: person.Name})(ctx, nil); err != nil {
			return err
		}
		p.end(p.current(), person.Name+" took it")
		h := &hold{person: person.Name, over: make(chan struct{}), unmute: p.watch.Pages.Mute(), undraw: p.watch.Pages.DrawAll()}
		p.mu.Lock()
		p.hold, h.lapse = h, time.AfterFunc(absence, func() { p.end(h, "they left") })
		p.mu.Unlock()
		p.watch.Run.TakenOver(person.Name)
		return nil
	})
}

// holdOf returns a person's hold, and renews it.
func (p *Page) holdOf(person string) (*hold, error) {
	h := p.current()
	if h == nil || h.person != person {
		return nil, Refusal("you do not have this page")
	}
	h.lapse.Reset(absence)
	return h, nil
}

// HandBack ends a person's take-over, which answers the run's request for help.
func (p *Page) HandBack(ctx context.Context, person string) error {
	h, err := p.holdOf(person)
	if err != nil {
		return err
	}
	p.watch.Pages.Settle(ctx)
	p.options.Keep(ctx)
	p.end(h, "")
	return nil
}

// Release takes the page from a person who has left the team.
func (p *Page) Release(person string) {
	if h := p.current(); h != nil && strings.EqualFold(h.person, person) {
		p.end(h, "they were removed from the team")
	}
}

// Close ends any take-over, when the browser closes.
func (p *Page) Close() { p.end(p.current(), "the browser closed") }

// end ends a hold, if it still stands. why is empty when its person handed the page back.
func (p *Page) end(h *hold, why string) {
	p.mu.Lock()
	ends := h != nil && p.hold == h
	if ends {
		p.hold = nil
	}
	p.mu.Unlock()
	if !ends {
		return
	}
	h.lapse.Stop()
	h.unmute()
	h.undraw()
	run := p.watch.Run
	p.watch.Log.Note(audit.Entry{Event: "takeover.ended", Actor: h.person, Reason: why, Room: run.Room(), Run: run.ID(), Connection: policy.BrowserConnection})
	p.options.Gate.Note("A person took over the page for a while. Look at it again.")
	if why == "" {
		run.HandedBack(h.person)
	} else {
		run.Released()
	}
	close(h.over)
}

// Describe turns the action of a request into that of the person whose input caused it. Their part of a sign-in is open to a run that only reads.
func Describe(action *guard.Action, r secrets.Request, person string) {
	action.ByPerson, action.Operations, action.Background = person, nil, true
	if forms.AnswersChallenge(r.Request, r.Finding) {
		action.Effect, action.AlwaysAsks = guard.Reads, ""
	}
}
