package allowlist

import (
	"errors"
	"net/url"
	"strings"
	"testing"

	"belay/internal/config"
)

func TestParseURL(t *testing.T) {
	for raw, want := range map[string]string{
		"HTTPS://Example.COM.:443":         "https://example.com/",
		"http://a@b:c@example.com:08080?q": "http://example.com:8080/?q",
		"wss://[2001:DB8:0::1]/100%#top":   "wss://[2001:db8::1]/100%#top",
		"http://my_host.example:/a\\b":     "http://my_host.example/a\\b",
	} {
		if got := address(t, " "+raw+" \n").String(); got != want {
			t.Errorf("%q is %q, want %q", raw, got, want)
		}
	}
	for _, raw := range []string{
		"", "example.com", "localhost:3000", "http:example.com", "http:/example.com", "http:///example.com", `http:\\example.com`,
		`https://listed.example\@evil.test`, "https://listed.example\t.evil.test", "https://listed%2eexample", "https://listed。example",
		"https://ｌisted.example", "https://lis\u00adted.example", "https://STRAẞE.example", "https://a..example", "https://.",
		"http://127.1", "http://0177.0.0.1", "http://a.0x", "http://[::ffff:127.0.0.1]", "http://[fe80::1%25eth0]", "http://[::1", "http://::1",
		"http://a.example:0", "http://a.example:+80", "https://" + strings.Repeat("a.", 200) + "example",
	} {
		if a, err := ParseURL(raw); err == nil || errors.Is(err, ErrScheme) {
			t.Errorf("%q gave %v, %v", raw, a, err)
		}
	}
	for _, raw := range []string{"file:///etc/passwd", "chrome://version", "JavaScript:alert(1)", "about:blank", "view-source:https://a.example", "blob:https://a.example/1"} {
		if _, err := ParseURL(raw); !errors.Is(err, ErrScheme) {
			t.Errorf("%q gave %v", raw, err)
		}
	}
}

func FuzzParseURL(f *testing.F) {
	for _, seed := range []string{"https://kim@Bücher.example.:8443/a?b#c", "ws://[::1]", "http://127.0.0.1", "*.example.com", "localhost:*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		_, _ = New([]config.Site{{Rule: raw}, {Rule: "a.example", Reads: []string{raw}}})
		a, err := ParseURL(raw)
		if err != nil {
			return
		}
		if again, err := ParseURL(a.String()); err != nil || again.HostPort() != a.HostPort() || again.Scheme != a.Scheme {
			t.Errorf("%q is %q, which is %q, %v", raw, a, again, err)
		}
		if standard, err := url.Parse(a.Origin()); err != nil || standard.Hostname() != a.Host {
			t.Errorf("net/url reads %q as %v, %v", a.Origin(), standard, err)
		}
		if ip, _ := a.IP(); !ip.IsUnspecified() {
			if m := list(t, config.Site{Rule: a.Rule()}).Match(a); !m.Allowed || m.Upgrade {
				t.Errorf("the rule %q does not allow %q", a.Rule(), raw)
			}
		}
	})
}
