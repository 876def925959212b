package daemon

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"belay/agent"
	"belay/agent/devtools"
	"belay/browser"
	"belay/credentials"
	"belay/gateway"
	"belay/guard"
	"belay/internal/local"
	"belay/internal/sandbox"
	"belay/internal/workdir"
)

// scriptNews is one line from the daemon to "belay run".
type scriptNews struct {
	Text  string       `json:"text,omitempty"`  // for the terminal
	Error string       `json:"error,omitempty"` // the command must not start
	Start *scriptStart `json:"start,omitempty"` // it can
}

// scriptStart is what a command and its sandbox are made from, by the settings in force.
type scriptStart struct {
	Env               []string
	MCPURL            string
	Workspace         string
	Temp              string // where the daemon keeps its browsers' profiles
	Write, Read, Hide []string
	Ports             []int
}

// maxUntold is how many lines can wait for a terminal that is not taking them. Further ones are dropped.
const maxUntold = 256

// scriptRun is the daemon's side of one "belay run".
type scriptRun struct {
	*daemon
	run    *agent.Run
	news   chan scriptNews
	script atomic.Pointer[browser.Script]
	inner  chan []net.Listener // the ports of the command's sandbox
}

func (d *daemon) serveScript(w http.ResponseWriter, r *http.Request) {
	s := &scriptRun{daemon: d, news: make(chan scriptNews, maxUntold), inner: make(chan []net.Listener)}
	options := runOptions(r, "script")
	options.OnCard = func(card guard.Card) {
		s.tell(fmt.Sprintf("Waiting for approval: %s\n  %s", card.View.Title, d.Guard.Link(card.ID)))
	}
	signIns, err := d.signInPages(r.Context(), r.URL.Query()["sign_in"])
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var ok bool
	if s.run, ok = d.startRun(w, options); !ok {
		return
	}
	defer s.run.Close("failed")
	stream, err := local.Accept(w)
	if err != nil {
		return
	}
	defer stream.Close()

	d.workers.Go(func() { s.run.Guard().Close(s.hear(stream, !r.URL.Query().Has("no_sandbox"))) })
	served := make(chan scriptNews, 1)
	go func() { served <- s.serve(s.run.Guard().Context(), signIns) }()
	for out := json.NewEncoder(stream); ; {
		select {
		case line := <-s.news:
			_ = out.Encode(line)
		case last := <-served:
			for len(s.news) > 0 {
				_ = out.Encode(<-s.news)
			}
			if room, _ := d.Guard.Config().RoomNamed(options.Room); room.KeepCookies {
				s.run.Close("failed") // it has ended already; this waits until the next run can find its cookies
			}
			_ = out.Encode(last)
			return
		}
	}
}

// hear takes the ports of the command's sandbox, if it has one, and returns how the command ended.
func (s *scriptRun) hear(stream *local.Conn, confined bool) (state string) {
	if confined {
		listeners, err := sandbox.ReceiveListeners(stream.Socket())
		if err == nil && len(listeners) == 0 {
			return "failed" // no sandbox started
		}
		if err == nil {
			s.Recorder.MarkConfined(s.run.Guard().ID())
		}
		select {
		case s.inner <- listeners:
		case <-s.run.Guard().Context().Done():
			for _, listener := range listeners {
				_ = listener.Close()
			}
		}
	}
	state = "interrupted" // unless the command reports how it ended
	_ = json.NewDecoder(stream).Decode(&state)
	return state
}

func (s *scriptRun) tell(text string) {
	select {
	case s.news <- scriptNews{Text: s.Vault.Redact(text)}:
	default:
	}
}

// serve keeps the run's addresses open until it ends, and returns the last line for the command.
func (s *scriptRun) serve(ctx context.Context, signIns []signInPage) scriptNews {
	for _, page := range signIns {
		if err := s.signIn(ctx, page); err != nil {
			return scriptNews{Error: err.Error()}
		}
	}
	if err := s.open(ctx); err != nil {
		return scriptNews{Error: err.Error()}
	}
	if script := s.script.Load(); script != nil {
		return scriptNews{Text: strings.TrimSpace(script.Notes())}
	}
	return scriptNews{}
}

func (s *scriptRun) open(ctx context.Context) error {
	workspace, err := workdir.Open(s.Guard.Config().Workspace, string(s.Home))
	if err != nil {
		return err
	}
	defer workspace.Close()
	// Playwright and rod download to the temporary folder, and the browser can write only in the workspace.
	temp := "tmp-" + strings.ToLower(rand.Text()[:6])
	if err := workspace.Root().Mkdir(temp, 0o700); err != nil {
		return err
	}
	defer workspace.Root().RemoveAll(temp) //nolint:errcheck // only litter is left

	mcp, err := s.run.MCPURL()
	if err != nil {
		return err
	}
	endpoint, err := devtools.Listen(ctx, devtools.Options{Browser: s.handOver, Workspace: workspace, RedactJSON: s.Vault.RedactJSON, Tell: s.tell})
	if err != nil {
		return err
	}
	defer endpoint.Close()
	s.scriptPorts.Store(endpoint.Port(), nil)
	defer s.scriptPorts.Delete(endpoint.Port())
	ports, room := []int{endpoint.Port(), s.run.MCPPort()}, s.run.Guard().Room()
	way, err := gateway.ForRun(gateway.Options{Dialer: s.Dialer, Run: s.run.Guard(), RunPorts: ports, Tell: s.tell})
	if err != nil {
		return err
	}
	defer way.Close()
	settings, _ := s.Guard.Config().RoomNamed(room) // a room that is gone gives nothing
	s.news <- scriptNews{Start: &scriptStart{
		Env: []string{
			"BELAY_CDP_URL=" + endpoint.URL(), "BELAY_MCP_URL=" + mcp, "PLAYWRIGHT_MCP_CDP_ENDPOINT=" + endpoint.URL(),
			"TMPDIR=" + filepath.Join(workspace.Path(), temp),
		},
		MCPURL: mcp, Workspace: workspace.Path(), Temp: os.TempDir(), Write: settings.Programs.Write, Read: settings.Programs.Read,
		Hide: s.Guard.Config().KeyFiles(), Ports: slices.Concat(ports, gateway.LocalPorts(s.Guard.Rulebook().HostRules(room))),
	}}
	select {
	case listeners := <-s.inner:
		if i := slices.IndexFunc(listeners, func(l net.Listener) bool { return l.Addr().(*net.TCPAddr).Port == endpoint.Port() }); i >= 0 {
			endpoint.Serve(listeners[i]) // a script talks a great deal, so nothing relays it
			listeners = slices.Delete(listeners, i, i+1)
		}
		err = way.Serve(listeners)
	case <-ctx.Done():
	}
	<-ctx.Done()
	return err
}

func (s *scriptRun) handOver(ctx context.Context) (*browser.Script, error) {
	script, err := s.run.Browser().HandOver(ctx, s.tell)
	if err == nil {
		s.script.Store(script)
	}
	return script, err
}

// signInPage is a saved sign-in, and the page with its form.
type signInPage struct{ name, address string }

// signInPages reads each NAME or NAME=URL. Without an address it is the sign-in's first destination.
func (d *daemon) signInPages(ctx context.Context, flags []string) (pages []signInPage, err error) {
	for _, flag := range flags {
		name, address, _ := strings.Cut(flag, "=")
		saved, err := d.Vault.SignIn(ctx, name)
		if errors.Is(err, credentials.ErrNotFound) {
			return nil, fmt.Errorf("%w; `belay credentials list` shows those that are saved", err)
		} else if err != nil {
			return nil, err
		}
		origins := append(saved.Origins(), "")
		if address = cmp.Or(address, origins[0]); address == "" {
			return nil, fmt.Errorf("the sign-in %q has no destination yet; give its page, as in --sign-in %s=https://example.com/login", name, name)
		}
		pages = append(pages, signInPage{name, address})
	}
	return pages, nil
}

func (s *scriptRun) signIn(ctx context.Context, page signInPage) error {
	outcome := s.callToItsEnd(ctx, "browser_sign_in", map[string]string{"credential": page.name, "url": page.address})
	if outcome.Status == guard.Done && !strings.HasPrefix(outcome.Text, "Signed in") && outcome.Card != "" { // the card was only for opening the page
		outcome = s.callToItsEnd(ctx, "browser_sign_in", map[string]string{"credential": page.name})
	}
	if outcome.Status != guard.Done {
		first, _, _ := strings.Cut(outcome.Text, "\n")
		return fmt.Errorf("could not sign in as %s at %s: %s", page.name, page.address, strings.TrimPrefix(first, "Error: "))
	}
	return nil
}

func (s *scriptRun) callToItsEnd(ctx context.Context, tool string, args map[string]string) guard.Outcome {
	encoded, _ := json.Marshal(args)
	outcome := s.run.Call(ctx, tool, encoded)
	for outcome.Status == guard.Held && ctx.Err() == nil {
		outcome = s.run.Guard().Wait(ctx, outcome.Card)
	}
	return outcome
}
