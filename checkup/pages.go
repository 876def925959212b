package checkup

import (
	"cmp"
	"errors"
	"io/fs"
	"mime"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"belay/allowlist"
	"belay/browser"
	"belay/internal/config"
)

// A page is what belay answers for an address, in place of its server.
type page struct {
	File     string `yaml:"file" config:"short"` // or a folder, for every address below
	HTML     string `yaml:"html"`
	Redirect string `yaml:"redirect"`
	Line     int    `yaml:"-"`

	folder bool
}

// pages are keyed by origin and path, and by query if they were written with one.
type pages map[string]page

// withScheme completes an address such as "vendor.example/bills".
func withScheme(address string) string {
	if _, err := allowlist.ParseURL(address); err == nil || errors.Is(err, allowlist.ErrScheme) || strings.Contains(address, "://") {
		return address
	}
	if a, err := allowlist.ParseURL("http://" + address); err == nil && a.Loopback() {
		return "http://" + address
	}
	return "https://" + address
}

func loadPages(written map[string]page, dir string) (pages, error) {
	loaded := pages{}
	for address, p := range written {
		a, err := allowlist.ParseURL(withScheme(address))
		if err != nil {
			return nil, config.Errorf(p.Line, "%q is no address for a page: %v", address, err)
		}
		if countGiven(p.File, p.HTML, p.Redirect) != 1 {
			return nil, config.Errorf(p.Line, "give %s one of file, html and redirect", address)
		}
		if p.File != "" {
			p.File = beside(dir, p.File)
			info, err := os.Stat(p.File)
			if err != nil {
				return nil, config.Errorf(p.Line, "%v; a file's name is relative to the test file", err)
			}
			p.folder = info.IsDir()
		}
		if p.folder && !strings.HasSuffix(a.Path, "/") {
			a.Path += "/"
		}
		key := a.Origin() + plainPath(a) + queryOf(address)
		if other, taken := loaded[key]; taken {
			return nil, config.Errorf(max(p.Line, other.Line), "line %d has a page for the same address; keep one of them", min(p.Line, other.Line))
		}
		loaded[key] = p
	}
	return loaded, nil
}

func beside(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

func plainPath(a allowlist.Address) string {
	if plain, err := url.PathUnescape(a.Path); err == nil {
		return plain
	}
	return a.Path
}

// queryOf gives an address's query, with its "?", in one spelling and order.
func queryOf(address string) string {
	address, _, _ = strings.Cut(address, "#")
	_, query, _ := strings.Cut(address, "?")
	values, _ := url.ParseQuery(query) // what it cannot read tells no pages apart
	if len(values) == 0 {
		return ""
	}
	return "?" + values.Encode()
}

// cover reports whether any page is on the address's site, which is then never contacted.
func (ps pages) cover(address string) bool {
	a, err := allowlist.ParseURL(address)
	if err != nil {
		return false
	}
	for key := range ps {
		if strings.HasPrefix(key, a.Origin()+"/") || strings.HasPrefix(key, a.Upgraded().Origin()+"/") {
			return true
		}
	}
	return false
}

// answer gives the local page for an address, or nil.
func (ps pages) answer(address string) *browser.Response {
	a, err := allowlist.ParseURL(address)
	if err != nil {
		return nil
	}
	whole := plainPath(a)
	for _, query := range []string{queryOf(address), ""} {
		if p, ok := ps[a.Origin()+whole+query]; ok && !p.folder {
			return p.response(whole)
		}
	}
	for end := len(whole); end > 0; end-- {
		if p := ps[a.Origin()+whole[:end]]; p.folder {
			return fromFolder(p.File, whole[end:])
		}
	}
	return nil
}

func (p page) response(name string) *browser.Response {
	switch {
	case p.Redirect != "":
		return &browser.Response{Status: http.StatusTemporaryRedirect, Header: http.Header{"Location": {p.Redirect}}}
	case p.HTML != "":
		return content(name, []byte(p.HTML), nil)
	}
	data, err := os.ReadFile(p.File)
	return content(p.File, data, err)
}

// fromFolder tries a name as a file, as a page without its ending, and as a folder. It cannot leave the folder.
func fromFolder(folder, name string) *browser.Response {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil
	}
	defer root.Close()
	for _, candidate := range []string{name, name + ".html", path.Join(name, "index.html")} {
		if data, err := fs.ReadFile(root.FS(), candidate); err == nil {
			return content(candidate, data, nil)
		}
	}
	return nil
}

func content(name string, data []byte, err error) *browser.Response {
	if err != nil {
		return nil
	}
	kind := "text/html; charset=utf-8"
	if ending := path.Ext(name); !slices.Contains([]string{".php", ".asp", ".aspx", ".jsp"}, ending) {
		kind = cmp.Or(mime.TypeByExtension(ending), kind)
	}
	if !utf8.Valid(data) { // a saved page says its own encoding
		kind, _, _ = strings.Cut(kind, ";")
	}
	return &browser.Response{Status: http.StatusOK, Header: http.Header{"Content-Type": {kind}, "Cache-Control": {"no-store"}}, Body: data}
}
