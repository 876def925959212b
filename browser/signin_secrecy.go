package browser

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/control"
	"belay/browser/page"
	"belay/browser/signin"
	"belay/browser/tools"
	"belay/guard"
)

// keepSecrecy refuses a step that could get at a secret in the page, now and again just before it
// is taken: the secret may come while its card waits.
func (g *gate) keepSecrecy(ctx context.Context, call guard.Call, step *tools.Step) error {
	if len(step.Gestures) == 0 {
		return nil
	}
	do := step.Do
	step.Do = func(ctx context.Context) error {
		if err := g.checkGestures(ctx, call, step.Gestures); err != nil {
			return err
		}
		for _, gesture := range step.Gestures {
			if gesture.Verb == control.Script {
				g.markScripted()
			}
		}
		return do(ctx)
	}
	return g.checkGestures(ctx, call, step.Gestures)
}

func (g *gate) checkGestures(ctx context.Context, call guard.Call, gestures []control.Gesture) error {
	if len(g.signIns.watched()) == 0 && !g.holdsSecret() {
		return nil
	}
	var how struct {
		Button string
		Slowly bool
	}
	_ = json.Unmarshal(call.Args, &how) // Plan has checked them
	for i, gesture := range gestures {
		switch key := strings.ToLower(gesture.Text); {
		case gesture.Verb == control.Script && (g.holdsSecret() || g.exposes(ctx, "", everything)):
			return refusal("a secret is in the page, where a script could read it. Load another page first, or use the other tools")
		case gesture.Verb == control.Drag && g.exposes(ctx, g.pages.CurrentTab(), markup):
			return refusal("nothing can be dragged while a secret is in the page")
		case gesture.Verb == control.Press && (strings.HasSuffix(key, "+v") && key != "shift+v" || strings.HasSuffix(key, "+insert") || key == "paste"),
			gesture.Verb == control.Click && how.Button == "middle" && gesture.Control.Href == "":
			return refusal("nothing can be pasted in a browser that was given a secret. Type the text")
		case gesture.Verb == control.Press && (i > 0 || slices.Contains([]string{"enter", "tab", "shift+tab", "escape"}, key)):
		case gesture.Verb == control.Press, gesture.Verb == control.Drop, gesture.Verb == control.Type && how.Slowly:
			if g.fieldHoldsSecret(ctx, gesture.Control) {
				return refusal("this field holds a secret, which cannot be copied or partly edited. Type a whole new value, or press Enter or Tab")
			}
		}
	}
	return nil
}

// checkTargets refuses a selector that could spell out a secret a letter at a time. It comes before
// the target is looked for, since being found or not is the answer.
func (g *gate) checkTargets(ctx context.Context, call guard.Call) error {
	if len(g.signIns.watched()) == 0 && !g.holdsSecret() || !slices.ContainsFunc(signin.Targets(call.Args), signin.Probes) {
		return nil
	}
	if g.exposes(ctx, g.pages.CurrentTab(), markup) {
		return refusal("while a secret is in the page, a target cannot match by text or by part of a value. Use a reference from a snapshot")
	}
	return nil
}

func (g *gate) holdsSecret() bool {
	s := &g.signIns
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.holding) > 0
}

func markup(c signin.Contents) string     { return c.Markup }
func stored(c signin.Contents) string     { return c.Stored }
func everything(c signin.Contents) string { return c.Markup + "\n" + c.Stored + "\n" + c.Traces }

// exposes reports whether some part of a tab, or of any tab, holds a secret or cannot be read.
func (g *gate) exposes(ctx context.Context, tab string, part func(signin.Contents) string) bool {
	return slices.ContainsFunc(g.pages.Frames(tab), func(frame page.FrameInfo) bool {
		contents, err := g.secretsPage().Contents(ctx, frame.ID)
		return err != nil && frame.URL != "" || g.signIns.found(part(contents))
	})
}

func (g *gate) fieldHoldsSecret(ctx context.Context, field *control.Facts) bool {
	if field == nil {
		return false
	}
	value, sealed, err := g.secretsPage().Value(ctx, field.Frame, field.Node)
	return err != nil || sealed && value != "" || g.signIns.found(value)
}

// markScripted notes the tabs that the agent's script is about to be able to reach.
func (g *gate) markScripted() {
	origins := map[string]bool{}
	for _, frame := range g.pages.Frames(g.pages.CurrentTab()) {
		origins[originOf(frame.URL)] = true
	}
	frames := g.pages.Frames("")
	s := &g.signIns
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, frame := range frames {
		if origins[originOf(frame.URL)] {
			s.scripted[frame.Tab] = true
		}
	}
}

// onTarget counts a tab that a page opens as scripted while any is: the script may have opened it.
func (s *signIns) onTarget(params json.RawMessage) {
	var event proto.TargetAttachedToTarget
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.scripted) > 0 && json.Unmarshal(params, &event) == nil && event.TargetInfo.OpenerID != "" {
		s.scripted[string(event.TargetInfo.TargetID)] = true
	}
}

// unscripted fails while the agent's script may be waiting for a secret.
func (g *gate) unscripted() error {
	s := &g.signIns
	s.mu.Lock()
	tabs := slices.Collect(maps.Keys(s.scripted))
	s.mu.Unlock()
	open := false
	for _, tab := range tabs {
		if _, exists := g.pages.Frame(tab); exists {
			open = true
			continue
		}
		s.mu.Lock()
		delete(s.scripted, tab)
		s.mu.Unlock()
	}
	if open {
		return refusal("your script has run in an open page, and could read a secret given now. Close the other tabs and load this page again")
	}
	return nil
}

// maskSecrets blanks secrets in the current tab for as long as a picture takes.
func (g *gate) maskSecrets(ctx context.Context) (undo func(), err error) {
	if len(g.signIns.watched()) == 0 && !g.holdsSecret() {
		return func() {}, nil
	}
	return g.veil(ctx, true, g.signIns.found)
}

func (g *gate) veil(ctx context.Context, sealedToo bool, isSecret func(string) bool) (undo func(), err error) {
	g.signIns.veil.Lock()
	var veiled []string
	undo = func() {
		defer g.signIns.veil.Unlock()
		ctx, cancel := context.WithTimeout(g.ctx, pictureTime)
		defer cancel()
		for _, frame := range veiled {
			_ = g.secretsPage().Unveil(ctx, frame) // a veil that stays hides only a secret, and lifts by itself
		}
	}
	for _, frame := range g.pages.Frames(g.pages.CurrentTab()) {
		some, err := g.secretsPage().Veil(ctx, frame.ID, isSecret, sealedToo)
		if some {
			veiled = append(veiled, frame.ID)
		}
		if _, exists := g.pages.Frame(frame.ID); err != nil && exists && frame.URL != "" {
			undo()
			return nil, err
		}
	}
	return undo, nil
}

// clearSecrets leaves a browser with its cookies and one new, blank tab, for a script to take.
func (g *gate) clearSecrets(ctx context.Context) error {
	if g.session.takeOver.active() {
		return errors.New("a person has taken over the page. Connect again when they have handed it back")
	}
	if len(g.signIns.watched()) == 0 && !g.holdsSecret() {
		return nil
	}
	if g.exposes(ctx, "", stored) {
		return errors.New("the site keeps the password itself in its storage or a cookie, where a script could read it, so the browser is not handed over")
	}
	tabs, err := g.pages.Tabs(ctx)
	if err == nil {
		err = g.pages.NewTab(ctx)
	}
	for range tabs {
		err = errors.Join(err, g.pages.CloseTab(new(0)))
	}
	return err
}
