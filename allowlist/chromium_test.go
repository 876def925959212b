package allowlist

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/chromium"
)

// generated returns addresses spliced from the pieces that parsers disagree on, and one for each character in a host.
func generated() []string {
	starts := []string{"http://", "https://", "wss://", "HTTP://", " https://", "http:", "http:/", "http:///", `http:\\`}
	pieces := []string{
		"listed", "example", "evil.test", "www", "A", "-", "_", ".", ".", ".", "..", "@", ":", "/", `\`, "?", "#", ";", "%", "%2e", "%40", "%00",
		" ", "\t", "\n", "\x00", "*", "|", "^", "[", "]", "[::1]", "[::ffff:7f00:1]", "[1:0:0:2::3]", "[::1.2.3.4]", "0", "1", "80", "08", "443", "65536",
		"0x", "0x7f", "127.0.0.1", "1.2.3", "4294967295", "xn--", "xn--bcher-kva", "ü", "Ü", "u\u0308", "ß", "ẞ", "ς", "Σ", "İ", "ı", "K", "。", "／", "＠",
		"１", "℀", "\u00ad", "\u200c", "\u200d", "\u202e", "\u094d", "क", "א", "٣", "中", "🧾", "\ufe0f",
	}
	random := rand.New(rand.NewPCG(1, 2))
	var all []string
	for range 150_000 {
		parts := []string{starts[random.IntN(1+random.IntN(len(starts)))]}
		for range 1 + random.IntN(6) {
			parts = append(parts, pieces[random.IntN(len(pieces))])
		}
		all = append(all, strings.Join(parts, ""))
	}
	for r := range rune(0x20100) {
		if r < 0x3500 || !unicode.In(r, unicode.Han, unicode.Hangul, unicode.Cs) || r%50 == 0 {
			all = append(all, "https://a"+string(r)+"b.example/", "https://"+string(r)+".example/")
		}
	}
	return all
}

func TestChromiumAgreesOnEveryHostThatBelayAccepts(t *testing.T) {
	var raws, ours []string
	for _, raw := range generated() {
		if a, err := ParseURL(raw); err == nil {
			raws, ours = append(raws, raw), append(ours, a.Scheme+"://"+a.authority())
		}
	}
	agreed := 0
	for i, origin := range originsInChromium(t, raws) {
		// What Chromium refuses goes nowhere. To a rule, a final dot makes no difference.
		switch origin = strings.TrimSuffix(strings.Replace(origin, ".:", ":", 1), "."); origin {
		case ours[i]:
			agreed++
		case "":
		default:
			t.Errorf("%+q is %s to belay and %s to Chromium", raws[i], ours[i], origin)
		}
	}
	if t.Logf("belay accepts %d addresses, of which Chromium reads %d alike", len(raws), agreed); agreed < len(raws)*9/10 || agreed < 50_000 {
		t.Error("too few addresses were compared")
	}
}

func originsInChromium(t *testing.T, raws []string) []string {
	browser, err := chromium.Launch(t.Context(), chromium.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer browser.Close()
	call := func(session proto.TargetSessionID, request proto.Request, result any) {
		if err := browser.Conn().Call(t.Context(), string(session), request, result); err != nil {
			t.Fatal(err)
		}
	}
	var tab proto.TargetCreateTargetResult
	var attached proto.TargetAttachToTargetResult
	var window proto.RuntimeEvaluateResult
	var origins struct{ Result struct{ Value []string } }
	call("", proto.TargetCreateTarget{URL: "about:blank"}, &tab)
	call("", proto.TargetAttachToTarget{TargetID: tab.TargetID, Flatten: true}, &attached)
	call(attached.SessionID, proto.RuntimeEvaluate{Expression: "window"}, &window)
	call(attached.SessionID, chromium.Raw{Method: "Runtime.callFunctionOn", Params: map[string]any{
		"functionDeclaration": `all => all.map(raw => URL.parse(raw)?.origin ?? "")`,
		"objectId":            window.Result.ObjectID, "arguments": []any{map[string]any{"value": raws}}, "returnByValue": true,
	}}, &origins)
	return origins.Result.Value
}
