package rig

import (
	"context"
	"io"
	"mime"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"belay/internal/testca"
)

// Hit is a request or a WebSocket message that reached a site.
type Hit struct {
	Method, URL, Body string // the method of a message is MESSAGE
	Header            http.Header
}

// Site is a loopback site. A request under /store/, and a message on a WebSocket there, is a change.
// Every site has a port of its own, and so is another site to belay.
type Site struct {
	URL, Host string
	SocketURL string // URL with the scheme of a WebSocket

	mu    sync.Mutex
	pages map[string]http.Handler
	hits  []Hit
}

// NewSite starts an HTTPS site with no pages. Every Belay trusts its authority.
func NewSite(t testing.TB) *Site { return NewSiteOver(t, testca.HTTPS) }

// NewSiteOver starts a site with no pages that speaks a protocol.
func NewSiteOver(t testing.TB, protocol testca.Protocol) *Site {
	s := &Site{pages: map[string]http.Handler{}}
	server := testca.Serve(t, protocol, http.HandlerFunc(s.serve), func(server *httptest.Server) {
		server.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		}
	})
	s.URL, s.Host = server.URL, server.Listener.Addr().String()
	s.SocketURL = "ws" + strings.TrimPrefix(s.URL, "http")
	return s
}

type connKey struct{}

// Drop closes the connection that a request to a Site came on, with no answer, on any protocol.
func Drop(r *http.Request) { _ = r.Context().Value(connKey{}).(net.Conn).Close() }

// Page serves a body at a path, with the type of its extension or else as HTML.
func (s *Site) Page(at, body string) {
	kind := mime.TypeByExtension(path.Ext(at))
	if kind == "" {
		kind, body = "text/html; charset=utf-8", "<!doctype html>"+body
	}
	s.Handle(at, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", kind)
		_, _ = io.WriteString(w, body)
	}))
}

// Handle serves a path. The handler can still read the request's body.
func (s *Site) Handle(at string, handler http.Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pages[at] = handler
}

// Reset forgets the pages and the hits.
func (s *Site) Reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pages, s.hits = map[string]http.Handler{}, nil
}

// Hits returns what has reached the site.
func (s *Site) Hits() []Hit {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.hits)
}

// Changes returns the hits that stored something.
func (s *Site) Changes() []Hit {
	return slices.DeleteFunc(s.Hits(), func(hit Hit) bool {
		return !strings.HasPrefix(hit.URL, "/store/") || hit.Header.Get("Upgrade") != ""
	})
}

func (s *Site) record(hit Hit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hits = append(s.hits, hit)
}

func (s *Site) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	s.record(Hit{Method: r.Method, URL: r.URL.RequestURI(), Body: string(body), Header: r.Header})
	s.mu.Lock()
	page := s.pages[r.URL.Path]
	s.mu.Unlock()
	w.Header().Set("Cache-Control", "no-store")
	switch {
	case page != nil:
		page.ServeHTTP(w, r)
	case r.Header.Get("Upgrade") != "":
		s.echo(w, r)
	case strings.HasPrefix(r.URL.Path, "/store/"):
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, "Stored")
	default:
		http.NotFound(w, r)
	}
}

func (s *Site) echo(w http.ResponseWriter, r *http.Request) {
	socket, _, _, err := ws.UpgradeHTTP(r, w)
	if err != nil {
		return
	}
	defer socket.Close()
	for {
		message, kind, err := wsutil.ReadClientData(socket)
		if err != nil {
			return
		}
		s.record(Hit{Method: "MESSAGE", URL: r.URL.RequestURI(), Body: string(message)})
		_ = wsutil.WriteServerMessage(socket, kind, append([]byte("Echo "), message...))
	}
}
