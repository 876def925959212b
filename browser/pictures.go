package browser

import (
	"context"
	"sync/atomic"
	"time"

	"belay/browser/control"
)

const (
	// idleTime is how long a page is left alone before its picture goes into the recording.
	// Taking it between calls keeps it out of their time.
	idleTime = 300 * time.Millisecond
	// pictureTime is how long a card or the end of a run waits for a picture.
	pictureTime = 2 * time.Second
)

// pictures photographs the page for cards and for the run's recording.
type pictures struct {
	gate  *gate
	timer *time.Timer
	due   atomic.Bool // the page has been used since its last picture
}

func newPictures(g *gate) *pictures {
	p := &pictures{gate: g}
	p.timer = time.AfterFunc(idleTime, p.record)
	return p
}

// take returns a picture with a control outlined, or none: a card is still valid without.
func (p *pictures) take(ctx context.Context, outline *control.Facts) []byte {
	ctx, cancel := context.WithTimeout(ctx, pictureTime)
	defer cancel()
	picture, err := p.gate.pages.Picture(ctx, outline)
	if err != nil {
		return nil
	}
	return picture
}

func (p *pictures) schedule() {
	p.due.Store(true)
	p.timer.Reset(idleTime)
}

func (p *pictures) postpone() { p.timer.Stop() }

func (p *pictures) record() {
	if !p.due.Swap(false) || !p.gate.alive() {
		return
	}
	if picture := p.take(p.gate.ctx, nil); picture != nil {
		p.gate.run.Picture(picture)
	}
}

// finish records how the run left the page.
func (p *pictures) finish() {
	p.postpone()
	p.record()
}
