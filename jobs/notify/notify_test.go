package notify

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"belay/credentials"
	"belay/internal/config"
	"belay/internal/egress"
)

func TestFormats(t *testing.T) {
	var header http.Header
	var body string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		if header, body = r.Header, string(data); r.URL.Path == "/moved" {
			http.Redirect(w, r, "/", http.StatusTemporaryRedirect)
		}
	}))
	defer server.Close()
	now := time.Unix(1800000000, 0).UTC()
	post := func(kind, secret string) error {
		return Post(t.Context(), (*egress.Route)(nil).Client(), config.Receiver{Type: kind, URL: config.Located{Text: server.URL}}, credentials.NewSecret(secret),
			Message{ID: "msg_1", Type: "card.waiting", Time: now, Text: "<!channel> waits.", Link: "https://inbox.example/a"}, now)
	}

	const key = "sixteen byte key"
	err := post("webhook", "whsec_"+base64.StdEncoding.EncodeToString([]byte(key)))
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte("msg_1.1800000000." + body))
	if err != nil || header.Get("Webhook-Signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) ||
		header.Get("Webhook-Id") != "msg_1" || header.Get("Webhook-Timestamp") != "1800000000" {
		t.Errorf("webhook: %v, %v", err, header)
	}
	if err := post("slack", server.URL); err != nil || !strings.Contains(body, `\u0026lt;!channel\u0026gt; waits. \u003chttps://inbox.example/a|`) {
		t.Errorf("slack: %v, %s", err, body)
	}
	if err := post("ntfy", "tk_1"); err != nil || header.Get("Click") != "https://inbox.example/a" || header.Get("Authorization") != "Bearer tk_1" {
		t.Errorf("ntfy: %v, %v", err, header)
	}
	if body = ""; post("webhook", "") == nil || body != "" {
		t.Error("a webhook went unsigned")
	}
	if err := post("slack", server.URL+"/moved"); err == nil || !strings.Contains(err.Error(), "307") {
		t.Errorf("redirect: %v", err)
	}
	server.Close()
	if err := post("slack", server.URL+"/T0/secret"); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("down: %v", err)
	}
}

func TestBadReceiversAreRefused(t *testing.T) {
	address := config.Located{Text: "https://hooks.example/a", Line: 2}
	for want, receiver := range map[string]config.Receiver{
		"is a secret": {Type: "slack", URL: address}, "https://": {Type: "ntfy"}, "type email": {Type: "email", Connection: config.Located{Text: "books", Line: 2}},
	} {
		if err := Check(receiver, map[string]config.Connection{"books": {Type: "quickbooks"}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for _, kind := range []string{"email", "slack", "webhook"} {
		if CheckSecret(config.Receiver{Type: kind}, credentials.NewSecret("short")) == nil {
			t.Errorf("%s took a bad secret", kind)
		}
	}
}
