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
	Node      string   `json:"node,omitempty"`
	ID        int      `json:"id,omitempty"`
	Focus     bool     `json:"focus,omitempty"`
	At        *point   `json:"at,omitempty"`
	AccessKey string   `json:"accessKey,omitempty"`
	CSS       string   `json:"css,omitempty"`
	XPath     string   `json:"xpath,omitempty"`
	Role      string   `json:"role,omitempty"`
	Label     bool     `json:"label,omitempty"`
	Says      *wording `json:"says,omitempty"`
	Holds     *wording `json:"holds,omitempty"`
	Cell      string   `json:"cell,omitempty"`
	Nth       *int     `json:"nth,omitempty"`
	Within    *query   `json:"within,omitempty"`
}

type wording struct {
	Text  string  `json:"text"`
	Exact bool    `json:"exact,omitempty"`
	Flags *string `json:"flags,omitempty"` // if set, Text is a regular expression
}

const (
	quoted  = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`
	literal = `(` + quoted + `|/(?:[^/\\]|\\.)+/[imsu]*)`
	// options are those of a locator's call: its text, and whether that is exact.
	options = `(?:,?\s*\{\s*(?:(?:name|hasText):\s*` + literal + `)?,?\s*(?:exact:\s*(true|false))?\s*\})?\)`
)

// A selectorForm is one step of a selector. It is given the query so far, which is nil at first.
type selectorForm struct {
	pattern *regexp.Regexp
	step    func(before *query, groups []string) *query
}

// selectorForms are the steps of Playwright's selectors and locators that agents and jobs write. The first that fits is taken.
var selectorForms = sync.OnceValue(func() (all []selectorForm) {
	const end, call = `(?:\s+>>\s+|$)`, `(?:page)?\.?`
	const upToEnd = `((?:` + quoted + `|.)+?)` + end
	inside := func(pattern string, find func(g []string) query) selectorForm {
		return selectorForm{regexp.MustCompile(`^(?:` + pattern + `)`), func(before *query, g []string) *query {
			q := find(g)
			q.Within = before
			return &q
		}}
	}
	narrowing := func(pattern string, narrow func(q *query, g []string)) selectorForm {
		return selectorForm{regexp.MustCompile(`^(?:` + pattern + `)`), func(before *query, g []string) *query {
			if before != nil {
				narrow(before, g)
			}
			return before
		}}
	}
	return []selectorForm{
		narrowing(`nth=(-?\d+)`+end+`|\.nth\((-?\d+)\)|\.first\(\)|\.(last)\(\)`, func(q *query, g []string) {
			n, _ := strconv.Atoi(g[1] + g[2] + strings.Replace(g[3], "last", "-1", 1)) // none is the first
			q.Nth = &n
		}),
		narrowing(`\.filter\(`+options, func(q *query, g []string) { q.Holds = wordingOf(g[1], false) }),
		narrowing(`visible=true`+end, func(*query, []string) {}),
		inside(call+`getByRole\((`+quoted+`)`+options, func(g []string) query {
			return query{Role: unquote(g[1]), Says: wordingOf(g[2], g[3] == "true")}
		}),
		inside(call+`getBy(Text|Label|Placeholder|Title|AltText)\(`+literal+options, func(g []string) query {
			return query{Label: g[1] != "Text", Says: wordingOf(g[2], g[4] == "true")}
		}),
		inside(call+`getByTestId\((`+quoted+`)\)`, func(g []string) query { return query{CSS: "[data-testid=" + g[1] + "]"} }),
		{regexp.MustCompile(`^` + call + `locator\((` + quoted + `)` + options), func(before *query, g []string) *query {
			q := parseSteps(all, before, unquote(g[1]))
			if q != nil && g[2] != "" {
				q.Holds = wordingOf(g[2], false)
			}
			return q
		}},
		inside(`(?:internal:)?role=([a-z]+)(?:\[name=`+literal+`\s?([is]?)\])?(?:\[text=(`+quoted+`)\])?`+end, func(g []string) query {
			return query{Role: g[1], Says: wordingOf(g[2], g[3] != "i"), Cell: unquote(g[4])}
		}),
		inside(`text=`+literal+end+`|(`+quoted+`)`+end, func(g []string) query { return query{Says: wordingOf(g[1]+g[2], true)} }),
		inside(`text=(.+?)`+end, func(g []string) query { return query{Says: &wording{Text: g[1]}} }),
		inside(`(id|data-testid)=([\w-]+)`+end, func(g []string) query { return query{CSS: "[" + g[1] + `="` + g[2] + `"]`} }),
		inside(`(?:xpath=|(\(*//))`+upToEnd, func(g []string) query { return query{XPath: g[1] + g[2]} }),
		inside(`(?:css=)?((?:`+quoted+`|[^>]|>[^>])*?):(has-text|text|text-is)\((`+quoted+`)\)(?::visible)?(?:`+end+`|\s+)`, func(g []string) query {
			if g[2] == "has-text" {
				return query{CSS: standardCSS(g[1]), Holds: wordingOf(g[3], false)}
			}
			return query{CSS: standardCSS(g[1]), Says: wordingOf(g[3], g[2] == "text-is")}
		}),
		inside(`(?:css=)?`+upToEnd, func(g []string) query { return query{CSS: standardCSS(g[1])} }),
	}
})

// parseSelector reads a chain of steps, each of which narrows the matches so far or looks inside them.
func parseSelector(target string) query {
	if !strings.ContainsAny(target, `=:("'/>`) {
		return query{CSS: target} // which spares most runs compiling the selectorForms
	}
	// The page says what is wrong with one that cannot be read.
	return *cmp.Or(parseSteps(selectorForms(), nil, target), &query{CSS: ">>"})
}

func parseSteps(known []selectorForm, q *query, rest string) *query {
	rest = strings.ReplaceAll(rest, "\n", " ") // or no selectorForm might fit
	for rest != "" {
		for _, s := range known {
			if groups := s.pattern.FindStringSubmatch(rest); groups != nil {
				if q = s.step(q, groups); q == nil {
					return nil
				}
				rest = strings.TrimPrefix(strings.TrimSpace(rest[len(groups[0]):]), ">> ")
				break
			}
		}
	}
	return q
}

// standardCSS drops :visible, since only what is visible is ever chosen among several matches.
func standardCSS(css string) string {
	if css = strings.ReplaceAll(css, ":visible", ":is(*)"); css == "" || strings.HasSuffix(css, " ") {
		css += "*"
	}
	return css
}

func wordingOf(literal string, exact bool) *wording {
	if end := strings.LastIndexByte(literal, '/'); strings.HasPrefix(literal, "/") {
		return &wording{Text: literal[1:end], Flags: new(literal[end+1:])}
	}
	if literal == "" {
		return nil
	}
	return &wording{Text: unquote(literal), Exact: exact}
}

func unquote(literal string) string {
	var text string
	if literal == "" || json.Unmarshal([]byte(literal), &text) == nil {
		return text
	}
	return strings.NewReplacer(`\'`, `'`, `\"`, `"`, `\\`, `\`).Replace(literal[1 : len(literal)-1])
}
