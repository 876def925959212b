package policy

import "slices"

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

// Who names the people who rank with r or above it.
func (r Role) Who() string {
	switch r {
	case Owner:
		return "an owner"
	case Lead:
		return "a lead or an owner"
	default:
		return "anyone on the team"
	}
}
