package inbox

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"belay/credentials"
	"belay/guard"
	"belay/jobs"
)

// JobOptions is what the pages for jobs need.
type JobOptions struct {
	Jobs *jobs.Scheduler
}

type jobsReply struct {
	Jobs []jobs.Job `json:"jobs"`
}

type historyQuery struct {
	After string `json:"after,omitempty" jsonschema:"the next of the page before"`
}

type jobReply struct {
	jobs.Job
	Runs []jobs.Run `json:"runs"`
	Next string     `json:"next,omitempty"`
}

type queuedReply struct {
	ID    string `json:"id"`
	Added bool   `json:"added" jsonschema:"false if the job already had this run under way"`
}

type jobSecretsReply struct {
	Secrets []jobs.Secret `json:"secrets"`
}

type jobSecretBody struct {
	Value credentials.Secret `json:"value"`
}

type receiversReply struct {
	Receivers []jobs.Receiver `json:"receivers"`
}

func (s *Server) jobRoutes() {
	s.page(guard.Member, "/jobs", "jobs", s.jobsPage)
	s.page(guard.Member, "/jobs/{name}", "job", s.jobPage)
	api(s, guard.Member, "GET /api/jobs", "List the jobs, each with its next start and latest run", func(r *request, _ none) (jobsReply, error) {
		list, err := s.Jobs.Jobs(r.Context())
		return jobsReply{list}, err
	})
	api(s, guard.Member, "GET /api/jobs/{name}", "Get a job with its runs, newest first", s.getJob)
	api(s, guard.Member, "GET /api/job-runs/{id}", "Get one run of a job", func(r *request, _ none) (jobs.Run, error) {
		return s.Jobs.Run(r.Context(), r.PathValue("id"))
	})
	api(s, guard.Member, "POST /api/jobs/{name}/run", "Queue an attended run of a job", func(r *request, _ none) (queuedReply, error) {
		id, added, err := s.Jobs.RunNow(r.Context(), r.Person.Name, r.PathValue("name"), true)
		return queuedReply{id, added}, err
	})
	api(s, guard.Member, "POST /api/jobs/{name}/stop", "Stop a job's run", func(r *request, _ none) (none, error) {
		return none{}, s.Jobs.Stop(r.Context(), r.Person.Name, r.PathValue("name"))
	})
	api(s, guard.Member, "POST /api/jobs/{name}/pause", "Pause a job's schedule", func(r *request, _ none) (none, error) {
		return none{}, s.Jobs.SetPaused(r.Context(), r.Person.Name, r.PathValue("name"), true)
	})
	api(s, guard.Member, "POST /api/jobs/{name}/resume", "Resume a job's schedule", func(r *request, _ none) (none, error) {
		return none{}, s.Jobs.SetPaused(r.Context(), r.Person.Name, r.PathValue("name"), false)
	})
	s.page(guard.Member, "/runs/{id}/job", "run-job", func(r *request) (view, error) {
		job, err := s.jobFromRun(r, none{})
		if errors.Is(err, guard.ErrInvalid) {
			job.Problem, err = err.Error(), nil
		}
		return view{Title: "Make it a job", Data: job}, err
	})
	api(s, guard.Member, "GET /api/runs/{id}/job", "Write a steps job that repeats a recorded run", s.jobFromRun)
	s.jobRowRoutes()
	s.reviewRoutes()
	s.jobSettingRoutes()
}

func (s *Server) jobSettingRoutes() {
	api(s, guard.Member, "GET /api/job-secrets", "List the secrets that jobs, models and notifications call for", func(r *request, _ none) (jobSecretsReply, error) {
		secrets, err := s.Jobs.Secrets(r.Context())
		return jobSecretsReply{secrets}, err
	})
	api(s, guard.Owner, "PUT /api/job-secrets/{name}", "Save one of those secrets", func(r *request, in jobSecretBody) (none, error) {
		return none{}, s.Jobs.SetSecret(r.Context(), r.Person.Name, r.PathValue("name"), in.Value)
	})
	api(s, guard.Owner, "DELETE /api/job-secrets/{name}", "Delete one of those secrets", func(r *request, _ none) (none, error) {
		return none{}, s.Jobs.DeleteSecret(r.Context(), r.Person.Name, r.PathValue("name"))
	})
	api(s, guard.Member, "GET /api/notifications", "List who is notified, and how the last attempt went", func(r *request, _ none) (receiversReply, error) {
		receivers, err := s.Jobs.Receivers(r.Context())
		return receiversReply{receivers}, err
	})
	api(s, guard.Lead, "POST /api/notifications/{name}/test", "Send a test notification", func(r *request, _ none) (none, error) {
		return none{}, s.Jobs.TestReceiver(r.Context(), r.PathValue("name"))
	})
}

type fromRunReply struct {
	Run     string `json:"run"`
	YAML    string `json:"yaml"`
	Problem string `json:"-"`
}

func (s *Server) jobFromRun(r *request, _ none) (fromRunReply, error) {
	job, err := jobs.FromRun(r.Context(), s.Recorder, r.PathValue("id"), "repeat")
	return fromRunReply{Run: r.PathValue("id"), YAML: string(job)}, err
}

func (s *Server) getJob(r *request, in historyQuery) (jobReply, error) {
	job, err := s.Jobs.Job(r.Context(), r.PathValue("name"))
	if err != nil {
		return jobReply{}, err
	}
	runs, next, err := s.Jobs.History(r.Context(), job.Name, in.After)
	return jobReply{job, runs, next}, err
}

func (s *Server) jobsPage(r *request) (view, error) {
	var data struct {
		jobsReply
		receiversReply
		jobSecretsReply
	}
	var jobsErr, receiversErr, secretsErr error
	data.Jobs, jobsErr = s.Jobs.Jobs(r.Context())
	data.Receivers, receiversErr = s.Jobs.Receivers(r.Context())
	data.Secrets, secretsErr = s.Jobs.Secrets(r.Context())
	return view{Title: "Jobs", Live: true, Data: data}, errors.Join(jobsErr, receiversErr, secretsErr)
}

func (s *Server) jobPage(r *request) (view, error) {
	query := r.URL.Query()
	skip, _ := strconv.Atoi(query.Get("rows"))
	job, err := s.getJob(r, historyQuery{query.Get("after")})
	rows, rowsErr := s.getRows(r, rowsQuery{skip})
	pending, pendingErr := s.Guard.Cards(r.Context(), guard.CardFilter{State: guard.StatePending})
	notices, noticesErr := s.Jobs.Notices(r.Context(), pending)
	return view{Title: job.Name, Live: true, Data: struct {
		jobReply
		Older   string
		Rows    rowsReply
		Notices []jobs.Notice
	}{job, r.linkAfter(job.Next), rows, slices.DeleteFunc(notices, func(n jobs.Notice) bool { return n.Job != job.Name })}}, cmp.Or(err, rowsErr, pendingErr, noticesErr)
}
