package guard

import "belay/credentials/redact"

// redactor masks secrets in what is shown or stored.
type redactor struct {
	redact     func(string) string
	redactJSON func([]byte) []byte
}

// Mask has the run's replies, cards and records mask secrets of its own too, such as what a person typed
// in its page. It replaces those given before.
func (r *Run) Mask(secrets *redact.Matcher) { r.secrets.Store(secrets) }

// redactor is the guard's, with the run's own secrets.
func (r *Run) redactor() redactor {
	own, saved := r.secrets.Load(), r.g.redactor
	if own == nil {
		return saved
	}
	return redactor{
		redact:     func(text string) string { return own.Replace(saved.redact(text)) },
		redactJSON: func(data []byte) []byte { return own.ReplaceJSON(saved.redactJSON(data)) },
	}
}

// redactorOf returns that of a run while it lasts, and otherwise the guard's.
func (g *Guard) redactorOf(runID string) redactor {
	if r := g.run(runID); r != nil {
		return r.redactor()
	}
	return g.redactor
}
