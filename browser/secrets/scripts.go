package secrets

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/page"
	"belay/credentials"
)

// markScripted notes the tabs that the agent's script is about to be able to reach.
func (w *Watch) markScripted() {
	origins := map[string]bool{}
	for _, frame := range w.Pages.Frames(w.Pages.CurrentTab()) {
		origins[originOf(frame)] = true
	}
	frames := w.Pages.Frames("")
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, frame := range frames {
		if origins[originOf(frame)] {
			w.scriptedTabs[frame.Tab] = true
		}
	}
}

// onTarget counts a tab that a page opens as scripted while any is: the script may have opened it.
func (w *Watch) onTarget(params json.RawMessage) {
	var event proto.TargetAttachedToTarget
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.scriptedTabs) > 0 && json.Unmarshal(params, &event) == nil && event.TargetInfo.OpenerID != "" {
		w.scriptedTabs[string(event.TargetInfo.TargetID)] = true
	}
}

// CheckUnscripted fails while the agent's script may be waiting for a secret.
func (w *Watch) CheckUnscripted() error {
	w.mu.Lock()
	tabs := slices.Collect(maps.Keys(w.scriptedTabs))
	w.mu.Unlock()
	open := false
	for _, tab := range tabs {
		if _, exists := w.Pages.Frame(tab); exists {
			open = true
			continue
		}
		w.mu.Lock()
		delete(w.scriptedTabs, tab)
		w.mu.Unlock()
	}
	if open {
		return refusal("your script has run in an open page, and could read a secret given now. Close the other tabs and load this page again")
	}
	return nil
}

// originOf is empty for a frame such as about:blank.
func originOf(frame page.FrameInfo) string {
	origin, _ := credentials.Origin(frame.URL)
	return origin
}

// HandOver readies the browser for a DevTools client. From then on it is given no secret.
func (w *Watch) HandOver(ctx context.Context) error {
	if err := w.clearSecrets(ctx); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.handedOver = true
	return nil
}

// HandedOver reports whether a DevTools client drives the browser.
func (w *Watch) HandedOver() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.handedOver
}

// clearSecrets leaves a browser with its cookies and one new, blank tab, for a script to take.
func (w *Watch) clearSecrets(ctx context.Context) error {
	if w.idle() {
		return nil
	}
	if w.exposes(ctx, "", stored) {
		return errors.New("the site keeps the password itself in its storage or a cookie, where a script could read it, so the browser is not handed over")
	}
	tabs, err := w.Pages.Tabs(ctx)
	if err == nil {
		err = w.Pages.NewTab(ctx)
	}
	for range tabs {
		err = errors.Join(err, w.Pages.CloseTab(new(0)))
	}
	return err
}
