package devtools

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"belay/browser"
	"belay/browser/control"
)

var errNoTab = errors.New("it is for a page's session")

// inputMeaning is what one input command means to the gates.
type inputMeaning struct {
	press     *browser.Input // the gate judges it first
	continues bool           // it belongs with the press before it
	completes bool           // the page acts on it, and may send something
}

func meaningOf(cmd *command) inputMeaning {
	args := cmd.args
	click := func(at object) *browser.Input {
		return &browser.Input{Verb: control.Click, X: at.number("x"), Y: at.number("y")}
	}
	switch args.text("type") {
	case "mousePressed":
		if args["button"] != "right" {
			return inputMeaning{press: click(args), continues: args.number("clickCount") > 1}
		}
	case "touchStart":
		if points := args.list("touchPoints"); len(points) > 0 {
			return inputMeaning{press: click(asObject(points[0]))}
		}
	case "mouseReleased", "touchEnd":
		return inputMeaning{continues: true, completes: true}
	case "keyDown", "rawKeyDown":
		if key := actingKey(args); key != "" {
			return inputMeaning{press: &browser.Input{Verb: control.Press, Text: key}, completes: key != "Space"}
		}
	case "keyUp":
		return inputMeaning{continues: true, completes: actingKey(args) == "Space"}
	case "char":
		return inputMeaning{continues: true}
	}
	return inputMeaning{}
}

// actingKey names a key that can do more than type or move, and is empty for any other.
func actingKey(args object) string {
	const controlOrMeta = 2 | 4
	key, text, code := args.text("key"), args.text("text"), args.number("windowsVirtualKeyCode")
	switch {
	case key == "Enter" || text == "\r" || text == "\n" || code == '\r':
		key = "Enter"
	case key == " " || text == " " || code == ' ':
		key = "Space"
	case key != "Delete" && (int(args.number("modifiers"))&controlOrMeta == 0 || len(key) != 1):
		return ""
	}
	if int(args.number("modifiers"))&controlOrMeta != 0 {
		return "Control+" + key
	}
	return key
}

// betweenKeys is the longest pause in a text that a client types at full speed.
const betweenKeys = 50 * time.Millisecond

// isTyping reports whether a key is a character of a text. A space is one if it comes straight after another,
// and then presses no button.
func (t *tabInput) isTyping(args object) bool {
	key := actingKey(args)
	typing := key == "" && utf8.RuneCountInString(args.text("key")) == 1 || key == "Space" && time.Since(t.typed) < betweenKeys
	if t.typed = (time.Time{}); typing {
		t.typed = time.Now()
	}
	return typing
}

// input is each command of the mouse, the keyboard and touch.
func (c *client) input(cmd *command) error {
	t, s := cmd.session.input, meaningOf(cmd)
	if t == nil {
		return errNoTab
	}
	if t.isTyping(cmd.args) {
		s = inputMeaning{continues: s.continues}
	}
	// With this, a key that the page leaves alone is a shortcut of the full build: its history, a page's source, its DevTools.
	delete(cmd.args, "nativeVirtualKeyCode")
	action, waiting := t.now()
	if !s.continues && (waiting || s.press != nil) {
		action = t.nextAction()
	}
	var repeated error
	if s.press != nil && !s.continues {
		repeated = t.press(*s.press)
	} else if cmd.Method == "Input.insertText" { // it is all of a fill, so a key that follows is not that locator's
		t.endAttempt()
	}
	done := func() {}
	if s.press != nil || s.completes {
		done = t.wait()
	}
	t.inOrder(c.start, s.press == nil, func() {
		finish := func(result json.RawMessage, err error) {
			done()
			c.reply(cmd, result, err)
		}
		if s.continues && t.failed == action { // the rest of a press that did not go through
			finish(nil, nil)
			return
		}
		deliver := func() { c.deliver(action, cmd, s.completes, finish) }
		if s.press == nil {
			deliver()
			return
		}
		err := repeated
		if err == nil {
			err = c.script.Admit(action, cmd.session.tab, *s.press, deliver)
		}
		if err != nil {
			t.failed = action
			t.fail(action, err)
			finish(nil, err)
		}
	})
	return nil
}

// deliver sends a command now. If it is followed, its reply waits for the cards of the requests that it causes.
func (c *client) deliver(action context.Context, cmd *command, followed bool, finish func(json.RawMessage, error)) {
	if !followed {
		c.conn.Go(cmd.session.id, cmd.request(), finish)
		return
	}
	awaitCards := c.script.Follow(action, cmd.session.tab, strings.HasPrefix(cmd.Method, "Page."))
	c.conn.Go(cmd.session.id, cmd.request(), func(result json.RawMessage, err error) {
		c.start(func() {
			if refusal := awaitCards(); refusal != nil {
				cmd.session.input.fail(action, refusal)
				err = refusal
			}
			finish(result, err)
		})
	})
}

// navigate is Page.navigate, a reload, and a step in the history.
func (c *client) navigate(cmd *command) error {
	t, address := cmd.session.input, cmd.args.text("url")
	if t == nil {
		return errNoTab
	}
	if err := opensWebPage(cmd.args); err != nil {
		return err
	}
	t.endAttempt()
	action, done := t.nextAction(), t.wait()
	t.inOrder(c.start, false, func() {
		finish := func(result json.RawMessage, err error) {
			done()
			c.reply(cmd, c.explained(result, address), err)
		}
		in := browser.Input{Verb: control.Navigate, Text: address}
		if err := c.script.Admit(action, cmd.session.tab, in, func() { c.deliver(action, cmd, true, finish) }); err != nil {
			finish(nil, err)
		}
	})
	return nil
}

// explained adds what the wall knows to Chromium's bare error for a page that did not load.
func (c *client) explained(result json.RawMessage, address string) json.RawMessage {
	reply, _ := decodeObject(result)
	if why := c.script.Failure(address); why != "" && reply.text("errorText") != "" {
		reply["errorText"] = reply.text("errorText") + ": " + why
		return encode(reply)
	}
	return result
}

// answerDialog puts the acceptance of a dialog to the gate. It does not wait its turn, since the input that opened the dialog waits for it.
func (c *client) answerDialog(cmd *command) error {
	t := cmd.session.input
	if t == nil || cmd.args["accept"] != true {
		c.forward(cmd)
		return nil
	}
	action, _ := t.now()
	done := t.wait()
	c.start(func() {
		defer done()
		in := browser.Input{Verb: control.Accept, Text: cmd.args.text("promptText")}
		if err := c.script.Admit(action, cmd.session.tab, in, func() { c.forward(cmd) }); err != nil {
			// Clients accept dialogs in event handlers, where an error would end the script. The input that waits gets it.
			cmd.args["accept"] = false
			c.forward(cmd)
		}
	})
	return nil
}

// drag refuses to drop a file, or an address that the browser would open as if a person had typed it.
func (c *client) drag(cmd *command) error {
	data := cmd.args.inner("data")
	if len(data.list("files")) > 0 {
		return errors.New("files cannot be dropped; give them to a file input")
	}
	for _, item := range data.list("items") {
		if !strings.EqualFold(asObject(item).text("mimeType"), "text/uri-list") {
			continue
		}
		for address := range strings.Lines(asObject(item).text("data")) {
			if opensWebPage(object{"url": strings.TrimSpace(address)}) != nil {
				return errors.New("only a web address can be dropped")
			}
		}
	}
	return c.input(cmd)
}
