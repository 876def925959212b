package gate

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"belay/browser/links"
	"belay/browser/protocol"
)

const repeatWarning = "The page is sending the same request a second time."

// history is what has become of a browser's earlier requests.
type history struct {
	sent     recent[key, struct{}]     // approved changes
	fetched  recent[string, struct{}]  // the addresses that scripts have read
	reports  recent[string, struct{}]  // the operations that were dropped as telemetry
	troubles recent[string, trouble]   // by operation and by control, the changes that did not end well
	rejected recent[string, []refused] // by address, what people have said no to
}

type trouble struct {
	outcome Outcome
	at      time.Time // of the change that ended so
	latest  time.Time // when one last ended badly
}

// refused is the content of a rejected request, as hashes of its values.
type refused struct {
	values []key
	at     time.Time
}

const maxRefusedPerAddress = 20

// noteEnd keeps the worst that is known. Only a change that was approved after the trouble, and taken, ends it.
func (h *history) noteEnd(r *Request, now time.Time) {
	for _, name := range r.troubleNames() {
		earlier, _ := h.troubles.get(name)
		switch outcome := r.Outcome(); {
		case outcome == Done && !earlier.latest.IsZero() && !earlier.latest.Before(r.approval.asked):
		case outcome == Done:
			h.troubles.put(name, trouble{})
		case outcome == Failed && earlier.outcome == Unknown:
			h.troubles.put(name, trouble{Unknown, earlier.at, now})
		default:
			h.troubles.put(name, trouble{outcome, now, now})
		}
	}
}

// troubleNames gives the operation and the control of an approved change, by which a retry is known.
func (r *Request) troubleNames() []string {
	if r.approval == nil || r.forwarded || r.Class != Change || r.approval.OnlyReads {
		return nil
	}
	return without([]string{r.Finding.Operation, controlName(r.approval.input)}, "")
}

// controlName tells a control from the others of a site, from one load of its page to the next.
func controlName(in *Input) string {
	if in == nil || in.Control == nil {
		return ""
	}
	return fmt.Sprintf("control %q %q", links.WithoutFragment(in.Control.Page), in.Control.Name)
}

// troubleWith also counts a change whose card has stopped waiting for its answer.
func (m *Machine) troubleWith(name string) (trouble, bool) {
	for _, r := range m.requests {
		if r.State == Sent && slices.Contains(r.troubleNames(), name) && !m.isUnderWay(r.approval.input) {
			return trouble{Unknown, r.moved, r.moved}, true
		}
	}
	t, _ := m.history.troubles.get(name)
	return t, !t.latest.IsZero()
}

// isRetry reports whether a request follows one to its operation that ended badly. An approval that a person gave
// afterwards covers it, if they were warned or the first is known not to be stored.
func (m *Machine) isRetry(a *approval, r *Request) bool {
	t, troubled := m.troubleWith(r.Finding.Operation)
	return troubled && (!t.latest.Before(a.asked) || t.outcome == Unknown && !a.warned)
}

func (t trouble) warning(what string) string {
	if t.outcome == Failed {
		return fmt.Sprintf("This tries again: %s failed earlier, at %s.", what, t.at.Format(time.TimeOnly))
	}
	return fmt.Sprintf("This tries again: %s got no clear answer earlier, at %s. The site may have taken it already, so this could do it twice.", what, t.at.Format(time.TimeOnly))
}

func (m *Machine) warningsForInput(in *Input) []string {
	if t, troubled := m.troubleWith(controlName(in)); troubled {
		return []string{t.warning("what this control sent")}
	}
	return nil
}

func (m *Machine) warningsFor(r *Request) (warnings []string) {
	warnings = those([]string{r.Warning, r.Doubt}, func(warning string) bool { return warning != "" })
	if r.Class != Change {
		return warnings
	}
	if t, troubled := m.troubleWith(r.Finding.Operation); troubled {
		warnings = append(warnings, t.warning("a request like it"))
	} else if m.history.sent.has(r.sameKey()) {
		warnings = append(warnings, repeatWarning)
	}
	earlier, _ := m.history.rejected.get(r.endpoint())
	if len(earlier) == 0 {
		return warnings
	}
	holds := map[key]bool{}
	for _, value := range valuesOf(r) {
		holds[value] = true
	}
	for _, each := range slices.Backward(earlier) {
		// A sync's place in its log moves on, so a fifth of a long body may differ.
		if len(those(each.values, func(value key) bool { return !holds[value] })) <= len(each.values)/5 {
			return append(warnings, "This holds what was rejected at "+each.at.Format(time.TimeOnly)+". The page is sending it again.")
		}
	}
	return warnings
}

func (h *history) noteRejected(r *Request, now time.Time) {
	earlier, _ := h.rejected.get(r.endpoint())
	h.rejected.put(r.endpoint(), append(earlier[max(0, len(earlier)+1-maxRefusedPerAddress):], refused{valuesOf(r), now}))
}

func (r *Request) endpoint() string { return r.Method + " " + links.FormTarget(r.URL) }

// valuesOf leaves out the names, as a value's place in a batch can change.
func valuesOf(r *Request) (values []key) {
	fields := protocol.Essence(r.Request)
	if !utf8.Valid(r.Body) && len(r.Finding.Fields) > 0 { // its essence is a hash
		fields = r.Finding.Fields
	}
	for _, field := range fields {
		values = append(values, sha256.Sum256([]byte(field.Value)))
	}
	return values
}

// recent is a map that keeps its newest entries: at least keptEntries, and at most twice as many.
type recent[K comparable, V any] struct{ newer, older map[K]V }

const keptEntries = 500

func (r *recent[K, V]) put(k K, v V) {
	if r.newer == nil || len(r.newer) >= keptEntries {
		r.older, r.newer = r.newer, map[K]V{}
	}
	r.newer[k] = v
}

func (r *recent[K, V]) get(k K) (V, bool) {
	if v, ok := r.newer[k]; ok {
		return v, true
	}
	v, ok := r.older[k]
	return v, ok
}

func (r *recent[K, V]) has(k K) bool {
	_, ok := r.get(k)
	return ok
}
