package browser

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"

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
	if r.Method == http.MethodGet && r.URL == c.href {
		return true
	}
	shown := url.Values{}
	for _, field := range c.form.Fields {
		shown.Add(field.Name, field.Value)
	}
	sent, err := formValues(r)
	sameText := func(a, b string) bool {
		return strings.ReplaceAll(a, "\r\n", "\n") == strings.ReplaceAll(b, "\r\n", "\n")
	}
	return err == nil && maps.EqualFunc(shown, sent, func(a, b []string) bool { return slices.EqualFunc(a, b, sameText) })
}

// formValues reads a form as the browser sends it. A file's value is its name, as on a card.
func formValues(r *request) (url.Values, error) {
	kind, options, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	switch {
	case r.Method == http.MethodGet:
		_, query, _ := strings.Cut(r.URL, "?")
		return url.ParseQuery(query)
	case kind == "application/x-www-form-urlencoded" && !r.Partial:
		return url.ParseQuery(string(r.Body))
	}
	values := url.Values{}
	for parts := multipart.NewReader(bytes.NewReader(r.Body), options["boundary"]); ; {
		part, err := parts.NextRawPart()
		if err == io.EOF { //nolint:errorlint // a wrapped one means that the body is cut short
			return values, nil
		} else if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return nil, err
		}
		values.Add(part.FormName(), cmp.Or(part.FileName(), string(content)))
	}
}
