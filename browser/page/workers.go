package page

import (
	"encoding/json"
	"time"
)

// The request for a worker's script has the worker's id, and its end is never reported to the page's session.

func (b *Browser) addWorker(session string, info targetInfo) {
	b.workers[session] = info
	if r := b.requests[info.TargetID]; r != nil && b.isSharedWorker(r.id) {
		r.hold = time.Time{}
	}
}

// isSharedWorker reports whether a request is for a worker that serves all of a site's pages. Such a one brings
// news in its own time, so settling waits for it only as for any worker that has been sent a message.
func (b *Browser) isSharedWorker(requestID string) bool {
	for _, worker := range b.workers {
		if worker.TargetID == requestID {
			return worker.Type == "shared_worker"
		}
	}
	return false
}

func (b *Browser) followWorkers() {
	b.conn.On("Inspector.workerScriptLoaded", func(session string, _ json.RawMessage) {
		b.update(func() {
			if r := b.requests[b.workers[session].TargetID]; r != nil && r.hold.After(time.Now()) {
				r.hold = time.Now().Add(greetingWait)
			}
		})
	})
}
