package inbox

import (
	"slices"
	"time"

	"belay/audit/recording"
	"belay/guard"
	"belay/guard/policy"
)

const stepsPerPage = 500

// handedOn is shown for a step that a person approved afterwards, and that a later run has the outcome of.
const handedOn = "handed to a later run"

// runView is a run's log, with the replay at one of its steps.
type runView struct {
	Run     recording.Run
	Live    *guard.RunInfo
	Summary string // of a job's run that has ended
	Queue   queue
	Since   []guard.Card // those that ended after the run
	Files   []runFile
	Tally   []tally
	Usage   recording.Usage
	Total   int
	Steps   []numberedStep // the page of the log that holds Shown
	Shown   *shownReceipt
	Number  int    // of the step shown, from 1
	Picture string // its address
}

type numberedStep struct {
	recording.Step
	Number int
}

// tally counts a run's steps with one outcome.
type tally struct {
	Status string
	Count  int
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
	run.Steps = forReplay(run.Steps)
	running, err := s.Guard.Runs(r.Context())
	v := runView{Run: run.Run, Live: findRun(running, run.ID), Total: len(run.Steps), Number: query.Step, Tally: tallyOf(run.Steps)}
	if err == nil && run.Job != "" && s.Jobs != nil {
		v.Summary, err = s.Jobs.Summary(r.Context(), run.Job, run.ID)
	}
	if err == nil {
		v.Files, err = s.filesOf(r, run.Run, run.Steps)
	}
	if err == nil {
		err = s.addCards(r, &v)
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
			if v.Shown = new(s.showReceipt(r, step.Receipt)); step.Picture != "" {
				v.Picture = r.linkTo("/api/pictures/" + step.Picture)
			}
		}
	}
	live := v.Live != nil || len(v.Queue.Open) > 0 || len(v.Since) > 0 && time.Since(v.Since[0].Decided) < time.Minute
	return view{Title: runName(run.Run), Live: live, Script: "replay.js", Data: v}, err
}

// addCards adds the cards that wait, and those that were settled once the run was over.
func (s *Server) addCards(r *request, v *runView) error {
	run := v.Run
	pending, err := s.Guard.Cards(r.Context(), guard.CardFilter{State: guard.StatePending, Room: &run.Room})
	if err != nil {
		return err
	}
	// A job waits for the card that an earlier run of it left, and makes no second one.
	v.Queue, err = s.queueOf(r, slices.DeleteFunc(pending, func(c guard.Card) bool {
		return c.Run != run.ID && (v.Live == nil || !c.Durable || c.Job == "" || c.Job != run.Job)
	}))
	if err != nil || run.Ended.IsZero() {
		return err
	}
	v.Since, err = s.Guard.Cards(r.Context(), guard.CardFilter{Run: run.ID})
	v.Since = slices.DeleteFunc(v.Since, func(c guard.Card) bool { return !c.Durable || !c.Decided.After(run.Ended) })
	slices.SortStableFunc(v.Since, func(a, b guard.Card) int { return b.Decided.Compare(a.Decided) })
	return err
}

func tallyOf(steps []recording.Step) (tallies []tally) {
	for _, status := range append(slices.Clip(outcomes), handedOn) {
		t := tally{Status: status}
		for _, step := range steps {
			if step.Status == status {
				t.Count++
			}
		}
		if t.Count > 0 {
			tallies = append(tallies, t)
		}
	}
	return tallies
}

// forReplay leaves out each call that only waited for a card, and gives each picture to the step that the page
// was last used by. Pages are photographed when they are left alone, which is often while a model thinks.
func forReplay(steps []recording.Step) (kept []recording.Step) {
	onPage := -1
	for _, step := range steps {
		if step.Status == guard.StatusJoined && len(guard.ParseTrace(step.Actions).Actions) > 0 {
			step.Status = handedOn
		}
		picture := step.Picture
		if step.Picture = ""; step.Status != guard.StatusJoined {
			if kept = append(kept, step); step.Connection == policy.BrowserConnection {
				onPage = len(kept) - 1
			}
		}
		if picture != "" && onPage >= 0 {
			kept[onPage].Picture = picture
		}
	}
	return kept
}
