package guard

import (
	"context"
	"slices"

	"belay/guard/cards"
	"belay/internal/store"
)

// fingerprint is keyed, because a plain hash would let a payee or a sum be guessed.
func (g *Guard) fingerprint(room, same string) string {
	if same == "" {
		return ""
	}
	return g.mac("same "+store.JSON(room), []byte(same))
}

// warnOfRepeat makes a payment's first warning say what is known now of the same payment before it.
func (g *Guard) warnOfRepeat(ctx context.Context, c *cards.Record) error {
	if c.Same == "" || c.Effect != MovesMoney {
		return nil
	}
	earlier, err := g.cards.Earlier(ctx, c.Same, c.ID)
	if err != nil {
		return err
	}
	c.View.Warnings = slices.DeleteFunc(slices.Clone(c.View.Warnings), func(warning string) bool { return warning == c.Repeats })
	if c.Repeats = ""; earlier == nil {
		return nil
	}
	when := earlier.Time.Local().Format("2 Jan 2006 at 15:04 MST")
	c.Repeats = map[State]string{
		StateDone:      "This was already paid earlier, on " + when + ". Approving pays it again.",
		StateUnknown:   "This was already tried earlier, on " + when + ", and nobody knows whether it went through. Check first, or it may be paid twice.",
		StateExecuting: "This was already approved earlier, on " + when + ", and is still under way. Approving pays it again.",
	}[earlier.State]
	c.View.Warnings = slices.Insert(c.View.Warnings, 0, c.Repeats)
	return nil
}

// repeatsUnwarned reports whether a covered request makes an earlier payment again, though its card did not say so.
// A click is known by its page, and the same payment may have been made from another, or on a request's card.
func (p *attempt) repeatsUnwarned(ctx context.Context) (bool, error) {
	a, g := p.action, p.g
	if !a.NamesPayment || a.Same == "" || a.CoveredBy == "" || p.options.DryRun {
		return false, nil
	}
	earlier, err := g.cards.Earlier(ctx, g.fingerprint(p.options.Room, a.Same), a.CoveredBy)
	if earlier == nil {
		return false, err
	}
	c, err := g.cards.Get(ctx, a.CoveredBy)
	if c == nil { // a permit, which shows no warning
		return true, err
	}
	warnedOf, err := g.cards.Earlier(ctx, c.Same, c.ID)
	return warnedOf == nil, err
}
