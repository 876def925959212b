package browser

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-rod/rod/lib/proto"

	"belay/audit"
	"belay/browser/page"
	"belay/browser/signin"
	"belay/credentials"
	"belay/guard"
)

const (
	// absence is how long a take-over lasts once its person has stopped looking.
	absence = 2 * time.Minute
	// inputCover is how long after a person's input the page's requests count as theirs.
	inputCover = 15 * time.Second
	inputTime  = 5 * time.Second
	maxInputs  = 100
)

// TakeOverError says why a person cannot do that with a run's page now.
type TakeOverError string

func (e TakeOverError) Error() string { return string(e) }

// Screen is a page as the person who took it over sees it.
type Screen struct {
	Address string `json:"address"`
	Picture []byte `json:"picture,omitempty"` // a JPEG
	Problem string `json:"problem,omitempty"` // why there is none
}

// takeOver is who, if anyone, acts in a run's page while the agent waits.
type takeOver struct {
	mu   sync.Mutex
	held *tenure
}

// tenure is one take-over. lastInput is guarded by takeOver.mu.
type tenure struct {
	person    string
	gate      *gate
	over      chan struct{}
	lapse     *time.Timer
	unmute    func()
	lastInput time.Time
}

func (t *takeOver) current() *tenure {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.held
}

func (t *takeOver) active() bool { return t.current() != nil }

// wait returns when the page is the agent's again.
func (t *takeOver) wait(ctx context.Context) error {
	if held := t.current(); held != nil {
		select {
		case <-held.over:
		case <-ctx.Done():
			return errors.New("a person has taken over the page. Call again, and it waits until they hand it back")
		}
	}
	return nil
}

// end gives a browser back to the agent, if a person has it.
func (t *takeOver) end(g *gate) {
	t.mu.Lock()
	held := t.held
	if held == nil || held.gate != g {
		t.mu.Unlock()
		return
	}
	t.held = nil
	t.mu.Unlock()
	held.lapse.Stop()
	held.unmute()
	g.session.options.Log.Note(g.entry(audit.Entry{Event: "takeover.ended", Actor: held.person}))
	g.notes.add("A person took over the page and has handed it back. Look at it again.")
	close(held.over)
}

// of returns a person's tenure, and renews it.
func (t *takeOver) of(person string) (*tenure, error) {
	held := t.current()
	if held == nil || held.person != person {
		return nil, TakeOverError("you do not have this page: reload to take it over")
	}
	held.lapse.Reset(absence)
	return held, nil
}

// TakenOverBy names the person who has the run's page, if one does.
func (s *Session) TakenOverBy() string {
	if held := s.takeOver.current(); held != nil {
		return held.person
	}
	return ""
}

// TakeOver gives a person the run's page, once the call under way has ended. Later calls wait.
func (s *Session) TakeOver(ctx context.Context, person string) error {
	if err := s.turn.takeForPress(ctx); err != nil {
		return err
	}
	defer s.turn.release()
	g := s.current()
	switch holder := s.TakenOverBy(); {
	case holder == person:
		return nil
	case holder != "":
		return TakeOverError(holder + " has this page already")
	case g == nil || !g.alive():
		return TakeOverError("this run has no page open")
	case g.isScripted():
		return TakeOverError("a script drives this browser. It cannot be made to wait, and would see what you type")
	}
	if err := s.options.Log.Commit(ctx, nil, g.entry(audit.Entry{Event: "takeover.started", Actor: person})); err != nil {
		return err
	}
	s.takeOver.mu.Lock()
	defer s.takeOver.mu.Unlock()
	s.takeOver.held = &tenure{
		person: person, gate: g, over: make(chan struct{}), unmute: g.pages.Mute(),
		lapse: time.AfterFunc(absence, func() { s.takeOver.end(g) }),
	}
	return nil
}

// HandBack ends a person's take-over.
func (s *Session) HandBack(person string) error {
	held, err := s.takeOver.of(person)
	if err != nil {
		return err
	}
	g := held.gate
	g.pages.Settle(g.ctx)
	g.keepNow(g.ctx)
	s.takeOver.end(g)
	return nil
}

// Screen shows a person the page that they took over, less any saved secret.
func (s *Session) Screen(ctx context.Context, person string) (Screen, error) {
	held, err := s.takeOver.of(person)
	if err != nil {
		return Screen{}, err
	}
	g := held.gate
	tab, _ := g.pages.Frame(g.pages.CurrentTab())
	screen := Screen{Address: g.vault().Redact(tab.URL)}
	if dialog := g.pages.Dialog(); dialog != nil {
		screen.Problem = "the page asks “" + g.vault().Redact(dialog.Message) + "”. Enter says yes, and Backspace no"
		return screen, nil
	}
	if screen.Picture, err = g.personsPicture(ctx, tab); g.navigationCard() != "" {
		screen.Problem = "the page waits for a card, which is on Home"
	} else if err != nil {
		screen.Problem = "the page is busy"
	}
	return screen, nil
}

func (g *gate) personsPicture(ctx context.Context, tab page.FrameInfo) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, pictureTime)
	defer cancel()
	matchers := g.signIns.watched()
	undo, err := g.veil(ctx, false, func(text string) bool {
		return slices.ContainsFunc(g.signIns.names(), func(name string) bool { return matchers[name].Contains(text) })
	})
	if err != nil {
		return nil, err
	}
	defer undo()
	var shot proto.PageCaptureScreenshotResult
	err = g.conn.Call(ctx, tab.Session, proto.PageCaptureScreenshot{Format: proto.PageCaptureScreenshotFormatJpeg, Quality: new(75), OptimizeForSpeed: true}, &shot)
	return shot.Data, err
}

// Input gives a person's inputs to the page that they took over, in order.
func (s *Session) Input(ctx context.Context, person string, inputs []signin.Input) error {
	held, err := s.takeOver.of(person)
	if err != nil {
		return err
	}
	if len(inputs) > maxInputs {
		return TakeOverError("send at most 100 inputs at a time")
	}
	for _, input := range inputs {
		s.takeOver.mu.Lock()
		held.lastInput = time.Now()
		s.takeOver.mu.Unlock()
		if err := held.gate.personsInput(ctx, input); err != nil {
			return TakeOverError(s.options.Vault.Redact(err.Error()))
		}
	}
	return nil
}

func (g *gate) personsInput(ctx context.Context, input signin.Input) error {
	ctx, cancel := context.WithTimeout(ctx, inputTime)
	defer cancel()
	commands, err := input.Commands()
	if err != nil {
		return err
	}
	if dialog := g.pages.Dialog(); dialog != nil {
		if input.Kind != "key" {
			return errors.New("answer the page's question first")
		}
		return g.pages.Answer(ctx, dialog.ID, input.Text == "Enter", "")
	}
	if input.Edits() {
		if g.unscripted() != nil {
			return errors.New("the agent's script has run in this page, and could read what you type: press Reload first")
		}
		conceal, err := g.concealTyping(ctx, input)
		if err != nil {
			return err
		}
		defer conceal()
	}
	tab, _ := g.pages.Frame(g.pages.CurrentTab())
	for _, command := range commands {
		// An input that opens a dialog is not answered until that closes.
		brief, cancel := context.WithTimeout(ctx, time.Second)
		err := g.conn.Call(brief, tab.Session, command, nil)
		cancel()
		if err != nil && g.pages.Dialog() == nil && g.navigationCard() == "" {
			return err
		}
	}
	return nil
}

// concealTyping seals the field that a person is about to edit, and has the redactor mask its text:
// at once as it will be if the input goes at its end, and through after as it turned out.
func (g *gate) concealTyping(ctx context.Context, input signin.Input) (after func(), err error) {
	for _, frame := range slices.Backward(g.tabFrames()) {
		node, err := g.secretsPage().SealFocused(ctx, frame)
		if err != nil || node == "" {
			continue // a frame that cannot be read has no keyboard either
		}
		g.signIns.hold(frame)
		conceal := func(more string) {
			// A page that moves on, or clears the field, keeps what was last seen.
			if text, err := g.secretsPage().Typed(ctx, frame, node); err == nil && text+more != "" {
				value := credentials.NewSecret(text + more)
				g.signIns.put(node, &secret{value: value, release: g.vault().Hide(value)})
			}
		}
		if input.Kind == "text" {
			conceal(input.Text)
		}
		return func() { conceal("") }, nil
	}
	return func() {}, ctx.Err()
}

// isPersons reports whether a request that may change something is the doing of a person who has
// the page, and the guard lets it go as such. What looks final still gets its card.
func (g *gate) isPersons(r *request, found ruling) bool {
	t := &g.session.takeOver
	t.mu.Lock()
	held := t.held
	recent := held != nil && time.Since(held.lastInput) < inputCover
	t.mu.Unlock()
	if !recent || found.finding.Final || g.unscripted() != nil {
		return false
	}
	r.ruling = found
	action := requestAction(&act{call: pageCall}, []*request{r})
	action.ByPerson, action.Operations, action.Background = held.person, nil, true
	if signin.AnswersChallenge(r.Request, found.finding) {
		action.Effect, action.AlwaysAsks = guard.Reads, ""
	}
	action.Run = func(context.Context, guard.Approval) guard.Outcome { return guard.Success("Sent.") }
	outcome := g.run.Do(g.ctx, action)
	if outcome.Status == guard.Held {
		g.run.Withdraw(outcome.Card, "it is asked about on its own card")
	}
	return outcome.Status == guard.Done
}
