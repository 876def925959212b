package connectortest

import (
	"context"

	"belay/audit/recording"
	"belay/guard"
)

// Owner is the person who decides a rig's cards.
var Owner = guard.Person{Name: "owner", Role: guard.Owner}

// Guarded is a rig behind a real guard.
type Guarded struct {
	*guard.Guard
	rig *Rig
}

// Guard starts a guard on the rig's present configuration. Call it once.
func (r *Rig) Guard() Guarded {
	r.t.Helper()
	vault := r.Env.Vault
	key, err := vault.Key(r.t.Context(), "cards")
	r.must(err)
	recorder, err := recording.Open(r.Env.DB, recording.Options{Redact: vault.Redact, RedactJSON: vault.RedactJSON})
	r.must(err)
	r.t.Cleanup(func() { recorder.Close() }) //nolint:errcheck // the test is over
	g, err := guard.New(r.t.Context(), guard.Options{
		DB: r.Env.DB, Log: r.Env.Log, Recorder: recorder, Key: key, Config: r.Env.Config(),
		Redact: vault.Redact, RedactJSON: vault.RedactJSON, Describe: r.Registry.Describe,
	})
	r.must(err)
	r.t.Cleanup(g.Close)
	r.guard.Store(g)
	return Guarded{g, r}
}

// Call makes a call in a run of its own. A card that it waits for is answered with choice.
func (g Guarded) Call(options guard.RunOptions, tool, args string, choice guard.Choice) guard.Outcome {
	r := g.rig
	r.t.Helper()
	options.Door = "mcp"
	run, err := g.Start(r.t.Context(), options)
	r.must(err)
	defer run.Close("done")
	return run.Call(r.t.Context(), callOf(tool, args), func(ctx context.Context) guard.Outcome {
		action, err := r.Describe(tool, args)
		if err != nil {
			return guard.Failure(err)
		}
		outcome := run.Do(ctx, action)
		if outcome.Status == guard.Held {
			g.Answer(outcome.Card, choice)
		}
		return outcome
	})
}

// Answer decides a card as the owner.
func (g Guarded) Answer(cardID string, choice guard.Choice) {
	r := g.rig
	r.t.Helper()
	card, err := g.Card(r.t.Context(), cardID)
	r.must(err)
	r.must(g.Decide(r.t.Context(), Owner, cardID, guard.Decision{Choice: choice, Digest: card.Digest}))
}
