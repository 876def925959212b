package secrets

import (
	"context"
	"slices"
	"time"

	"belay/credentials"
)

const unveilTime = 2 * time.Second

// Veil blanks secrets in the current tab for as long as a picture takes.
func (w *Watch) Veil(ctx context.Context) (undo func(), err error) {
	if w.idle() {
		return func() {}, nil
	}
	return w.veil(ctx, true, w.shownIn)
}

// VeilSaved is Veil for a person who took over the page, and sees what they typed.
func (w *Watch) VeilSaved(ctx context.Context) (undo func(), err error) {
	return w.veil(ctx, false, func(text string) bool {
		return slices.ContainsFunc(w.secrets(), func(each *secret) bool { return each.signIn != "" && each.alone.Contains(text) })
	})
}

func (w *Watch) veil(ctx context.Context, sealedToo bool, isSecret func(string) bool) (undo func(), err error) {
	w.veiling.Lock()
	var veiled []string
	undo = func() {
		defer w.veiling.Unlock()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unveilTime)
		defer cancel()
		for _, frame := range veiled {
			_ = w.script.Unveil(ctx, frame) // a veil that stays hides only a secret, and lifts by itself
		}
	}
	for _, frame := range w.Pages.Frames(w.Pages.CurrentTab()) {
		some, err := w.script.Veil(ctx, frame.ID, isSecret, sealedToo)
		if some {
			veiled = append(veiled, frame.ID)
		}
		if _, exists := w.Pages.Frame(frame.ID); err != nil && exists && frame.URL != "" {
			undo()
			return nil, err
		}
	}
	return undo, nil
}

// ConcealTyping seals the field that a person is about to edit, and masks its text: at once as it
// will be if more goes at its end, and through after as it turned out. after is nil if no field has the keyboard.
func (w *Watch) ConcealTyping(ctx context.Context, more string) (after func(), err error) {
	for _, frame := range slices.Backward(w.tabFrames()) {
		field, err := w.script.Focused(ctx, frame)
		node := field.Node
		if err != nil || node == "" {
			continue // a frame that cannot be read has no keyboard either
		}
		if field.TakesPaymentDetail() {
			return func() {}, nil
		}
		if err := w.script.Seal(ctx, frame, node); err != nil {
			return nil, err
		}
		w.markFilled(frame, "")
		conceal := func(more string) {
			// A page that moves on, or clears the field, keeps what was last seen.
			if text, err := w.script.Typed(ctx, frame, node); err == nil && text+more != "" {
				w.add(&secret{field: node, value: credentials.NewSecret(text + more)})
			}
		}
		conceal(more)
		return func() { conceal("") }, nil
	}
	return nil, ctx.Err()
}
