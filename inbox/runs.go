package inbox

import (
	"database/sql"
	"errors"
	"net/http"
	"slices"

	"belay/audit"
	"belay/audit/recording"
	"belay/guard"
	"belay/guard/cards"
)

type runQuery struct {
	Room  string `json:"room,omitempty" jsonschema:"a room's name, or - for runs without one"`
	Job   string `json:"job,omitempty"`
	State string `json:"state,omitempty"`
	After string `json:"after,omitempty" jsonschema:"the next of the page before"`
	Limit int    `json:"limit,omitempty"`
}

type runsReply struct {
	Runs []recording.Run `json:"runs"`
	Next string          `json:"next,omitempty"`
}

type runReply struct {
	recording.Run
	Steps []recording.Step `json:"steps"`
}

type onBody struct {
	On bool `json:"on"`
}

type runsView struct {
	runQuery
	runsReply
	Running []guard.RunInfo
	Older   string
}

func (s *Server) runRoutes() {
	s.page(guard.Member, "/runs", "runs", s.runsPage)
	s.page(guard.Member, "/runs/{id}", "run", s.runPage)
	s.handle(guard.Member, "GET /api/pictures/{id}", func(w http.ResponseWriter, r *request) error {
		picture, err := s.Recorder.JPEG(r.Context(), r.PathValue("id"))
		return sendPicture(w, picture, err)
	})
	s.handle(guard.Member, "GET /api/runs/{id}/file", s.serveRunFile)
	api(s, guard.Member, "GET /api/runs", "List runs, newest first", s.listRuns)
	api(s, guard.Member, "GET /api/runs/{id}", "Get a run with its steps", s.getRun)
	api(s, guard.Member, "POST /api/runs/{id}/stop", "Stop a run", func(r *request, _ none) (none, error) {
		return none{}, s.Guard.Stop(r.Context(), r.Person, r.PathValue("id"))
	})
	api(s, guard.Member, "PUT /api/runs/{id}/automatic", "Switch a live run between asking and automatic", func(r *request, in onBody) (none, error) {
		return none{}, s.Guard.SetAutomatic(r.Context(), r.Person, r.PathValue("id"), in.On)
	})
	api(s, guard.Owner, "DELETE /api/runs/{id}", "Delete an ended run's recording, and the values and pictures on its cards; its audit entries stay", s.deleteRun)
}

func (s *Server) listRuns(r *request, in runQuery) (runsReply, error) {
	filter := recording.RunFilter{Room: in.Room, Job: in.Job, State: in.State, Page: recording.Page{After: in.After, Limit: in.Limit}}
	runs, next, err := s.Recorder.Runs(r.Context(), filter)
	return runsReply{list(runs), next}, err
}

func (s *Server) getRun(r *request, _ none) (runReply, error) {
	run, err := s.Recorder.Run(r.Context(), r.PathValue("id"))
	if err != nil {
		return runReply{}, err
	}
	steps, err := s.Recorder.Steps(r.Context(), run.ID)
	return runReply{run, list(steps)}, err
}

func (s *Server) deleteRun(r *request, _ none) (none, error) {
	run, err := s.Recorder.Run(r.Context(), r.PathValue("id"))
	if err != nil {
		return none{}, err
	}
	if run.State == recording.Running {
		return none{}, refuse(http.StatusConflict, "this run has not ended: stop it first")
	}
	entry := audit.Entry{Event: "recording.deleted", Actor: r.Person.Name, Room: run.Room, Run: run.ID}
	deleteRecording := s.Recorder.Deletion(r.Context(), run.ID)
	defer s.Guard.Changed()
	return none{}, s.Log.Commit(r.Context(), func(tx *sql.Tx) error {
		if err := cards.Erase(r.Context(), tx, run.ID); err != nil {
			return err
		}
		return deleteRecording(tx)
	}, entry)
}

func (s *Server) runsPage(r *request) (view, error) {
	var query runQuery
	if err := r.decode(&query); err != nil {
		return view{}, err
	}
	page, listErr := s.listRuns(r, query)
	running, err := s.Guard.Runs(r.Context())
	page.Runs = slices.DeleteFunc(page.Runs, func(run recording.Run) bool { return findRun(running, run.ID) != nil })
	running = slices.DeleteFunc(running, func(run guard.RunInfo) bool {
		return query.Job != "" && run.Job != query.Job || query.Room != "" && run.Room != roomName(query.Room)
	})
	return view{Title: "Runs", Live: true, Data: runsView{query, page, running, r.linkAfter(page.Next)}}, errors.Join(listErr, err)
}

func findRun(running []guard.RunInfo, id string) *guard.RunInfo {
	if i := slices.IndexFunc(running, func(run guard.RunInfo) bool { return run.ID == id }); i >= 0 {
		return &running[i]
	}
	return nil
}

// linkAfter is this page's address with its filters, at the next part of its list. It is empty at the end.
func (r *request) linkAfter(cursor string) string {
	if cursor == "" {
		return ""
	}
	query := r.URL.Query()
	query.Set("after", cursor)
	return r.URL.Path + "?" + query.Encode()
}
