package page

import (
	"context"

	"belay/browser/control"
)

// Surroundings reads what is around a control, and the fields that earlier gestures went to.
// That takes longer than its facts, so only a card has it.
func (b *Browser) Surroundings(ctx context.Context, of *control.Facts, entered []control.Gesture) (found control.Surroundings, err error) {
	d := b.reachable(locked(b, func() *frame { return b.frames[of.Frame] }))
	if d == nil {
		return found, errLeft
	}
	nodes := make([]string, len(entered))
	for i, gesture := range entered {
		nodes[i] = gesture.Control.Node
	}
	err = b.run(ctx, d, &found, "surroundings", of.Node, nodes)
	return found, err
}
