package browser

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"belay/browser/gate"
	"belay/browser/secrets"
	"belay/browser/signin"
	"belay/browser/takeover"
	"belay/guard"
)

// closingWait is how long a closing browser waits for late answers to approved changes.
const closingWait = time.Minute

// guarded is one browser while a run has it.
type guarded struct {
	*instance
	session *Session
	run     *guard.Run
	ctx     context.Context // ends when the browser is closed
	cancel  context.CancelFunc
	workers sync.WaitGroup
	loop

	notes    *notes
	pictures *pictures
	trail    trail
	watch    *secrets.Watch
	signer   *signin.Signer
	takeOver *takeover.Page
	script   atomic.Pointer[Script] // set once a DevTools client has the browser
	dropped  atomic.Int64           // reports that no receipt has counted yet
	visits   sync.Map               // by rule, the unlisted sites of which a person let one page load
}

func newGuarded(s *Session, in *instance) *guarded {
	b := &guarded{instance: in, session: s, run: s.run, loop: newLoop(), notes: newNotes()}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	b.pictures = newPictures(b)
	b.startSignIns()
	b.workers.Go(b.serve)
	in.owner.Store(b)
	in.wall.Open(b)
	return b
}

func (b *guarded) close(why string) {
	b.awaitAnswers()
	b.wall.Open(nil) // a change that the gate gives up on is still under way in Chromium, which may send it again
	b.step(gate.Stopped{Why: why})
	b.pictures.finish()
	b.endSignIns()
	b.cancel()
	b.instance.close()
	b.workers.Wait()
}

// awaitAnswers keeps the end of a run from cutting off an approved change.
func (b *guarded) awaitAnswers() {
	answered := make(chan struct{})
	if !b.do(func() { b.whenAnswered = answered }) {
		return
	}
	select {
	case <-answered:
	case <-b.run.Hurried(): // the guard has given them their moment
	case <-time.After(closingWait):
	}
}

var errClosed = errors.New("the browser has closed")
