// Package client calls belay's API as a signed-in person. It keeps its token in memory only,
// and ends the session when it is closed.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"belay/internal/plain"
)

// Error is the API's refusal of a call.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return plain.Visible(e.Message) }

// WrongCall reports whether the call itself was at fault, rather than who made it or when.
func (e *Error) WrongCall() bool {
	return e.Status == http.StatusBadRequest || e.Status == http.StatusUnprocessableEntity
}

// Client is one person's session.
type Client struct {
	http  http.Client
	base  string
	token string

	password string
}

// SignIn opens a session with the daemon at base.
func SignIn(ctx context.Context, transport http.RoundTripper, base, name, password string) (*Client, error) {
	c := &Client{base: strings.TrimSuffix(base, "/"), http: http.Client{
		Transport: transport,
		// A redirect would send the password on to another address.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	var reply struct{ Token string }
	if err := c.Do(ctx, http.MethodPost, "/api/login", map[string]string{"name": name, "password": password}, &reply); err != nil {
		return nil, err
	}
	c.token, c.password = reply.Token, password
	return c, nil
}

// Do sends in as JSON and decodes the reply into out. Either may be nil. A refusal is an *Error.
func (c *Client) Do(ctx context.Context, method, path string, in, out any) error {
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, &body)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return fmt.Errorf("reach the daemon: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		refusal := &Error{Status: response.StatusCode, Message: c.base + " answered " + response.Status}
		_ = json.NewDecoder(response.Body).Decode(refusal) // a proxy's error page leaves the status as the message
		return refusal
	}
	if out == nil {
		_, err = io.Copy(io.Discard, response.Body)
		return err
	}
	return json.NewDecoder(response.Body).Decode(out)
}

// SetPassword changes a person's password, which takes the caller's own again.
func (c *Client) SetPassword(ctx context.Context, name, password string) error {
	return c.Do(ctx, http.MethodPut, "/api/users/"+url.PathEscape(name)+"/password", map[string]string{"current": c.password, "password": password}, nil)
}

// Close signs out. If that fails, the token is still gone with the process.
func (c *Client) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	_ = c.Do(ctx, http.MethodPost, "/api/logout", nil, nil)
}
