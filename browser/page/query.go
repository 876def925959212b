package page

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// query is the Query of locate.js.
type query struct {
	Node   string `json:"node,omitempty"`
	ID     int    `json:"id,omitempty"`
	Focus  bool   `json:"focus,omitempty"`
	At     *point `json:"at,omitempty"`
	CSS    string `json:"css,omitempty"`
	Role   string `json:"role,omitempty"`
	Label  string `json:"label,omitempty"`
	Text   string `json:"text,omitempty"`
	Exact  bool   `json:"exact,omitempty"`
	Cell   string `json:"cell,omitempty"`
	Nth    *int   `json:"nth,omitempty"`
	Within *query `json:"within,omitempty"`
}

const quoted = `("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')`

type spelling struct {
	pattern *regexp.Regexp
	query   func(groups []string) query
}

// spellings are the kinds of Playwright selector that agents and jobs write besides CSS.
var spellings = sync.OnceValue(func() []spelling {
	whole := func(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:page\.)?` + pattern + `$`) }
	const exact = `(\s*,\s*(?:\{\s*)?exact:\s*true)?\s*\}?\s*\)`
	return []spelling{
		{whole(`role=([a-z]+)(?:\[name=` + quoted + `\])?(?:\[text=` + quoted + `\])?`), func(g []string) query {
			return query{Role: g[1], Text: unquote(g[2]), Cell: unquote(g[3]), Exact: true}
		}},
		{whole(`text=` + quoted), func(g []string) query { return query{Text: unquote(g[1]), Exact: true} }},
		{whole(`text=(.+)`), func(g []string) query { return query{Text: g[1]} }},
		{whole(`(?:css=)?(.*):has-text\(` + quoted + `\)`), func(g []string) query { return query{CSS: cmp.Or(g[1], "*"), Text: unquote(g[2])} }},
		{whole(`getByRole\(` + quoted + `(?:\s*,\s*\{\s*name:\s*` + quoted + `)?` + exact), func(g []string) query {
			return query{Role: unquote(g[1]), Text: unquote(g[2]), Exact: g[3] != ""}
		}},
		{whole(`getByText\(` + quoted + exact), func(g []string) query { return query{Text: unquote(g[1]), Exact: g[2] != ""} }},
		{whole(`getBy(?:Label|Placeholder|Title|AltText)\(` + quoted + exact), func(g []string) query { return query{Label: unquote(g[1]), Exact: g[2] != ""} }},
		{whole(`getByTestId\(` + quoted + `\)`), func(g []string) query { return query{CSS: "[data-testid=" + g[1] + "]"} }},
		{whole(`locator\(` + quoted + `\)`), func(g []string) query { return query{CSS: unquote(g[1])} }},
	}
})

// parseSelector reads selectors joined by " >> ", each of which looks inside the matches of the one before.
func parseSelector(target string) query {
	var q *query
	for _, part := range splitChain(target) {
		if digits, ok := strings.CutPrefix(part, "nth="); ok && q != nil {
			if n, err := strconv.Atoi(digits); err == nil {
				q.Nth = &n
				continue
			}
		}
		next := query{CSS: cmp.Or(strings.TrimPrefix(part, "css="), ">>")} // an empty part is invalid
		for _, s := range spellings() {
			if groups := s.pattern.FindStringSubmatch(part); groups != nil {
				next = s.query(groups)
				break
			}
		}
		next.Within, q = q, &next
	}
	return *q
}

func splitChain(target string) (parts []string) {
	var quote byte
	start := 0
	for i := 0; i < len(target); i++ {
		switch c := target[i]; {
		case c == '\\':
			i++
		case c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && i >= start && strings.HasPrefix(target[i:], " >> "):
			parts, start = append(parts, strings.TrimSpace(target[start:i])), i+len(" >> ")
		}
	}
	return append(parts, strings.TrimSpace(target[start:]))
}

func unquote(literal string) string {
	var text string
	if literal == "" || json.Unmarshal([]byte(literal), &text) == nil {
		return text
	}
	return strings.NewReplacer(`\'`, `'`, `\"`, `"`, `\\`, `\`).Replace(literal[1 : len(literal)-1])
}
