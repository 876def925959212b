package daemon

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"belay/agent"
	"belay/guard"
	"belay/internal/home"
	"belay/internal/local"
	"belay/internal/sandbox"
)

// localRoutes are what commands can ask of the daemon on the home's socket.
// Only the API needs a password there, and only the API can decide.
func (d *daemon) localRoutes(api http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/api/", api)
	mux.Handle("GET /healthz", api)
	mux.HandleFunc("POST /jobs/{name}/run", d.serveJobRun)
	mux.HandleFunc("POST /mcp", d.serveMCP)
	mux.HandleFunc("POST /run", d.serveScript)
	mux.HandleFunc("POST /settings", func(http.ResponseWriter, *http.Request) { d.reloadSettings() })
	mux.HandleFunc("POST /stop", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusAccepted)
		_ = http.NewResponseController(w).Flush()
		d.end(nil)
	})
	return mux
}

// RunFlags are the flags with which a command tightens its run.
type RunFlags struct {
	Room       string
	ReadOnly   bool
	Unattended string
}

func (f RunFlags) query() url.Values {
	query := url.Values{"room": {f.Room}, "unattended": {f.Unattended}}
	if f.ReadOnly {
		query.Set("read_only", "true")
	}
	return query
}

// runOptions reads RunFlags from a command's request.
func runOptions(r *http.Request, door string) guard.RunOptions {
	query := r.URL.Query()
	return guard.RunOptions{Door: door, Room: query.Get("room"), ReadOnly: query.Has("read_only"), Unattended: query.Get("unattended")}
}

// startRun starts a command's run. If it cannot, the command has been told why.
func (d *daemon) startRun(w http.ResponseWriter, options guard.RunOptions) (*agent.Run, bool) {
	w.Header().Set(local.NoticeHeader, d.Guard.Problem())
	run, err := d.Door.Start(d.ctx, options)
	if err != nil {
		status := http.StatusServiceUnavailable
		if guard.CheckRun(d.Guard.Config(), options) != nil {
			status = http.StatusBadRequest
		}
		http.Error(w, err.Error()+"\n"+d.Guard.Problem(), status)
	}
	return run, err == nil
}

func (d *daemon) serveMCP(w http.ResponseWriter, r *http.Request) {
	run, ok := d.startRun(w, runOptions(r, "mcp"))
	if !ok {
		return
	}
	stream, err := local.Accept(w)
	if err != nil {
		run.Close("failed")
		return
	}
	defer stream.Close()
	if r.URL.Query().Has("again") {
		run.TellOfNewBrowser()
	}
	if err := run.Serve(d.ctx, stream); err != nil {
		slog.Debug("an MCP connection ended", "run", run.Guard().ID(), "error", err)
	}
}

// restartTime is how long a daemon that has just gone gets to come back by itself, as a service does,
// before a command starts one in its place.
const restartTime = 3 * time.Second

// Bridge joins a client's MCP stream to a new run in the daemon, and to another after each restart.
// Inside a sandbox it joins the surrounding run, and ends with that.
func Bridge(ctx context.Context, dir home.Dir, flags RunFlags, in io.Reader, out io.Writer, tell func(string)) error {
	bridge, query := agent.Bridge{Tell: tell}, flags.query().Encode()
	var first *local.Conn
	var err error
	if surrounding := sandbox.Surrounding(); surrounding != "" {
		first, err = local.StreamAt(ctx, surrounding+"?"+query)
	} else {
		first, err = local.Stream(ctx, dir, "/mcp?"+query)
		bridge.Reconnect = func(ctx context.Context) (agent.Stream, error) {
			for late := time.Now().Add(restartTime); !local.Running(ctx, dir) && time.Now().Before(late); {
				time.Sleep(20 * time.Millisecond)
			}
			return local.Stream(ctx, dir, "/mcp?again&"+query)
		}
	}
	if err != nil {
		return err
	}
	if first.Notice != "" {
		tell(first.Notice)
	}
	return bridge.Serve(ctx, first, in, out)
}

// Stop ends a home's daemon and waits until it has gone. It reports whether there was one.
func Stop(ctx context.Context, dir home.Dir) (bool, error) {
	if !local.Running(ctx, dir) {
		return false, nil
	}
	if err := local.Send(ctx, dir, http.MethodPost, "/stop"); err != nil {
		return true, err
	}
	for {
		if unlock, err := local.Lock(dir); err == nil {
			unlock()
			return true, nil
		}
		select {
		case <-ctx.Done():
			return true, ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}
