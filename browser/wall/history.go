package wall

import (
	"context"
	"errors"
	"maps"
	"time"

	"belay/allowlist"
)

// history is how the connections to one host and port have fared.
type history struct {
	failure  string
	failedAt time.Time
	open     int       // connections, those being dialled included
	lastOpen time.Time // until when one may have been open
}

// historyOf needs the wall's mutex.
func (w *Wall) historyOf(a allowlist.Address) *history {
	h := w.histories[a.HostPort()]
	if h == nil {
		if len(w.histories) >= maxRemembered {
			maps.DeleteFunc(w.histories, func(_ string, h *history) bool { return h.open == 0 })
			w.forgotAt = time.Now()
		}
		h = &history{lastOpen: w.forgotAt}
		w.histories[a.HostPort()] = h
	}
	return h
}

// Failure says why the last connection to a failed or was refused, or "" if it did not.
func (w *Wall) Failure(a allowlist.Address) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.historyOf(a).failure
}

// NeverLeft reports whether a request to a that was let go at since, and has failed, cannot have reached
// the site: a connection to it failed or was refused, and none has been open in that time.
func (w *Wall) NeverLeft(a allowlist.Address, since time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	h := w.historyOf(a)
	return h.open == 0 && h.lastOpen.Before(since) && !h.failedAt.Before(since)
}

// note keeps err, or its absence, for Failure, and returns it.
func (w *Wall) note(a allowlist.Address, err error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if h := w.historyOf(a); err == nil {
		h.failure = ""
	} else if !errors.Is(err, context.Canceled) {
		h.failure, h.failedAt = err.Error(), time.Now()
	}
	return err
}

// opening counts a connection from before its dial. closed is told whether it was ever made.
func (w *Wall) opening(a allowlist.Address) (closed func(made bool)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	h := w.historyOf(a)
	h.open++
	return func(made bool) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if h.open--; made {
			h.lastOpen = time.Now()
		}
	}
}
