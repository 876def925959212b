// Package notify tells a receiver that something needs a person. A message holds a link and names
// from belay.yaml: no value, no text from a page or an agent, and nothing that could approve.
package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"belay/credentials"
	"belay/internal/config"
	"belay/jobs/internal/endpoint"
)

// What a receiver can be told of.
const (
	Card    = "card"
	Failure = "failure"
)

// Message is one notification, and the body of a webhook.
type Message struct {
	ID   string    `json:"id"` // the same for each attempt
	Type string    `json:"type"`
	Time time.Time `json:"timestamp"`
	Text string    `json:"text"`
	Link string    `json:"link"`
	Job  string    `json:"job,omitempty"`
	Room string    `json:"room,omitempty"`
}

// Check checks an entry of "notify". Its errors carry their line.
func Check(r config.Receiver, connections map[string]config.Connection) error {
	switch {
	case r.Type == "email" && (connections[r.Connection.Text].Type != "email" || r.URL.Line != 0):
		return config.Errorf(max(r.Line, r.Connection.Line), `an email notification needs "connection", naming a connection of the type email, and no "url"`)
	case r.Type != "email" && r.Connection.Line != 0:
		return config.Errorf(r.Connection.Line, `"connection" goes only with the type email`)
	case r.Type == "slack" && r.URL.Line != 0:
		return config.Errorf(r.URL.Line, "a Slack webhook's address is a secret: remove it here, and save it with `belay jobs secret`")
	case r.Type == "webhook" || r.Type == "ntfy":
		if _, err := endpoint.Parse(r.URL.Text); err != nil {
			return config.Errorf(max(r.Line, r.URL.Line), `"url" %v`, err)
		}
	}
	return nil
}

// CheckSecret says why a secret cannot be a receiver's.
func CheckSecret(r config.Receiver, secret credentials.Secret) error {
	switch r.Type {
	case "email":
		return errors.New("an email notification uses its connection's password, and has no secret of its own")
	case "slack":
		if _, err := endpoint.Parse(secret.Reveal()); err != nil {
			return fmt.Errorf("the secret of a Slack notification is its webhook, which %w", err)
		}
	case "webhook":
		if len(signingKey(secret)) < 16 {
			return errors.New("a signing secret needs 16 bytes or more: make one with `echo whsec_$(openssl rand -base64 32)`")
		}
	}
	return nil
}

// Post sends a message to a webhook, Slack or ntfy.
func Post(ctx context.Context, client *http.Client, r config.Receiver, secret credentials.Secret, m Message, now time.Time) error {
	if secret.IsZero() && r.Type != "ntfy" {
		return errors.New("it has no secret yet: save one with `belay jobs secret`")
	}
	address, header := strings.TrimSpace(r.URL.Text), http.Header{"Content-Type": {"application/json"}}
	var body []byte
	switch r.Type {
	case "slack":
		address, body = secret.Reveal(), slack(m)
	case "ntfy":
		body, header = ntfy(m, secret)
	default:
		body, _ = json.Marshal(m) // cannot fail
		sign(header, secret, m.ID, now, body)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("its address is not valid")
	}
	request.Header = header
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // without the address, which may be the secret
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}

func slack(m Message) []byte {
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	body, _ := json.Marshal(map[string]any{"text": escape(m.Text) + " <" + escape(m.Link) + "|Open belay>", "unfurl_links": false}) // cannot fail
	return body
}

func ntfy(m Message, token credentials.Secret) ([]byte, http.Header) {
	header := http.Header{"Content-Type": {"text/plain; charset=utf-8"}, "Title": {"belay"}, "Click": {mime.QEncoding.Encode("utf-8", m.Link)}}
	if !token.IsZero() {
		header.Set("Authorization", "Bearer "+token.Reveal())
	}
	return []byte(m.Text + "\n" + m.Link), header
}

// sign follows Standard Webhooks, for which most languages have a checking library.
func sign(header http.Header, secret credentials.Secret, id string, now time.Time, body []byte) {
	stamp := strconv.FormatInt(now.Unix(), 10)
	mac := hmac.New(sha256.New, signingKey(secret))
	fmt.Fprintf(mac, "%s.%s.%s", id, stamp, body)
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", stamp)
	header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
}

func signingKey(secret credentials.Secret) []byte {
	encoded, standard := strings.CutPrefix(secret.Reveal(), "whsec_")
	if !standard {
		return []byte(encoded)
	}
	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil
	}
	return key
}
