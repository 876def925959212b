package guard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"belay/guard/cluster"
	"belay/internal/exactjson"
	"belay/internal/store"
)

// What a person asks of a run reaches the daemon that holds it through the database.

const (
	taskDecide = "decide"
	taskStop   = "stop"
	taskSwitch = "switch"
	taskAnswer = "answer"
)

// remoteCommand is what a person asked of a run that another daemon holds.
type remoteCommand struct {
	Task      string   `json:"task"`
	Person    Person   `json:"person"`
	ID        string   `json:"id"`
	Decision  Decision `json:"decision"`
	Automatic bool     `json:"automatic"`
	Answer    string   `json:"answer"`
}

// remoteReply carries an error between daemons. Kind is its place in problemKinds, or -1.
type remoteReply struct {
	Kind    int    `json:"kind"`
	Message string `json:"message"`
}

var problemKinds = []error{ErrNotFound, ErrConflict, ErrNotOffered, ErrInvalid, ErrForbidden}

// relayToHolder sends a command to the daemon that published its run or question, or gives missing.
func (g *Guard) relayToHolder(ctx context.Context, e remoteCommand, missing error) error {
	holder, err := g.cluster.Holder(ctx, e.ID)
	if err != nil || holder == 0 {
		return cmp.Or(err, missing)
	}
	return g.relay(ctx, holder, e)
}

// relay has another daemon carry out a command, and returns its answer.
func (g *Guard) relay(ctx context.Context, daemon int64, e remoteCommand) error {
	body := store.JSON(e)
	if g.redact(body) != body {
		return Problemf(ErrInvalid, "your answer holds a saved secret: take it out")
	}
	var reply remoteReply
	text, err := g.cluster.Send(ctx, daemon, body)
	if errors.Is(err, cluster.ErrGone) {
		return Problemf(ErrConflict, "the daemon that held this run has stopped")
	}
	if err = cmp.Or(err, json.Unmarshal([]byte(text), &reply)); err != nil {
		return fmt.Errorf("the daemon that holds this run did not answer; look again before you repeat it: %w", err)
	}
	return reply.err()
}

func (r remoteReply) err() error {
	switch {
	case r.Message == "":
		return nil
	case r.Kind >= 0 && r.Kind < len(problemKinds):
		return Problemf(problemKinds[r.Kind], "%s", r.Message)
	}
	return errors.New(r.Message)
}

// runRemoteCommands carries out what other daemons sent to this one, side by side.
func (g *Guard) runRemoteCommands(ctx context.Context) error {
	messages, err := g.cluster.Receive(ctx)
	for _, message := range messages {
		g.spawn(func() {
			var e remoteCommand
			err := Problemf(ErrForbidden, "the command's signature does not fit")
			if message.Genuine && exactjson.Unmarshal(json.RawMessage(message.Body), &e) == nil {
				err = g.runRemoteCommand(g.life, e)
			}
			reply := remoteReply{Kind: slices.IndexFunc(problemKinds, func(kind error) bool { return errors.Is(err, kind) })}
			if err != nil {
				reply.Message = err.Error()
			}
			logFailure("answer another daemon", g.cluster.Reply(g.life, message, store.JSON(reply)))
		})
	}
	return err
}

func (g *Guard) runRemoteCommand(ctx context.Context, e remoteCommand) error {
	switch e.Task {
	case taskDecide:
		return g.Decide(ctx, e.Person, e.ID, e.Decision)
	case taskStop:
		return g.Stop(ctx, e.Person, e.ID)
	case taskSwitch:
		return g.SetAutomatic(ctx, e.Person, e.ID, e.Automatic)
	case taskAnswer:
		return g.Answer(ctx, e.Person, e.ID, e.Answer)
	}
	return Problemf(ErrInvalid, "the daemon that holds this run does not know the task %q", e.Task)
}
