package download

import (
	"net/url"
	"path"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"belay/internal/lazy"
)

var plainFileName = lazy.Regexp(`(?i)\bfilename\s*=\s*(?:"([^"]*)"|([^;]*))`)

// Latin1Name returns the file name in a Content-Disposition header if that is in Latin-1, and else "". Chromium
// drops the words of such a name. DevTools gives each byte of the header as one character.
func Latin1Name(header string) string {
	found := plainFileName().FindStringSubmatch(header)
	if found == nil || strings.Contains(strings.ToLower(header), "filename*") {
		return ""
	}
	name, err := charmap.ISO8859_1.NewEncoder().String(strings.TrimSpace(found[1] + found[2]))
	if err != nil {
		return ""
	}
	if unescaped, err := url.PathUnescape(name); err == nil {
		name = unescaped
	}
	if utf8.ValidString(name) {
		return ""
	}
	name, _ = charmap.Windows1252.NewDecoder().String(name) // it takes every byte
	return path.Base(name)
}
