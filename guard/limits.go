package guard

import "time"

// Sizes and counts past which the guard refuses. Each is well above real use.
const (
	maxRuns           = 100      // open at once on one daemon
	maxCalls          = 64       // in progress in one run
	maxArgsBytes      = 8 << 20  // of one call
	maxDataBytes      = 32 << 20 // of one card
	maxCards          = 20       // cards and questions that one run waits for
	maxPageCards      = 10       // of those, a page's requests, so that a page cannot use up its agent's share
	maxUncalled       = 5        // of those, the ones that no call caused
	maxDurablePerRun  = 200      // cards that outlive one run
	maxDurable        = 1000     // cards that outlive their runs, in all
	maxNoteCharacters = 4000     // of a person's note or answer, and of a question
	maxOptions        = 10       // of one question
	maxRules          = 500      // stored
	maxBlockedHost    = 100      // reported by one run
	maxBlocked        = 1000     // kept in all
)

// What is remembered.
const (
	endedOutcomes = 32        // outcomes kept whole in a run; older ones are read back without their images
	sentBytes     = 256 << 10 // of the body, or of one value, of a request that left
	sentFields    = 1000
	answerBytes   = 2000     // of a site's words
	tracedActions = 200      // in one receipt
	tracedBytes   = 32 << 10 // of one value in a receipt's trace
)

// Times that are not settings.
const (
	demandWait   = 24 * time.Hour   // of a card that a rule demands
	parkWait     = 30 * time.Minute // of a parked run
	questionWait = 3 * time.Minute
	watchedFor   = 2 * time.Minute // after the last use of a visible inbox page
	clockSlack   = 5 * time.Minute // by which daemons' clocks may differ
	// leastPatience is how long a client's call may work before it replies with a handle, however short approvals.wait is.
	leastPatience = 15 * time.Second
	lapseSlack    = 2 * time.Second // for an unattended run's card to lapse before its call replies
	closingGrace  = 5 * time.Second // for approved actions to finish when the daemon stops
)
