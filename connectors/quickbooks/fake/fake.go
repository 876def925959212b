// Package fake is a QuickBooks Online company on loopback, for tests and the practice run. It follows
// what Intuit documents and users report, with a switch wherever the two leave room for doubt.
// It shares no code with the connector that it tests, and contacts nothing.
package fake

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// The app and the company that the server knows.
const (
	ClientID     = "practice-client"
	ClientSecret = "practice-client-secret"
	Realm        = "9130357842"
	CompanyName  = "Practice Company"
)

// Switches choose among behaviours that Intuit does not document. The zero value is the likelier one.
type Switches struct {
	OldRefreshTokenLives bool // for a day after its rotation, instead of dying at once
	ForgetsRequestIDs    bool // as soon as the first request ends
	ReplaysFailures      bool // a repeated request id gets the first fault, not a new try
	WaitsForFirstRequest bool // a repeat in flight gets the first reply, not fault 600
	UploadsOnce          bool // an upload honours its request id
	SendsRetryAfter      bool // with a 429
	FaultsUnder200       bool // validation faults have status 200, not 400
	RefusesSubCents      bool // instead of rounding them
	IgnoresCurrency      bool // a foreign currency is booked as the home one, not refused
	NamesKeepCase        bool // "Acme" and "ACME" can both exist
	InactiveNamesAreFree bool // an inactive vendor's name can be used again
	VoidsBills           bool // and expenses
	EscapesBackslash     bool // in a query, two stand for one
	PersonCancels        bool // on the consent page
}

// Request is one request that reached the server.
type Request struct {
	Route     string // "POST bill", "GET query", "POST token"
	RequestID string
	Query     string // the statement, for "GET query"
	Body      []byte
}

// Server is the company. It is safe for concurrent use.
type Server struct {
	URL string

	http *http.Server
	done chan struct{} // closed by Close
	late sync.WaitGroup

	latency atomic.Int64 // a time.Duration

	mu       sync.Mutex
	switches Switches
	skew     time.Duration
	books    books
	grants   grants
	replies  map[string]*reply // by request id
	mishaps  []*Mishap
	requests []Request
}

// Start serves a company with the accounts Checking, Company Card, Office Supplies, Travel and
// Utilities, and the vendor Larch Paper.
func Start() (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{URL: "http://" + listener.Addr().String(), done: make(chan struct{}), replies: map[string]*reply{}}
	s.books = newBooks(&s.switches)
	s.grants = newGrants()

	mux := http.NewServeMux()
	mux.HandleFunc("GET /connect/oauth2", s.consent)
	mux.HandleFunc("POST /oauth2/v1/tokens/bearer", s.route("token", s.token))
	mux.HandleFunc("POST /v2/oauth2/tokens/revoke", s.route("revoke", s.revoke))
	mux.HandleFunc("GET /v3/company/{realm}/{entity}", s.route("", s.read))
	mux.HandleFunc("GET /v3/company/{realm}/{entity}/{id}", s.route("", s.read))
	mux.HandleFunc("POST /v3/company/{realm}/{entity}", s.route("", s.write))
	s.http = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go s.http.Serve(listener) //nolint:errcheck // ends with Close
	return s, nil
}

// Close stops the server.
func (s *Server) Close() {
	close(s.done)
	_ = s.http.Close()
	s.late.Wait()
}

// Settings is this company's entry under "connections" in belay.yaml, on one line.
func (s *Server) Settings() string {
	return fmt.Sprintf(`{type: quickbooks, client_id: %s, api_url: "%s", token_url: "%[2]s/oauth2/v1/tokens/bearer"}`, ClientID, s.URL)
}

// Secrets grants access as a person's consent would, and returns the connection's secrets.
func (s *Server) Secrets() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return map[string]string{"client_secret": ClientSecret, "refresh_token": s.grants.grant(s.now()), "realm_id": Realm}
}

// Set changes the switches.
func (s *Server) Set(switches Switches) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.switches = switches
}

// SetLatency makes each answer take that long.
func (s *Server) SetLatency(latency time.Duration) { s.latency.Store(int64(latency)) }

// Advance moves the server's clock, by which tokens expire.
func (s *Server) Advance(by time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.skew += by
}

func (s *Server) now() time.Time { return time.Now().Add(s.skew) }

// Records returns the company's records of one entity, such as "Bill", oldest first.
func (s *Server) Records(entity string) []Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	records := make([]Record, len(s.books.records[entity]))
	for i, record := range s.books.records[entity] {
		records[i] = record.clone()
	}
	return records
}

// Add creates a record from its JSON as a bookkeeper would, and returns its id.
// It panics if QuickBooks would refuse it.
func (s *Server) Add(entity, body string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	record, fault := s.books.create(entity, parseRecord([]byte(body)), s.now())
	if fault != nil {
		panic("fake: " + fault.detail)
	}
	return record.Text("Id")
}

// Edit replaces fields of a record as a bookkeeper would, which makes its SyncToken stale.
// The entities "CompanyInfo" and "Preferences" have one record each, whose id is "1".
func (s *Server) Edit(entity, id, fields string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	record := s.books.find(entity, id)
	maps.Copy(record, parseRecord([]byte(fields)))
	record.touch()
}

// Requests returns what has reached a route, such as "POST bill", or everything for "".
func (s *Server) Requests(route string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool { return route != "" && r.Route != route })
}
