package inbox

import (
	"belay/guard"
	"belay/jobs"
)

type rowsQuery struct {
	Skip int `json:"skip,omitempty" jsonschema:"the next of the page before"`
}

type rowsReply struct {
	Rows  []jobs.Row `json:"rows"`
	Total int        `json:"total"`
	Next  int        `json:"next,omitempty"`

	Job       string `json:"-"`
	MayForget bool   `json:"-"`
}

type forgetBody struct {
	Row string `json:"row,omitempty" jsonschema:"a row's key or id; without one, every row"`
}

type rowWordBody struct {
	Word jobs.Word `json:"word" jsonschema:"happened, not-happened or finished"`
}

func (s *Server) jobRowRoutes() {
	api(s, guard.Member, "GET /api/jobs/{name}/rows", "List the rows that a job's loops have taken up, the unfinished first", s.getRows)
	api(s, guard.Lead, "POST /api/jobs/{name}/forget", "Make a row of a job new again, or all of them", func(r *request, in forgetBody) (none, error) {
		return none{}, s.Jobs.Forget(r.Context(), r.Person.Name, r.PathValue("name"), in.Row)
	})
	api(s, guard.Member, "POST /api/jobs/{name}/rows/{id}/word", "Say how a row's unknown step ended, or that the row is finished", func(r *request, in rowWordBody) (none, error) {
		return none{}, s.Jobs.SettleRow(r.Context(), r.Person.Name, r.PathValue("name"), r.PathValue("id"), in.Word)
	})
}

func (s *Server) getRows(r *request, in rowsQuery) (reply rowsReply, err error) {
	reply.Job, reply.MayForget = r.PathValue("name"), r.Person.Role.AtLeast(guard.Lead)
	if reply.Rows, reply.Total, err = s.Jobs.Rows(r.Context(), reply.Job, in.Skip); in.Skip+len(reply.Rows) < reply.Total {
		reply.Next = in.Skip + len(reply.Rows)
	}
	return reply, err
}
