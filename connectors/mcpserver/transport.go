package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/connectors"
	"belay/credentials"
	"belay/internal/sandbox"
)

const (
	stopGrace  = time.Second
	tailLength = 1000
	// bearerSecret is the secret that goes in the Authorization header.
	bearerSecret = "token"
)

// inherited are the only variables of belay's own environment that a server sees, beside those of the way out.
var inherited = []string{"HOME", "LANG", "PATH", "TMPDIR", "TZ", "USER"}

func (s *Server) environment(saved secrets) []string {
	env := []string{} // nil would mean all of belay's
	for _, name := range inherited {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	env = append(env, s.link.Route.Environment()...)
	for name, value := range s.settings.Env {
		env = append(env, name+"="+value)
	}
	for _, name := range s.settings.Secrets {
		env = append(env, name+"="+saved[name].Reveal())
	}
	return env
}

// commandLine starts the server where it cannot see belay's home.
func (s *Server) commandLine(ctx context.Context) (line []string, err error) {
	if line = slices.Clone(s.settings.Command); s.settings.NoSandbox {
		return line, nil
	}
	if strings.Contains(line[0], "/") && !filepath.IsAbs(line[0]) {
		line[0] = filepath.Join(cmp.Or(s.settings.Dir, "/"), line[0])
	}
	if line[0], err = exec.LookPath(line[0]); err != nil {
		return nil, err
	}
	if line, err = sandbox.Without(ctx, string(s.link.Home), line); err != nil {
		err = fmt.Errorf("%w\nWith no_sandbox: true on the connection, the server runs outside, where it can read belay's keys", err)
	}
	return line, err
}

// launch starts the server's process, in a group that ends with the session.
func (s *Server) launch(n *session) (mcp.Transport, error) {
	line, err := s.commandLine(n.life)
	if err != nil {
		return nil, fmt.Errorf("start the server of %s: %w", s.link.Name, err)
	}
	command := exec.CommandContext(n.life, line[0], line[1:]...)
	// Not the workspace: launchers such as npx obey the files around them, which an agent can write.
	command.Dir = cmp.Or(s.settings.Dir, "/")
	command.Env, command.Stderr, command.WaitDelay = s.environment(n.secrets), &n.stderr, stopGrace
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	command.Cancel = func() error {
		_ = stdin.Close()
		return syscall.Kill(-command.Process.Pid, syscall.SIGTERM)
	}
	stdout, itsStdout, err := os.Pipe() // StdoutPipe would drop a last reply that is still unread at the exit
	if err != nil {
		return nil, err
	}
	defer itsStdout.Close()
	command.Stdout = itsStdout
	if err := command.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("start the server of %s: %w", s.link.Name, err), stdout.Close())
	}
	if len(s.settings.Secrets) > 0 {
		s.link.NoteSecretUse(s.settings.Command[0])
	}
	exited := make(chan struct{})
	n.stderr.complete = exited
	s.running.Go(func() {
		_ = command.Wait()
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		close(exited)
	})
	return &mcp.IOTransport{Reader: stdout, Writer: stdin, MaxLineLength: maxMessage}, nil
}

// tail keeps the end of what a server writes to its standard error.
type tail struct {
	complete <-chan struct{} // nil if there is no process

	mu   sync.Mutex
	last []byte
}

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.last = append(t.last, data...); len(t.last) > tailLength {
		// Whole lines only: the redactor would not know the rest of a secret that was cut.
		_, rest, _ := strings.Cut(string(t.last[len(t.last)-tailLength:]), "\n")
		t.last = []byte(rest)
	}
	return len(data), nil
}

// String waits for the process to exit.
func (t *tail) String() string {
	if t.complete != nil {
		<-t.complete
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(t.last), ""))
}

// errDenied means that the server did not act on a request, for want of a token that it accepts.
var errDenied = errors.New("access denied")

// noToken is an errDenied whose cause is known.
type noToken struct{ error }

func (n noToken) Unwrap() error { return n.error }

func (noToken) Is(target error) bool { return target == errDenied }

// address reaches the server over HTTP. It follows no redirect, which would carry its secrets along.
func (s *Server) address(n *session) (mcp.Transport, error) {
	header := http.Header{}
	for name, value := range s.settings.Headers {
		header.Set(name, value)
	}
	for _, name := range s.settings.Secrets {
		if value := strings.TrimSpace(n.secrets[name].Reveal()); name == bearerSecret {
			header.Set("Authorization", "Bearer "+strings.TrimPrefix(value, "Bearer "))
		} else {
			header.Set(name, value)
		}
	}
	if len(s.settings.Secrets) > 0 || s.settings.OAuth {
		s.link.NoteSecretUse(s.account())
	}
	pool := s.link.Route.NewClient(func(transport *http.Transport) {
		transport.DialContext = (&net.Dialer{Timeout: listTimeout, Control: s.refuseOwnPorts}).DialContext
	})
	s.running.Go(func() {
		<-n.life.Done()
		pool.CloseIdleConnections()
	})
	client := &http.Client{Transport: signer{pool.Transport, header}, CheckRedirect: pool.CheckRedirect}
	if s.settings.OAuth {
		client.Transport = tokenBearer{client.Transport, s.link}
	}
	return &mcp.StreamableClientTransport{Endpoint: s.settings.URL, HTTPClient: client, MaxEventSize: maxMessage}, nil
}

func (s *Server) refuseOwnPorts(_, address string, _ syscall.RawConn) error {
	to, err := netip.ParseAddrPort(address)
	if local := to.Addr().Unmap().IsLoopback() || to.Addr().IsUnspecified(); err == nil && local && slices.Contains(s.link.OwnPorts(), int(to.Port())) {
		return errors.New("that is one of belay's own ports")
	}
	return err
}

// signer adds the connection's headers to each request, and bounds each reply that is no stream.
type signer struct {
	next   http.RoundTripper
	header http.Header
}

func (s signer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	maps.Copy(request.Header, s.header)
	response, err := s.next.RoundTrip(request)
	switch {
	case err != nil:
		return nil, err
	case response.StatusCode == http.StatusUnauthorized:
		return nil, errors.Join(errDenied, response.Body.Close())
	case response.StatusCode != http.StatusOK || !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream"):
		response.Body = http.MaxBytesReader(nil, response.Body, maxMessage)
	}
	return response, nil
}

// tokenBearer adds the access token to each request. One that is turned away with 401 was not acted
// on, so it goes once more with a new token.
type tokenBearer struct {
	next http.RoundTripper
	link connectors.Link
}

func (b tokenBearer) RoundTrip(request *http.Request) (response *http.Response, err error) {
	if request.Body != nil {
		defer request.Body.Close()
	}
	tokenErr := b.link.WithToken(request.Context(), func(token credentials.Secret) bool {
		signed := request.Clone(request.Context())
		signed.Header.Set("Authorization", "Bearer "+token.Reveal())
		if request.GetBody != nil {
			if signed.Body, err = request.GetBody(); err != nil {
				return false
			}
		}
		response, err = b.next.RoundTrip(signed) //nolint:bodyclose // it is returned
		return errors.Is(err, errDenied)
	})
	if tokenErr != nil {
		return nil, noToken{tokenErr}
	}
	return response, err
}
