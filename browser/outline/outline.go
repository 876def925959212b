// Package outline pages, searches and compares the lines of a snapshot. It does no I/O, and expects
// text that is already redacted: it cuts lines, and half a secret can no longer be recognised.
package outline

import (
	"strings"
	"unicode/utf8"

	"belay/internal/lazy"
	"belay/internal/plain"
)

// Limits in characters.
const (
	longestPiece = 2000 // of text on one line
	longestName  = 500
	longestURL   = 150
	cutURL       = 70 // a longer one cannot be opened, so only its start is of use
	deepest      = 30 // levels of indentation
	refRoom      = len(" [ref=e123456]:")
)

// Node identifies an element for as long as the browser lives. Zero means none.
type Node uint64

// Line is one line of a snapshot, whose reference goes between Head and Tail.
type Line struct {
	Depth      int
	Node       Node
	Head, Tail string
}

// Refs gives the reference of an element, such as "e5".
type Refs func(Node) string

var longURL = lazy.Regexp(`^(?: \[cursor=pointer\])? \[url=([^ ]{150,})\]`)

// Append adds a line to lines, as several if it is too long for one.
func Append(lines []Line, line Line) []Line {
	if len(line.Head)+len(line.Tail) < longestURL {
		return append(lines, line)
	}
	if at := longURL().FindStringSubmatchIndex(line.Tail); at != nil {
		line.Tail = line.Tail[:at[2]] + plain.Cut(line.Tail[at[2]:at[3]], cutURL) + line.Tail[at[3]:]
	}
	var rest string
	if head, more := split(line.Head, longestName); more != "" {
		line.Head, rest = head+`…"`, more+" "
	}
	tail, more := split(line.Tail, longestPiece)
	line.Tail, rest = tail, rest+more
	lines = append(lines, line)
	for rest != "" {
		tail, rest = split(rest, longestPiece)
		lines = append(lines, Line{Depth: line.Depth + 1, Head: "text", Tail: ": " + strings.TrimSpace(tail)})
	}
	return lines
}

// split divides text after at most limit characters, between words if it can.
func split(text string, limit int) (first, rest string) {
	end := len(plain.Start(text, limit))
	if space := strings.LastIndexByte(text[:end], ' '); end < len(text) && space > end/2 {
		end = space
	}
	return text[:end], text[end:]
}

func (l Line) size() int {
	size := 2*min(l.Depth, deepest) + len("- :\n") + utf8.RuneCountInString(l.Head) + utf8.RuneCountInString(l.Tail)
	if l.Node != 0 {
		size += refRoom
	}
	return size
}

// Pages divides lines into pages that Write turns into at most limit characters. There is always one.
func Pages(lines []Line, limit int) [][]Line {
	var pages [][]Line
	start, size := 0, 0
	for i, line := range lines {
		if size += line.size(); size > limit && i > start {
			pages = append(pages, lines[start:i])
			start, size = i, line.size()
		}
	}
	return append(pages, lines[start:])
}

// Write lays lines out as a list. With nil refs it gives no references.
func Write(lines []Line, refs Refs) string {
	var out strings.Builder
	for i, line := range lines {
		out.WriteString(strings.Repeat("  ", min(line.Depth, deepest)))
		out.WriteString("- ")
		out.WriteString(line.Head)
		if line.Node != 0 && refs != nil {
			out.WriteString(" [ref=" + refs(line.Node) + "]")
		}
		out.WriteString(line.Tail)
		if i+1 < len(lines) && lines[i+1].Depth > line.Depth && !strings.Contains(line.Tail, ": ") {
			out.WriteByte(':')
		}
		out.WriteByte('\n')
	}
	return out.String()
}
