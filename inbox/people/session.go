package people

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"time"

	"belay/audit"
	"belay/guard"
	"belay/internal/store"
)

// Kind says what a token is good for.
type Kind string

// The kinds of token.
const (
	Browser  Kind = "browser"  // the inbox's cookie
	API      Kind = "api"      // a bearer token from a sign-in
	Metrics  Kind = "metrics"  // reads the metrics and nothing else
	Device   Kind = "device"   // opens nothing: marks a browser that has signed in before
	Recovery Kind = "recovery" // opens nothing: replaces a forgotten password, once
)

// Lifetime is how long a token of this kind lasts.
func (k Kind) Lifetime() time.Duration {
	const day, forever = 24 * time.Hour, 100 * 365 * 24 * time.Hour
	return map[Kind]time.Duration{API: day / 2, Browser: 14 * day, Device: 365 * day, Metrics: forever, Recovery: forever}[k]
}

// The ways in which signing in fails, besides a PauseError.
var (
	ErrWrongPassword = errors.New("wrong name or password")
	ErrNoSession     = errors.New("sign in first")
)

// Attempt is one try at signing in.
type Attempt struct {
	Name, Password string
	Address        string // where it comes from
	Device         string // the token that an earlier sign-in left in this browser, if any
	PageKey        string // the secret that the inbox's page has held since then
	NewKey         string // the one that it will hold from now on; empty for an API token
}

// Tokens are what a sign-in hands out.
type Tokens struct{ Session, Device string }

// Session is a live token and the person behind it.
type Session struct {
	guard.Person
	Kind          Kind
	hash, keyHash string
}

// HasKey reports whether key is the page key that this session was opened with.
func (s Session) HasKey(key string) bool { return key != "" && digest(key) == s.keyHash }

// Pass returns a proof of the page key that is good for one path, and does not give the key away.
func (s Session) Pass(path string) string {
	mac := hmac.New(sha256.New, []byte(s.keyHash))
	mac.Write([]byte(path))
	return hex.EncodeToString(mac.Sum(nil))
}

// HasPass reports whether pass is this session's for the path.
func (s Session) HasPass(path, pass string) bool {
	return hmac.Equal([]byte(pass), []byte(s.Pass(path)))
}

// SignIn checks a password and opens a session.
func (t *Team) SignIn(ctx context.Context, a Attempt) (Tokens, error) {
	name := Canonical(a.Name)
	checked, err := t.verify(ctx, a)
	if err != nil {
		return Tokens{}, err
	}
	kind := API
	if a.NewKey != "" {
		kind = Browser
	}
	var tokens Tokens
	err = t.log.Commit(ctx, func(tx *sql.Tx) error {
		// The password may have changed while it was being checked.
		err := store.ChangeOne(ctx, tx, `UPDATE people SET password = password WHERE name = $1 AND password = $2`, name, checked)
		if err := store.OrElse(err, ErrWrongPassword); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM people_tokens WHERE expires <= $1 OR hash = $2 AND kind = $3`,
			t.now().UnixMilli(), digest(a.Device), Device); err != nil {
			return err
		}
		if tokens.Session, err = t.issue(ctx, tx, name, kind, a.NewKey); err == nil && kind == Browser {
			tokens.Device, err = t.issue(ctx, tx, name, Device, a.NewKey)
		}
		return err
	}, audit.Entry{Event: "person.signed-in", Actor: name, Reason: string(kind) + " session from " + a.Address})
	return tokens, err
}

// Confirm checks a password under the same limits as SignIn, and opens nothing.
func (t *Team) Confirm(ctx context.Context, a Attempt) error {
	_, err := t.verify(ctx, a)
	return err
}

// verify returns the stored hash that the attempt's password matches.
func (t *Team) verify(ctx context.Context, a Attempt) (string, error) {
	name := Canonical(a.Name)
	if checkName(name) != nil {
		name = ""
	}
	// A known browser has a count of its own, so that someone else's guessing cannot keep it out.
	allowances := []allowance{{"name " + name, freeGuessesPerName}, {"address " + a.Address, freeGuessesPerAddress}}
	if device, err := t.Session(ctx, a.Device); err == nil && device.Kind == Device && device.Name == name && device.HasKey(a.PageKey) {
		allowances = []allowance{{"device " + device.hash, freeGuessesPerName}}
	}
	if err := t.hashing.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer t.hashing.Release(1)
	if err := t.guesses.check(t.now(), allowances); err != nil {
		return "", err
	}
	stored := nobodysHash()
	err := t.db.QueryRowContext(ctx, `SELECT password FROM people WHERE name = $1`, name).Scan(&stored)
	if errors.Is(err, sql.ErrNoRows) {
		name = "" // it may be a password typed into the wrong field, so it is not recorded
	} else if err != nil {
		return "", err
	}
	if passwordMatches(stored, a.Password) {
		t.guesses.forget(allowances[0])
		return stored, nil
	}
	t.guesses.wrong(t.now(), allowances)
	t.log.Note(audit.Entry{Event: "person.sign-in-refused", Subject: name, Reason: "wrong name or password from " + a.Address})
	return "", ErrWrongPassword
}

func (t *Team) issue(ctx context.Context, tx *sql.Tx, name string, kind Kind, pageKey string) (string, error) {
	token := "belay_" + string(kind) + "_" + rand.Text()
	_, err := tx.ExecContext(ctx, `INSERT INTO people_tokens (hash, person, kind, key_hash, expires) VALUES ($1, $2, $3, $4, $5)`,
		digest(token), name, kind, digest(pageKey), t.now().Add(kind.Lifetime()).UnixMilli())
	return token, err
}

// Session returns the session that a token opens, or ErrNoSession. The caller checks its Kind.
func (t *Team) Session(ctx context.Context, token string) (Session, error) {
	if token == "" {
		return Session{}, ErrNoSession
	}
	s := Session{hash: digest(token)}
	err := t.db.QueryRowContext(ctx, `SELECT name, role, kind, key_hash FROM people_tokens JOIN people ON name = person
		WHERE hash = $1 AND expires > $2`, s.hash, t.now().UnixMilli()).Scan(&s.Name, &s.Role, &s.Kind, &s.keyHash)
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrNoSession
	}
	return s, err
}

// SignOut ends one session.
func (t *Team) SignOut(ctx context.Context, s Session) error {
	return t.log.Commit(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM people_tokens WHERE hash = $1`, s.hash)
		return err
	}, audit.Entry{Event: "person.signed-out", Actor: s.Name})
}

// NewMetricsToken makes the one token that reads only the metrics, in place of any earlier one.
func (t *Team) NewMetricsToken(ctx context.Context, actor string) (token string, err error) {
	err = t.log.Commit(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, deleteKind, Metrics); err != nil {
			return err
		}
		token, err = t.issue(ctx, tx, actor, Metrics, "")
		return err
	}, audit.Entry{Event: "metrics-token.created", Actor: actor})
	return token, err
}

const deleteKind = `DELETE FROM people_tokens WHERE kind = $1`

// MetricsTokenMaker is empty if there is no metrics token.
func (t *Team) MetricsTokenMaker(ctx context.Context) (name string, err error) {
	err = t.db.QueryRowContext(ctx, `SELECT COALESCE(MAX(person), '') FROM people_tokens WHERE kind = $1`, Metrics).Scan(&name)
	return name, err
}

// RevokeMetricsToken ends the metrics token, if there is one.
func (t *Team) RevokeMetricsToken(ctx context.Context, actor string) error {
	return t.log.Commit(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, deleteKind, Metrics)
		return err
	}, audit.Entry{Event: "metrics-token.revoked", Actor: actor})
}

// digest needs no salt or stretching: tokens and keys are random.
func digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}
