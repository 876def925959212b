package page

import (
	"context"
	"maps"
	"slices"
)

// maxTimerOrigins bounds what a tab remembers. The timers of any further code are always waited for.
const maxTimerOrigins = 200

type promptKey struct{}

// Promptly lets an action reply once its outcome shows, without waiting for timers that have been seen to do
// nothing. It is for input that is expected to send no change. A patient browser waits for them all the same.
func Promptly(ctx context.Context) context.Context { return context.WithValue(ctx, promptKey{}, true) }

// timerEffects says, by the code that set them, whether a tab's timers have ever drawn, sent or started anything.
type timerEffects map[string]bool

func (known timerEffects) learn(seen timerEffects) {
	for origin, acted := range seen {
		if before, met := known[origin]; met || len(known) < maxTimerOrigins {
			known[origin] = before || acted
		}
	}
}

// idleOrigins lists the code whose timers an action need not wait for. It is nil if the action waits for everything.
func (b *Browser) idleOrigins(ctx context.Context, t *tab) []string {
	if ctx.Value(promptKey{}) == nil || b.options.Patient {
		return nil
	}
	origins := slices.AppendSeq([]string{}, maps.Keys(t.timers))
	return slices.DeleteFunc(origins, func(origin string) bool { return t.timers[origin] })
}
