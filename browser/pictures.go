package browser

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"belay/browser/control"
	"belay/browser/gate"
	"belay/browser/page"
	"belay/guard"
	"belay/guard/cards"
)

const (
	// idleTime is how long a page is left alone before its picture goes into the recording.
	// Taking it between calls keeps it out of their time.
	idleTime = 100 * time.Millisecond
	// pictureTime is how long a card or the end of a run waits for a picture.
	pictureTime = 2 * time.Second
)

// pictures photographs the page for cards and for the run's recording.
type pictures struct {
	browser *guarded
	camera  sync.Mutex // held while a script's tab is the current one for its picture
	timer   *time.Timer
	calls   atomic.Int64 // counts the pauses that have ended
	due     atomic.Bool  // the page has been used since its last picture
}

func newPictures(b *guarded) *pictures {
	p := &pictures{browser: b}
	p.timer = time.AfterFunc(idleTime, p.record)
	return p
}

// take returns a picture with a control outlined, or none: a card is still valid without.
func (p *pictures) take(ctx context.Context, outline *control.Facts) page.Picture {
	ctx, cancel := context.WithTimeout(ctx, pictureTime)
	defer cancel()
	picture, err := p.browser.pages.Picture(ctx, outline)
	if err != nil {
		return page.Picture{}
	}
	return picture
}

// illustrate gives a card a picture of an input's page.
func (p *pictures) illustrate(ctx context.Context, card *guard.View, in *gate.Input) {
	p.camera.Lock()
	defer p.camera.Unlock()
	if in.Author == gate.Script {
		p.browser.pages.Use(in.Tab)
	}
	picture := p.take(ctx, in.Control)
	part := picture.CloseUp
	card.Picture, card.CloseUp = picture.JPEG, cards.Area{X: part.Min.X, Y: part.Min.Y, Width: part.Dx(), Height: part.Dy()}
}

// turnTo makes a script's tab the one that the recording shows.
func (p *pictures) turnTo(tab string) {
	p.camera.Lock()
	defer p.camera.Unlock()
	p.browser.pages.Use(tab)
}

// holdBack keeps the recording's next picture from slowing a call. The pause that it waits for begins at done.
func (p *pictures) holdBack() (done func()) {
	p.postpone()
	return p.schedule
}

func (p *pictures) schedule() {
	p.due.Store(true)
	p.timer.Reset(idleTime)
}

func (p *pictures) postpone() {
	p.calls.Add(1)
	p.timer.Stop()
}

func (p *pictures) record() {
	if !p.due.Swap(false) || !p.browser.alive() {
		return
	}
	// One that the next call overtook may show that call's page.
	if before, picture := p.calls.Load(), p.take(p.browser.ctx, nil).JPEG; picture != nil && before == p.calls.Load() {
		p.browser.run.Picture(picture)
	}
}

// finish records how the run left the page.
func (p *pictures) finish() {
	p.postpone()
	p.record()
}
