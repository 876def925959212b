package devtools

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

func TestCredentialsAreRemovedWhereverTheyStand(t *testing.T) {
	for _, c := range []struct{ method, body, want string }{
		{"Network.requestWillBeSentExtraInfo", `{"associatedCookies":[{"cookie":{"value":"s"}}],"headers":{"Accept":"a","COOKIE":"s"}}`, `{"associatedCookies":[],"headers":{"Accept":"a"}}`},
		{"Network.responseReceivedExtraInfo", `{"blockedCookies":[{"cookieLine":"s"}],"headersText":"Set-Cookie: s","size":12345678901234567890}`, `{"blockedCookies":[],"size":12345678901234567890}`},
		{"Network.requestWillBeSent", `{"redirectResponse":{"requestHeaders":{"Proxy-Authorization":"s"}}}`, `{"redirectResponse":{"requestHeaders":{}}}`},
		{"Fetch.requestPaused", `{"responseHeaders":[{"name":"set-cookie","value":"s"},{"name":"a"}]}`, `{"responseHeaders":[{"name":"a"}]}`},
		{"Storage.getCookies", `{"cookies":[{"httpOnly":true},{"httpOnly":false},{}]}`, `{"cookies":[{"httpOnly":false}]}`},
		{"Runtime.evaluate", `{"value":{"cookie":"the page's own"}}`, `{"value":{"cookie":"the page's own"}}`},
	} {
		if got := withoutCredentials(c.method, json.RawMessage(c.body)); string(got) != c.want {
			t.Errorf("%s gave %s", c.method, got)
		}
	}
}

func TestAMadeUpRedirectStaysOnTheWeb(t *testing.T) {
	for location, allowed := range map[string]bool{
		"/next?at=12:00": true, "next": true, "//other.example:8443/": true, "https://other.example/": true,
		"file:///a": false, "\x01 FILE:a": false, "fi\tle:///a": false, "view-source:https://a.example": false, "/a\r\nLocation: file:///a": false,
	} {
		args := object{"responseHeaders": []any{map[string]any{"name": "Location", "value": location}}}
		if err := staysOnTheWeb(args); (err == nil) != allowed {
			t.Errorf("%q gave %v", location, err)
		}
	}
}

// Params go to Chromium as they came, so what is not one JSON value could carry a second method.
func TestOnlyWholeJSONIsACommand(t *testing.T) {
	pieces := []string{`{`, `}`, `[`, `]`, `"`, `"a"`, `"a":`, `,`, `\`, `\u00`, `1`, `-`, `e`, `null`, ` `, `/*`, "\x00", "\n", "é", `},"method":"Browser.crash"`}
	rapid.Check(t, func(t *rapid.T) {
		params := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6).Draw(t, "params"), "")
		data := []byte(`{"id":1,"method":"Page.enable","params":` + fmt.Sprintf(rapid.SampledFrom([]string{"%s", `{"a":%s}`, `{"a":"%s"}`}).Draw(t, "in"), params) + "}")
		if cmd, err := parseCommand(data); (err == nil) != json.Valid(data) || err == nil && !json.Valid(cmd.Params) {
			t.Fatalf("%q gave %q, %v", data, cmd.Params, err)
		}
	})
	if _, err := parseCommand([]byte(`{"params":` + strings.Repeat("[", 20<<20))); err == nil {
		t.Error("endless nesting was taken")
	}
}

func TestNoCheckedMethodIsAlsoListedAsHarmless(t *testing.T) {
	for method, handle := range methods() {
		if handle == nil && (strings.HasPrefix(method, "Fetch.") || strings.HasPrefix(method, "Input.dispatch") || strings.HasPrefix(method, "Page.navigate") || strings.Contains(method, "Files")) {
			t.Errorf("%s passes unchecked", method)
		}
	}
}

func TestInputsKeepTheirOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var workers sync.WaitGroup
		var order []int
		h, quick := newTabInput(context.Background()), rapid.SliceOf(rapid.Bool()).Draw(t, "quick")
		for i := range quick {
			h.inOrder(workers.Go, quick[i], func() { order = append(order, i) })
		}
		if workers.Wait(); len(order) != len(quick) || !slices.IsSorted(order) {
			t.Fatalf("ran in the order %v", order)
		}
	})
}

func TestOnlyASpaceInsideATextIsTyping(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for keys, want := range map[string]bool{"a| ": true, "é| | ": true, " ": false, " | ": false, "a|Tab| ": false, "a|pause| ": false, "a|Enter": false} {
			h, typing := newTabInput(t.Context()), false
			for key := range strings.SplitSeq(keys, "|") {
				if key == "pause" {
					time.Sleep(time.Second)
				} else {
					typing = h.isTyping(object{"key": key})
				}
			}
			if typing != want {
				t.Errorf("%q gave %v", keys, typing)
			}
		}
	})
}
