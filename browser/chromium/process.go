// Package chromium starts a throwaway Chromium and speaks DevTools to it over a pipe.
// It opens no port, downloads nothing, and never logs a message: messages carry typed passwords.
package chromium

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-rod/rod/lib/proto"
	"golang.org/x/text/language"
)

const launchTimeout = 60 * time.Second

// janitorScript waits for its input to end, which it does even when the daemon is killed, and then
// ends the browser's process group and removes its folder. A dying process may still write once.
const janitorScript = `trap '' HUP INT TERM; read -r _; kill -s KILL -- "-$1"; rm -rf "$2" || { sleep 1; rm -rf "$2"; }`

// Options say which browser to start and where its traffic goes.
type Options struct {
	Path string // Find's answer if empty

	// Proxy and SocketProxy are the wall's addresses on 127.0.0.1, for the web and for WebSockets.
	// Without a Proxy the browser reaches loopback and nothing else.
	Proxy, SocketProxy string
	// SPKI is the hash of the key with which the wall ends a WebSocket's TLS.
	SPKI string
	// Authorities are trusted for sites beside the browser's own.
	Authorities []*x509.Certificate

	Manner
}

// Process is a running browser.
type Process struct {
	conn *Conn
	dir  string
	pid  int
	stop func()
	done chan struct{}

	language  language.Tag
	hasWindow bool
}

// Launch starts a browser with no tab. ctx bounds only the start.
func Launch(ctx context.Context, o Options) (*Process, error) {
	var err error
	if o.Path == "" {
		if o.Path, err = FindFor(o.Manner); err != nil {
			return nil, err
		}
	}
	if err := o.checkDisplay(); err != nil {
		return nil, err
	}
	sweep()
	dir, err := newFolder(o)
	if err != nil {
		return nil, fmt.Errorf("make the browser's profile: %w", err)
	}
	output := &head{}
	cmd := exec.Command(o.Path, flags(o, dir)...)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = append(environment(dir), o.environment()...), output, time.Second
	p, err := start(cmd, dir)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", o.Path, err), os.RemoveAll(dir))
	}
	p.language, p.hasWindow = o.language(), o.Window

	ctx, cancel := context.WithTimeout(ctx, launchTimeout)
	defer cancel()
	if err := p.conn.Call(ctx, "", AllowCopying(""), nil); err != nil {
		p.Close()
		return nil, launchError(o.Path, err, string(output.data))
	}
	return p, nil
}

// AllowCopying lets the pages of a browser context write to the clipboard, as the full build does by itself
// and the headless shell does not. The empty context is the first.
func AllowCopying(context string) proto.Request {
	return proto.BrowserSetPermission{
		Permission: &proto.BrowserPermissionDescriptor{Name: "clipboard-write"}, Setting: proto.BrowserPermissionSettingGranted,
		BrowserContextID: proto.BrowserBrowserContextID(context),
	}
}

func start(cmd *exec.Cmd, dir string) (*Process, error) {
	commandsIn, commands, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer commandsIn.Close()
	replies, repliesOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, commands.Close())
	}
	defer repliesOut.Close()
	closePipes := func() error { return errors.Join(commands.Close(), replies.Close()) }

	cmd.ExtraFiles = []*os.File{commandsIn, repliesOut}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, closePipes())
	}
	cleanUp, err := startJanitor(cmd.Process.Pid, dir)
	if err != nil {
		return nil, errors.Join(err, closePipes(), cmd.Process.Kill(), cmd.Wait())
	}

	p := &Process{conn: newConn(replies, commands), dir: dir, pid: cmd.Process.Pid, done: make(chan struct{})}
	p.stop = sync.OnceFunc(func() { _ = replies.Close() })
	go func() {
		<-p.conn.done
		cleanUp()
		_, _ = commands.Close(), cmd.Wait() // it was killed, so its status says nothing
		p.stop()
		close(p.done)
	}()
	return p, nil
}

func startJanitor(group int, dir string) (cleanUp func(), err error) {
	cmd := exec.Command("/bin/sh", "-c", janitorScript, "belay-janitor", strconv.Itoa(group), dir)
	cmd.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lock, err := lockFolder(dir)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	cmd.ExtraFiles = []*os.File{lock} // the folder is in use for as long as its janitor lives
	leash, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return func() {
		_ = syscall.Kill(-group, syscall.SIGKILL) // even if someone has killed the janitor
		_, _ = leash.Close(), cmd.Wait()
	}, cmd.Start()
}

// Conn is the only way to drive the browser.
func (p *Process) Conn() *Conn { return p.conn }

// Dir is a private folder that goes when the browser does.
func (p *Process) Dir() string { return p.dir }

// Done is closed once the browser has ended, for any reason, and its folder is gone.
func (p *Process) Done() <-chan struct{} { return p.done }

// Close kills the browser and waits for Done. No page gets a last word. A handler must not call it.
func (p *Process) Close() {
	p.stop()
	<-p.done
}

func launchError(path string, err error, output string) error {
	output = strings.TrimSpace(output)
	if strings.Contains(strings.ToLower(output), "sandbox") {
		return fmt.Errorf("%s could not start its sandbox, and belay does not browse without one. "+
			"Install the chromium-sandbox package, or allow unprivileged user namespaces "+
			"(on Ubuntu, with an AppArmor profile for that program; in Docker, with a seccomp profile). It said:\n%s", path, output)
	}
	return fmt.Errorf("%s did not start: %w. Set BELAY_BROWSER to a Chromium that works. It said:\n%s", path, err, output)
}

// head keeps the start of what the browser prints, which explains a failed launch.
type head struct{ data []byte }

func (h *head) Write(data []byte) (int, error) {
	h.data = append(h.data, data[:min(len(data), 2000-len(h.data))]...)
	return len(data), nil
}

// HasWindow reports whether a person can see the browser's tabs.
func (p *Process) HasWindow() bool { return p.hasWindow }
