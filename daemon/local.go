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
	if err := run.Serve(d.ctx, stream); err != nil {
		slog.Debug("an MCP connection ended", "run", run.Guard().ID(), "error", err)
	}
}

// Bridge joins a client's MCP stream to a new run in the daemon, or inside a sandbox to the
// surrounding run. It reports whether the client was the one to end it.
func Bridge(ctx context.Context, dir home.Dir, flags RunFlags, in io.Reader, out io.Writer, tell func(string)) (clientLeft bool, err error) {
	var stream *local.Conn
	if surrounding := sandbox.Surrounding(); surrounding != "" {
		stream, err = local.StreamAt(ctx, surrounding+"?"+flags.query().Encode())
	} else {
		stream, err = local.Stream(ctx, dir, "/mcp?"+flags.query().Encode())
	}
	if err != nil {
		return false, err
	}
	defer stream.Close()
	if stream.Notice != "" {
		tell(stream.Notice)
	}
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	left := make(chan struct{})
	go func() {
		_, _ = io.Copy(stream, in)
		close(left)
		_ = stream.CloseWrite()
	}()
	_, _ = io.Copy(out, stream)
	select {
	case <-left:
		return true, nil
	default:
		return ctx.Err() != nil, nil
	}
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
