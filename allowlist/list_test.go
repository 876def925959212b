package allowlist

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"belay/internal/config"
)

func address(t testing.TB, raw string) Address {
	t.Helper()
	a, err := ParseURL(raw)
	if err != nil {
		t.Fatal(raw, err)
	}
	return a
}

func list(t testing.TB, sites ...config.Site) *List {
	t.Helper()
	l, err := New(sites)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestRules(t *testing.T) {
	for _, c := range []struct{ spellings, plain, allows, upgrades, refuses string }{
		{
			"example.com|https://example.com/| EXAMPLE.com. |example.com:443|wss://example.com", "example.com",
			"https://example.com https://WWW.example.com./a?b#c https://example.com:443 wss://example.com https://kim:pw@example.com",
			"http://example.com ws://www.example.com",
			"https://api.example.com https://example.com:8443 http://example.com:443 https://example.com.evil.test https://example.com@evil.test https://myexample.com https://evil.test/example.com https://evil.test#@example.com https://www.www.example.com",
		},
		{"www.example.com", "www.example.com", "https://example.com https://www.example.com", "", "https://a.example.com"},
		{
			"*.example.com|https://*.Example.com/", "*.example.com", "https://example.com https://a.b.example.com", "http://a.example.com",
			"https://aexample.com https://a.example.com:444 https://com",
		},
		{"http://example.com:8080", "http://example.com:8080", "http://example.com:8080 ws://example.com:8080", "", "https://example.com:8080 http://example.com https://example.com"},
		{"example.com:8443", "example.com:8443", "https://example.com:8443", "", "http://example.com:8443 http://example.com"},
		{"bücher.example|BÜCHER.example|xn--bcher-kva.example|bu\u0308cher.example", "xn--bcher-kva.example", "https://bücher.example https://xn--bcher-kva.example", "", "https://bucher.example"},
		{"faß.example", "xn--fa-hia.example", "https://faß.example", "", "https://fass.example"},
		{"localhost:3000", "localhost:3000", "http://localhost:3000 https://localhost:3000 ws://localhost.:3000", "", "http://localhost:3001 http://127.0.0.1:3000 http://www.localhost:3000"},
		{"localhost", "localhost", "http://localhost https://localhost", "", "http://localhost:3000"},
		{"127.0.0.1:*", "127.0.0.1:*", "http://127.0.0.1 https://127.0.0.1:9", "", "http://127.0.0.2:9 http://localhost:9"},
		{"http://*.localhost:*", "http://*.localhost:*", "http://a.localhost:9 http://localhost", "", "https://a.localhost:9"},
		{"[::1]:3000|[0:0::1]:3000", "[::1]:3000", "http://[::1]:3000", "", "http://[::2]:3000"},
		{"192.0.2.7", "192.0.2.7", "https://192.0.2.7", "http://192.0.2.7", "https://192.0.2.70"},
	} {
		for spelling := range strings.SplitSeq(c.spellings, "|") {
			l := list(t, config.Site{Rule: spelling})
			for urls, want := range map[string]Match{c.allows: {Allowed: true, Rule: c.plain}, c.upgrades: {Allowed: true, Rule: c.plain, Upgrade: true}, c.refuses: {}} {
				for raw := range strings.FieldsSeq(urls) {
					got := l.Match(address(t, raw))
					if want.Reason = got.Reason; got != want || got.Reason == "" {
						t.Errorf("%q on %s: %+v", spelling, raw, got)
					}
				}
			}
		}
	}
	if new(List).Reachable(address(t, "https://example.com")).Allowed {
		t.Error("an empty list allows something")
	}
}

func TestBadEntriesShowWhatToWrite(t *testing.T) {
	for want, sites := range map[string][]config.Site{
		"anyone can have a name":    {{Rule: "*.co.uk"}, {Rule: "*.com"}, {Rule: "*.github.io"}, {Rule: "a.example", Assets: []string{"*.cloudfront.net"}}},
		"; write example.com":       {{Rule: "https://Example.com/bills"}, {Rule: "example.com/*"}, {Rule: "example.com?a=1"}, {Rule: "https://kim:hunter2@example.com"}},
		"write *.example.com":       {{Rule: ".example.com"}, {Rule: "*.example.com/a"}},
		"only stand at the start":   {{Rule: "*"}, {Rule: "*example.com"}, {Rule: "a.*.com"}},
		"only a loopback address":   {{Rule: "example.com:*"}},
		"an entry of its own":       {{Rule: "a.example, b.example"}},
		"only http and https":       {{Rule: "file:///etc"}},
		"four decimal numbers":      {{Rule: "0x7f.1"}, {Rule: "2130706433"}, {Rule: "127.0.0.01"}},
		"an address to listen on":   {{Rule: "0.0.0.0:3000"}},
		"no host name":              {{Rule: " "}},
		"a number from 1 to 65535":  {{Rule: "a.example:70000"}, {Rule: "a.example:-1"}},
		"write a method and a path": {{Rule: "a.example", Reads: []string{"/run"}}, {Rule: "a.example", Reads: []string{"POST run"}}},
		"the method must be one of": {{Rule: "a.example", Reads: []string{"PSOT /run"}}},
		"the name of a control":     {{Rule: "a.example", Safe: []string{"*"}}},
	} {
		for _, site := range sites {
			site.Line = 7
			_, err := New([]config.Site{site})
			if fault, ok := errors.AsType[*config.Error](err); !ok || fault.Line != 7 || !strings.Contains(fault.Message, want) || strings.Contains(fault.Message, "hunter2") {
				t.Errorf("%+v gave %v, want %q", site, err, want)
			}
		}
	}
}

func TestAnEntrysSettingsHoldForItsSiteAlone(t *testing.T) {
	l := list(t,
		config.Site{Rule: "bank.example", Assets: []string{"cdn.example"}, Safe: []string{"From date"}, Private: true},
		config.Site{Rule: "*.bank.example", Assets: []string{"fonts.example"}},
		config.Site{Rule: "shop.example"})
	bank, shop := address(t, "https://bank.example"), address(t, "https://shop.example")
	cdn, fonts := address(t, "https://cdn.example/a.js"), address(t, "https://fonts.example")
	for name, holds := range map[string]bool{
		"assets add up":                  l.Asset(bank, cdn).Allowed && l.Asset(bank, fonts).Allowed,
		"assets serve no other site":     !l.Asset(shop, cdn).Allowed && !l.Asset(cdn, cdn).Allowed,
		"a listed site serves any":       l.Asset(bank, shop).Allowed,
		"an asset host is not a site":    !l.Match(cdn).Allowed && l.Reachable(cdn).Allowed,
		"private stays with its entry":   l.Match(bank).Private && !l.Match(shop).Private && !l.Match(address(t, "https://a.bank.example")).Private,
		"safe ignores case and a colon":  l.Safe(bank, " FROM\u00a0date: *"),
		"safe is a whole name, one site": !l.Safe(bank, "From date and pay") && !l.Safe(shop, "From date") && !l.Safe(bank, ""),
	} {
		if !holds {
			t.Error("not so:", name)
		}
	}
}

func TestReads(t *testing.T) {
	l := list(t, config.Site{Rule: "b.example"},
		config.Site{Rule: "a.example", Reads: []string{"post /reports/run", "POST /bills/*/view", "POST /api?do=list", "WS /live", "POST /büro/[1]"}})
	for request, want := range map[string]bool{
		"POST https://a.example/reports/run?year=1": true, "POST https://a.example/reports/run/": true,
		"PUT https://a.example/reports/run": false, "POST https://b.example/reports/run": false,
		"POST https://a.example/reports/run/pay": false, "POST https://a.example/reports/runs": false,
		"POST https://a.example/bills/7/view": true, "POST https://a.example/bills/7/pay/view": false,
		"POST https://a.example/bills/%2e%2e/view": false, "POST https://a.example/bills/7%2Fpay/view": false,
		"POST https://a.example/bills/..;/view": false, "POST https://a.example/bills/7%252Fpay/view": false,
		"POST https://a.example/api?p=2&do=list": true, "POST https://a.example/api?do=list&do=pay": false,
		"POST https://a.example/api": false, "POST https://a.example/api?do=list&x=1;do=pay": false,
		"WS wss://a.example/live": true, "POST https://a.example/b%C3%BCro/[1]": true,
	} {
		method, raw, _ := strings.Cut(request, " ")
		if got := l.Reads(method, address(t, raw)); got != want {
			t.Errorf("%s: %v", request, got)
		}
	}
}

func TestSameSite(t *testing.T) {
	for pair, want := range map[string]bool{
		"https://a.example.co.uk wss://b.example.co.uk:8443": true, "https://a.co.uk https://b.co.uk": false,
		"https://a.github.io https://b.github.io": false, "http://127.0.0.1:1 ws://127.0.0.1:1": true,
		"http://127.0.0.1:1 http://127.0.0.1:2": false, "http://localhost:1 http://localhost:2": false,
		"http://192.0.2.1 http://198.0.2.1": false,
	} {
		first, second, _ := strings.Cut(pair, " ")
		if a, b := address(t, first), address(t, second); SameSite(a, b) != want || SameSite(b, a) != want {
			t.Errorf("%s: want %v", pair, want)
		}
	}
}

func BenchmarkMatch(b *testing.B) {
	for _, count := range []int{10, 10_000} {
		sites := make([]config.Site, count)
		for i := range sites {
			sites[i] = config.Site{Rule: fmt.Sprintf("*.site%d.example", i), Assets: []string{"cdn.example"}}
		}
		l := list(b, sites...)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				l.Reachable(address(b, "https://app.site7.example/bills?page=2"))
			}
		})
	}
}
