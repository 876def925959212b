package secrets

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"belay/browser/control"
	"belay/browser/page"
	"belay/browser/signin/forms"
	"belay/browser/tools"
	"belay/guard"
)

// KeepSecrecy refuses a step that could get at a secret in the page, now and again just before it
// is taken: the secret may come while its card waits.
func (w *Watch) KeepSecrecy(ctx context.Context, call guard.Call, step *tools.Step) error {
	if len(step.Gestures) == 0 {
		return nil
	}
	do := step.Do
	step.Do = func(ctx context.Context) error {
		if err := w.checkGestures(ctx, call, step.Gestures); err != nil {
			return err
		}
		for _, gesture := range step.Gestures {
			if gesture.Verb == control.Script {
				w.markScripted()
			}
		}
		return do(ctx)
	}
	return w.checkGestures(ctx, call, step.Gestures)
}

func (w *Watch) checkGestures(ctx context.Context, call guard.Call, gestures []control.Gesture) error {
	if w.idle() {
		return nil
	}
	var how struct {
		Button string
		Slowly bool
	}
	_ = json.Unmarshal(call.Args, &how) // Plan has checked them
	for i, gesture := range gestures {
		switch key := strings.ToLower(gesture.Text); {
		case gesture.Verb == control.Script && (w.inPage() || w.exposes(ctx, "", everything)):
			return refusal("a secret is in the page, where a script could read it. Load another page first, or use the other tools")
		case gesture.Verb == control.Drag && w.exposes(ctx, w.Pages.CurrentTab(), markup):
			return refusal("nothing can be dragged while a secret is in the page")
		case gesture.Verb == control.Press && (strings.HasSuffix(key, "+v") && key != "shift+v" || strings.HasSuffix(key, "+insert") || key == "paste"),
			gesture.Verb == control.Click && how.Button == "middle" && gesture.Control.Href == "":
			return refusal("nothing can be pasted in a browser that was given a secret. Type the text")
		case gesture.Verb == control.Press && (i > 0 || slices.Contains([]string{"enter", "tab", "shift+tab", "escape"}, key)):
		case gesture.Verb == control.Press, gesture.Verb == control.Drop, gesture.Verb == control.Type && how.Slowly:
			if w.fieldHoldsSecret(ctx, gesture.Control) {
				return refusal("this field holds a secret, which cannot be copied or partly edited. Type a whole new value, or press Enter or Tab")
			}
		}
	}
	return nil
}

// checkTargets refuses a selector that could spell out a secret a letter at a time. It comes before
// the target is looked for, since being found or not is the answer.
func (w *Watch) checkTargets(ctx context.Context, call guard.Call) error {
	if w.idle() || !slices.ContainsFunc(targetsOf(call.Args), probes) {
		return nil
	}
	if w.exposes(ctx, w.Pages.CurrentTab(), markup) {
		return refusal("while a secret is in the page, a target cannot match by text or by part of a value. Use a reference from a snapshot")
	}
	return nil
}

func markup(c forms.Contents) string     { return c.Markup }
func stored(c forms.Contents) string     { return c.Stored }
func everything(c forms.Contents) string { return c.Markup + "\n" + c.Stored + "\n" + c.Traces }

// exposes reports whether some part of a tab, or of any tab, holds a secret or cannot be read.
func (w *Watch) exposes(ctx context.Context, tab string, part func(forms.Contents) string) bool {
	return slices.ContainsFunc(w.Pages.Frames(tab), func(frame page.FrameInfo) bool {
		contents, err := w.script.Contents(ctx, frame.ID)
		return err != nil && frame.URL != "" || w.isIn(part(contents))
	})
}

func (w *Watch) fieldHoldsSecret(ctx context.Context, field *control.Facts) bool {
	if field == nil {
		return false
	}
	value, sealed, err := w.script.Value(ctx, field.Frame, field.Node)
	return err != nil || sealed && value != "" || w.isIn(value)
}
