package browser

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/go-rod/rod/lib/proto"

	"belay/allowlist"
	"belay/browser/gate"
	"belay/browser/secrets"
	"belay/browser/signin"
	"belay/browser/takeover"
	"belay/browser/tools"
	"belay/browser/view"
	"belay/guard"
)

// signInPort is the browser as the packages secrets, signin and takeover use it.
type signInPort struct{ *guarded }

func (b *guarded) startSignIns() {
	options, port := b.session.options, signInPort{b}
	b.watch = secrets.NewWatch(secrets.Options{Run: b.run, Vault: options.Vault, Log: options.Log, Pages: b.pages, Gate: port})
	b.signer = signin.New(signin.Options{Watch: b.watch, Gate: port, Mail: options.Mail})
	b.takeOver = takeover.New(takeover.Options{Watch: b.watch, Gate: port, Keep: b.signer.Keep})
}

func (b *guarded) endSignIns() {
	b.takeOver.Close()
	if b.alive() {
		b.signer.Keep(b.ctx)
	}
}

// TakeOver returns the run's page for a person to take over.
func (s *Session) TakeOver() (*takeover.Page, error) {
	if b := s.current(); b != nil && b.alive() {
		return b.takeOver, nil
	}
	return nil, takeover.ErrNoPage
}

func (b signInPort) Perform(ctx context.Context, call guard.Call, step *tools.Step) guard.Outcome {
	return b.perform(ctx, call, step)
}

func (b signInPort) Recheck(ctx context.Context, step *tools.Step) error {
	return b.lookAgain(ctx, b.newTask(guard.Call{}, &gate.Input{Gestures: step.Gestures}), step.Look)
}

func (b signInPort) Failure(err error) guard.Outcome { return b.failure(err) }
func (b signInPort) Note(text string)                { b.notes.add(text) }
func (b signInPort) NavigationCard() string          { return b.navigationCard() }

func (b signInPort) BetweenCalls(ctx context.Context, do func() error) error {
	return b.betweenCalls(ctx, do)
}

func (b signInPort) Submit(ctx context.Context, frame, origin string, action guard.Action) guard.Outcome {
	t := b.newTask(action.Call, &gate.Input{Author: gate.SignIn, Frame: frame, Weight: gate.Asks})
	if site, err := allowlist.ParseURL(origin); err == nil && !b.run.Sites().Match(site).Allowed {
		view.MarkUnlisted(&action, site)
	}
	if !b.step(gate.Planned{Input: t.input}) {
		return guard.Failure(errClosed)
	}
	recheck, run := action.Recheck, action.Run
	action.Recheck = func(ctx context.Context) error { return b.betweenCalls(ctx, func() error { return recheck(ctx) }) }
	action.Run = func(ctx context.Context, approval guard.Approval) guard.Outcome {
		b.step(gate.Declined{Question: t.submit.Question}) // what it goes on to do are inputs of their own
		return b.inTurn(ctx, approval, func() guard.Outcome { return run(ctx, approval) })
	}
	return b.submit(ctx, t.submit.Question, action)
}

func (b signInPort) GiveAs(ctx context.Context, person string, input func(context.Context) error) error {
	if b.watch.CheckUnscripted() == nil { // or the agent's script could send in the person's name
		t := b.newTask(view.PageCall, &gate.Input{Author: gate.Person, Tab: b.pages.CurrentTab(), Acts: true})
		b.begin(b.ctx, t, nil, gate.Consent{Person: person})
	}
	return input(ctx)
}

func (b signInPort) Give(ctx context.Context, input signin.Input) guard.Outcome {
	in := &gate.Input{Author: gate.SignIn, Tab: b.pages.CurrentTab(), Control: input.Control, Acts: input.Control != nil}
	if input.Control != nil {
		in.Frame = input.Control.Frame
	}
	return b.giveForSignIn(ctx, b.newTask(input.Call, in), nil, gate.Consent{}, input.Do)
}

type signInTask struct{}

// giveForSignIn leaves it to the sign-in to judge what the site answers.
func (b *guarded) giveForSignIn(ctx context.Context, t *task, q *gate.Question, consent gate.Consent, do func(context.Context) error) guard.Outcome {
	err := b.give(context.WithValue(ctx, signInTask{}, t), t, q, consent, func(ctx context.Context, _ bool) error { return do(ctx) })
	t.result.Outcome, t.result.Requests = gate.NothingSent, nil
	return b.finish(ctx, t, err, func(context.Context) (tools.Reply, error) { return tools.Reply{}, nil })
}

func (b signInPort) Holding(ctx context.Context, progress signin.Progress) (stalled bool) {
	in := ctx.Value(signInTask{}).(*task).input
	b.do(func() {
		if progress != signin.Unsent {
			b.feed(gate.Delivered{Input: in, Answered: progress == signin.Answered})
		}
		stalled = b.gate.Stalled(in) || taskOf(in).forbidden != nil
	})
	return stalled
}

// resumeSignIn lets a sign-in that stopped at approved requests send them, and follow them to its end.
func (b *guarded) resumeSignIn(ctx context.Context, t *task, q *gate.Question, consent gate.Consent) (guard.Outcome, bool) {
	var described []secrets.Request
	if t.call.Tool != signin.Tool.Name || !b.do(func() {
		for _, r := range q.Requests {
			described = append(described, b.forSignIns(r))
		}
	}) {
		return guard.Outcome{}, false
	}
	return b.signer.Resume(ctx, described, func(ctx context.Context, await func(context.Context) error) guard.Outcome {
		return b.giveForSignIn(ctx, t, q, consent, func(ctx context.Context) error {
			b.pages.Settle(ctx)
			return await(ctx)
		})
	})
}

func (b *guarded) onChallenge(params json.RawMessage) {
	var event proto.FetchAuthRequired
	if json.Unmarshal(params, &event) == nil {
		b.conn.Send("", b.signer.Challenged(&event))
	}
}

func (b *guarded) forSignIns(r *gate.Request) secrets.Request {
	described := secrets.Request{
		Request: r.Request, Origin: r.Address.Origin(), NetworkID: r.NetworkID, Frame: r.Frame.ID, Redirected: r.Previous != "",
		Planned: isPlanned(r), Finding: r.Finding, Changes: r.Class == gate.Change || r.Class == gate.SignInStep, ByPerson: b.takeOver.Holder() != "",
	}
	if socket := passageOf(r).socket; socket != nil {
		described.Handshake = socket.head
	}
	return described
}

// judgeSecrets has the last word on a request to a place that the run may reach: a secret goes only to its destinations.
func (b *guarded) judgeSecrets(r *gate.Request, ruling gate.Ruling) gate.Ruling {
	if masking := b.watch.Masking(r.Request); masking.Hide != nil {
		ruling.Hide, ruling.Warning, ruling.Finding.Summary = masking.Hide, masking.Warning, masking.Hide(ruling.Finding.Summary)
		for i, field := range ruling.Finding.Fields {
			ruling.Finding.Fields[i].Value = masking.Hide(field.Value)
		}
	}
	if ruling.Class == gate.NewSite || ruling.Class == gate.Report {
		return ruling
	}
	p := passageOf(r)
	r.Ruling = ruling
	switch p.signIn = b.signer.Judge(b.ctx, b.forSignIns(r)); {
	case p.signIn.Forbidden != "":
		return gate.Ruling{Reason: p.signIn.Forbidden, Hide: ruling.Hide}
	case p.signIn.NewDestination != nil:
		ruling.Class = gate.NewDestination
	case ruling.Class == gate.Change && p.signIn.PartOf != "":
		ruling.Class = gate.SignInStep
	default:
		ruling.OnCard = p.admitted
	}
	return ruling
}

var errTakenOver = errors.New("a person has taken over the page. Connect again when they have handed it back")
