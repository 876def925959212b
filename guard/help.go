package guard

import (
	"context"
	"fmt"
	"time"

	"belay/guard/policy"
	"belay/internal/ident"
)

// AskForHelp has a person take over the run's page, if the run has a way to tell one. problem is a
// clause such as "the site asks for a code". It returns Held, so that Call waits. Once the page is handed
// back, then gives the call's outcome.
func (r *Run) AskForHelp(ctx context.Context, problem string, then func(ctx context.Context, person string) Outcome) (_ Outcome, asked bool) {
	if r.options.OnHelp == nil || r.options.DryRun {
		return Outcome{}, false
	}
	wait := parkWait
	if !r.options.Deadline.IsZero() {
		wait = min(wait, time.Until(r.options.Deadline)-time.Second) // time to report that nobody came
	}
	q := &Question{ID: ident.New("question"), Text: sentence(r.redactor().redact(problem)), Options: []string{}, Help: true, then: then}
	o := r.put(ctx, q, wait)
	if o.Status == Held {
		r.options.OnHelp(r.id)
	}
	return o, true
}

// TakenOver says that a person has the run's page. Its questions do not lapse meanwhile.
func (r *Run) TakenOver(person string) {
	r.setHolder(person)
	for _, t := range r.questions() {
		t.followHolder()
	}
	r.g.Changed()
}

// Released says that the page is the agent's again, though nobody handed it back.
func (r *Run) Released() { r.TakenOver("") }

// HandedBack says that a person is done with the page, which answers the run's open questions.
func (r *Run) HandedBack(person string) {
	r.setHolder("")
	for _, t := range r.questions() {
		if t.advance(running, func() error { return nil }) != nil {
			continue
		}
		o := Success(person + " took over the page and has handed it back. Look at it again, and ask again if you still need an answer.")
		o.Value = map[string]any{"answer": "handed back", "answered": true}
		t.noteAnswer(person, o)
		r.g.unpublish(t.id)
		r.g.spawn(func() {
			if then := t.question.then; then != nil {
				o = then(r.ctx, person)
			}
			t.release(o, true)
			r.g.Changed()
		})
	}
	r.g.Changed()
}

func (r *Run) setHolder(person string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.holder = person
}

// followHolder stops a question's clock while a person has the page, and starts it again afterwards.
func (t *awaited) followHolder() {
	r, q := t.run, t.question
	t.mu.Lock()
	defer t.mu.Unlock()
	r.mu.Lock()
	holder := r.holder
	r.mu.Unlock()
	if t.phase != waiting || holder == q.TakenOverBy {
		return
	}
	switch now := r.g.now(); {
	case q.TakenOverBy == "":
		t.timer.Stop()
		q.left = q.Deadline.Sub(now)
	case holder == "":
		q.Deadline = now.Add(q.left)
		t.timer.Reset(q.left)
	}
	q.TakenOverBy = holder
}

// WaitForPerson returns a context for a call that waits for a person. It ends when the agent is owed a reply.
func (r *Run) WaitForPerson(ctx context.Context) (_ context.Context, done func()) {
	waited, cancel := func() {}, func() {}
	if r.options.OnWait != nil {
		waited = r.options.OnWait()
	}
	if r.options.Door != policy.DoorJob {
		ctx, cancel = context.WithTimeout(ctx, r.g.Config().Approvals.Wait)
	}
	return ctx, func() { cancel(); waited() }
}

func (q *Question) unhelped(why string) Outcome {
	return Failure(fmt.Errorf("%s %s", q.Text, sentence(why)))
}
