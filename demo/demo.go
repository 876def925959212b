// Package demo is the practice run: the real daemon in a scratch home, a practice billing site,
// a stand-in for QuickBooks and a scripted agent. It never touches the user's own home, and uses
// belay only as a user could.
package demo

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"belay/connectors/quickbooks/fake"
	"belay/internal/home"
	"belay/internal/local"
	"belay/internal/practice"
)

// stage is everything that the practice run sets up.
type stage struct {
	out      io.Writer
	attended bool
	binary   string
	home     home.Dir
	inbox    string
	password string
	site     *practice.Site
	books    *fake.Server
}

// Run plays the practice run with this program as belay. Unless it is attended, nobody is asked.
func Run(ctx context.Context, out io.Writer, attended bool) (err error) {
	s := &stage{out: out, attended: attended, password: strings.ToLower(rand.Text()[:16])}
	if s.binary, err = os.Executable(); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "belay-practice-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if s.site, err = practice.Start(false); err != nil {
		return err
	}
	defer s.site.Close()
	if s.books, err = fake.Start(); err != nil {
		return err
	}
	defer s.books.Close()
	if err := s.setUpHome(ctx, scratch); err != nil {
		return err
	}
	stop, err := s.serve(ctx)
	if err != nil {
		return err
	}
	defer stop()
	if err := s.connectBooks(ctx); err != nil {
		return err
	}
	return s.play(ctx)
}

func (s *stage) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.binary, args...)
	cmd.Env = append(os.Environ(), "BELAY_HOME="+string(s.home), "BELAY_KEYCHAIN=off", "BELAY_VAULT_KEY=")
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

func (s *stage) setUpHome(ctx context.Context, scratch string) error {
	probe, err := (&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	_ = probe.Close()
	s.home, s.inbox = home.Dir(filepath.Join(scratch, "home")), "http://"+probe.Addr().String()
	if err := os.Mkdir(string(s.home), 0o700); err != nil {
		return err
	}
	config := fmt.Sprintf("listen: %s\nworkspace: %q\napprovals: {wait: 1s}\nsites: [%q]\nconnections:\n  books: %s\n",
		probe.Addr(), filepath.Join(scratch, "workspace"), s.site.URL, s.books.Settings())
	if err := home.WriteFile(s.home.Config(), []byte(config)); err != nil {
		return err
	}
	setUp := s.command(ctx, "init", "--password-stdin")
	setUp.Stdin = strings.NewReader(s.password + "\n")
	return setUp.Run()
}

func (s *stage) serve(ctx context.Context) (stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	var log strings.Builder
	daemon := s.command(ctx, "serve")
	daemon.Stderr = &log
	if err := daemon.Start(); err != nil {
		cancel()
		return nil, err
	}
	exited := make(chan error, 1)
	go func() { exited <- daemon.Wait() }()
	for !local.Running(ctx, s.home) {
		select {
		case err := <-exited:
			cancel()
			return nil, fmt.Errorf("the daemon did not start: %w\n%s", err, &log)
		case <-time.After(10 * time.Millisecond):
		}
	}
	return func() { cancel(); <-exited }, nil
}

// connectBooks gives the stand-in's secrets to belay, as an owner would through the API.
func (s *stage) connectBooks(ctx context.Context) error {
	var session struct{ Token string }
	if err := s.api(ctx, "", http.MethodPost, "/api/login", map[string]string{"name": "owner", "password": s.password}, &session); err != nil {
		return err
	}
	return s.api(ctx, session.Token, http.MethodPut, "/api/connections/books/secret", s.books.Secrets(), nil)
}

func (s *stage) api(ctx context.Context, token, method, path string, body map[string]string, into any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, s.inbox+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s", method, path, response.Status)
	}
	if into == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(into)
}
