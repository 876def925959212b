package browser

import (
	"context"
	"sync"

	"belay/browser/words"
)

// Pool keeps one browser warm for the next run. A browser never serves two runs. The next is warmed
// when one closes, so that a lone run shares neither the processor nor memory with it.
type Pool struct {
	ownPorts func() []int
	ctx      context.Context
	cancel   context.CancelFunc
	launches sync.WaitGroup

	mu    sync.Mutex
	spare chan *instance // gives the spare, or nil if its launch failed; nil when there is none
}

// NewPool starts warming a browser. ownPorts lists the daemon's ports, which no browser may reach.
func NewPool(ownPorts func() []int) *Pool {
	p := &Pool{ownPorts: ownPorts}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.warm()
	p.launches.Go(words.Load)
	return p
}

func (p *Pool) warm() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spare != nil || p.ctx.Err() != nil {
		return
	}
	spare := make(chan *instance, 1)
	p.spare = spare
	p.launches.Go(func() {
		in, _ := launch(p.ctx, p.ownPorts) // the run that finds no spare launches again, and gets the error
		spare <- in
	})
}

func (p *Pool) take() (*instance, error) {
	if in := p.takeSpare(); in != nil {
		if in.alive() {
			return in, nil
		}
		in.close()
	}
	return launch(p.ctx, p.ownPorts)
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
