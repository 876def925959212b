// Package inbox is the person's door: web pages and the HTTP API. It is the only caller of
// "decide a card". It holds no policy, opens nothing to an agent's token, and shows no secret.
package inbox

import (
	"context"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"belay/agent"
	"belay/audit"
	"belay/audit/recording"
	"belay/credentials"
	"belay/documents"
	"belay/guard"
	"belay/inbox/people"
	"belay/internal/store"
)

// Options are the parts of the daemon that the inbox shows and steers.
type Options struct {
	DB       *store.DB
	Log      *audit.Log
	Recorder *recording.Recorder
	Guard    *guard.Guard
	Vault    *credentials.Vault
	Tokens   *agent.Tokens
	// Tools lists what a run in a room can call.
	Tools func(ctx context.Context, room string) []guard.Tool

	SignInOptions
	ConnectionOptions
	JobOptions
}

// Server serves the pages, /api, /metrics and /healthz.
type Server struct {
	Options
	team        *people.Team
	documents   *documents.Reader // draws the files on cards
	mux         *http.ServeMux
	crossOrigin http.CrossOriginProtection
	routes      []route
	started     time.Time
	pages       sync.Map // parsed templates, by name and time zone

	closing context.Context
	close   context.CancelFunc
	sockets sync.RWMutex // read-held by each live socket, so that Close can wait for them
}

// New returns the inbox. It reads nothing until the first request.
func New(o Options) (*Server, error) {
	s := &Server{Options: o, team: people.New(o.DB, o.Log, time.Now), mux: http.NewServeMux(), started: time.Now()}
	s.documents = documents.NewReader(filepath.Join(string(s.Door.Home), "cache"))
	s.closing, s.close = context.WithCancel(context.Background())

	s.handle(anyone, "GET /healthz", s.serveHealth)
	s.handle(anyone, "GET /static/{name}", serveStatic)
	for _, unknown := range []string{"/", "/api", "/api/"} {
		s.handle(guard.Member, unknown, func(http.ResponseWriter, *request) error { return errNoPage })
	}
	api(s, guard.Member, "GET /api/openapi.json", "This description", s.describeAPI)
	for _, declare := range []func(){
		s.sessionRoutes, s.liveRoutes, s.homeRoutes, s.approvalRoutes, s.grantRoutes, s.siteRoutes, s.roomRoutes, s.toolRoutes, s.ruleRoutes,
		s.teamRoutes, s.tokenRoutes, s.runRoutes, s.receiptRoutes, s.auditRoutes, s.metricsRoutes,
		s.signInRoutes, s.connectionRoutes, s.jobRoutes,
	} {
		declare()
	}
	return s, nil
}

// Close ends the pages' live sockets, which an http.Server's Shutdown leaves open.
func (s *Server) Close() {
	s.close()
	s.documents.Close()
	s.sockets.Lock()
	defer s.sockets.Unlock()
}

func (s *Server) serveHealth(w http.ResponseWriter, r *request) error {
	if s.DB.Check(r.Context()) != nil {
		http.Error(w, "the database cannot be used: run belay doctor", http.StatusServiceUnavailable)
		return nil //nolint:nilerr // a stranger is not told the cause
	}
	send(w, http.StatusOK, "text/plain", []byte("ok\n"))
	return nil
}
