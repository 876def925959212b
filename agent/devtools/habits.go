package devtools

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"time"

	"belay/browser"
)

// Clients hide two things that a card needs. Playwright does not cancel an input that times out. And its
// locators, like Puppeteer's, answer any protocol error by trying again, which would raise card after card.
// Both show in the code that they run in the page.
var (
	playwrightGivesUp = []byte("h.stop()")            // removes the click's hit-target check, after the click or its timeout
	playwrightTries   = []byte("success: !!element")  // finds the element, before each try of an action
	playwrightFocuses = []byte("injected.focusNode(") // before its keys
	puppeteerTries    = []byte("const rect1 =")       // waits for it to hold still, likewise
	objectIDs         = regexp.MustCompile(`"objectId":"[^"]*"`)
)

// Code with these words may follow a link with no real input, now or later. The intent gate never sees
// that, so the wire gate is first told which addresses are behind final-looking links.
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
	locator []byte   // Playwright's, until a press other than its own
	handles [][]byte // of its element, among others
	press   *browser.Input
	insists bool // the next press is a Puppeteer locator's
	failure error
	at      time.Time
}

func (a *attempt) justFailed() bool { return a.failure != nil && time.Since(a.at) < retryWithin }

// steer passes on a harmless command, and looks in its params for a client's habits.
func (c *client) steer(cmd *command) {
	h, code := cmd.session.hands, cmd.Params
	if h == nil || len(code) > longestCode {
		c.forward(cmd)
		return
	}
	switch _, waiting := h.now(); {
	case waiting && (bytes.Contains(code, playwrightGivesUp) || cmd.Method == "Runtime.releaseObject" && h.actsOn(code)):
		h.moveOn()
	case cmd.Method == "DOM.getContentQuads" || bytes.Contains(code, playwrightFocuses):
		h.aim(objectIDs.FindAll(code, -1))
	case cmd.Method != "Runtime.callFunctionOn" && cmd.Method != "Runtime.evaluate":
	case bytes.Contains(code, puppeteerTries):
		h.insist()
	case bytes.Contains(code, playwrightTries):
		if failure := h.locate(objectIDs.ReplaceAll(code, nil)); failure != nil {
			c.throw(cmd, failure) // an exception in the page is what Playwright does not retry
			return
		}
	case mentions(code, usesLinks) || mentions(code, readsLinks) && h.linksAreStale():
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
func (h *hands) linksAreStale() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	stale := time.Since(h.linksRead) > linksLast
	if stale {
		h.linksRead = time.Now()
	}
	return stale
}

// locate notes the start of a Playwright action. If that repeats one that has just failed, it returns why.
func (h *hands) locate(locator []byte) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if last := h.attempt; last.justFailed() && bytes.Equal(last.locator, locator) {
		h.attempt = attempt{}
		return last.failure
	}
	h.attempt = attempt{locator: locator}
	return nil
}

// aim notes the handles that a Playwright locator's input goes to. It lets go of them when it ends or times out.
func (h *hands) aim(handles [][]byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.attempt.locator != nil && h.attempt.press == nil {
		h.attempt.handles = handles
	}
}

func (h *hands) actsOn(params []byte) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.ContainsFunc(h.attempt.handles, func(handle []byte) bool { return bytes.Contains(params, handle) })
}

func (h *hands) insist() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.attempt.insists = true
}

// press notes the input that an action gives. If a Puppeteer locator repeats one that has just failed,
// it returns why: nothing but its timeout stops that.
func (h *hands) press(in browser.Input) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	last := h.attempt
	h.attempt = attempt{press: &in}
	switch {
	case last.press == nil:
		h.attempt.locator, h.attempt.handles = last.locator, last.handles
	case last.insists && last.justFailed() && *last.press == in:
		return last.failure
	}
	return nil
}

func (h *hands) endAttempt() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.attempt = attempt{}
}

// fail keeps a failure for the client's next try, unless the script has moved on from its moment.
func (h *hands) fail(moment context.Context, failure error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if moment.Err() == nil {
		h.attempt.failure, h.attempt.at = failure, time.Now()
	}
}
