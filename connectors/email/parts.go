package email

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"mime"
	"slices"
	"strings"
	"unicode"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-message"
	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"
)

// part is one leaf of a message's structure.
type part struct {
	*imap.BodyStructureSinglePart
	path []int
}

type attachment struct {
	Number int    `json:"number"`
	Name   string `json:"name"`
	Type   string `json:"type"`
	part   part
}

// parts is what a mail program would show of a message.
type parts struct {
	texts       []part
	attachments []attachment
}

func partsOf(structure imap.BodyStructure) (all parts) {
	if _, single := structure.(*imap.BodyStructureSinglePart); single {
		all.add(structure, []int{1})
	} else {
		all.add(structure, nil)
	}
	return all
}

func (all *parts) add(structure imap.BodyStructure, path []int) {
	switch structure := structure.(type) {
	case *imap.BodyStructureSinglePart:
		p, kind := part{structure, path}, structure.MediaType()
		if name := p.name(); name != "" || kind != "text/plain" && kind != "text/html" {
			all.attachments = append(all.attachments, attachment{len(all.attachments) + 1, cmp.Or(name, "unnamed"), kind, p})
		} else {
			all.texts = append(all.texts, p)
		}
	case *imap.BodyStructureMultiPart:
		before := len(all.texts)
		for i, child := range structure.Children {
			shown := len(all.texts)
			all.add(child, append(slices.Clone(path), i+1))
			// Of alternatives the last is the one that people see, and a plain one is often a stub.
			if structure.MediaType() == "multipart/alternative" && len(all.texts) > shown {
				all.texts = slices.Delete(all.texts, before, shown)
			}
		}
	}
}

// name is the part's file name. Servers pass the form of RFC 2231 on as it is.
func (p part) name() string {
	if disposition := p.Disposition(); disposition != nil && disposition.Params["filename"] == "" {
		header := []string{"attachment"}
		for key, value := range disposition.Params {
			header = append(header, fmt.Sprintf("%s=%q", key, value))
		}
		if _, params, _ := mime.ParseMediaType(strings.Join(header, "; ")); params["filename"] != "" {
			return params["filename"]
		}
	}
	return p.Filename()
}

// fileName is the sender's name for the file, without anything that would make it a path or hide it.
func (a attachment) fileName() string {
	name := strings.Map(func(r rune) rune {
		if r == '/' || r == '\\' || !unicode.IsPrint(r) {
			return '_'
		}
		return r
	}, a.Name)
	if runes := []rune(name); len(name) > 200 {
		name = string(runes[len(runes)-50:])
	}
	return cmp.Or(strings.TrimLeft(name, ". "), "unnamed")
}

func (p part) decode(encoded io.Reader) io.Reader {
	var header message.Header
	header.Set("Content-Transfer-Encoding", p.Encoding)
	entity, _ := message.New(header, encoded) // an unknown encoding leaves the content as it is
	return entity.Body
}

func (p part) text(content []byte) string {
	var reader io.Reader = bytes.NewReader(content)
	// ASCII is often claimed of UTF-8, and an unknown character set is likeliest to be that too.
	if label := p.Params["charset"]; !strings.EqualFold(label, "us-ascii") {
		if encoding, _ := charset.Lookup(label); encoding != nil {
			reader = encoding.NewDecoder().Reader(reader)
		}
	}
	decoded, _ := io.ReadAll(reader) // decoders replace what they cannot read
	text := strings.ReplaceAll(strings.ToValidUTF8(string(decoded), "\uFFFD"), "\r\n", "\n")
	if p.MediaType() == "text/html" {
		text = htmlText(text)
	}
	return strings.TrimSpace(text)
}

var (
	unshown = []string{"script", "style", "title"}
	blocks  = []string{"blockquote", "br", "div", "h1", "h2", "h3", "h4", "h5", "h6", "hr", "li", "p", "table", "tr"}
)

// htmlText keeps the words, the lines and where links lead. It fetches nothing.
func htmlText(source string) string {
	var out strings.Builder
	var link string
	tokens := html.NewTokenizer(strings.NewReader(source))
	for tokens.Next() != html.ErrorToken {
		switch token := tokens.Token(); {
		case token.Type == html.TextToken:
			out.WriteString(strings.ReplaceAll(token.Data, "\n", " "))
		case token.Type == html.StartTagToken && slices.Contains(unshown, token.Data):
			tokens.Next()
		case slices.Contains(blocks, token.Data):
			out.WriteByte('\n')
		case token.Data == "td" || token.Data == "th":
			out.WriteByte(' ')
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
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return strings.Join(lines, "\n")
}
