package chromium

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/proto"
	"pgregory.net/rapid"

	"belay/internal/testca"
)

func TestMessagesWithSmallBodiesAreReadAsWritten(t *testing.T) {
	text := rapid.StringOf(rapid.SampledFrom([]rune(`\\""a=:{`)))
	rapid.Check(t, func(t *rapid.T) {
		params, _ := json.Marshal(rapid.MapOf(rapid.OneOf(text, rapid.SampledFrom([]string{"postData", "bytes"})), text).Draw(t, "params"))
		message := `{"method":"Fetch.requestPaused","params":` + string(params) + "}"
		in := bufio.NewReaderSize(strings.NewReader(message+"\x00"+message+"\x00"), rapid.IntRange(18, 60).Draw(t, "buffer"))
		for range 2 {
			if got, err := readMessage(in); string(got) != message || err != nil {
				t.Fatalf("got %s, %v", got, err)
			}
		}
	})
}

func TestALargeBodyIsSentWholeAndNeverHeld(t *testing.T) {
	const size = 5 * MaxBody
	received := make(chan int64, 1)
	site := testca.Serve(t, testca.HTTP, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		if n, _ := io.Copy(io.Discard, r.Body); n > 0 {
			received <- n
		}
	}))
	p := launch(t, Options{})
	events := make(chan json.RawMessage, 1)
	p.conn.On("Fetch.requestPaused", func(_ string, params json.RawMessage) {
		var paused proto.FetchRequestPaused
		_ = json.Unmarshal(params, &paused)
		events <- params
		p.conn.Send("", proto.FetchContinueRequest{RequestID: paused.RequestID})
	})
	if err := p.conn.Call(t.Context(), "", proto.FetchEnable{Patterns: []*proto.FetchRequestPattern{{URLPattern: "*/store"}}}, nil); err != nil {
		t.Fatal(err)
	}
	run := visit(t, p, site.URL)

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run(`fetch("/store", {method: "POST", body: "a".repeat(` + strconv.Itoa(size) + ` - 1) + '"'}).then(() => "")`)
	runtime.ReadMemStats(&after)
	var event struct {
		Request struct {
			PostData        *string
			PostDataEntries []struct {
				Bytes  *string
				Size   int
				Digest string
			}
		}
	}
	if len(events) == 0 {
		t.Fatal("the request was not paused")
	}
	params := <-events
	if err := json.Unmarshal(params, &event); err != nil || len(params) > 4096 || len(event.Request.PostDataEntries) != 1 {
		t.Fatalf("the event is %.500s, %v", params, err)
	}
	if entry := event.Request.PostDataEntries[0]; entry.Bytes != nil || entry.Size != size || len(entry.Digest) != 64 || <-received != size {
		t.Errorf("the event is %s", params)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 8*MaxBody {
		t.Errorf("reading it allocated %d MB", allocated>>20)
	}
}
