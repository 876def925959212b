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
	troubles recent[string, trouble]   // by operation and by control, the last change if it did not end well
	rejected recent[string, []refused] // by address, what people have said no to
}

type trouble struct {
	outcome Outcome
	at      time.Time
}

// refused is the content of a rejected request, as hashes of its values.
type refused struct {
	values []key
	at     time.Time
}

const maxRefusedPerAddress = 20

func (h *history) noteEnd(r *Request, now time.Time) {
	if r.forwarded || r.Class != Change || r.approval.OnlyReads {
		return
	}
	for _, name := range []string{r.Finding.Operation, controlName(r.approval.input)} {
		if name != "" {
			h.troubles.put(name, trouble{r.Outcome(), now})
		}
	}
}

// controlName tells a control from the others of a site, from one load of its page to the next.
func controlName(in *Input) string {
	if in == nil || in.Control == nil {
		return ""
	}
	return fmt.Sprintf("control %q %q", links.WithoutFragment(in.Control.Page), in.Control.Name)
}

func (h *history) troubleWith(name string) (trouble, bool) {
	t, _ := h.troubles.get(name)
	return t, t.outcome == Failed || t.outcome == Unknown
}

// isRetry reports whether a request follows one to its operation that ended badly. An approval that a person gave
// afterwards covers it, if they were warned or the first is known not to be stored.
func (h *history) isRetry(a *approval, r *Request) bool {
	t, troubled := h.troubleWith(r.Finding.Operation)
	return troubled && (!t.at.Before(a.asked) || t.outcome == Unknown && !a.warned)
}

func (t trouble) warning(what string) string {
	if t.outcome == Failed {
		return fmt.Sprintf("This tries again: %s failed earlier, at %s.", what, t.at.Format(time.TimeOnly))
	}
	return fmt.Sprintf("This tries again: %s got no clear answer earlier, at %s. The site may have taken it already, so this could do it twice.", what, t.at.Format(time.TimeOnly))
}

func (h *history) warningsForInput(in *Input) []string {
	if t, troubled := h.troubleWith(controlName(in)); troubled {
		return []string{t.warning("what this control sent")}
	}
	return nil
}

func (h *history) warningsFor(r *Request) (warnings []string) {
	warnings = those([]string{r.Warning, r.Doubt}, func(warning string) bool { return warning != "" })
	if r.Class != Change {
		return warnings
	}
	if t, troubled := h.troubleWith(r.Finding.Operation); troubled {
		warnings = append(warnings, t.warning("a request like it"))
	} else if h.sent.has(r.sameKey()) {
		warnings = append(warnings, repeatWarning)
	}
	earlier, _ := h.rejected.get(r.endpoint())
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
