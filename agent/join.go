package agent

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"belay/guard"
	"belay/internal/local"
)

// serveJoin speaks MCP on the stream of a "belay mcp" inside the run's sandbox. The run outlives that stream.
// The command's flags cannot tighten a run that is under way, so one that the run does not meet is refused.
func (r *Run) serveJoin(w http.ResponseWriter, request *http.Request) {
	var missing string
	switch flags := request.URL.Query(); {
	case flags.Get("room") != "" && flags.Get("room") != r.guard.Room():
		missing = "--room " + flags.Get("room")
	case flags.Has("read_only") && !r.isReadOnly(request.Context()):
		missing = "--read-only"
	}
	if missing != "" {
		http.Error(w, fmt.Sprintf("inside belay run, belay mcp joins the surrounding run: give %s to belay run too", missing), http.StatusBadRequest)
		return
	}
	if stream, err := local.Accept(w); err == nil {
		defer stream.Close()
		_ = r.speak(r.guard.Context(), stream, func() {}) // the client sees its stream end
	}
}

func (r *Run) isReadOnly(ctx context.Context) bool {
	runs, _ := r.door.Guard.Runs(ctx) // those of this daemon need no database
	return slices.ContainsFunc(runs, func(run guard.RunInfo) bool { return run.ID == r.guard.ID() && run.ReadOnly })
}
