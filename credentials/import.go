package credentials

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"belay/credentials/redact"
)

// Report says what an import did with each row. It holds no secret.
type Report struct {
	Added   []Added   `json:"added"`
	LeftOut []LeftOut `json:"left_out"`
}

// Added is a row that became a sign-in.
type Added struct {
	Line         int      `json:"line"`
	Name         string   `json:"name"`
	Username     string   `json:"username"`
	Destinations []string `json:"destinations"`
	Note         string   `json:"note,omitempty"` // what of the row could not be kept, or is unsafe
}

// LeftOut is a row that was not imported.
type LeftOut struct {
	Line   int    `json:"line"`
	Title  string `json:"title"`
	Reason string `json:"reason"`
}

// Lines gives the report in words.
func (r Report) Lines() []string {
	lines := []string{fmt.Sprintf("Added: %d. Left out: %d.", len(r.Added), len(r.LeftOut))}
	if len(r.Added) == 0 {
		lines[0] = fmt.Sprintf("Nothing was imported. Left out: %d.", len(r.LeftOut))
	}
	for _, left := range r.LeftOut {
		lines = append(lines, fmt.Sprintf("Line %d: left out %s, because %s", left.Line, cmp.Or(left.Title, "the row"), left.Reason))
	}
	for _, added := range r.Added {
		line := fmt.Sprintf("Line %d: added %s, for %s", added.Line, added.Name, strings.Join(added.Destinations, ", "))
		lines = append(lines, strings.TrimSuffix(line+"; "+added.Note, "; "))
	}
	return lines
}

// Import adds the sign-ins in a password manager's CSV export, all at once. It never changes a saved one.
func (v *Vault) Import(ctx context.Context, commit Commit, export io.Reader) (Report, error) {
	rows, err := readExport(export)
	if err != nil {
		return Report{}, err
	}
	var report Report
	err = v.update(ctx, commit, func(_ *sql.Tx, next *version) error {
		report = Report{Added: []Added{}, LeftOut: []LeftOut{}}
		in := newImporter(next.contents)
		for _, r := range rows {
			if added, err := in.add(r); err != nil {
				report.LeftOut = append(report.LeftOut, LeftOut{Line: r.line, Title: r.label(), Reason: err.Error()})
			} else {
				report.Added = append(report.Added, added)
			}
		}
		return nil
	})
	return report, err
}

// label names a row in the report. A damaged row's cells may be anything, its password included.
func (r row) label() string {
	if r.problem != "" || r.password != "" && strings.Contains(r.title, r.password) {
		return ""
	}
	return r.title
}

type importer struct {
	contents
	holder map[account]string // the sign-in that holds each account
	taken  map[string]int     // how many names were made from each stem
}

type account struct{ origin, username string }

func newImporter(c contents) *importer {
	in := &importer{contents: c, holder: map[account]string{}, taken: map[string]int{}}
	for _, name := range slices.Sorted(maps.Keys(c.SignIns)) {
		in.index(name)
	}
	return in
}

func (in *importer) index(name string) {
	e := in.SignIns[name]
	for _, origin := range e.Origins {
		in.holder[account{origin, e.Username}] = name
	}
}

func (in *importer) add(r row) (Added, error) {
	origins := webOrigins(r.addresses)
	if err := in.unfit(r, origins); err != nil {
		return Added{}, err
	}
	added := Added{Line: r.line, Name: in.freeName(r.label(), origins[0]), Username: r.username, Destinations: origins}
	change := Change{Username: &r.username, Password: new(NewSecret(r.password)), Destinations: origins}
	if _, err := parseTOTP(r.totp); err == nil {
		change.TOTP = new(NewSecret(r.totp))
	} else if r.totp != "" {
		added.Note = "saved without one-time codes: " + err.Error()
	}
	if redact.Weak(r.password) {
		added.Note = strings.TrimPrefix(added.Note+"; "+WeakWarning, "; ")
	}
	if err := in.save(added.Name, change); err != nil {
		return Added{}, err
	}
	in.index(added.Name)
	return added, nil
}

func (in *importer) unfit(r row, origins []string) error {
	switch {
	case r.problem != "":
		return errors.New(r.problem)
	case r.kind != "" && r.kind != "login" && r.kind != "password":
		return errors.New("it is not a sign-in but a note, card or other item")
	case r.archived:
		return errors.New("it is archived")
	case r.password == "":
		return errors.New("it has no password")
	case len(origins) == 0:
		return errors.New("it has no web address for the password to go to")
	}
	for _, origin := range origins {
		if name, ok := in.holder[account{origin, r.username}]; ok && in.SignIns[name].Password == r.password {
			return fmt.Errorf("it is already saved as %q", name)
		} else if ok {
			return fmt.Errorf("%q has the same site and user name with another password; change that sign-in if this row is newer", name)
		}
	}
	return nil
}

// webOrigins reads a cell of addresses, which Bitwarden separates with commas, and drops those of apps.
func webOrigins(cell string) []string {
	var origins []string
	inQuery := false
	for _, address := range strings.FieldsFunc(cell, func(r rune) bool { return r == ',' || r == '\n' }) {
		address = strings.TrimSpace(address)
		parsed, err := url.Parse(address)
		explicit := strings.Contains(address, "://")
		if !explicit && inQuery {
			continue // the rest of a query that holds a comma
		}
		switch inQuery = strings.ContainsAny(address, "?#"); {
		case explicit && err == nil:
			address = parsed.Scheme + "://" + parsed.Host
		case !explicit && !strings.ContainsAny(address, ".:"):
			continue
		}
		if origin, err := Origin(address); err == nil && !slices.Contains(origins, origin) {
			origins = append(origins, origin)
		}
	}
	return origins
}

// freeName makes a name from a title or else a host: "My Bank" gives my-bank, then my-bank-2.
func (in *importer) freeName(title, origin string) string {
	stem := slug(title)
	if stem == "" {
		_, host, _ := strings.Cut(origin, "://")
		stem = slug(host)
	}
	for {
		in.taken[stem]++
		name := stem
		if n := in.taken[stem]; n > 1 {
			name += "-" + strconv.Itoa(n)
		}
		if _, exists := in.SignIns[name]; !exists {
			return name
		}
	}
}

func slug(title string) string {
	const roomForNumber = 8
	plain := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFD.String(strings.TrimPrefix(title, "www.")))
	words := strings.FieldsFunc(plain, func(r rune) bool { return r != '.' && (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	stem := strings.Join(words, "-")
	return strings.Trim(stem[:min(len(stem), maxName-roomForNumber)], ".-")
}
