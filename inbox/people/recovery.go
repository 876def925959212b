package people

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"belay/audit"
	"belay/guard"
	"belay/internal/store"
)

// A recovery code is made only with the first owner and by its own use. So whoever learns a
// password cannot make one, and changing that password locks them out.

// ErrWrongCode is returned for anything but the current recovery code.
var ErrWrongCode = errors.New("that is not the recovery code: give the one that belay init printed, or the last belay users recover")

// AddFirstOwner starts the team, and returns the code that can replace this password.
func (t *Team) AddFirstOwner(ctx context.Context, password string) (code string, err error) {
	hash, err := t.hash(ctx, password)
	if err != nil {
		return "", err
	}
	err = t.log.Commit(ctx, func(tx *sql.Tx) (err error) {
		if err = t.insert(ctx, tx, FirstOwner, guard.Owner, hash); err == nil {
			code, err = t.issue(ctx, tx, FirstOwner, Recovery, "")
		}
		return err
	}, added("belay init", FirstOwner, guard.Owner))
	return code, err
}

// Recover uses up the recovery code to replace the first owner's password, and returns the next code.
// It asks for the password only if the code is right.
func (t *Team) Recover(ctx context.Context, code string, password func() (string, error)) (next string, err error) {
	const actor = "command line"
	held, err := t.Session(ctx, strings.TrimSpace(code))
	if errors.Is(err, ErrNoSession) || err == nil && held.Kind != Recovery {
		return "", errors.Join(ErrWrongCode, t.log.Commit(ctx, nil, audit.Entry{Event: "person.recovery-refused", Actor: actor, Subject: FirstOwner}))
	} else if err != nil {
		return "", err
	}
	secret, err := password()
	if err != nil {
		return "", err
	}
	hash, err := t.hash(ctx, secret)
	if err != nil {
		return "", err
	}
	err = t.log.Commit(ctx, func(tx *sql.Tx) (err error) {
		if err := store.ChangeOne(ctx, tx, `DELETE FROM people_tokens WHERE hash = $1`, held.hash); err != nil {
			return store.OrElse(err, ErrWrongCode)
		}
		if err = replacePassword(ctx, tx, held.Name, hash); err == nil {
			next, err = t.issue(ctx, tx, held.Name, Recovery, "")
		}
		return err
	}, audit.Entry{Event: "person.recovered", Actor: actor, Subject: held.Name, Reason: "the recovery code replaced the password"})
	return next, err
}
