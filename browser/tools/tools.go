// Package tools turns the browser tools' calls into steps on a page.Browser, and their outcomes into replies.
// It decides nothing: a step states what it would do, and does it only when told to.
package tools

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"belay/browser/control"
	"belay/browser/page"
)

// Definition describes a tool to agents.
type Definition struct {
	Name, Description string
	Schema            json.RawMessage
	ReadOnly          bool
}

// Step is a call whose targets are resolved and which has not touched the page.
type Step struct {
	// Gestures are the inputs that Do gives, in order. Reads and hovering have none.
	Gestures []control.Gesture
	// Look reads the same elements again. Do then holds them to what Look saw.
	Look func(context.Context) ([]control.Gesture, error)
	// Do gives the input and waits for its outcome.
	Do func(context.Context) error
	// Reply reads the outcome.
	Reply func(context.Context) (Reply, error)
	// Fill, if set, may type the text of a Type gesture itself, as is done for a secret.
	Fill func(context.Context, control.Gesture) (handled bool, err error)
}

// Reply is what the agent gets.
type Reply struct {
	Text  string
	Image []byte
	MIME  string
	Value any      // for a job's later steps
	Files []string // new in the workspace
	// BrokenPage says why the page that the call led to is an error page, or what is missing from a table.
	BrokenPage string
	PageAsks   bool // a confirm() or prompt() is open
	Unchanged  bool // nothing happened in the page, but for the focus
}

type planner func(ctx context.Context, b *page.Browser, args json.RawMessage) (*Step, error)

func typed[A any](plan func(context.Context, *page.Browser, A) (*Step, error)) planner {
	return func(ctx context.Context, b *page.Browser, data json.RawMessage) (*Step, error) {
		var args A
		if err := json.Unmarshal(data, &args); err != nil {
			return nil, err
		}
		return plan(ctx, b, args)
	}
}

var planners = map[string]planner{
	"browser_navigate":         typed(navigate),
	"browser_navigate_back":    typed(navigateBack),
	"browser_tabs":             typed(tabs),
	"browser_resize":           typed(resize),
	"browser_emulate_media":    typed(emulateMedia),
	"browser_snapshot":         typed(snapshot),
	"browser_find":             typed(find),
	"browser_wait_for":         typed(waitFor),
	"browser_table":            typed(table),
	"browser_take_screenshot":  typed(screenshot),
	"browser_console_messages": typed(consoleMessages),
	"browser_network_requests": typed(networkRequests),
	"browser_network_request":  typed(networkRequest),
	"browser_click":            typed(click),
	"browser_hover":            typed(hover),
	"browser_press_key":        typed(pressKey),
	"browser_drag":             typed(drag),
	"browser_mouse_click_xy":   typed(clickXY),
	"browser_mouse_drag_xy":    typed(dragXY),
	"browser_mouse_move_xy":    typed(moveXY),
	"browser_mouse_down":       typed(mouseDown),
	"browser_mouse_up":         typed(mouseUp),
	"browser_mouse_wheel":      typed(wheel),
	"browser_pdf_save":         typed(savePDF),
	"browser_drop":             typed(drop),
	"browser_file_upload":      typed(fileUpload),
	"browser_handle_dialog":    typed(handleDialog),
	"browser_evaluate":         typed(evaluate),
	"browser_type":             typed(typeText),
	"browser_select_option":    typed(selectOption),
	"browser_fill_form":        typed(fillForm),
}

//go:embed tools.json
var definitionsJSON []byte

var definitions = sync.OnceValue(func() (list []Definition) {
	var compact bytes.Buffer
	must(json.Compact(&compact, definitionsJSON))
	must(json.Unmarshal(compact.Bytes(), &list))
	return list
})

var schemas = sync.OnceValue(func() map[string]func() *jsonschema.Resolved {
	byName := map[string]func() *jsonschema.Resolved{}
	for _, d := range definitions() {
		byName[d.Name] = sync.OnceValue(func() *jsonschema.Resolved {
			var schema jsonschema.Schema
			must(json.Unmarshal(d.Schema, &schema))
			resolved, err := schema.Resolve(nil)
			must(err)
			return resolved
		})
	}
	return byName
})

// must is for faults in tools.json, which any test finds.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// List returns every browser tool. Plan handles all but browser_close, which is for the browser's owner.
func List() []Definition { return slices.Clone(definitions()) }

// Plan checks a call's arguments and resolves its targets. It may scroll, and gives the page no input.
func Plan(ctx context.Context, b *page.Browser, name string, args json.RawMessage) (*Step, error) {
	plan := planners[name]
	if plan == nil {
		return nil, fmt.Errorf("there is no browser tool named %q", name)
	}
	checked, err := check(name, args)
	if err != nil {
		return nil, err
	}
	step, err := plan(ctx, b, checked)
	if err != nil {
		return nil, err
	}
	if step.Look == nil {
		step.Look = func(context.Context) ([]control.Gesture, error) { return step.Gestures, nil }
	}
	if step.Do == nil {
		step.Do = func(context.Context) error { return nil }
	}
	if step.Reply == nil {
		step.Reply = func(ctx context.Context) (Reply, error) { return Report(ctx, b) }
	}
	return step, nil
}

// check validates arguments and returns them as they were validated, with no name given twice.
func check(name string, args json.RawMessage) (json.RawMessage, error) {
	object := map[string]any{}
	if len(args) > 0 && json.Unmarshal(args, &object) != nil {
		return nil, fmt.Errorf("the arguments of %s must be a JSON object", name)
	}
	if object == nil {
		object = map[string]any{}
	}
	schema := schemas()[name]()
	// Models write null for an argument that they leave out.
	maps.DeleteFunc(object, func(key string, value any) bool {
		property := schema.Schema().Properties[key]
		return value == nil && property != nil && property.AnyOf == nil
	})
	if err := schema.Validate(object); err != nil {
		why := strings.NewReplacer("validating root: ", "", "validating /properties/", "", "validating ", "", "\n", " ").Replace(err.Error())
		known := strings.Join(slices.Sorted(maps.Keys(schema.Schema().Properties)), ", ")
		return nil, fmt.Errorf("wrong arguments for %s: %s. It takes: %s", name, why, known)
	}
	return json.Marshal(object)
}

// optional finds a target that may have been left out.
func optional(ctx context.Context, b *page.Browser, target string) (*page.Element, error) {
	if target == "" {
		return nil, nil //nolint:nilnil // no target means the whole page
	}
	return b.Find(ctx, target, page.Want{Use: page.ToRead})
}
