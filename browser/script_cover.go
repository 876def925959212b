package browser

import (
	"net/http"
	"strings"
	"time"

	"belay/browser/control"
	"belay/browser/links"
	"belay/browser/protocol"
	"belay/guard"
)

// actFor returns the action that a request of a tab is put down to, whose approval may cover it, or nil.
// It is called with gate.mu held.
func (g *gate) actFor(r *request, tab string) *act {
	s := g.script.Load()
	if s == nil {
		return g.act
	}
	names := func(a *act) bool {
		return a != nil && a.cover != nil && time.Now().Before(a.cover.until) && a.cover.names(r)
	}
	own := s.recent(tab).act
	if names(own) {
		return own
	}
	for _, last := range s.inputs { // a form or a link may open in another tab
		if names(last.act) {
			return last.act
		}
	}
	if g.act != nil && (g.act.cover != nil || own == nil) { // a tool's, in the same browser
		return g.act
	}
	return own
}

// followedLink returns the link that a request comes from, if the intent gate has just found it harmless.
func (s *Script) followedLink(r *request) *control.Facts {
	s.gate.mu.Lock()
	defer s.gate.mu.Unlock()
	for _, last := range s.inputs {
		if a := last.act; a.cover == nil && a.control != nil && links.WithoutFragment(a.control.Href) == r.URL {
			return a.control
		}
	}
	return nil
}

// requestFields puts on a script's card where its input leads, since the script may have written the label.
func (c *cover) requestFields() (fields []guard.Field) {
	if c.submits && c.form != nil {
		fields = append(fields, guard.Field{Label: "Sent as", Value: c.form.Method + " " + c.form.Action})
	}
	if c.href != "" {
		fields = append(fields, guard.Field{Label: "Opens", Value: c.href})
	}
	return fields
}

// isExactly reports whether a request that a card names holds what the card showed and nothing else.
// Any doubt costs a second card: a script, unlike a listed site, is not trusted to send a form as it is.
func (c *cover) isExactly(r *request) bool {
	for name := range r.Header {
		if strings.Contains(strings.ToLower(name), "method") { // such as X-HTTP-Method-Override
			return false
		}
	}
	return r.Method == http.MethodGet && r.URL == c.href || protocol.IsExactly(c.form, r.Request)
}
