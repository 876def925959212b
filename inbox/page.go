package inbox

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"time"

	"belay/guard"
	"belay/internal/plain"
)

//go:embed templates static
var files embed.FS

//go:embed templates/opening.html
var openingPage []byte

const htmlType = "text/html; charset=utf-8"

// view is what a page's handler hands to the layout. The page's template gets all of it.
type view struct {
	Title  string
	Data   any
	Live   bool   // the page redraws itself whenever the guard or a run changes
	Script string // a module in static/ that the page needs besides app.js
	Bare   bool   // no navigation

	// Filled in for every page.
	Person  guard.Person
	Waiting int
	Menu    []menuGroup
	Problem string // why the settings in force are not those in belay.yaml
}

// Can reports whether the reader has at least the role, so that a page offers only what they may do.
func (v view) Can(role guard.Role) bool { return v.Person.Role.AtLeast(role) }

// page declares a page whose "content" is defined in templates/<name>.html.
func (s *Server) page(role guard.Role, path, name string, load func(*request) (view, error)) {
	s.handle(role, "GET "+path, func(_ http.ResponseWriter, r *request) error {
		v, err := load(r)
		if err != nil {
			return err
		}
		return s.render(r, http.StatusOK, name, v)
	})
}

func (s *Server) render(r *request, status int, name string, v view) error {
	page, err := s.parsePage(name, r.zone())
	if err != nil {
		return err
	}
	if !v.Bare {
		v.Person, v.Menu, v.Problem = r.Person, menuFor(r.Person.Role, r.URL.Path), s.Guard.Problem()
		if waiting, err := s.Guard.Pending(r.Context()); err == nil { // an error page must show even without the database
			v.Waiting = len(waiting)
		}
	}
	var out strings.Builder
	if err := page.ExecuteTemplate(&out, "layout", v); err != nil {
		return err
	}
	// Spelling out hidden characters in the finished page means that no template can forget to.
	send(r.reply, status, htmlType, []byte(plain.Visible(out.String())))
	return nil
}

// parsePage parses on first use, so that neither a command nor an idle daemon pays for pages.
func (s *Server) parsePage(name string, zone *time.Location) (*template.Template, error) {
	key := name + " " + zone.String()
	if page, ok := s.pages.Load(key); ok {
		return page.(*template.Template), nil
	}
	page, err := template.New(name).Funcs(wording(zone)).Funcs(s.lookUps()).ParseFS(files, "templates/shared/*.html", "templates/"+name+".html")
	if err == nil {
		s.pages.Store(key, page)
	}
	return page, err
}

func serveStatic(w http.ResponseWriter, r *request) error {
	name := "static/" + r.PathValue("name")
	content, err := files.ReadFile(name)
	if err != nil {
		return errNoPage
	}
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r.Request, name, time.Time{}, bytes.NewReader(content))
	return nil
}
