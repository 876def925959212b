package guard

import (
	"belay/guard/cards"
	"belay/guard/policy"
)

// The words of policy and cards that every describer of an action needs, so that it imports only guard.

// What an action is, and who may approve it.
type (
	Kind   = policy.Kind
	Effect = policy.Effect
	Tool   = policy.Tool
	Role   = policy.Role
)

// What a person sees and answers, and what the agent is told.
type (
	Card       = cards.Card
	State      = cards.State
	View       = cards.View
	Field      = cards.Field
	Part       = cards.Part
	Choice     = cards.Choice
	Outcome    = cards.Outcome
	Status     = cards.Status
	Image      = cards.Image
	CardFilter = cards.Filter
	Sent       = cards.Sent
	Waiter     = cards.Waiter
)

// The kinds of card.
const (
	KindClick      = policy.KindClick
	KindType       = policy.KindType
	KindUpload     = policy.KindUpload
	KindRequest    = policy.KindRequest
	KindScript     = policy.KindScript
	KindHost       = policy.KindHost
	KindSite       = policy.KindSite
	KindCredential = policy.KindCredential
	KindTool       = policy.KindTool
	KindCheckpoint = policy.KindCheckpoint
)

// The effects of an action.
const (
	Unclassified = policy.Unclassified
	Reads        = policy.Reads
	KeepsInside  = policy.KeepsInside
	Changes      = policy.Changes
	Overwrites   = policy.Overwrites
	Deletes      = policy.Deletes
	Sends        = policy.Sends
	MovesMoney   = policy.MovesMoney
	RunsCommand  = policy.RunsCommand
	Checkpoint   = policy.Checkpoint
)

// The roles, from the highest.
const (
	Owner  = policy.Owner
	Lead   = policy.Lead
	Member = policy.Member
)

// OwnConnection has belay's own tools.
const OwnConnection = policy.OwnConnection

// The states of a card.
const (
	StatePending   = cards.StatePending
	StateExecuting = cards.StateExecuting
	StateDone      = cards.StateDone
	StateFailed    = cards.StateFailed
	StateUnknown   = cards.StateUnknown
	StateRejected  = cards.StateRejected
	StateExpired   = cards.StateExpired
	StateWithdrawn = cards.StateWithdrawn
)

// The answers that a card can offer.
const (
	Once       = cards.Once
	Reject     = cards.Reject
	ForRun     = cards.ForRun
	Always     = cards.Always
	AddSite    = cards.AddSite
	OnlyReads  = cards.OnlyReads
	FillForm   = cards.FillForm
	AlwaysType = cards.AlwaysType
)

// The ways in which an action ends, or has not yet.
const (
	Refused   = cards.Refused
	Done      = cards.Done
	Failed    = cards.Failed
	Unknown   = cards.Unknown
	Held      = cards.Held
	Rejected  = cards.Rejected
	Expired   = cards.Expired
	Withdrawn = cards.Withdrawn
	Skipped   = cards.Skipped
	Simulated = cards.Simulated
)
