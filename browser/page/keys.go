package page

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-rod/rod/lib/proto"
)

// Modifiers is a set of modifier keys, in DevTools' bits.
type Modifiers int

const (
	alt Modifiers = 1 << iota
	ctrl
	meta
	shift
)

// keyCap is one key of a US keyboard.
type keyCap struct {
	key, code, text string
	virtual         int
	shifted         bool
}

var modifierKeys = []struct {
	bit Modifiers
	keyCap
}{
	{ctrl, keyCap{key: "Control", code: "ControlLeft", virtual: 17}},
	{alt, keyCap{key: "Alt", code: "AltLeft", virtual: 18}},
	{meta, keyCap{key: "Meta", code: "MetaLeft", virtual: 91}},
	{shift, keyCap{key: "Shift", code: "ShiftLeft", virtual: 16}},
}

var namedKeys = map[string]int{
	"Backspace": 8, "Tab": 9, "Enter": 13, "Pause": 19, "CapsLock": 20, "Escape": 27, "Space": 32, "PageUp": 33, "PageDown": 34,
	"End": 35, "Home": 36, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40, "Insert": 45, "Delete": 46, "ContextMenu": 93,
}

var keyAliases = map[string]string{
	"return": "Enter", "numpadenter": "Enter", "\n": "Enter", "\r": "Enter", "\t": "Tab", " ": "Space", "spacebar": "Space",
	"esc": "Escape", "del": "Delete", "up": "ArrowUp", "down": "ArrowDown", "left": "ArrowLeft", "right": "ArrowRight",
	"ctrl": "Control", "cmd": "Meta", "command": "Meta", "option": "Alt",
}

// symbolKeys gives each key's character without Shift and with it.
var symbolKeys = []struct {
	characters, code string
	virtual          int
}{
	{"`~", "Backquote", 192}, {"-_", "Minus", 189}, {"=+", "Equal", 187}, {"[{", "BracketLeft", 219}, {"]}", "BracketRight", 221},
	{`\|`, "Backslash", 220}, {";:", "Semicolon", 186}, {`'"`, "Quote", 222}, {",<", "Comma", 188}, {".>", "Period", 190}, {"/?", "Slash", 191},
	{"0)", "Digit0", 48}, {"1!", "Digit1", 49}, {"2@", "Digit2", 50}, {"3#", "Digit3", 51}, {"4$", "Digit4", 52},
	{"5%", "Digit5", 53}, {"6^", "Digit6", 54}, {"7&", "Digit7", 55}, {"8*", "Digit8", 56}, {"9(", "Digit9", 57},
}

var numpadKeys = map[string]rune{
	"0": '0', "1": '1', "2": '2', "3": '3', "4": '4', "5": '5', "6": '6', "7": '7', "8": '8', "9": '9',
	"Multiply": '*', "Add": '+', "Subtract": '-', "Decimal": '.', "Divide": '/',
}

// macCommands are the edits that macOS, and not Chromium, makes of a key.
var macCommands = map[string]string{"Meta+a": "selectAll", "Meta+c": "copy", "Meta+x": "cut", "Meta+v": "paste", "Meta+z": "undo"}

// Key is a key and the modifiers held with it.
type Key struct {
	cap       keyCap
	modifiers Modifiers
	accesses  bool // Chromium works an access key only if it is told the key's text
}

// ParseModifiers reads names such as Shift and ControlOrMeta.
func ParseModifiers(names []string) (Modifiers, error) {
	var set Modifiers
	for _, name := range names {
		bit := modifierBit(name)
		if bit == 0 {
			return 0, fmt.Errorf("%q is not a modifier. Use Alt, Control, ControlOrMeta, Meta or Shift", name)
		}
		set |= bit
	}
	return set, nil
}

func modifierBit(name string) Modifiers {
	name = strings.TrimSuffix(strings.TrimSuffix(name, "Left"), "Right")
	if strings.EqualFold(name, "ControlOrMeta") {
		if name = "Control"; runtime.GOOS == "darwin" {
			name = "Meta"
		}
	}
	for _, m := range modifierKeys {
		if strings.EqualFold(name, m.key) || keyAliases[strings.ToLower(name)] == m.key {
			return m.bit
		}
	}
	return 0
}

// ParseKey reads a key such as a, ArrowLeft or Control+Shift+s.
func ParseKey(text string) (Key, error) {
	var names []string
	name := text
	if at := strings.LastIndex(strings.TrimSuffix(text, "+"), "+"); at > 0 {
		names, name = strings.Split(text[:at], "+"), text[at+1:]
	}
	modifiers, err := ParseModifiers(names)
	if err != nil {
		return Key{}, err
	}
	found, ok := findKey(name)
	if !ok {
		return Key{}, fmt.Errorf("%q is not a key. Give one character or a name such as Enter, Tab, Escape, ArrowDown or Control+a", text)
	}
	if modifiers&shift != 0 && len(found.key) == 1 {
		found.key = withShift(found)
		found.text = found.key
	}
	return Key{cap: found, modifiers: modifiers}, nil
}

func withShift(c keyCap) string {
	for _, s := range symbolKeys {
		if s.code == c.code {
			return s.characters[1:]
		}
	}
	return strings.ToUpper(c.key)
}

// accessModifiers are held with an access key.
func accessModifiers() Modifiers {
	if runtime.GOOS == "darwin" {
		return ctrl | alt
	}
	return alt
}

func findKey(name string) (keyCap, bool) {
	if alias, ok := keyAliases[strings.ToLower(name)]; ok {
		name = alias
	}
	for key, virtual := range namedKeys {
		switch {
		case !strings.EqualFold(name, key):
		case key == "Space":
			return keyCap{key: " ", code: key, text: " ", virtual: virtual}, true
		case key == "Enter":
			return keyCap{key: key, code: key, text: "\r", virtual: virtual}, true
		default:
			return keyCap{key: key, code: key, virtual: virtual}, true
		}
	}
	for _, m := range modifierKeys {
		if m.bit == modifierBit(name) {
			return m.keyCap, true
		}
	}
	if n, err := strconv.Atoi(strings.TrimPrefix(strings.ToUpper(name), "F")); err == nil && name[0]|0x20 == 'f' && n >= 1 && n <= 12 {
		return keyCap{key: "F" + strconv.Itoa(n), code: "F" + strconv.Itoa(n), virtual: 111 + n}, true
	}
	if c, ok := numpadKeys[strings.TrimPrefix(name, "Numpad")]; ok && strings.HasPrefix(name, "Numpad") {
		return keyCap{key: string(c), code: name, text: string(c), virtual: 96 + strings.IndexRune("0123456789*+ -./", c)}, true
	}
	if letter, ok := strings.CutPrefix(name, "Key"); ok {
		name = strings.ToLower(letter)
	}
	return characterKey(name)
}

func characterKey(name string) (keyCap, bool) {
	for _, s := range symbolKeys {
		if name == s.code {
			name = s.characters[:1]
		}
		if at := strings.Index(s.characters, name); len(name) == 1 && at >= 0 {
			return keyCap{name, s.code, name, s.virtual, at == 1}, true
		}
	}
	r, size := utf8.DecodeRuneInString(name)
	if upper := unicode.ToUpper(r); size == len(name) && r < utf8.RuneSelf && unicode.IsLetter(r) {
		return keyCap{name, "Key" + string(upper), name, int(upper), r == upper}, true
	}
	return keyCap{key: name, text: name}, name != "" && size == len(name) && unicode.IsGraphic(r)
}

// String gives the one spelling of the key that the gate judges, such as Control+Enter or Space.
func (k Key) String() string {
	var names []string
	for _, m := range modifierKeys {
		if k.modifiers&m.bit != 0 {
			names = append(names, m.key)
		}
	}
	return strings.Join(append(names, strings.Replace(k.cap.key, " ", "Space", 1)), "+")
}

func (k Key) events() []proto.Request {
	var down, up []proto.Request
	var held Modifiers
	press := func(c keyCap, bit Modifiers, extra params) {
		event := func(kind string) params {
			return params{"type": kind, "key": c.key, "code": c.code, "windowsVirtualKeyCode": c.virtual, "modifiers": held}
		}
		up = append([]proto.Request{raw("Input.dispatchKeyEvent", event("keyUp"))}, up...)
		held |= bit
		pressed := event("rawKeyDown")
		maps.Copy(pressed, extra)
		down = append(down, raw("Input.dispatchKeyEvent", pressed))
	}
	for _, m := range modifierKeys {
		if k.modifiers&m.bit != 0 {
			press(m.keyCap, m.bit, nil)
		}
	}
	extra := params{}
	if k.cap.text != "" && k.modifiers&^shift == 0 {
		extra["type"], extra["text"] = "keyDown", k.cap.text
	}
	if k.accesses {
		extra["type"], extra["text"], extra["unmodifiedText"] = "keyDown", k.cap.text, k.cap.text
	}
	if command := macCommands[k.String()]; command != "" && runtime.GOOS == "darwin" {
		extra["commands"] = []string{command}
	}
	if k.cap.shifted && k.modifiers == 0 {
		held = shift
	}
	press(k.cap, 0, extra)
	return append(down, up...)
}

// Press presses a key on the element, which must have the focus or be the one that Accessed gave.
func (e *Element) Press(ctx context.Context, key Key) error {
	key.accesses = e.want.Use == toAccess
	outcome, err := e.guarded(ctx, nil, func(point) error { return e.dispatch(ctx, key.events()...) })
	if err == nil && outcome.Missed {
		e.b.update(func() {
			e.b.note("The page moved the focus as the key went down. The key did nothing in the newly focused element.")
		})
	}
	return err
}
