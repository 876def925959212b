package page

import (
	"context"

	"belay/browser/control"
)

// Complaint says what the browser or the page has against a field of a control's form. It is empty if nothing.
func (b *Browser) Complaint(ctx context.Context, of *control.Facts) (complaint string, err error) {
	d := b.reachable(locked(b, func() *frame { return b.frames[of.Frame] }))
	if d == nil {
		return "", errLeft
	}
	err = b.run(ctx, d, &complaint, "complaint", of.Node)
	return complaint, err
}
