package inbox

import (
	"cmp"
	"slices"

	"belay/audit/recording"
	"belay/guard"
	"belay/guard/policy"
)

const stepsPerPage = 500

// runView is a run's log, with the replay at one of its steps.
type runView struct {
	Run     recording.Run
	Live    *guard.RunInfo
	Summary string // of a job's run that has ended
	Usage   recording.Usage
	Total   int
	Steps   []numberedStep // the page of the log that holds Shown
	Shown   *shownReceipt
	Number  int // of the step shown, from 1
	Picture *stepPicture
}

type numberedStep struct {
	recording.Step
	Number int
}

type stepPicture struct {
	Address string
	Number  int  // of the step that it was taken at
	Before  bool // it is from that step's card
}

func (s *Server) runPage(r *request) (view, error) {
	var query struct {
		Step int    `json:"step"`
		Call string `json:"call"`
	}
	if err := r.decode(&query); err != nil {
		return view{}, err
	}
	run, err := s.getRun(r, none{})
	if err != nil {
		return view{}, err
	}
	run.Steps = withoutWaits(run.Steps)
	running, err := s.Guard.Runs(r.Context())
	v := runView{Run: run.Run, Live: findRun(running, run.ID), Total: len(run.Steps), Number: query.Step}
	if err == nil && run.Job != "" && s.Jobs != nil {
		v.Summary, err = s.Jobs.Summary(r.Context(), run.Job, run.ID)
	}
	if query.Call != "" {
		v.Number = 1 + slices.IndexFunc(run.Steps, func(step recording.Step) bool { return step.ID == query.Call })
	}
	if v.Number == 0 || v.Number > v.Total {
		v.Number = v.Total
	}
	for i, step := range run.Steps {
		v.Usage = v.Usage.Plus(step.Usage)
		if i/stepsPerPage == (v.Number-1)/stepsPerPage {
			v.Steps = append(v.Steps, numberedStep{step, i + 1})
		}
		if i+1 == v.Number {
			v.Shown, v.Picture = new(s.showReceipt(r, step.Receipt)), s.nearestPicture(r, run.Steps, i)
		}
	}
	return view{Title: "Run", Live: v.Live != nil, Script: "replay.js", Data: v}, err
}

// withoutWaits folds each call that only waited for a card into the step before it, which has the card's outcome.
func withoutWaits(steps []recording.Step) (kept []recording.Step) {
	for _, step := range steps {
		if step.Status == guard.StatusJoined && len(kept) > 0 {
			kept[len(kept)-1].Picture = step.Picture
		} else {
			kept = append(kept, step)
		}
	}
	return kept
}

// nearestPicture finds the picture closest to the end of a step. A page is photographed only when it
// is left alone or raises a card, so the steps of a quick agent have none of their own.
func (s *Server) nearestPicture(r *request, steps []recording.Step, at int) *stepPicture {
	after := func(i int) *stepPicture {
		if i < 0 || i >= len(steps) || steps[i].Picture == "" || i > 0 && steps[i].Picture == steps[i-1].Picture {
			return nil
		}
		return &stepPicture{Address: r.linkTo("/api/pictures/" + steps[i].Picture), Number: i + 1}
	}
	before := func(i int) *stepPicture {
		if i < 0 || i >= len(steps) || steps[i].Card == "" || steps[i].Connection != policy.BrowserConnection {
			return nil
		}
		if card, err := s.Guard.Card(r.Context(), steps[i].Card); err != nil || !card.HasPicture {
			return nil
		}
		return &stepPicture{Address: r.linkTo(cardPicture(steps[i].Card)), Number: i + 1, Before: true}
	}
	for away := range steps {
		if found := cmp.Or(after(at-away), after(at+away), before(at-away), before(at+away+1)); found != nil {
			return found
		}
	}
	return nil
}
