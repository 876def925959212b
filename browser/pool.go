package browser

import (
	"context"
	"runtime"
	"sync"
	"time"

	"belay/browser/words"
	"belay/internal/config"
	"belay/internal/egress"
)

// longestTurn is how long one launch may keep the next waiting.
const longestTurn = 2 * time.Second

// Pool keeps one browser warm for the next run. A browser never serves two runs. The next is warmed
// when one closes, so that a lone run shares neither the processor nor memory with it.
type Pool struct {
	outside  Outside
	ctx      context.Context
	cancel   context.CancelFunc
	launches sync.WaitGroup
	turns    chan struct{} // holds a place for each launch under way

	mu    sync.Mutex
	spare chan *instance // gives the spare, or nil if its launch failed; nil when there is none
}

// Outside is what a pool's browsers need to know of the daemon.
type Outside struct {
	OwnPorts func() []int          // the daemon's, which no browser may reach
	Config   func() *config.Config // the one in force
	Route    *egress.Route
}

// NewPool starts warming a browser.
func NewPool(outside Outside) *Pool {
	p := &Pool{outside: outside, turns: make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1))}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.warm()
	p.launches.Go(words.Load)
	return p
}

func (p *Pool) warm() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spare != nil || p.ctx.Err() != nil || p.outside.Config().Browser.Window { // no window opens before its run
		return
	}
	spare := make(chan *instance, 1)
	p.spare = spare
	p.launches.Go(func() {
		in, _ := p.launchInTurn(p.ctx) // the run that finds no spare launches again, and gets the error
		spare <- in
	})
}

// launchInTurn starts browsers in the order of asking, on half of the processors. Started all at once,
// each would be as late as the last, and runs that are at work would stall. ctx ends only the wait.
func (p *Pool) launchInTurn(ctx context.Context) (*instance, error) {
	select {
	case p.turns <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	endTurn := sync.OnceFunc(func() { <-p.turns })
	defer endTurn()
	defer time.AfterFunc(longestTurn, endTurn).Stop()
	return launch(p.ctx, p.outside)
}

func (p *Pool) take(ctx context.Context) (*instance, error) {
	if in := p.takeSpare(); in != nil {
		if now, err := p.outside.settings(); err == nil && now == in.settings && in.alive() {
			return in, nil
		}
		in.close()
	}
	return p.launchInTurn(ctx)
}

func (p *Pool) takeSpare() *instance {
	p.mu.Lock()
	spare := p.spare
	p.spare = nil
	p.mu.Unlock()
	if spare == nil {
		return nil
	}
	return <-spare
}

// Close ends the spare browser. Runs close their own.
func (p *Pool) Close() {
	p.cancel()
	if in := p.takeSpare(); in != nil {
		in.close()
	}
	p.launches.Wait()
}
