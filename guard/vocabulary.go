package guard

import (
	"belay/guard/cards"
	"belay/guard/policy"
)

// The words of policy and cards that every describer of an action needs, so that it imports only guard.

type (
	// Kind is [policy.Kind].
	Kind = policy.Kind
	// Effect is [policy.Effect].
	Effect = policy.Effect
	// Tool is [policy.Tool].
	Tool = policy.Tool
	// Role is [policy.Role].
	Role = policy.Role
	// Card is [cards.Card].
	Card = cards.Card
	// State is [cards.State].
	State = cards.State
	// View is [cards.View].
	View = cards.View
	// Field is [cards.Field].
	Field = cards.Field
	// File is [cards.File].
	File = cards.File
	// Part is [cards.Part].
	Part = cards.Part
	// Choice is [cards.Choice].
	Choice = cards.Choice
	// Outcome is [cards.Outcome].
	Outcome = cards.Outcome
	// Status is [cards.Status].
	Status = cards.Status
	// Image is [cards.Image].
	Image = cards.Image
	// CardFilter is [cards.Filter].
	CardFilter = cards.Filter
	// Sent is [cards.Sent].
	Sent = cards.Sent
	// Waiter is [cards.Waiter].
	Waiter = cards.Waiter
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
