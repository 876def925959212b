// Package mcpserver puts any MCP server behind belay. It trusts nothing that the server says of its
// own tools: only a person's mark makes one a read. It never repeats a call that may have arrived,
// and answers none of the server's own requests.
package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"belay/connectors"
	"belay/credentials"
	"belay/guard"
	"belay/internal/config"
)

// Type is "type: mcp".
var Type = connectors.Type{Name: "mcp", Title: "MCP server", Settings: settings{}, Parse: func(c config.Connection) (connectors.Setup, error) {
	var s settings
	if err := config.Decode(&c.Settings, &s); err != nil {
		return connectors.Setup{}, err
	}
	setup := connectors.Setup{Open: func(link connectors.Link) (connectors.Connector, error) {
		server := &Server{link: link, settings: s, turn: make(chan struct{}, 1)}
		server.life, server.end = context.WithCancel(context.Background())
		return server, nil
	}}
	for _, name := range s.Secrets {
		setup.Secrets = append(setup.Secrets, connectors.Secret{Name: name, Label: name})
	}
	if s.OAuth {
		setup.OAuth = s.oauth()
	}
	if s.ClientID != "" {
		setup.Secrets = []connectors.Secret{{Name: connectors.ClientSecret, Label: "Client secret", Optional: true}}
	}
	return setup, nil
}}

type settings struct {
	Command   []string          `yaml:"command" doc:"The program and its arguments, with no shell."`
	Dir       string            `yaml:"dir" config:"path" doc:"The program's working folder. Left out, it is the root."`
	Env       map[string]string `yaml:"env" doc:"Further variables for the program."`
	NoSandbox bool              `yaml:"no_sandbox" doc:"Start the program where it can see belay's home, as one that needs sudo or snap must be."`
	URL       string            `yaml:"url" doc:"A Streamable HTTP server: HTTPS, or HTTP on this machine. Redirects are not followed."`
	Headers   map[string]string `yaml:"headers" doc:"Further headers for that server."`
	Secrets   []string          `yaml:"secrets" doc:"Names of values in the vault: a program's variables, or a server's headers. One named token is sent as a bearer token."`
	Timeout   time.Duration     `yaml:"timeout" default:"5m" config:"positive" doc:"How long a call may take."`

	OAuth       bool     `yaml:"oauth" doc:"Connect by consent, in place of secrets."`
	ClientID    string   `yaml:"client_id" doc:"Your app's id, for a server that lets no app register itself."`
	Scopes      []string `yaml:"scopes" doc:"What to ask consent for, in place of what the server asks for."`
	RedirectURL string   `yaml:"redirect_url" doc:"Where the service sends you after consent. Left out, it is the inbox."`
}

// Validate checks that the settings are those of one kind of server.
func (s *settings) Validate() error {
	for _, name := range slices.Concat(s.Secrets, slices.Sorted(maps.Keys(s.Env)), slices.Sorted(maps.Keys(s.Headers))) {
		if name == "" || name != plainName(name) {
			return fmt.Errorf("%.12q… is no name of a variable or header: use letters, digits, - and _", name)
		}
	}
	if at := slices.IndexFunc(s.Secrets, credentials.IsLabel); at >= 0 {
		return fmt.Errorf("belay would not mask a secret called %q: write the name in capitals", s.Secrets[at])
	}
	for name := range s.Headers {
		if strings.EqualFold(name, "Authorization") {
			return errors.New("belay.yaml holds no secret: write `secrets: [token]` in place of the Authorization header, then connect")
		}
	}
	if err := s.validateOAuth(); err != nil {
		return err
	}
	switch {
	case (len(s.Command) == 0) == (s.URL == ""):
		return errors.New(`an mcp connection needs either "command" or "url"`)
	case s.URL == "" && len(s.Headers) > 0, s.URL != "" && (len(s.Env) > 0 || s.Dir != "" || s.NoSandbox):
		return errors.New(`"headers" goes with "url", and "env", "dir" and "no_sandbox" go with "command"`)
	case s.URL != "":
		return connectors.CheckURL("url", s.URL)
	case len(s.Command) == 1 && strings.Contains(s.Command[0], " ") && !strings.HasPrefix(s.Command[0], "/"):
		return fmt.Errorf(`"command" is a list of words, with no shell: write [%s]`, strings.Join(strings.Fields(s.Command[0]), ", "))
	}
	return nil
}

// Server is an open connection to one MCP server.
type Server struct {
	link     connectors.Link
	settings settings

	life    context.Context // ends with Close
	end     context.CancelFunc
	running sync.WaitGroup // the sessions

	turn    chan struct{} // held while what follows is in use
	session *session
	started secrets // what the last start was given
	failure error   // of the last start, if it failed
	retryAt time.Time
}

// Tools lists the server's tools, each with the effect that a person has marked.
func (s *Server) Tools(ctx context.Context) ([]guard.Tool, error) {
	marked, err := s.Marked(ctx)
	tools := make([]guard.Tool, len(marked))
	for i, tool := range marked {
		tools[i] = tool.Tool
	}
	return tools, err
}

// Check reaches the server, starting it if need be, and lists its tools afresh.
func (s *Server) Check(ctx context.Context) error {
	_, _, err := s.current(ctx, 0)
	return err
}

// Close stops the server, or leaves its session, and waits for that.
func (s *Server) Close() error {
	s.end()
	s.turn <- struct{}{} // a start that is under way has then been counted
	<-s.turn
	s.running.Wait()
	return nil
}
