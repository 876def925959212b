package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"belay/browser/wall"
	"belay/guard"
	"belay/internal/home"
	"belay/internal/local"
	"belay/jobs"
)

const maxUntoldCards = 2048

// onCard can be called before the scheduler exists: the guard reports what a crash left as it starts.
func (d *daemon) onCard(card guard.Card) {
	select {
	case d.cards <- card:
	default:
	}
}

func (d *daemon) startJobs() (stop func()) {
	d.jobs = jobs.New(jobs.Options{
		Door: d.Door, Recorder: d.Recorder, Types: ConnectorTypes(), Cards: d.cards, Dialer: d.Dialer, Route: d.Route,
		OwnPorts: func() []int { return append(d.ownPorts(), wall.Ports()...) },
	})
	return d.jobs.Close
}

// jobNews is one line of the daemon's answer to "belay jobs run".
type jobNews struct {
	Notice string    `json:"notice,omitempty"`
	Run    *jobs.Run `json:"run,omitempty"` // once it has ended
}

// serveJobRun queues a run and reports on it until it ends. The run does not end with the request.
func (d *daemon) serveJobRun(w http.ResponseWriter, r *http.Request) {
	id, added, err := d.jobs.RunNow(r.Context(), "command line", r.PathValue("name"), false)
	if err != nil {
		status := http.StatusServiceUnavailable
		if errors.Is(err, guard.ErrNotFound) {
			status = http.StatusBadRequest
		}
		http.Error(w, strings.TrimSpace(err.Error()+"\n"+d.Guard.Problem()), status)
		return
	}
	stream, err := local.Accept(w)
	if err != nil {
		return
	}
	defer stream.Close()
	tell := func(news jobNews) { _ = json.NewEncoder(stream).Encode(news) } // the command may have left
	tell(jobNews{Notice: d.Guard.Problem()})
	if !added {
		tell(jobNews{Notice: "The job is already under way. Waiting for that run."})
	}
	run, err := d.jobs.Follow(d.ctx, id, func(doing string) { tell(jobNews{Notice: doing}) })
	for err == nil && run.Follows != "" { // that one took only the rows that were answered
		if id, _, err = d.jobs.RunNow(d.ctx, "command line", run.Job, false); err == nil {
			run, err = d.jobs.Follow(d.ctx, id, func(doing string) { tell(jobNews{Notice: doing}) })
		}
	}
	if err == nil {
		tell(jobNews{Run: &run})
	}
}

// RunJob has a home's daemon run a job, and waits until it ends. notice is told how it is getting on.
func RunJob(ctx context.Context, dir home.Dir, name string, notice func(string)) (jobs.Run, error) {
	stream, err := local.Stream(ctx, dir, "/jobs/"+url.PathEscape(name)+"/run")
	if err != nil {
		return jobs.Run{}, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	for lines := json.NewDecoder(stream); ; {
		var news jobNews
		switch err := lines.Decode(&news); {
		case ctx.Err() != nil:
			return jobs.Run{}, fmt.Errorf("no longer waiting, but the run goes on: `belay jobs stop %s` ends it", name)
		case err != nil:
			return jobs.Run{}, fmt.Errorf("the daemon ended before the run did: `belay jobs history %s` shows what became of it", name)
		case news.Run != nil:
			return *news.Run, nil
		case news.Notice != "":
			notice(news.Notice)
		}
	}
}
