package credentials

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net/mail"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"belay/credentials/redact"
	"belay/internal/lazy"
)

// Limits, set above real use.
const (
	maxSignIns      = 10_000
	maxDestinations = 100
	maxValue        = 1024 // bytes of a user name, password or link
	maxName         = 64
)

// ErrNotFound is wrapped by the error for a sign-in or destination that does not exist.
var ErrNotFound = errors.New("not found")

// Invalid is an error in what a person gave. It names the cause and the fix, and quotes no secret.
type Invalid string

func (e Invalid) Error() string { return string(e) }

// entry is a sign-in inside the ciphertext.
type entry struct {
	Username string     `json:"username"`
	Password string     `json:"password"`
	TOTP     *generator `json:"totp,omitempty"`
	CodeMail *CodeMail  `json:"code_mail,omitempty"`
	Origins  []string   `json:"origins"`
	Changed  time.Time  `json:"changed"`
	Refused  *Refusal   `json:"refused,omitempty"`
}

// SignIn is a saved sign-in. It marshals to JSON without its secrets.
type SignIn struct {
	Name         string        `json:"name"`
	Username     string        `json:"username"`
	Password     Secret        `json:"-"`
	HasTOTP      bool          `json:"has_totp"`
	CodeMail     *CodeMail     `json:"code_mail,omitempty"`
	Weak         bool          `json:"weak,omitempty"` // see WeakWarning
	Destinations []Destination `json:"destinations"`
	Changed      time.Time     `json:"changed"`
	Refused      *Refusal      `json:"refused,omitempty"` // while set, belay does not try the password

	generator func() *generator
}

// Destination is an exact origin that a sign-in may go to.
type Destination struct {
	Origin   string    `json:"origin"`
	LastUsed time.Time `json:"last_used,omitzero"`
}

// CodeMail says where a sign-in's one-time codes arrive by mail.
type CodeMail struct {
	Connection string `json:"connection"`
	From       string `json:"from"` // an address, or @ and a domain
}

// WeakWarning is said of a password that ordinary text may hold too.
const WeakWarning = "the password is a plain word, a number or very short, so belay cannot always tell it from other text, and masks it in fewer places. Choose a stronger one at the site"

// Refusal says where and when a site turned a sign-in down.
type Refusal struct {
	Part   string    `json:"part,omitempty"` // what it refused, if that may not have been the password
	Origin string    `json:"origin"`
	At     time.Time `json:"at"`
}

// What names the part that was refused: "password", "code" or "password or code".
func (r Refusal) What() string { return cmp.Or(r.Part, "password") }

// HasCodes reports whether belay has a way to get the sign-in's one-time codes.
func (s SignIn) HasCodes() bool { return s.HasTOTP || s.CodeMail != nil }

// Knows reports whether an origin is one of the sign-in's destinations.
func (s SignIn) Knows(origin string) bool { return slices.Contains(s.Origins(), origin) }

// Origins lists the sign-in's destinations.
func (s SignIn) Origins() []string {
	origins := make([]string, len(s.Destinations))
	for i, destination := range s.Destinations {
		origins[i] = destination.Origin
	}
	return origins
}

// LastUsed returns when the sign-in last went anywhere; zero if never.
func (s SignIn) LastUsed() (last time.Time) {
	for _, destination := range s.Destinations {
		if destination.LastUsed.After(last) {
			last = destination.LastUsed
		}
	}
	return last
}

// Change is a new sign-in, or the parts of one to replace. What is nil stays as it is.
type Change struct {
	Username     *string   `json:"username"`
	Password     *Secret   `json:"password"`
	TOTP         *Secret   `json:"totp"`      // a key or an otpauth: link; empty removes it
	CodeMail     *CodeMail `json:"code_mail"` // an empty one removes it
	Destinations []string  `json:"destinations"`
}

// SignIn returns the sign-in with a name.
func (v *Vault) SignIn(ctx context.Context, name string) (SignIn, error) {
	now, err := v.load(ctx)
	if err != nil {
		return SignIn{}, err
	}
	if _, ok := now.SignIns[name]; !ok {
		return SignIn{}, noSignIn(name)
	}
	found, err := v.describe(ctx, now, []string{name}, `WHERE name = $1`, name)
	if err != nil {
		return SignIn{}, err
	}
	return found[0], nil
}

// SignIns returns every sign-in, by name.
func (v *Vault) SignIns(ctx context.Context) ([]SignIn, error) {
	now, err := v.load(ctx)
	if err != nil {
		return nil, err
	}
	return v.describe(ctx, now, slices.Sorted(maps.Keys(now.SignIns)), "")
}

func (v *Vault) describe(ctx context.Context, now *version, names []string, where string, args ...any) ([]SignIn, error) {
	rows, err := v.db.QueryContext(ctx, `SELECT name, origin, used FROM sign_in_uses `+where, args...) //nolint:gosec // where is a constant
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	lastUsed := map[[2]string]time.Time{}
	for rows.Next() {
		var name, origin string
		var used int64
		if err := rows.Scan(&name, &origin, &used); err != nil {
			return nil, err
		}
		lastUsed[[2]string{name, origin}] = time.UnixMilli(used)
	}
	signIns := make([]SignIn, len(names))
	for i, name := range names {
		e := now.SignIns[name]
		s := SignIn{Name: name, Username: e.Username, Password: NewSecret(e.Password), Changed: e.Changed, Refused: e.Refused}
		s.CodeMail, s.Weak = e.CodeMail, redact.Weak(e.Password)
		if e.TOTP != nil {
			s.HasTOTP, s.generator = true, func() *generator { return e.TOTP }
		}
		s.Destinations = make([]Destination, len(e.Origins))
		for j, origin := range e.Origins {
			s.Destinations[j] = Destination{Origin: origin, LastUsed: lastUsed[[2]string{name, origin}]}
		}
		signIns[i] = s
	}
	return signIns, rows.Err()
}

// Save adds a sign-in or changes one. Giving a password, user name or source of codes lifts a refusal.
func (v *Vault) Save(ctx context.Context, commit Commit, name string, change Change) error {
	return v.update(ctx, commit, func(_ *sql.Tx, next *version) error { return next.save(name, change) })
}

var validName = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

func (c contents) save(name string, change Change) error {
	if len(name) > maxName || !validName().MatchString(name) {
		return Invalid(fmt.Sprintf("a sign-in's name is up to %d letters, digits, dots, dashes and underscores, such as \"vendor-portal\"", maxName))
	}
	e, exists := c.SignIns[name]
	if !exists && len(c.SignIns) >= maxSignIns {
		return Invalid(fmt.Sprintf("the vault already holds %d sign-ins: delete some first", maxSignIns))
	}
	if err := e.apply(change); err != nil {
		return err
	}
	e.Changed = time.Now()
	c.SignIns[name] = e
	return nil
}

func (e *entry) apply(change Change) (err error) {
	if change.Username != nil && strings.TrimSpace(*change.Username) != e.Username {
		e.Username, e.Refused = strings.TrimSpace(*change.Username), nil
	}
	if change.Password != nil {
		e.Password, e.Refused = change.Password.Reveal(), nil
	}
	if change.TOTP != nil {
		e.TOTP = nil
		if link := strings.TrimSpace(change.TOTP.Reveal()); link != "" {
			if e.TOTP, err = parseTOTP(link); err != nil {
				return err
			}
			e.Refused = nil
		}
	}
	if change.CodeMail != nil {
		if err := e.setCodeMail(*change.CodeMail); err != nil {
			return err
		}
	}
	if change.Destinations != nil {
		e.Origins = nil
	}
	for _, destination := range change.Destinations {
		if err := e.addOrigin(destination); err != nil {
			return err
		}
	}
	return e.check()
}

func (e *entry) setCodeMail(given CodeMail) error {
	given.Connection, given.From = strings.TrimSpace(given.Connection), strings.ToLower(strings.TrimSpace(given.From))
	if given.From == "" {
		e.CodeMail = nil
		return nil
	}
	wholeDomain := !strings.Contains(given.From[1:], "@")
	if wholeDomain {
		given.From = "any@" + strings.TrimPrefix(given.From, "@")
	}
	sender, err := mail.ParseAddress(given.From)
	if err != nil || len(given.From) > maxValue || !strings.Contains(sender.Address[strings.LastIndex(sender.Address, "@"):], ".") || strings.Contains(given.From, "*") {
		return Invalid("the sender of codes is one address, such as codes@vendor.example, or a whole domain, such as @vendor.example")
	}
	if given.Connection == "" {
		return Invalid("name the mail connection at which the codes arrive")
	}
	if given.From = sender.Address; wholeDomain {
		given.From = strings.TrimPrefix(given.From, "any")
	}
	if e.CodeMail == nil || *e.CodeMail != given {
		e.CodeMail, e.Refused = &given, nil
	}
	return nil
}

func (e *entry) check() error {
	typable := func(text string) bool {
		return len(text) <= maxValue && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
	}
	switch {
	case e.Password == "":
		return Invalid("the password is missing")
	case !redact.Findable(e.Password):
		return Invalid(fmt.Sprintf("the password has fewer than %d characters, too few for belay to hide it in a page's text", redact.MinLength))
	case !typable(e.Password) || !typable(e.Username) || e.TOTP != nil && !typable(e.TOTP.Key):
		return Invalid(fmt.Sprintf("the user name and password must each be one line of UTF-8 text, of at most %d bytes", maxValue))
	}
	return nil
}

// Delete forgets a sign-in.
func (v *Vault) Delete(ctx context.Context, commit Commit, name string) error {
	return v.update(ctx, commit, func(tx *sql.Tx, next *version) error {
		if _, ok := next.SignIns[name]; !ok {
			return noSignIn(name)
		}
		delete(next.SignIns, name)
		_, err := tx.ExecContext(ctx, `DELETE FROM sign_in_uses WHERE name = $1`, name)
		return err
	})
}

// Refuse notes that a site turned down a sign-in, unless its password has changed since.
func (v *Vault) Refuse(ctx context.Context, commit Commit, tried SignIn, refusal Refusal) error {
	refusal.At = time.Now()
	return v.edit(ctx, commit, tried.Name, func(e *entry) error {
		if e.Password == tried.Password.Reveal() {
			e.Refused = &refusal
		}
		return nil
	})
}

// Retry lets belay try a refused password again.
func (v *Vault) Retry(ctx context.Context, commit Commit, name string) error {
	return v.edit(ctx, commit, name, func(e *entry) error {
		e.Refused = nil
		return nil
	})
}

func (v *Vault) edit(ctx context.Context, commit Commit, name string, change func(*entry) error) error {
	return v.update(ctx, commit, func(_ *sql.Tx, next *version) error {
		e, ok := next.SignIns[name]
		if !ok {
			return noSignIn(name)
		}
		err := change(&e)
		next.SignIns[name] = e
		return err
	})
}

func noSignIn(name string) error { return fmt.Errorf("sign-in %q: %w", name, ErrNotFound) }
