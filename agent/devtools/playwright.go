package devtools

import (
	"bytes"
	"regexp"
	"time"
)

// Playwright hides two things that a card needs. It does not cancel a click that times out, and it
// answers any protocol error in a locator's action by trying again, which would raise card after card.
// Both show in the scripts that it runs.
var (
	givesUp   = []byte("h.stop()")            // removes the click's hit-target check, after the click or its timeout
	locates   = []byte("locator resolved to") // starts each try of an action
	objectIDs = regexp.MustCompile(`"objectId":"[^"]*"`)
)

// retryWithin is far longer than Playwright waits before it tries again.
const retryWithin = 2 * time.Second

// retry is the locator whose action is under way, and why that failed.
type retry struct {
	locator []byte
	failure error
	at      time.Time
}

// steer watches the commands that pass unchecked, and reports whether it has answered one itself.
func (c *client) steer(cmd *command) (answered bool) {
	h := cmd.session.hands
	if h == nil || cmd.Method != "Runtime.callFunctionOn" {
		return false
	}
	if _, waiting := h.now(); waiting && bytes.Contains(cmd.Params, givesUp) {
		h.moveOn()
	}
	if !bytes.Contains(cmd.Params, locates) {
		return false
	}
	failure := h.tries(objectIDs.ReplaceAll(cmd.Params, nil))
	if failure != nil { // an exception in the page is what Playwright does not retry
		thrown := object{"type": "object", "subtype": "error", "description": failure.Error()}
		details := object{"exceptionId": 0, "text": "Uncaught", "lineNumber": 0, "columnNumber": 0, "exception": thrown}
		c.reply(cmd, encode(object{"result": thrown, "exceptionDetails": details}), nil)
	}
	return failure != nil
}

// tries notes the start of an action. If that repeats one that has just failed, it returns why.
func (h *hands) tries(locator []byte) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	last := h.retry
	if last.failure != nil && time.Since(last.at) < retryWithin && bytes.Equal(last.locator, locator) {
		h.retry = retry{}
		return last.failure
	}
	h.retry = retry{locator: locator}
	return nil
}

// ended notes how the action under way came out.
func (h *hands) ended(failure error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.retry.failure, h.retry.at = failure, time.Now(); failure == nil {
		h.retry.locator = nil
	}
}
