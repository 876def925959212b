package page

import (
	"context"

	"belay/browser/control"
)

// Surroundings reads what is around a control. That takes longer than its facts, so only a card has it.
func (b *Browser) Surroundings(ctx context.Context, of *control.Facts) (found control.Surroundings, err error) {
	d := b.reachable(locked(b, func() *frame { return b.frames[of.Frame] }))
	if d == nil {
		return found, errLeft
	}
	err = b.run(ctx, d, &found, "surroundings", of.Node)
	return found, err
}
