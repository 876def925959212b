package guard

import (
	"errors"
	"fmt"

	"belay/internal/store"
)

// Person is someone who has signed in.
type Person struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
}

func (p Person) may(needs Role, what string) error {
	if p.Role.AtLeast(Member) && p.Role.AtLeast(needs) {
		return nil
	}
	return Problemf(ErrForbidden, "only %s can %s", needs.Who(), what)
}

// Why what a person asked was not done. The errors that wrap these have messages fit to show.
var (
	ErrNotFound   = errors.New("not found")
	ErrConflict   = errors.New("no longer as it was shown")
	ErrNotOffered = errors.New("not offered")
	ErrInvalid    = errors.New("invalid")
	ErrForbidden  = errors.New("forbidden")
)

type problem struct {
	kind    error
	message string
}

// Problemf returns an error of one of those kinds.
func Problemf(kind error, format string, args ...any) error {
	return &problem{kind: kind, message: fmt.Sprintf(format, args...)}
}

func (p *problem) Error() string { return p.message }
func (p *problem) Unwrap() error { return p.kind }

// orProblem turns store.ErrNoRow into what a person is told.
func orProblem(err, kind error, message string) error {
	return store.OrElse(err, Problemf(kind, "%s", message))
}
