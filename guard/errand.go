package guard

import (
	"context"
	"crypto/hmac"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"belay/internal/exactjson"
	"belay/internal/ident"
	"belay/internal/store"
)

// What a person asks of a run reaches the daemon that holds it through the database.

const (
	errandWait = 30 * time.Second
	errandPoll = 25 * time.Millisecond
)

const (
	taskDecide = "decide"
	taskStop   = "stop"
	taskSwitch = "switch"
	taskAnswer = "answer"
)

// errand is what a person asked of a run that another daemon holds.
type errand struct {
	Task      string   `json:"task"`
	Person    Person   `json:"person"`
	ID        string   `json:"id"`
	Decision  Decision `json:"decision"`
	Automatic bool     `json:"automatic"`
	Answer    string   `json:"answer"`
}

// errandReply carries an error between daemons. Kind is its place in problemKinds, or -1.
type errandReply struct {
	Kind    int    `json:"kind"`
	Message string `json:"message"`
}

var problemKinds = []error{ErrNotFound, ErrConflict, ErrNotOffered, ErrInvalid, ErrForbidden}

// relayToHolder sends an errand to the daemon that published its run or question, or gives missing.
func (g *Guard) relayToHolder(ctx context.Context, e errand, missing error) error {
	holders, err := store.Rows(ctx, g.db, scanOne[int64], `SELECT daemon FROM daemon_items WHERE id = $1 AND daemon <> $2`, store.Text(e.ID), g.daemon)
	if err != nil {
		return err
	}
	if len(holders) == 0 {
		return missing
	}
	return g.relay(ctx, holders[0], e)
}

// relay has another daemon do an errand, and returns its answer.
func (g *Guard) relay(ctx context.Context, daemon int64, e errand) error {
	id, body := ident.New("errand"), toJSON(e)
	if g.redact(body) != body {
		return Problemf(ErrInvalid, "your answer holds a saved secret: take it out")
	}
	if err := g.exec(ctx, `INSERT INTO daemon_errands (id, daemon, body, signature) VALUES ($1, $2, $3, $4)`,
		id, daemon, body, g.mac("errand "+id, []byte(body))); err != nil {
		return err
	}
	defer func() {
		logFailure("clear an errand", g.exec(context.WithoutCancel(ctx), `DELETE FROM daemon_errands WHERE id = $1`, id))
	}()
	ctx, cancel := context.WithTimeout(ctx, errandWait)
	defer cancel()
	for poll := time.Tick(errandPoll); ; <-poll {
		replies, err := queryJSON[errandReply](ctx, g.db, `SELECT reply FROM daemon_errands WHERE id = $1 AND reply <> ''`, id)
		switch {
		case err != nil:
			return fmt.Errorf("the daemon that holds this run did not answer; look again before you repeat it: %w", err)
		case len(replies) > 0:
			return replies[0].err()
		case g.Dead(ctx, daemon):
			return Problemf(ErrConflict, "the daemon that held this run has stopped")
		}
	}
}

func (r errandReply) err() error {
	switch {
	case r.Message == "":
		return nil
	case r.Kind >= 0 && r.Kind < len(problemKinds):
		return Problemf(problemKinds[r.Kind], "%s", r.Message)
	}
	return errors.New(r.Message)
}

// runErrands takes this daemon's errands, each once, and does them side by side.
func (g *Guard) runErrands(ctx context.Context) error {
	type row struct{ id, body, signature string }
	taken, err := store.Rows(ctx, g.db, func(rows *sql.Rows, r *row) error { return rows.Scan(&r.id, &r.body, &r.signature) },
		`UPDATE daemon_errands SET taken = 1 WHERE daemon = $1 AND taken = 0 RETURNING id, body, signature`, g.daemon)
	for _, r := range taken {
		g.spawn(func() {
			var e errand
			err := Problemf(ErrForbidden, "the errand's signature does not fit")
			if hmac.Equal([]byte(r.signature), []byte(g.mac("errand "+r.id, []byte(r.body)))) && exactjson.Unmarshal(json.RawMessage(r.body), &e) == nil {
				err = g.runErrand(g.life, e)
			}
			reply := errandReply{Kind: slices.IndexFunc(problemKinds, func(kind error) bool { return errors.Is(err, kind) })}
			if err != nil {
				reply.Message = err.Error()
			}
			logFailure("answer an errand", g.exec(g.life, `UPDATE daemon_errands SET reply = $1 WHERE id = $2`, toJSON(reply), r.id))
		})
	}
	return err
}

func (g *Guard) runErrand(ctx context.Context, e errand) error {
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
