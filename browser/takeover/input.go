package takeover

import (
	"errors"

	"github.com/go-rod/rod/lib/proto"
)

// maxText is the most bytes that a person can paste at once.
const maxText = 4096

// Input is one thing that a person does in a page that they took over.
type Input struct {
	Kind string  `json:"kind"` // down, drag, up, scroll, text, key or reload
	X    float64 `json:"x,omitempty"`
	Y    float64 `json:"y,omitempty"`
	By   float64 `json:"by,omitempty"`   // pixels to scroll down
	Text string  `json:"text,omitempty"` // the text, or the key's name
}

var keyCodes = map[string]int{
	"Backspace": 8, "Tab": 9, "Enter": 13, "End": 35, "Home": 36,
	"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40, "Delete": 46,
}

// edits reports whether the input may change the text of the field that has the keyboard.
func (in Input) edits() bool {
	return in.Kind == "text" || in.Kind == "key" && (in.Text == "Backspace" || in.Text == "Delete")
}

// commands returns what gives the input to a tab. There are no modifier keys, so nothing can be copied.
func (in Input) commands() ([]proto.Request, error) {
	mouse := proto.InputDispatchMouseEvent{X: in.X, Y: in.Y, Button: proto.InputMouseButtonLeft, ClickCount: 1}
	switch code, named := keyCodes[in.Text]; {
	case in.Kind == "down":
		mouse.Type = proto.InputDispatchMouseEventTypeMousePressed
	case in.Kind == "drag":
		mouse.Type, mouse.ClickCount, mouse.Buttons = proto.InputDispatchMouseEventTypeMouseMoved, 0, new(1)
	case in.Kind == "up":
		mouse.Type = proto.InputDispatchMouseEventTypeMouseReleased
	case in.Kind == "scroll":
		mouse = proto.InputDispatchMouseEvent{Type: proto.InputDispatchMouseEventTypeMouseWheel, X: in.X, Y: in.Y, DeltaY: in.By}
	case in.Kind == "reload":
		return []proto.Request{proto.PageReload{}}, nil
	case in.Kind == "key" && named:
		return keystroke(in.Text, map[string]string{"Enter": "\r"}[in.Text], code), nil
	case in.Kind == "text" && len(in.Text) <= maxText:
		var commands []proto.Request
		for _, r := range in.Text {
			if r >= ' ' {
				commands = append(commands, keystroke(string(r), string(r), 0)...)
			}
		}
		return commands, nil
	default:
		return nil, errors.New("an input is down, drag, up, scroll, reload, a key such as Enter, or a text of at most 4 KB")
	}
	return []proto.Request{mouse}, nil
}

func keystroke(key, text string, code int) []proto.Request {
	return []proto.Request{
		proto.InputDispatchKeyEvent{Type: proto.InputDispatchKeyEventTypeKeyDown, Key: key, Text: text, WindowsVirtualKeyCode: code},
		proto.InputDispatchKeyEvent{Type: proto.InputDispatchKeyEventTypeKeyUp, Key: key, WindowsVirtualKeyCode: code},
	}
}
