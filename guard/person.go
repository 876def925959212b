package guard

import (
	"errors"
	"fmt"
	"slices"
)

// Role is a person's rank in the team.
type Role string

// The roles, from the highest.
const (
	Owner  Role = "owner"
	Lead   Role = "lead"
	Member Role = "member"
)

var ranks = []Role{Member, Lead, Owner}

// AtLeast reports whether r ranks with other or above it. Every role meets the empty one.
func (r Role) AtLeast(other Role) bool { return slices.Index(ranks, r) >= slices.Index(ranks, other) }

func (r Role) who() string {
	switch r {
	case Owner:
		return "an owner"
	case Lead:
		return "a lead or an owner"
	default:
		return "anyone on the team"
	}
}

// Person is someone who has signed in.
type Person struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
}

func (p Person) may(needs Role, what string) error {
	if p.Role.AtLeast(Member) && p.Role.AtLeast(needs) {
		return nil
	}
	return Problemf(ErrForbidden, "only %s can %s", needs.who(), what)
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
