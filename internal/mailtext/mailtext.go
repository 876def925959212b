// Package mailtext turns the parts of a mail, and files like them, into plain text. It does no I/O.
package mailtext

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
)

// Decode goes by the label, or else by what the text says of itself. ASCII is claimed of anything.
func Decode(content []byte, label string) string {
	if strings.EqualFold(label, "us-ascii") {
		label = ""
	}
	encoding, _, certain := charset.DetermineEncoding(content, "text/html; charset="+label)
	if !certain && utf8.Valid(content) {
		return string(content)
	}
	decoded, _ := io.ReadAll(encoding.NewDecoder().Reader(bytes.NewReader(content))) // decoders replace what they cannot read
	return strings.TrimPrefix(string(decoded), "\ufeff")
}
