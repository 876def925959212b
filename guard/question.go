package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"belay/guard/cluster"
	"belay/guard/policy"
	"belay/internal/ident"
)

// Question is what an agent asks a person. It is not an approval: its answer allows nothing.
type Question struct {
	ID          string    `json:"id"`
	Run         string    `json:"run"`
	Room        string    `json:"room"`
	Text        string    `json:"text"`
	Options     []string  `json:"options"`
	Recommended string    `json:"recommended"`
	Deadline    time.Time `json:"deadline"`
	Help        bool      `json:"help,omitempty"`          // belay itself asks, for a person to take over the page
	TakenOverBy string    `json:"taken_over_by,omitempty"` // while set, the clock stands still

	left time.Duration // what the clock showed when it stopped
	then func(ctx context.Context, person string) Outcome
}

// Ask is ask_person. It returns Held, so that Call waits for the answer as it would for a card.
func (r *Run) Ask(ctx context.Context, question string, options []string, recommended string) Outcome {
	if err := checkQuestion(question, options, recommended); err != nil {
		return Failure(err)
	}
	g, wait := r.g, questionWait
	if r.options.Unattended != "" {
		wait = min(wait, r.unattendedWait())
	}
	q := &Question{ID: ident.New("question"), Text: r.redactor().redact(question), Options: []string{}, Recommended: g.redact(recommended)}
	for _, option := range options {
		q.Options = append(q.Options, g.redact(option))
	}
	if s := r.situation(); r.options.DryRun || s.Unattended != "" && s.Unattended != policy.UnattendedPark && !s.Watched {
		return q.unanswered("The run is unattended")
	}
	return r.put(ctx, q, wait)
}

// put opens a question, which lapses after wait.
func (r *Run) put(ctx context.Context, q *Question, wait time.Duration) Outcome {
	g := r.g
	q.Run, q.Room, q.Deadline = r.id, r.options.Room, g.now().Add(wait)
	t := r.newAwaited(q.ID)
	t.question = q
	if err := t.open(wait, func() error { g.publish(ctx, itemQuestion, q.ID, q); return nil }); err != nil {
		return Refusal("%v.", err)
	}
	t.followHolder()
	g.Changed()
	return g.heldQuestion(q)
}

func checkQuestion(question string, options []string, recommended string) error {
	switch {
	case strings.TrimSpace(question) == "":
		return errors.New("the question is empty")
	case len(options) > maxOptions || utf8.RuneCountInString(question+strings.Join(options, "")+recommended) > maxNoteCharacters:
		return fmt.Errorf("a question has at most %d options and %d characters in all: make it shorter", maxOptions, maxNoteCharacters)
	case recommended == "" || len(options) > 0 && !slices.Contains(options, recommended):
		return errors.New("recommend one of the options: it is taken if nobody answers")
	}
	return nil
}

func (q *Question) unanswered(why string) Outcome {
	if q.Help {
		return q.unhelped("nobody took over the page in time")
	}
	o := Success(fmt.Sprintf("%s, so go ahead with the recommended option, and say that you did: %s\nThis is not an approval.", why, q.Recommended))
	o.Value = map[string]any{"answer": q.Recommended, "answered": false}
	return o
}

func (g *Guard) heldQuestion(q *Question) Outcome {
	if q.Help {
		return Outcome{Status: Held, Card: q.ID, Text: fmt.Sprintf(
			"Held for approval: %s waits for a person to take over the page. %s\nCall approval_wait with this id.", q.ID, q.Text)}
	}
	return Outcome{Status: Held, Card: q.ID, Text: fmt.Sprintf(
		"Held for approval: question %s waits for an answer from anyone on the team at %s\n"+
			"Call approval_wait with this id. If nobody answers in three minutes, you get the recommended option.", q.ID, g.Config().InboxURL())}
}

func (t *awaited) answer(o Outcome) bool {
	if !t.finish(o, true) {
		return false
	}
	t.run.g.unpublish(t.id)
	return true
}

func (g *Guard) questions() (awaiting []*awaited) {
	for _, r := range g.liveRuns() {
		awaiting = append(awaiting, r.questions()...)
	}
	return awaiting
}

func (r *Run) questions() (awaiting []*awaited) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.awaiting {
		if t.question != nil {
			awaiting = append(awaiting, t)
		}
	}
	return awaiting
}

// Questions returns the open questions of every daemon, oldest first.
func (g *Guard) Questions(ctx context.Context) ([]Question, error) {
	questions, err := cluster.Published[Question](ctx, g.cluster, itemQuestion)
	for _, t := range g.questions() {
		t.mu.Lock()
		if t.phase == waiting {
			questions = append(questions, *t.question)
		}
		t.mu.Unlock()
	}
	slices.SortFunc(questions, func(a, b Question) int { return cmp.Compare(a.ID, b.ID) })
	return questions, err
}

// Answer answers a question, with one of its options or in the person's own words.
func (g *Guard) Answer(ctx context.Context, p Person, questionID, answer string) error {
	if err := p.may(Member, "answer a question"); err != nil {
		return err
	}
	if answer = g.redact(strings.TrimSpace(answer)); answer == "" || utf8.RuneCountInString(answer) > maxNoteCharacters {
		return Problemf(ErrInvalid, "an answer has between 1 and %d characters", maxNoteCharacters)
	}
	o := Success(fmt.Sprintf("%s answered: %s", p.Name, answer))
	o.Value = map[string]any{"answer": answer, "answered": true}
	for _, t := range g.questions() {
		if t.id != questionID {
			continue
		}
		told := o
		if t.question.Help {
			told = t.question.unhelped(o.Text)
		}
		if t.answer(told) {
			t.noteAnswer(p.Name, o)
			return nil
		}
	}
	return g.relayToHolder(ctx, remoteCommand{Task: taskAnswer, Person: p, ID: questionID, Answer: answer},
		Problemf(ErrConflict, "this question is no longer open"))
}

func (t *awaited) noteAnswer(person string, o Outcome) {
	entry := t.run.entry("question.answered", "")
	entry.Actor, entry.Subject, entry.Data = person, t.id, o.Value
	t.run.g.log.Note(entry)
}
