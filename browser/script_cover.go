package browser

import (
	"net/http"
	"strings"

	"belay/browser/wire"
	"belay/guard"
)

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
	return r.Method == http.MethodGet && r.URL == c.href || wire.IsExactly(c.form, r.Request)
}
