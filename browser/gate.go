package browser

import (
	"context"
	"sync"
	"sync/atomic"

	"belay/allowlist"
	"belay/browser/secrets"
	"belay/browser/signin"
	"belay/browser/takeover"
	"belay/guard"
)

// gate is what the gates know about one browser while a run has it.
type gate struct {
	*instance
	session  *Session
	run      *guard.Run
	ctx      context.Context // ends when the browser is closed
	cancel   context.CancelFunc
	workers  sync.WaitGroup
	events   *queue
	notes    *notes
	pictures *pictures
	watch    *secrets.Watch
	signer   *signin.Signer
	takeOver *takeover.Page
	inputs   map[string]int         // by tab, those that no person saw; guarded by the turn
	script   atomic.Pointer[Script] // set once a DevTools client has the browser

	mu             sync.Mutex
	act            *act                         // the action under way, if any
	confirming     *cover                       // the approved action whose confirm() is still open
	opener         string                       // the final-looking label whose dialog may be open, with no card yet
	typed          []string                     // what the agent typed, which proves nothing about a request
	visits         map[string]allowlist.Address // by rule, the unlisted sites of which a person let one page load
	lastPostedRead string                       // the id of the last form that only read
	held           map[*request]struct{}        // requests that wait for a person
	cards          map[*card]struct{}           // pending cards, which the page can make void
	approved       []requestKey                 // the last requests that an approval let go
	background     backlog
}

func newGate(s *Session, in *instance) *gate {
	g := &gate{
		instance: in, session: s, run: s.run, events: newQueue(), notes: newNotes(),
		visits: map[string]allowlist.Address{}, inputs: map[string]int{},
		held: map[*request]struct{}{}, cards: map[*card]struct{}{},
	}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	g.pictures = newPictures(g)
	g.startSignIns()
	g.background.declined, g.background.own = map[requestKey]bool{}, map[string]string{}
	g.workers.Go(func() { g.events.serve(g.ctx) })
	g.workers.Go(func() {
		select {
		case <-in.process.Done():
			g.withdrawAll("the browser crashed")
		case <-g.ctx.Done():
		}
	})
	in.gate.Store(g)
	in.wall.Open(g)
	return g
}

func (g *gate) close(why string) {
	g.withdrawAll(why)
	g.pictures.finish()
	g.endSignIns()
	g.cancel()
	g.instance.close()
	g.workers.Wait()
}
