package browser

import (
	"context"
	"errors"

	"belay/browser/gate"
	"belay/guard"
)

// follower is a script's command that waits for the cards of what it makes its tab send at once.
type follower struct {
	ctx        context.Context // ends when the script moves on
	tab        string
	navigation bool
	outcomes   []<-chan guard.Outcome
}

// Follow starts watching a tab. Call the result once the input has been handled: it waits for the cards
// of the requests that the input caused, and fails if one did not go. When ctx ends they are withdrawn.
func (s *Script) Follow(ctx context.Context, tab string, navigation bool) (wait func() error) {
	b := s.browser
	f := &follower{ctx: ctx, tab: tab, navigation: navigation}
	reached := func(context.Context) {}
	if !navigation {
		reached = b.pages.WatchRequests(tab)
	}
	b.urge(func() { s.followers[f] = struct{}{} })
	return func() error {
		reached(b.ctx)
		if !b.do(func() { delete(s.followers, f) }) {
			return errClosed
		}
		for _, ended := range f.outcomes {
			if outcome := <-ended; outcome.Status != guard.Done {
				return errors.New(outcome.Text)
			}
		}
		return nil
	}
}

// awaitedBy has the newest word on a tab's card go to a command that follows that tab. It runs on the loop.
func (s *Script) awaitedBy(tab string, loadsTab bool, outcome <-chan guard.Outcome) {
	if f := s.followerOf(tab, loadsTab); f != nil {
		f.outcomes = append(f.outcomes, outcome)
	}
}

func (s *Script) followerOf(tab string, loadsTab bool) (found *follower) {
	for f := range s.followers {
		if f.tab == tab && (loadsTab || !f.navigation) && (found == nil || found.ctx.Err() != nil) {
			found = f
		}
	}
	return found
}

// ask files the card of a held request at once, since a script's command can hang on it. It runs on the loop.
func (s *Script) ask(q *gate.Question) {
	b, head := s.browser, q.Requests[0]
	ctx := b.ctx
	if f := s.followerOf(head.Frame.Tab, head.LoadsTab); f != nil {
		ctx = f.ctx
	}
	s.awaitedBy(head.Frame.Tab, head.LoadsTab, s.untilGiven(ctx, func(given func()) guard.Outcome {
		return b.submit(b.ctx, q, b.actionOn(b.ctx, q, false, given))
	}))
}

// untilGiven calls submit, and yields Done as soon as that has let something through, or else why it never will.
// The card is followed to its end, which the terminal is told of unless it is done. When ctx ends it is withdrawn.
func (s *Script) untilGiven(ctx context.Context, submit func(given func()) guard.Outcome) <-chan guard.Outcome {
	b, first := s.browser, make(chan guard.Outcome, 2)
	go func() { // it ends with its card, and so with the run
		outcome := submit(func() { first <- guard.Success("") })
		for outcome.Status == guard.Held && b.ctx.Err() == nil {
			card := outcome.Card
			stop := context.AfterFunc(ctx, func() { b.run.Withdraw(card, movedOn) })
			outcome = b.run.Await(b.ctx, card)
			stop()
		}
		if outcome.Status != guard.Done && outcome.Status != guard.Held {
			s.tell(outcome.Text)
		}
		first <- outcome
	}()
	return first
}
