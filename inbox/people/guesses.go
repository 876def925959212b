package people

import (
	"fmt"
	"maps"
	"sync"
	"time"
)

const (
	freeGuessesPerName    = 5
	freeGuessesPerAddress = 20
	longestPause          = time.Minute
	guessesForgottenAfter = time.Hour
)

// PauseError refuses an attempt that comes too soon after wrong ones.
type PauseError struct{ Wait time.Duration }

func (e *PauseError) Error() string {
	return fmt.Sprintf("too many wrong passwords: try again in %s", (e.Wait + time.Second - 1).Truncate(time.Second))
}

// allowance names one count of wrong passwords, and how many it takes without a pause.
type allowance struct {
	key  string
	free int
}

type streak struct {
	wrong       int
	last, until time.Time
}

// guesses slows guessing down without ever locking an account: the pause doubles up to a
// minute, and an attempt during a pause does not lengthen it.
type guesses struct {
	mu      sync.Mutex
	streaks map[string]streak
}

func (g *guesses) check(now time.Time, allowances []allowance) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	var wait time.Duration
	for _, a := range allowances {
		if s := g.streaks[a.key]; !now.Before(s.last) { // a clock set back must not stretch the pause
			wait = max(wait, s.until.Sub(now))
		}
	}
	if wait > 0 {
		return &PauseError{Wait: wait}
	}
	return nil
}

func (g *guesses) wrong(now time.Time, allowances []allowance) {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.streaks, func(_ string, s streak) bool { return now.Sub(s.last) > guessesForgottenAfter })
	for _, a := range allowances {
		s := streak{wrong: g.streaks[a.key].wrong + 1, last: now}
		if over := s.wrong - a.free; over >= 0 {
			s.until = now.Add(min(longestPause, 2*time.Second<<min(over, 8)))
		}
		g.streaks[a.key] = s
	}
}

func (g *guesses) forget(a allowance) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.streaks, a.key)
}
