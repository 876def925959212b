// Package people keeps those who may sign in: their roles, passwords and sessions.
// It stores no password or token, only hashes, and changes nothing without an audit entry.
package people

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sync/semaphore"
	"golang.org/x/text/unicode/norm"

	"belay/audit"
	"belay/guard"
	"belay/internal/plain"
	"belay/internal/store"
)

// FirstOwner is the name of the person that a new home starts with.
const FirstOwner = "owner"

const longestName = 64

// InvalidError is a fault in what a person asked for. Its text says what to do instead.
type InvalidError struct{ message string }

func (e *InvalidError) Error() string { return e.message }

func invalid(format string, args ...any) error { return &InvalidError{fmt.Sprintf(format, args...)} }

// ErrNoSuchPerson is returned for a name that is not on the team.
var ErrNoSuchPerson = errors.New("nobody on the team has that name")

// User is one person on the team.
type User struct {
	Name    string     `json:"name"`
	Role    guard.Role `json:"role"`
	Created time.Time  `json:"created"`
}

// Team is the people of one database, which several daemons may share.
type Team struct {
	db      *store.DB
	log     *audit.Log
	now     func() time.Time
	hashing *semaphore.Weighted // one hash at a time bounds memory, and counts parallel guesses exactly
	guesses guesses
}

// New returns the team stored in db.
func New(db *store.DB, log *audit.Log, now func() time.Time) *Team {
	return &Team{db: db, log: log, now: now, hashing: semaphore.NewWeighted(1), guesses: guesses{streaks: map[string]streak{}}}
}

// HasOwner reports whether anybody can sign in as an owner.
func HasOwner(ctx context.Context, db *store.DB) (bool, error) {
	return hasOwner(db.QueryRowContext(ctx, countOwners, guard.Owner))
}

const countOwners = `SELECT count(*) FROM people WHERE role = $1`

func hasOwner(row *sql.Row) (bool, error) {
	var owners int
	err := row.Scan(&owners)
	return owners > 0, err
}

// List returns everybody, by name.
func (t *Team) List(ctx context.Context) ([]User, error) {
	return store.Rows(ctx, t.db, func(rows *sql.Rows, user *User) error {
		var created int64
		err := rows.Scan(&user.Name, &user.Role, &created)
		user.Created = time.UnixMilli(created)
		return err
	}, `SELECT name, role, created FROM people ORDER BY name`)
}

// Add puts a person on the team.
func (t *Team) Add(ctx context.Context, actor, name string, role guard.Role, password string) error {
	name = Canonical(name)
	if err := errors.Join(checkName(name), checkRole(role)); err != nil {
		return err
	}
	hash, err := t.hash(ctx, password)
	if err != nil {
		return err
	}
	return t.log.Commit(ctx, func(tx *sql.Tx) error { return t.insert(ctx, tx, name, role, hash) }, added(actor, name, role))
}

func (t *Team) insert(ctx context.Context, tx *sql.Tx, name string, role guard.Role, hash string) error {
	err := store.ChangeOne(ctx, tx, `INSERT INTO people (name, role, password, created) VALUES ($1, $2, $3, $4)
		ON CONFLICT (name) DO NOTHING`, name, role, hash, t.now().UnixMilli())
	return store.OrElse(err, invalid("%s is already on the team: choose another name", name))
}

func added(actor, name string, role guard.Role) audit.Entry {
	return audit.Entry{Event: "person.added", Actor: actor, Subject: name, Reason: "as " + string(role)}
}

// SetRole changes a person's role, from their next request on.
func (t *Team) SetRole(ctx context.Context, actor, name string, role guard.Role) error {
	if err := checkRole(role); err != nil {
		return err
	}
	entry := audit.Entry{Event: "person.role-changed", Actor: actor, Subject: Canonical(name), Reason: "to " + string(role)}
	return t.log.Commit(ctx, func(tx *sql.Tx) error {
		return changeKeepingAnOwner(ctx, tx, `UPDATE people SET role = $2 WHERE name = $1`, entry.Subject, role)
	}, entry)
}

// Remove takes a person off the team and ends their sessions. along, if set, ends what else
// was theirs in the same transaction, and entries say what that was.
func (t *Team) Remove(ctx context.Context, actor, name string, along func(*sql.Tx) error, entries ...audit.Entry) error {
	entry := audit.Entry{Event: "person.removed", Actor: actor, Subject: Canonical(name)}
	return t.log.Commit(ctx, func(tx *sql.Tx) error {
		err := changeKeepingAnOwner(ctx, tx, `DELETE FROM people WHERE name = $1`, entry.Subject)
		if err != nil || along == nil {
			return err
		}
		return along(tx)
	}, append([]audit.Entry{entry}, entries...)...)
}

func changeKeepingAnOwner(ctx context.Context, tx *sql.Tx, statement, name string, args ...any) error {
	// Locks the owners' rows, so that two owners cannot remove each other at once.
	if _, err := tx.ExecContext(ctx, `UPDATE people SET role = role WHERE role = $1`, guard.Owner); err != nil {
		return err
	}
	if err := store.ChangeOne(ctx, tx, statement, append([]any{name}, args...)...); err != nil {
		return store.OrElse(err, ErrNoSuchPerson)
	}
	remains, err := hasOwner(tx.QueryRowContext(ctx, countOwners, guard.Owner))
	if err == nil && !remains {
		return invalid("%s is the only owner: make someone else an owner first", name)
	}
	return err
}

// SetPassword replaces a person's password and signs them out everywhere.
func (t *Team) SetPassword(ctx context.Context, actor, name, password string) error {
	name = Canonical(name)
	hash, err := t.hash(ctx, password)
	if err != nil {
		return err
	}
	return t.log.Commit(ctx, func(tx *sql.Tx) error { return replacePassword(ctx, tx, name, hash) },
		audit.Entry{Event: "person.password-changed", Actor: actor, Subject: name})
}

func replacePassword(ctx context.Context, tx *sql.Tx, name, hash string) error {
	if err := store.ChangeOne(ctx, tx, `UPDATE people SET password = $2 WHERE name = $1`, name, hash); err != nil {
		return store.OrElse(err, ErrNoSuchPerson)
	}
	_, err := tx.ExecContext(ctx, `DELETE FROM people_tokens WHERE person = $1 AND kind NOT IN ($2, $3)`, name, Metrics, Recovery)
	return err
}

func (t *Team) hash(ctx context.Context, password string) (string, error) {
	if err := CheckPassword(password); err != nil {
		return "", err
	}
	if err := t.hashing.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer t.hashing.Release(1)
	return hashPassword(password), nil
}

// Canonical undoes what a phone's keyboard does to a name.
func Canonical(name string) string {
	return strings.ToLower(norm.NFC.String(strings.TrimSpace(store.Text(name))))
}

func checkName(name string) error {
	first, _ := utf8.DecodeRuneInString(name)
	odd := func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.M, unicode.Nd) && !strings.ContainsRune("._-@+", r)
	}
	if !unicode.In(first, unicode.L, unicode.Nd) || utf8.RuneCountInString(name) > longestName ||
		strings.ContainsFunc(name, odd) || plain.Visible(name) != name {
		return invalid("a name starts with a letter or digit and has up to %d letters, digits and . _ - @ +, with no spaces", longestName)
	}
	return nil
}

func checkRole(role guard.Role) error {
	if role != guard.Owner && role != guard.Lead && role != guard.Member {
		return invalid("the role must be owner, lead or member")
	}
	return nil
}
