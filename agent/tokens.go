package agent

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"belay/audit"
	"belay/internal/lazy"
	"belay/internal/store"
)

// Errors of a person's request about tokens.
var (
	ErrNoToken  = errors.New("there is no such agent token")
	ErrBadToken = errors.New("the agent token cannot be made")
)

// Token lets an agent use MCP over HTTP in one room. Only its hash is stored.
type Token struct {
	Name      string    `json:"name"`
	Room      string    `json:"room"`
	CreatedBy string    `json:"created_by"`
	Created   time.Time `json:"created"`
	LastUsed  time.Time `json:"last_used,omitzero"`
}

// id tells a token from a revoked one of the same name.
func (t Token) id() string { return t.Name + "\x00" + t.Created.String() }

// Tokens keeps the agents' tokens.
type Tokens struct{ door *Door }

var tokenName = lazy.Regexp(`^[\pL\pN][\pL\pN ._-]{0,63}$`)

func hashOf(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// Create makes a token, and returns its secret for the only time.
func (t *Tokens) Create(ctx context.Context, actor, name, room string) (string, error) {
	name = tidy(name)
	if !tokenName().MatchString(name) {
		return "", fmt.Errorf("%w: its name must be 1 to 64 letters, digits, spaces, dots or dashes", ErrBadToken)
	}
	if _, err := t.door.Guard.Config().RoomNamed(room); err != nil {
		return "", fmt.Errorf("%w: %w", ErrBadToken, err)
	}
	secret := "belay_agent_" + rand.Text()
	taken := fmt.Errorf("%w: %q is taken; revoke that one or choose another name", ErrBadToken, name)
	tokens, err := t.List(ctx)
	if err != nil {
		return "", err
	}
	if slices.ContainsFunc(tokens, func(token Token) bool { return strings.EqualFold(tidy(token.Name), name) }) {
		return "", taken
	}
	err = t.door.Log.Commit(ctx, changeOne(ctx, taken, `INSERT INTO agent_tokens (name, hash, room, created_by, created, used)
		VALUES ($1, $2, $3, $4, $5, 0) ON CONFLICT DO NOTHING`, name, hashOf(secret), room, actor, time.Now().UnixMilli()),
		audit.Entry{Event: "token.created", Actor: actor, Room: room, Subject: name})
	if err != nil {
		return "", err
	}
	return secret, nil
}

// tidy takes out what a person would not see in a list of names.
func tidy(name string) string { return strings.Join(strings.Fields(norm.NFC.String(name)), " ") }

// RevokeAllOf removes the tokens that a person made, and ends their runs. commit stores that, with the cause.
func (t *Tokens) RevokeAllOf(ctx context.Context, actor, maker string, commit func(revoke func(*sql.Tx) error, revoked []audit.Entry) error) error {
	tokens, err := store.Rows(ctx, t.door.DB, scanToken, selectTokens+`WHERE created_by = $1`, maker)
	if err != nil {
		return err
	}
	var entries []audit.Entry
	for _, token := range tokens {
		entries = append(entries, audit.Entry{Event: "token.revoked", Actor: actor, Subject: token.Name, Reason: "it was made by " + maker})
	}
	err = commit(func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM agent_tokens WHERE created_by = $1`, maker)
		return err
	}, entries)
	if err != nil {
		return err
	}
	for _, token := range tokens {
		t.door.clients.closeToken(token.Name)
	}
	return nil
}

// Revoke removes a token and ends its runs.
func (t *Tokens) Revoke(ctx context.Context, actor, name string) error {
	err := t.door.Log.Commit(ctx, changeOne(ctx, ErrNoToken, `DELETE FROM agent_tokens WHERE name = $1`, store.Text(name)),
		audit.Entry{Event: "token.revoked", Actor: actor, Subject: name})
	if err != nil {
		return err
	}
	t.door.clients.closeToken(name)
	return nil
}

// changeOne returns a change that fails with otherwise if it touches no row.
func changeOne(ctx context.Context, otherwise error, query string, args ...any) func(*sql.Tx) error {
	return func(tx *sql.Tx) error {
		err := store.ChangeOne(ctx, tx, query, args...)
		if errors.Is(err, store.ErrNoRow) {
			return otherwise
		}
		return err
	}
}

const selectTokens = `SELECT name, room, created_by, created, used FROM agent_tokens `

func scanToken(rows *sql.Rows, token *Token) error {
	var created, used int64
	err := rows.Scan(&token.Name, &token.Room, &token.CreatedBy, &created, &used)
	token.Created, token.LastUsed = store.Time(created), store.Time(used)
	return err
}

// List returns the tokens by name.
func (t *Tokens) List(ctx context.Context) ([]Token, error) {
	return store.Rows(ctx, t.door.DB, scanToken, selectTokens+`ORDER BY name`)
}

// lookUp finds the token with a secret. It reads the database each time, so that revoking holds on every daemon.
func (t *Tokens) lookUp(ctx context.Context, secret string) (Token, error) {
	found, err := store.Rows(ctx, t.door.DB, scanToken, selectTokens+`WHERE hash = $1`, hashOf(secret))
	if err != nil {
		return Token{}, err
	}
	if len(found) == 0 {
		return Token{}, ErrNoToken
	}
	if token := found[0]; time.Since(token.LastUsed) > time.Minute {
		_, err = t.door.DB.Change(ctx, `UPDATE agent_tokens SET used = $1 WHERE name = $2`, time.Now().UnixMilli(), token.Name)
	}
	return found[0], err
}
