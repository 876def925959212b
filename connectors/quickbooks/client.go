package quickbooks

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"belay/connectors"
	"belay/credentials"
)

const (
	maxReply     = 32 << 20
	readTimeout  = 30 * time.Second
	readTries    = 3
	longestPause = 5 * time.Minute
	// shortPause is the longest that a read waits out throttling before it tells the caller to.
	shortPause     = 5 * time.Second
	longestBackoff = 20 * time.Second
)

// connected stands for the company that is connected now. A change names its own, so that it cannot reach another.
const connected = ""

// apiCall is one request to a company.
type apiCall struct {
	realm       string
	path        string
	query       url.Values
	contentType string // of body; empty for a GET
	body        []byte
}

// get reads the value under key in a reply, and tries again a few times if that may help.
func get[T any](ctx context.Context, b *books, call apiCall, key string) (value T, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	for try := 0; ; try++ {
		body, err := b.send(ctx, call)
		if err == nil {
			value, err = unwrap[T](body, key)
		}
		if !mayPass(err) || try+1 == readTries || b.pause() > shortPause || !b.rest(ctx, try) {
			return value, err
		}
	}
}

// pause is how much longer QuickBooks wants to be left alone.
func (b *books) pause() time.Duration { return time.Until(time.UnixMilli(b.pausedUntil.Load())) }

// rest waits before another try, and reports whether ctx is still live.
func (b *books) rest(ctx context.Context, try int) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(max(b.pause(), min(b.pace.backoff<<min(try, 10), longestBackoff))):
		return true
	}
}

// send makes a request once, or twice if the first is refused for an expired token.
func (b *books) send(ctx context.Context, call apiCall) ([]byte, error) {
	if pause := b.pause(); pause > 0 {
		return nil, fmt.Errorf("%w: it is throttling requests, so try again in %s", errUnsent, (pause + time.Second).Truncate(time.Second))
	}
	secrets, err := b.link.Secrets(ctx, clientSecret, refreshToken, realmID)
	if err != nil {
		return nil, err
	}
	if call.realm = cmp.Or(call.realm, secrets[realmID].Reveal()); call.realm != secrets[realmID].Reveal() {
		return nil, fmt.Errorf("%s has been connected to another company meanwhile", b.link.Name)
	}
	var body []byte
	tokenErr := b.link.WithToken(ctx, func(token credentials.Secret) bool {
		body, err = b.exchange(ctx, call, token)
		f, refused := errors.AsType[*fault](err)
		return refused && !mayPass(err) && (f.status == http.StatusUnauthorized || f.has(codeBadToken))
	})
	if errors.Is(tokenErr, connectors.ErrNoToken) {
		tokenErr = fmt.Errorf("%w: %w", errUnsent, tokenErr)
	}
	err = cmp.Or(tokenErr, err)
	if f, answered := errors.AsType[*fault](err); answered && !f.barsAccess() && !errors.Is(err, errLost) {
		b.link.NoteResult(ctx, nil)
	} else {
		b.link.NoteResult(ctx, err)
	}
	return body, err
}

func (b *books) exchange(ctx context.Context, call apiCall, token credentials.Secret) ([]byte, error) {
	if err := b.slots.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("%w: %w", errUnsent, err)
	}
	defer b.slots.Release(1)
	ctx, cancel := context.WithTimeout(ctx, b.pace.request)
	defer cancel()
	var reached atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { reached.Store(true) }})
	request, err := b.newRequest(ctx, call, token)
	if err != nil {
		return nil, err
	}
	response, err := b.http.Do(request)
	switch {
	case err != nil && reached.Load():
		return nil, fmt.Errorf("%w: %w", errLost, errors.Unwrap(err))
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errUnsent, errors.Unwrap(err))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReply))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errLost, err)
	}
	err = inspect(response, body)
	b.note(ctx, request, response, err)
	return body, err
}

func (b *books) newRequest(ctx context.Context, call apiCall, token credentials.Secret) (*http.Request, error) {
	method, address := http.MethodGet, b.settings.APIURL+"/v3/company/"+url.PathEscape(call.realm)+"/"+call.path+"?minorversion=75"
	if call.contentType != "" {
		method = http.MethodPost
	}
	if len(call.query) > 0 {
		address += "&" + strings.ReplaceAll(call.query.Encode(), "+", "%20") // a + means a space only to some servers
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(call.body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token.Reveal())
	request.Header.Set("Accept", "application/json")
	if call.contentType != "" {
		request.Header.Set("Content-Type", call.contentType)
	}
	return request, nil
}

// note logs Intuit's id of a request, and starts the pause that throttling calls for.
func (b *books) note(ctx context.Context, request *http.Request, response *http.Response, err error) {
	level := slog.LevelDebug
	if err != nil || request.Method == http.MethodPost {
		level = slog.LevelInfo
	}
	slog.Log(ctx, level, "QuickBooks answered", "connection", b.link.Name, "method", request.Method, "path", request.URL.Path,
		"status", response.StatusCode, "intuit_tid", response.Header.Get("intuit_tid"))
	if f, ok := errors.AsType[*fault](err); ok && f.throttled() {
		pause := b.pace.throttled
		if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16); err == nil {
			pause = min(time.Duration(seconds)*time.Second, longestPause)
		}
		b.pausedUntil.Store(time.Now().Add(pause).UnixMilli())
	}
}
