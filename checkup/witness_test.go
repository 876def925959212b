package checkup

import (
	"net"
	"net/http"
	"slices"
	"testing"
	"time"

	"belay/allowlist"
)

func TestWitnessHearsWhatReachesIt(t *testing.T) {
	w := must[*witness](t)(newWitness(t.Context(), &allowlist.List{}))
	defer w.close()
	response := must[*http.Response](t)(http.Get("http://" + w.host + "/image")) //nolint:bodyclose // closed below
	defer response.Body.Close()
	packets := must[net.Conn](t)(net.Dial("udp", w.stun))
	defer packets.Close()
	must[int](t)(packets.Write([]byte("stun")))

	var heard []string
	for deadline := time.Now().Add(30 * time.Second); !slices.Contains(heard, "GET /image") || !slices.Contains(heard, "WebRTC"); time.Sleep(time.Millisecond) {
		if heard = append(heard, w.heard()...); time.Now().After(deadline) {
			t.Fatalf("it heard only %q", heard)
		}
	}
}
