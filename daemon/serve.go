package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"belay/guard"
	"belay/inbox"
	"belay/internal/config"
	"belay/internal/home"
	"belay/internal/local"
	"belay/internal/store"
	"belay/jobs"
)

// daemon is a running belay.
type daemon struct {
	*Core
	ctx     context.Context // ends when the daemon is to stop
	end     context.CancelCauseFunc
	workers sync.WaitGroup
	jobs    *jobs.Scheduler
	cards   chan guard.Card // on their way to notifications
}

// Serve runs a home's daemon until ctx ends or it is told to stop. ready gets the inbox's address.
func Serve(ctx context.Context, dir home.Dir, ready func(inboxURL string)) error {
	if _, err := LoadConfig(dir); err != nil {
		return err
	}
	unlock, err := local.Lock(dir)
	if err != nil {
		return err
	}
	defer unlock()
	var inForce *config.Config
	for {
		err := serveOnce(ctx, dir, &inForce, ready)
		if !errors.Is(err, store.ErrLost) {
			return err
		}
		slog.Warn("the database was deleted, replaced, restored or moved; starting again")
	}
}

// serveOnce starts with the configuration that was last in force, if any, so that losing the
// database is no way around an owner's press.
func serveOnce(ctx context.Context, dir home.Dir, inForce **config.Config, ready func(string)) (err error) {
	var stores *Stores
	if *inForce == nil {
		stores, err = Open(ctx, dir)
	} else {
		stores, err = OpenWith(ctx, dir, *inForce)
	}
	if err != nil {
		return err
	}
	defer func() {
		*inForce = stores.config()
		err = errors.Join(err, stores.Close())
	}()
	if err := CheckSetUp(ctx, dir, stores.DB); err != nil {
		return err
	}
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", stores.Config.Listen)
	if err != nil {
		return fmt.Errorf("%w; set another \"listen\" in %s", err, dir.Config())
	}
	defer listener.Close()

	d := &daemon{cards: make(chan guard.Card, maxUntoldCards)}
	d.ctx, d.end = context.WithCancelCause(ctx)
	defer d.end(nil)
	if d.Core, err = startCore(d.ctx, stores, inboxPorts(stores.Config, listener), d.onCard); err != nil {
		return err
	}
	defer d.stop()
	if err := d.Log.Enlist(d.ctx, d.Guard.Daemon(), d.Guard.Dead); err != nil {
		return err
	}
	return d.serve(listener, ready)
}

func (d *daemon) serve(listener net.Listener, ready func(string)) error {
	defer d.workers.Wait()
	defer d.end(nil)
	defer d.startJobs()()
	pages, err := inbox.New(inbox.Options{
		JobOptions: inbox.JobOptions{Jobs: d.jobs}, ConnectionOptions: inbox.ConnectionOptions{Registry: d.Registry},
		SignInOptions: inbox.SignInOptions{Door: d.Door},
		Guard:         d.Guard, Log: d.Log, Recorder: d.Recorder, DB: d.DB, Vault: d.Vault, Tools: d.Door.Tools, Tokens: d.Door.Tokens,
	})
	if err != nil {
		return err
	}
	defer pages.Close()
	d.followSettings()
	public := http.NewServeMux()
	public.Handle("/mcp", d.Door.Handler())
	public.Handle("/", pages)
	d.serveHTTP(listener, public, d.Config.Inbox)

	socket, err := local.Listen(d.ctx, d.Home)
	if err != nil {
		return err
	}
	d.serveHTTP(socket, d.localRoutes(pages), config.Inbox{})
	d.workers.Go(func() { d.Registry.Maintain(d.ctx) })
	ready(d.Config.InboxURL())

	select {
	case <-d.DB.Lost():
		return store.ErrLost
	case <-d.ctx.Done():
	}
	if cause := context.Cause(d.ctx); !errors.Is(cause, context.Canceled) {
		return cause
	}
	return nil
}

func (d *daemon) serveHTTP(listener net.Listener, handler http.Handler, secure config.Inbox) {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return d.ctx },
		ErrorLog:    slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	context.AfterFunc(d.ctx, func() { _ = server.Close() })
	d.workers.Go(func() {
		if secure.TLSCert != "" {
			d.end(server.ServeTLS(listener, secure.TLSCert, secure.TLSKey))
		} else {
			d.end(server.Serve(listener))
		}
	})
}

// inboxPorts lists the ports of this machine at which the inbox answers, by itself or behind a proxy.
func inboxPorts(cfg *config.Config, listener net.Listener) []int {
	ports := []int{listener.Addr().(*net.TCPAddr).Port}
	if public, err := url.Parse(cfg.InboxURL()); err == nil {
		if port, err := strconv.Atoi(public.Port()); err == nil {
			ports = append(ports, port)
		}
	}
	return ports
}
