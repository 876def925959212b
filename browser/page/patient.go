package page

import (
	"context"
	"fmt"
	"time"

	"belay/browser/download"
)

const (
	// longestPoll is how long a patient browser waits for a request or an image before it takes that for one that
	// answers only when there is news. A step that misses its target or its rows goes on waiting.
	longestPoll = time.Minute
	// noLimit leaves the end of a wait to its context.
	noLimit = 24 * time.Hour
)

// limit is a wait's usual bound, which a patient browser does without.
func (o Options) limit(usual time.Duration) time.Duration {
	if o.Patient {
		return noLimit
	}
	return usual
}

// awaitLoading carries on where settling gave up, in a patient browser.
func (b *Browser) awaitLoading(ctx context.Context) error {
	if !b.Options().Patient {
		return nil
	}
	pollsEnd := time.Now().Add(longestPoll)
	hold := func() time.Time {
		t := b.current
		switch {
		case t == nil || b.obstacle(t) != nil:
			return time.Time{}
		case b.awaitedFile() != nil, t.main.next != "":
			return time.Now().Add(noLimit)
		case b.isOverdue(t), b.isDownloadOverdue(t):
			return pollsEnd
		}
		return time.Time{}
	}
	for locked(b, func() bool { return hold().After(time.Now()) }) {
		if err := b.until(ctx, hold); err != nil {
			if file := locked(b, b.awaitedFile); file != nil {
				return &download.Error{Name: locked(b, func() string { return file.name }), Cause: fmt.Errorf("it did not finish in time: %w", err)}
			}
			return fmt.Errorf("the page was still loading: %w", err)
		}
		b.Settle(ctx)
	}
	var err error
	b.update(func() {
		for _, r := range b.requests {
			r.noteIfSlow()
		}
		if b.current != nil && b.obstacle(b.current) == nil && b.isDownloadOverdue(b.current) {
			err = fmt.Errorf("the site did not begin to send the file in %v", longestPoll)
		}
	})
	return err
}

// isDownloadOverdue reports whether the page has asked for a download that has not begun, and no person is the cause.
func (b *Browser) isDownloadOverdue(t *tab) bool {
	_, stalled := b.parkedIn(t)
	return !stalled && !b.action.download.IsZero()
}

// Loading reports whether the current tab's load, or a request of the last action, has outlasted the wait for it.
func (b *Browser) Loading() bool {
	return locked(b, func() bool { return b.current != nil && b.isOverdue(b.current) })
}
