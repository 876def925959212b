package page

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"belay/browser/control"
	"belay/internal/plain"
)

// targetWait is how long a target may take to appear, be uncovered, be enabled or stop moving.
const targetWait = 3 * time.Second

var errGone = &problem{Text: "is gone from the page. Take a new snapshot", Kind: "gone"}

// Use is what an element is wanted for, which decides what must hold of it.
type Use string

// The uses, as aim.js spells them.
const (
	ToRead     Use = "read"   // it exists
	ToClick    Use = "click"  // a click reaches it, and it is enabled
	ToPoint    Use = "point"  // the pointer reaches it, to drag or drop
	ToHover    Use = "hover"  // the same, and it may be a frame
	ToEdit     Use = "edit"   // it takes text
	ToChoose   Use = "choose" // it is a <select> or a combobox
	ToAttach   Use = "attach" // it is a file field
	ToFill     Use = "fill"   // it takes text or a choice
	toPress    Use = "key"
	toAccess   Use = "access"   // it has the access key that is pressed
	toDescribe Use = "describe" // it is what a click at a given point hits
)

// Edit is a value that a field will have by the time its form is sent.
type Edit struct {
	Node   string   `json:"node"`
	Values []string `json:"values"` // text, the values of options, or "true" or "false"
	Append bool     `json:"append"`
	// PickedIn names the combobox whose option Values names, if the page will put that option's id in this hidden field.
	PickedIn string `json:"-"`
}

// Want says how a target will be used.
type Want struct {
	Use Use
	// Later means that other inputs come first, which may yet show or enable the target.
	Later bool
	// Edits are those inputs, for the form in Facts.
	Edits []Edit
}

// Element is one element, and what a use of it would act on.
type Element struct {
	Facts *control.Facts

	b         *Browser
	doc       *document
	name      string // as errors call it
	want      Want
	node      string
	signature string
	chooser   *chooser
	spot      *point // where in it the pointer goes, if it was found by a point
	holdTime  time.Duration
	kind      fieldKind // of the field that last took the focus for it
	isFile    bool      // it embeds a file
	selector  *query    // by which it was found, if not by a reference
	unique    string    // Facts.Selector
}

type point struct {
	X float64 `json:"x"`
	Y float64 `json:"y"`
}

// aimed is what aim in aim.js returns.
type aimed struct {
	point
	Node, Signature, Frame   string
	Facts                    *control.Facts
	Spot                     *point
	IsFile, IsFrame, MayHide bool
}

// Find resolves a reference or a selector in the current tab. It may scroll, and gives no input.
func (b *Browser) Find(ctx context.Context, target string, want Want) (*Element, error) {
	target = strings.TrimSpace(target)
	e := &Element{b: b, want: want, name: fmt.Sprintf("The target %q", plain.Cut(b.Options().Redact(target), 200))}
	if target == "" {
		return nil, errors.New("the target is empty. Give a reference from a snapshot, or a CSS selector")
	}
	number, isRef := parseRef(target)
	if !isRef {
		e.selector = new(parseSelector(target))
	}
	err := e.retry(ctx, func() error {
		if !isRef {
			return e.search(ctx, *e.selector)
		}
		d, q, err := b.lookUp(number)
		if err == nil {
			_, err = e.describe(ctx, d, q)
		}
		return err
	})
	switch {
	case errors.Is(err, ErrNoTarget):
		err = b.withNearest(ctx, err, target)
	case err == nil && isRef:
		e.unique = e.uniqueSelector(ctx)
		e.Facts.Selector = e.unique
	}
	return e, err
}

// Node returns the element with a control.Facts.Node in a frame.
func (b *Browser) Node(ctx context.Context, frameID, node string, want Want) (*Element, error) {
	e := &Element{b: b, want: want, name: "The element", node: node}
	if e.doc = b.reachable(locked(b, func() *frame { return b.frames[frameID] })); e.doc == nil {
		return nil, e.named(errGone)
	}
	return e, e.Look(ctx)
}

// search tries the main frame, and the others if it has no match.
func (e *Element) search(ctx context.Context, q query) error {
	t, err := e.b.tab()
	if err != nil {
		return err
	}
	main, err := e.b.document(ctx, t.main)
	if err != nil {
		return err
	}
	var p *problem
	if _, err = e.describe(ctx, main, q); !errors.As(err, &p) || p.Kind != "absent" {
		return err
	}
	if found, _ := e.b.startShadowSearch(main).finish(ctx); found {
		return e.search(ctx, q)
	}
	var matches []Element
	for _, f := range locked(e.b, t.main.tree)[1:] {
		if d, trial := e.b.reachable(f), *e; d != nil {
			if _, failure := trial.describe(ctx, d, q); failure == nil {
				matches = append(matches, trial)
			} else if errors.As(failure, &p) && p.Kind != "absent" {
				err = failure
			}
		}
	}
	switch len(matches) {
	case 0:
		return err
	case 1:
		*e = matches[0]
		return nil
	}
	return &problem{Text: fmt.Sprintf("matches in %d frames. Use a reference from a snapshot", len(matches))}
}

// describe fills e in. What looks like plain content may be the host of a closed shadow root with a button in it.
func (e *Element) describe(ctx context.Context, d *document, q query) (*aimed, error) {
	request := params{"query": q, "use": e.want.Use, "later": e.want.Later, "spot": e.spot, "edits": append([]Edit{}, e.want.Edits...)}
	for first := true; ; first = false {
		a := &aimed{}
		if err := e.b.run(ctx, d, a, "aim", request); err != nil {
			return nil, err
		}
		if first && a.MayHide && e.want.Use != ToRead {
			found, err := e.b.startShadowSearch(d).finish(ctx)
			if err != nil {
				return nil, err
			}
			if found {
				continue
			}
		}
		if use := e.want.Use; !e.want.Later && !a.IsFile && (use == ToClick || use == ToPoint) {
			if _, err := e.b.pointInTab(ctx, d.frame, a.point, true); err != nil {
				return nil, err
			}
		}
		a.Facts.Frame, a.Facts.Selector = d.frame.id, e.unique
		markPicked(a.Facts.Form, e.want.Edits)
		e.doc, e.node, e.signature, e.Facts = d, a.Node, a.Signature, a.Facts
		if e.isFile = a.IsFile; q.At != nil {
			e.spot = a.Spot
		}
		return a, nil
	}
}

// Focused returns the element that a key would go to, through frames and shadow roots.
func (b *Browser) Focused(ctx context.Context) (*Element, error) {
	t, err := b.tab()
	if err != nil {
		return nil, err
	}
	e := &Element{b: b, want: Want{Use: toPress}, name: "The focused element"}
	return e, e.descend(ctx, t.main, query{Focus: true})
}

// Accessed returns the element that a key works as its access key, in the frame of the focused one, or nil.
func (e *Element) Accessed(ctx context.Context, key Key) (*Element, error) {
	if key.modifiers != accessModifiers() || key.cap.text == "" {
		return nil, nil //nolint:nilnil // most keys have none
	}
	accessed := &Element{b: e.b, want: Want{Use: toAccess}, name: "The element with that access key"}
	_, err := accessed.describe(ctx, e.doc, query{AccessKey: key.cap.text})
	if p, ok := errors.AsType[*problem](err); ok && p.Kind == "absent" {
		return nil, nil //nolint:nilnil // it is an ordinary key here
	}
	return accessed, accessed.named(err)
}

// descend follows the focus, or a point, into frames until it comes to another kind of element.
func (e *Element) descend(ctx context.Context, f *frame, q query) error {
	for {
		d, err := e.b.document(ctx, f)
		if err != nil {
			return err
		}
		e.b.framesIn(ctx, d)
		a, err := e.describe(ctx, d, q)
		if err != nil || !a.IsFrame {
			return e.named(err)
		}
		if f = locked(e.b, func() *frame { return e.b.frames[a.Frame] }); f == nil {
			return errors.New(e.name + " is in a frame that cannot be read")
		}
		if q.At != nil {
			q.At = &a.point
		}
	}
}

// ForKey returns the same field as the receiver of a key that is pressed after the given edits.
func (e *Element) ForKey(ctx context.Context, edits []Edit) (*Element, error) {
	key := &Element{b: e.b, name: e.name, want: Want{Use: toPress, Edits: edits}}
	_, err := key.describe(ctx, e.doc, query{Node: e.Facts.Node})
	return key, e.named(err)
}

// Look reads Facts again from the same element.
func (e *Element) Look(ctx context.Context) error {
	if e.chooser != nil {
		again, err := e.b.Chooser(ctx, 0)
		if err == nil {
			e.Facts = again.Facts
		}
		return err
	}
	return e.retry(ctx, func() error {
		_, err := e.describe(ctx, e.doc, query{Node: e.node})
		return e.goneOr(err)
	})
}

// retry tries again after each change of the page while the problem is one that may pass.
func (e *Element) retry(ctx context.Context, try func() error) error {
	options := e.b.Options()
	wait := min(targetWait, options.HangLimit/4)
	for deadline := time.Now().Add(wait); ; {
		err := try()
		if options.Patient && isPassing(err) && e.b.Loading() {
			deadline = time.Now().Add(wait)
		}
		if !isPassing(err) || time.Now().After(deadline) || ctx.Err() != nil {
			return e.named(err)
		}
		e.b.AwaitChange(ctx)
	}
}

func isPassing(err error) bool {
	p, ok := errors.AsType[*problem](err)
	return errors.Is(err, errLeft) || ok && (p.Kind == "passing" || p.Kind == "absent")
}

func (e *Element) named(err error) error {
	p, ok := errors.AsType[*problem](err)
	switch {
	case !ok:
		return err
	case p.Kind == "absent" || p.Kind == "gone":
		return missingTarget{e.name + " " + p.Text}
	}
	return errors.New(e.name + " " + p.Text)
}

func (e *Element) goneOr(err error) error {
	if errors.Is(err, errLeft) {
		return errGone
	}
	return err
}

// run runs an operation whose first argument is the acting element.
func (e *Element) run(ctx context.Context, result any, name string, args ...any) error {
	return e.goneOr(e.b.run(ctx, e.doc, result, name, append([]any{e.Facts.Node}, args...)...))
}

// pointInTab turns a point in a frame into one in its tab. If reachable, nothing may cover the frame there.
func (b *Browser) pointInTab(ctx context.Context, f *frame, at point, reachable bool) (point, error) {
	for ; f.parent != nil; f = f.parent {
		parent, err := b.document(ctx, f.parent)
		if err != nil {
			return at, err
		}
		owner, err := b.ownerOf(ctx, parent, f)
		if err == nil {
			err = b.run(ctx, parent, &at, "pointInParent", owner, at, reachable)
		}
		if err != nil {
			return at, err
		}
	}
	return at, nil
}
