package inbox

import (
	"cmp"
	"html/template"
	"strings"

	"belay/audit/recording"
	"belay/guard"
	"belay/guard/cards"
	"belay/internal/plain"
)

// lookUps let a template link only to what is still there: records outlive rooms, jobs and recordings.
func (s *Server) lookUps() template.FuncMap {
	return template.FuncMap{
		"hasRoom": func(name string) bool { return has(s.Guard.Config().Rooms, name) },
		"hasJob":  func(name string) bool { return has(s.Guard.Config().Jobs, name) },
		"hasCard": func(id string) bool { return cards.Exists(s.closing, s.DB, id) },
		"runOf":   s.runOf,
	}
}

func has[T any](all map[string]T, name string) bool {
	_, found := all[name]
	return found
}

// namedRun is a run as other pages mention it.
type namedRun struct {
	ID, Name string
	Short    string // without its first page, which beside a card could pass for the card's own
	Job      string
	Recorded bool
}

// runOf takes a run, a live run, a card or a run's id.
func (s *Server) runOf(subject any) namedRun {
	var run recording.Run
	switch subject := subject.(type) {
	case recording.Run:
		return named(subject, true)
	case guard.RunInfo:
		run = recording.Run{ID: subject.ID, Door: subject.Door, Job: subject.Job, Person: subject.Person}
	case shownCard:
		return s.runOf(subject.Card)
	case guard.Card:
		run = recording.Run{ID: subject.Run, Door: subject.Door, Job: subject.Job, Person: subject.Person}
	case string:
		run.ID = subject
	}
	if recorded, err := s.Recorder.Run(s.closing, run.ID); err == nil {
		return s.runOf(recorded)
	}
	return named(run, false)
}

func named(run recording.Run, recorded bool) namedRun {
	name := runName(run)
	run.FirstPage = ""
	return namedRun{run.ID, name, runName(run), run.Job, recorded}
}

func runName(run recording.Run) string {
	if run.Job != "" {
		return "Job " + run.Job
	}
	name := cmp.Or(run.Client, map[string]string{"script": "Script", "test": "Test"}[run.Door], "Agent")
	if strings.HasPrefix(strings.ToLower(strings.TrimSpace(name)), "job") {
		name = "Agent “" + name + "”" // a client names itself, and must not pass for an owner's job
	}
	if run.FirstPage != "" {
		name += " on " + plain.Cut(run.FirstPage, 50)
	}
	if run.Person != "" {
		name += " · " + run.Person
	}
	return name
}
