package config

import (
	"strings"
	"testing"
)

func TestInboxSettings(t *testing.T) {
	for inbox, want := range map[string]string{
		`{url: "https://belay.example:8443/"}`:                             "",
		`{url: "belay.example"}`:                                           "a scheme and host",
		`{url: "https://belay.example/inbox"}`:                             "with no path",
		`{url: "https://me@belay.example"}`:                                "a scheme and host",
		`{tls_cert: /etc/cert.pem}`:                                        "both tls_cert and tls_key",
		`{url: "http://belay.example", tls_cert: /a.pem, tls_key: /b.pem}`: "https://",
	} {
		_, err := Parse([]byte("inbox: " + inbox))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", inbox, err, want)
		}
	}
}
