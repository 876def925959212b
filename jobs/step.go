package jobs

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"belay/audit/recording"
	"belay/guard"
	"belay/guard/policy"
	"belay/internal/config"
	"belay/internal/workdir"
	"belay/jobs/steps"
)

// stepCaller is the run in which a job's steps take place.
type stepCaller struct{ *execution }

func (e *execution) runSteps(ctx context.Context) (err error) {
	s, origin := e.s, e.record
	if err := s.followPermits(s.Guard.Config()); err != nil {
		return err
	}
	if origin.Follows != "" {
		if origin, err = s.Run(ctx, origin.Follows); err == nil {
			err = s.settleRows(ctx, `job = $1`, origin.Job)
		}
		if err == nil {
			e.pressed, err = e.pressedCards(ctx)
		}
		if err != nil {
			return err
		}
	}
	e.tally, err = e.plan.program.Run(ctx, steps.Options{
		Caller: stepCaller{e}, Ledger: ledger{e}, Origin: origin.ID, FollowsUp: e.record.Follows != "",
		Today: origin.Started.In(e.localTime().Location()).Format(time.DateOnly), // a card's values are those of its night
	})
	return err
}

// unattended is what the run does when nobody answers, or empty if a person is there.
func (e *execution) unattended() string {
	if e.record.Attended && (e.record.Follows == "" || e.plan.Unattended != policy.UnattendedAllow) {
		return ""
	}
	return e.plan.Unattended
}

func (e *execution) mayWait() bool {
	return e.unattended() == "" || e.unattended() == policy.UnattendedPark
}

func (c stepCaller) Call(ctx context.Context, step guard.Step, tool string, args json.RawMessage) guard.StepOutcome {
	step.Leaves = step.Leaves && !c.waitsForCards.Load()
	outcome := c.run.Guard().TakeStep(step, func() guard.Outcome { return c.call(ctx, tool, args) })
	if outcome.Status == guard.Skipped && outcome.Card != "" {
		c.waitsForCards.Store(false) // nobody came for this one
	}
	return outcome
}

// Approve leaves a card that no policy or standing approval answers, and that outlives the run.
func (c stepCaller) Approve(ctx context.Context, step guard.Step, question string, browserDone bool) guard.StepOutcome {
	step.Leaves = true
	outcome := c.pause(ctx, step, question)
	if !c.waitsForCards.Load() || outcome.Status != guard.Skipped || outcome.Card == "" {
		return outcome
	}
	if browserDone {
		c.run.Browser().Close()
	}
	switch card, answer := c.awaitAnswer(ctx, outcome.Card); {
	case card.AwaitsJob:
		step.Approved = card.ID
		outcome = c.pause(ctx, step, question)
	case card.State == guard.StateRejected:
		outcome.Outcome = answer
	case ctx.Err() != nil:
		outcome.Status, outcome.Text = guard.Held, context.Cause(ctx).Error()
	default:
		c.waitsForCards.Store(false)
	}
	return outcome
}

func (c stepCaller) pause(ctx context.Context, step guard.Step, question string) guard.StepOutcome {
	args, _ := json.Marshal(map[string]string{"question": question}) // cannot fail
	run, call := c.run.Guard(), guard.Call{Connection: guard.OwnConnection, Tool: "approve", Args: args}
	action := guard.Action{
		Call: call, Kind: guard.KindCheckpoint, Effect: guard.Checkpoint, AlwaysAsks: "the job pauses here for a person", Data: call.Args, Essence: question,
		View: guard.View{
			Title: fmt.Sprintf("Let the job “%s” go on?", c.record.Job), Approve: "Go on", Decline: "Don’t go on",
			Detail: "Its later steps still ask where they would have.", Fields: []guard.Field{{Label: "It asks", Value: question}},
		},
		Run: func(context.Context, guard.Approval) guard.Outcome { return guard.Success("Approved.") },
	}
	return run.TakeStep(step, func() guard.Outcome {
		return c.withLiveCard(run.Call(ctx, call, func(ctx context.Context) guard.Outcome { return run.Do(ctx, action) }))
	})
}

// awaitAnswer waits for a deferred card as long as the run waits for a person, and returns it as it is then.
func (c stepCaller) awaitAnswer(ctx context.Context, cardID string) (guard.Card, guard.Outcome) {
	changed, unsubscribe := c.s.Guard.Subscribe()
	defer unsubscribe()
	defer c.park()()
	waiting, cancel := context.WithTimeout(ctx, c.run.Guard().Patience())
	defer cancel()
	for first := true; ; first = false {
		card, outcome, err := c.s.Guard.OutcomeOf(ctx, cardID)
		if err != nil || card.State != guard.StatePending {
			return card, outcome
		}
		if first {
			c.s.announceCard(card)
		}
		select {
		case <-changed:
		case <-waiting.Done():
			return card, outcome
		}
	}
}

func (c stepCaller) Draft(ctx context.Context, step guard.Step, tool guard.Tool, args json.RawMessage) *guard.Draft {
	run := c.run.Guard()
	action, err := c.s.Describe(ctx, run.Room(), guard.Call{Connection: tool.Connection, Tool: tool.Name, Args: args})
	if err != nil {
		return nil
	}
	return run.Draft(step, action)
}

func (c stepCaller) Hash(name string) string {
	workspace, err := workdir.Open(c.s.Guard.Config().Workspace, string(c.s.Home))
	if err != nil {
		return ""
	}
	defer workspace.Close()
	_, digest, _ := workspace.Hash(name) // the step itself fails on a file that cannot be read
	return digest
}

func (c stepCaller) Log(step, status, text string) {
	c.note(recording.Receipt{Tool: step, Status: status, Text: text})
}

// followPermits lists the permits of a configuration among the standing approvals.
func (s *Scheduler) followPermits(cfg *config.Config) error {
	s.permitsMu.Lock()
	defer s.permitsMu.Unlock()
	if s.permitsOf == cfg {
		return nil
	}
	var permits []policy.Grant
	for _, name := range slices.Sorted(maps.Keys(cfg.Jobs)) {
		if !hasPermit(cfg.Jobs[name].Steps) {
			continue
		}
		plan, err := s.planOf(name)
		if err != nil {
			return err
		}
		for _, p := range plan.program.Permits {
			permits = append(permits, policy.Grant{
				Kind: policy.GrantPermit, Room: plan.Room.Text, Connection: p.Tool.Connection, Tool: p.Tool.Name,
				Job: name, Step: p.Name, Target: p.Target, Limit: p.Limit,
			})
		}
	}
	err := s.Guard.SetPermits(s.ctx, permits)
	if err == nil {
		s.permitsOf = cfg
	}
	return err
}

func hasPermit(list []config.Step) bool {
	return slices.ContainsFunc(list, func(s config.Step) bool { return s.Permit != 0 || hasPermit(s.Steps) })
}
