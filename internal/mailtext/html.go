package mailtext

import (
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// cellEnd stands between a row's cells until they are joined.
const cellEnd = "\r"

var (
	unshown = []string{"script", "style", "title"}
	blocks  = []string{"blockquote", "br", "dd", "div", "dt", "h1", "h2", "h3", "h4", "h5", "h6", "hr", "li", "p", "pre", "table", "tr"}
)

// FromHTML keeps the words, the lines and where links lead. It fetches nothing.
func FromHTML(source string) string {
	var out strings.Builder
	var link string
	preformatted := false
	tokens := html.NewTokenizer(strings.NewReader(source))
	for tokens.Next() != html.ErrorToken {
		switch token := tokens.Token(); {
		case token.Type == html.TextToken && preformatted:
			out.WriteString(token.Data)
		case token.Type == html.TextToken:
			out.WriteString(strings.ReplaceAll(token.Data, "\n", " "))
		case token.Type == html.StartTagToken && slices.Contains(unshown, token.Data):
			tokens.Next()
		case slices.Contains(blocks, token.Data):
			out.WriteByte('\n')
			if token.Data == "pre" {
				preformatted = token.Type == html.StartTagToken
			}
		case token.Data == "td" || token.Data == "th":
			out.WriteString(cellEnd)
		case token.Data == "a":
			out.WriteString(link)
			link = ""
			if at := slices.IndexFunc(token.Attr, func(a html.Attribute) bool { return a.Key == "href" }); at >= 0 {
				link = " <" + token.Attr[at].Val + ">"
			}
		}
	}
	var lines []string
	for line := range strings.Lines(out.String()) {
		var cells []string
		for cell := range strings.SplitSeq(line, cellEnd) {
			if words := strings.Fields(cell); len(words) > 0 {
				cells = append(cells, strings.Join(words, " "))
			}
		}
		if len(cells) > 0 {
			lines = append(lines, strings.Join(cells, " | ")) // with a space, 1 and 240,00 would read as one amount
		}
	}
	return strings.Join(lines, "\n")
}
