package devtools

import (
	"bytes"
	"context"
	"slices"
	"time"

	"belay/browser"
	"belay/internal/lazy"
)

// Clients hide two things that a card needs. Playwright does not cancel an input that times out. And its
// locators, like Puppeteer's, answer any protocol error by trying again, which would raise card after card.
// Both show in the code that they run in the page.
var (
	playwrightGivesUp = []byte("t.stop()")            // removes the click's hit-target check, after the click or its timeout
	playwrightTries   = []byte("success: !!element")  // finds the element, before each try of an action
	playwrightFocuses = []byte("injected.focusNode(") // before its keys
	puppeteerTries    = []byte("const rect1 =")       // waits for it to hold still, likewise
	objectIDs         = lazy.Regexp(`"objectId":"[^"]*"`)
)

// Code with these words may follow a link with no real input, now or later. No input shows
// that, so the gate is first told which addresses are behind final-looking links.
var (
	usesLinks  = []string{"click(", "ubmit(", "dispatchEvent", "selectOptions"}
	readsLinks = []string{"href", "location", "fetch(", "open(", "ariaSnapshot"}
)

const (
	retryWithin = 2 * time.Second // far longer than a client waits before it tries again
	linksLast   = time.Second     // so that a loop over a page's links does not read them all each time
	longestCode = 50_000          // bytes; what is longer is a library, which has every word
)

// attempt is the client's action that is under way in a tab, and why that failed.
type attempt struct {
	locator     []byte   // Playwright's, until a press other than its own
	handles     [][]byte // of its element, among others
	press       *browser.Input
	byPuppeteer bool // the next press is a Puppeteer locator's
	failure     error
	at          time.Time
}

func (a *attempt) justFailed() bool { return a.failure != nil && time.Since(a.at) < retryWithin }

// inspectAndForward passes on a harmless command, and looks in its params for signs that a client retries or gives up.
func (c *client) inspectAndForward(cmd *command) {
	t, code := cmd.session.input, cmd.Params
	if t == nil || len(code) > longestCode {
		c.forward(cmd)
		return
	}
	switch _, waiting := t.now(); {
	case waiting && (bytes.Contains(code, playwrightGivesUp) || cmd.Method == "Runtime.releaseObject" && t.actsOn(code)):
		t.nextAction()
	case cmd.Method == "DOM.getContentQuads" || bytes.Contains(code, playwrightFocuses):
		t.noteHandles(objectIDs().FindAll(code, -1))
	case cmd.Method != "Runtime.callFunctionOn" && cmd.Method != "Runtime.evaluate":
	case bytes.Contains(code, puppeteerTries):
		t.notePuppeteerTry()
	case bytes.Contains(code, playwrightTries):
		if failure := t.locate(objectIDs().ReplaceAll(code, nil)); failure != nil {
			c.throw(cmd, failure) // an exception in the page is what Playwright does not retry
			return
		}
	case mentions(code, usesLinks) || mentions(code, readsLinks) && t.linksAreStale():
		c.script.NoteLinks(cmd.session.tab)
	}
	c.forward(cmd)
}

func mentions(code []byte, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(code, []byte(word)) })
}

func (c *client) throw(cmd *command, failure error) {
	thrown := object{"type": "object", "subtype": "error", "description": failure.Error()}
	details := object{"exceptionId": 0, "text": "Uncaught", "lineNumber": 0, "columnNumber": 0, "exception": thrown}
	c.reply(cmd, encode(object{"result": thrown, "exceptionDetails": details}), nil)
}

// linksAreStale reports whether the tab's links are due to be read, and counts them as read.
func (t *tabInput) linksAreStale() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	stale := time.Since(t.linksRead) > linksLast
	if stale {
		t.linksRead = time.Now()
	}
	return stale
}

// locate notes the start of a Playwright action. If that repeats one that has just failed, it returns why.
func (t *tabInput) locate(locator []byte) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last := t.attempt; last.justFailed() && bytes.Equal(last.locator, locator) {
		t.attempt = attempt{}
		return last.failure
	}
	t.attempt = attempt{locator: locator}
	return nil
}

// noteHandles notes the handles that a Playwright locator's input goes to. It lets go of them when it ends or times out.
func (t *tabInput) noteHandles(handles [][]byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.attempt.locator != nil && t.attempt.press == nil {
		t.attempt.handles = handles
	}
}

func (t *tabInput) actsOn(params []byte) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.attempt.handles, func(handle []byte) bool { return bytes.Contains(params, handle) })
}

func (t *tabInput) notePuppeteerTry() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.attempt.byPuppeteer = true
}

// press notes the input that an action gives. If a Puppeteer locator repeats one that has just failed,
// it returns why: nothing but its timeout stops that.
func (t *tabInput) press(in browser.Input) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	last := t.attempt
	t.attempt = attempt{press: &in}
	switch {
	case last.press == nil:
		t.attempt.locator, t.attempt.handles = last.locator, last.handles
	case last.byPuppeteer && last.justFailed() && *last.press == in:
		return last.failure
	}
	return nil
}

func (t *tabInput) endAttempt() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.attempt = attempt{}
}

// fail keeps a failure for the client's next try, unless the script has moved on from its action.
func (t *tabInput) fail(action context.Context, failure error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if action.Err() == nil {
		t.attempt.failure, t.attempt.at = failure, time.Now()
	}
}
