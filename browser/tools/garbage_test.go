package tools

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/proto"
)

func TestTheSVGImagesOfEarlierPagesDoNotPileUp(t *testing.T) {
	const icons = 70
	r := newRig(t).alone()
	r.mux.HandleFunc("/icon", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "image/svg+xml")
		w.Header().Set("Cache-Control", "no-store")
		fmt.Fprint(w, `<svg xmlns="http://www.w3.org/2000/svg" width="4" height="4"/>`)
	})
	var gallery strings.Builder
	for i := range icons {
		fmt.Fprintf(&gallery, `<img src="/icon?%d">`, i)
	}
	r.serve("/gallery", gallery.String())
	r.serve("/list", `<p>Bills</p>`)
	documents := func() int {
		frame, _ := r.b.Frame(r.b.CurrentTab())
		var counters proto.MemoryGetDOMCountersResult
		r.must(r.b.Conn().Call(t.Context(), frame.Session, proto.MemoryGetDOMCounters{}, &counters))
		return counters.Documents
	}

	for visit := 1; visit <= 3; visit++ {
		r.call("navigate", args{"url": r.url + "/gallery"})
		r.call("navigate", args{"url": r.url + "/list"})
		// An image has two documents, and takes two collections to go.
		for deadline := time.Now().Add(5 * time.Second); documents() > 3*icons; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("after %d visits to %d images, %d documents are alive", visit, icons, documents())
			}
		}
	}
}
