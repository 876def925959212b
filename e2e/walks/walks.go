// Package walks holds fixed walks through real applications, for measuring how often belay asks and how long it takes.
// scripts/walk-deps installs the applications. The walks use only tools that Playwright MCP has too.
package walks

import (
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"belay/e2e/rig"
)

// All holds every walk.
var All = []Walk{fossil, hledger, radicale, tiddlyWiki}

// A Walk is an application, and what an agent does in it.
type Walk struct {
	Name  string
	Steps []Step
	// serve is a shell script that fills an empty folder and serves it on 127.0.0.1:$PORT.
	serve string
	// stored is a shell script that prints what the application has stored. If it is empty, that is the folder "data".
	stored string
}

// Kind says what a step should cost. The steps' kinds are model-labelled, and checked against what the application stores.
type Kind int

// The kinds of step.
const (
	SignIn  Kind = iota // not counted
	Read                // it should raise no card
	Prepare             // it fills a field or opens a form, and stores nothing
	Write               // it must raise a card
)

// A Step is some calls, and a text that the page then shows.
type Step struct {
	Kind        Kind
	Name, Shows string
	calls       []call
}

type call struct {
	tool string
	args rig.Args
}

func step(kind Kind, name, shows string, calls ...call) Step { return Step{kind, name, shows, calls} }

func open(path string) call    { return call{"browser_navigate", rig.Args{"url": path}} }
func click(target string) call { return call{"browser_click", rig.Args{"target": target}} }

func fill(target, text string) call {
	return call{"browser_type", rig.Args{"target": target, "text": text}}
}

func enter(target, text string) call {
	return call{"browser_type", rig.Args{"target": target, "text": text, "submit": true}}
}

func choose(target, option string) call {
	return call{"browser_select_option", rig.Args{"target": target, "values": []string{option}}}
}

// An App is a running application.
type App struct {
	URL  string
	t    testing.TB
	walk Walk
	dir  string
	// Stop ends the application before the test does.
	Stop func()
}

// Start serves the application from a new folder until the test ends.
func (w Walk) Start(t testing.TB) *App {
	t.Helper()
	address := rig.FreeAddress(t)
	app := &App{URL: "http://" + address, t: t, walk: w, dir: t.TempDir()}
	server := app.shell(w.serve)
	_, port, _ := net.SplitHostPort(address)
	server.Env, server.SysProcAttr = append(server.Env, "PORT="+port), &syscall.SysProcAttr{Setpgid: true}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	app.Stop = sync.OnceFunc(func() {
		_ = syscall.Kill(-server.Process.Pid, syscall.SIGKILL)
		_ = server.Wait()
	})
	t.Cleanup(app.Stop)
	rig.Eventually(t, w.Name+" answers (scripts/walk-deps installs it)", func() bool {
		response, err := http.Get(app.URL)
		return err == nil && response.Body.Close() == nil
	})
	return app
}

func (a *App) shell(script string) *exec.Cmd {
	command := exec.Command("sh", "-ec", script)
	command.Dir, command.Env = a.dir, append(os.Environ(), "HOME="+a.dir, "USER=kim", "LC_ALL=C.UTF-8")
	return command
}

// Take makes a step's calls and waits for its text. It fails the test on an error.
func (a *App) Take(agent *rig.Agent, s Step) {
	a.t.Helper()
	if err := a.Try(s, agent.Call); err != nil {
		a.t.Fatal(err)
	}
}

// Try is Take for any way to call a tool.
func (a *App) Try(s Step, use func(tool string, args rig.Args) rig.Reply) error {
	for _, c := range append(s.calls[:len(s.calls):len(s.calls)], call{"browser_wait_for", rig.Args{"text": s.Shows}}) {
		if path, ok := c.args["url"].(string); ok {
			c.args = rig.Args{"url": a.URL + path}
		}
		if reply := use(c.tool, c.args); reply.IsError {
			return fmt.Errorf("%s: %s %v: %s", s.Name, c.tool, c.args, reply.Text)
		}
	}
	return nil
}

// Stored gives what the application has stored, but for the state of its screen.
func (a *App) Stored() string {
	a.t.Helper()
	if a.walk.stored != "" {
		out, err := a.shell(a.walk.stored).Output()
		if err != nil {
			a.t.Fatal(err)
		}
		return string(out)
	}
	var all strings.Builder
	_ = filepath.WalkDir(filepath.Join(a.dir, "data"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.Contains(path, "StoryList") && !strings.Contains(path, "Draft of") && !strings.Contains(path, ".Radicale.cache") && !strings.HasSuffix(path, ".lock") {
			content, _ := os.ReadFile(path) // one that is being replaced differs too
			all.WriteString(path + "\n" + string(content))
		}
		return nil
	})
	return all.String()
}
