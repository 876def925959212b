package inbox

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"belay/audit"
	"belay/connectors/email"
	"belay/credentials"
	"belay/guard"
)

// signInsShown is how many sign-ins one page lists. Its search finds the others.
const signInsShown = 100

type signInsReply struct {
	Credentials []credentials.SignIn `json:"credentials"`
}

// signInBody is a sign-in, or the parts of one to change.
type signInBody struct {
	Username     *string               `json:"username,omitempty"`
	Password     *string               `json:"password,omitempty"`
	TOTP         *string               `json:"totp,omitempty"`
	CodeMail     *credentials.CodeMail `json:"code_mail,omitempty"` // an empty "from" removes it
	Destinations []string              `json:"destinations,omitempty"`
	New          bool                  `json:"new,omitempty"` // refuse to change one that exists
}

type savedReply struct {
	credentials.SignIn
	Warning string `json:"warning,omitempty"`
}

// signInView is a sign-in's page.
type signInView struct {
	credentials.SignIn
	Mailboxes []string
}

type originBody struct {
	Origin string `json:"origin"`
}

type importBody struct {
	File []byte `json:"file"`
}

type importReply struct {
	credentials.Report
	Lines []string `json:"lines"` // the report in words
}

type rotateBody struct {
	To credentials.Source `json:"to,omitempty"`
}

type keptReply struct {
	Rooms []credentials.KeptRoom `json:"rooms"`
}

type keptBody struct {
	Room string `json:"room"` // empty for runs without one
}

func (s *Server) signInRoutes() {
	s.page(guard.Member, "/credentials", "credentials", s.signInsPage)
	s.page(guard.Member, "/credentials/{name}", "credential", func(r *request) (view, error) {
		signIn, err := s.Vault.SignIn(r.Context(), r.PathValue("name"))
		return view{Title: signIn.Name, Data: signInView{signIn, s.mailboxes()}}, vaultError(err)
	})
	api(s, guard.Member, "GET /api/credentials", "List saved sign-ins, without their secrets", func(r *request, _ none) (signInsReply, error) {
		signIns, err := s.Vault.SignIns(r.Context())
		return signInsReply{signIns}, err
	})
	api(s, guard.Lead, "PUT /api/credentials/{name}", "Save a sign-in; what is left out stays as it is", s.saveSignIn)
	api(s, guard.Lead, "DELETE /api/credentials/{name}", "Delete a sign-in", func(r *request, _ none) (none, error) {
		return none{}, vaultError(s.Vault.Delete(r.Context(), s.audited(r, audit.Entry{Event: "credential.deleted"}), r.PathValue("name")))
	})
	api(s, guard.Lead, "POST /api/credentials/{name}/retry", "Let belay try a refused password again", func(r *request, _ none) (none, error) {
		return none{}, vaultError(s.Vault.Retry(r.Context(), s.audited(r, audit.Entry{Event: "credential.retried"}), r.PathValue("name")))
	})
	api(s, guard.Lead, "POST /api/credentials/{name}/destinations", "Add a destination", func(r *request, in originBody) (none, error) {
		return none{}, s.changeDestination(r, "destination.added", in.Origin, s.Vault.AddDestination)
	})
	api(s, guard.Member, "DELETE /api/credentials/{name}/destinations", "Take a destination back", func(r *request, in originBody) (none, error) {
		return none{}, s.changeDestination(r, "destination.removed", in.Origin, s.Vault.RemoveDestination)
	})
	s.vaultRoutes()
	s.takeOverRoutes()
}

func (s *Server) vaultRoutes() {
	api(s, guard.Lead, "POST /api/vault/import", "Import a CSV export of Chrome, Bitwarden or 1Password", func(r *request, in importBody) (importReply, error) {
		report, err := s.Vault.Import(r.Context(), s.audited(r, audit.Entry{Event: "credentials.imported"}), bytes.NewReader(in.File))
		return importReply{report, report.Lines()}, vaultError(err)
	})
	api(s, guard.Member, "GET /api/vault", "Say which key opens the vault", func(r *request, _ none) (credentials.KeyStatus, error) {
		return s.Vault.Status(r.Context())
	})
	api(s, guard.Owner, "POST /api/vault/rotate", "Encrypt the vault under a new key", func(r *request, in rotateBody) (credentials.KeyStatus, error) {
		if err := s.Vault.Rotate(r.Context(), s.audited(r, audit.Entry{Event: "vault.rotated"}), in.To); err != nil {
			return credentials.KeyStatus{}, vaultError(err)
		}
		return s.Vault.Status(r.Context())
	})
	api(s, guard.Owner, "POST /api/vault/exports", "Record that an owner reads the key on the daemon's machine", func(r *request, _ none) (none, error) {
		return none{}, s.audited(r, audit.Entry{Event: "vault.exported"})(r.Context(), nil)
	})
	api(s, guard.Member, "GET /api/cookies", "List the rooms that have cookies and storage kept", func(r *request, _ none) (keptReply, error) {
		rooms, err := s.Vault.KeptRooms(r.Context())
		return keptReply{rooms}, err
	})
	api(s, guard.Member, "DELETE /api/cookies", "Clear a room's kept cookies and storage", func(r *request, in keptBody) (none, error) {
		if _, err := s.Guard.Config().RoomNamed(in.Room); err != nil && !s.keepsCookies(r.Context(), in.Room) {
			return none{}, refuse(http.StatusNotFound, "%v", err)
		}
		return none{}, s.Vault.ClearRoom(r.Context(), s.audited(r, audit.Entry{Event: "cookies.cleared", Room: in.Room}), in.Room)
	})
}

// keepsCookies is asked of a room that the configuration no longer has.
func (s *Server) keepsCookies(ctx context.Context, room string) bool {
	rooms, _ := s.Vault.KeptRooms(ctx) // without the list, the room counts as unknown
	return slices.ContainsFunc(rooms, func(kept credentials.KeptRoom) bool { return kept.Room == room })
}

func (s *Server) signInsPage(r *request) (view, error) {
	signIns, listErr := s.Vault.SignIns(r.Context())
	rooms, roomsErr := s.Vault.KeptRooms(r.Context())
	key, keyErr := s.Vault.Status(r.Context())
	saved, query := len(signIns), strings.TrimSpace(r.URL.Query().Get("q"))
	signIns = slices.DeleteFunc(signIns, func(signIn credentials.SignIn) bool {
		text := signIn.Name + " " + signIn.Username + " " + strings.Join(signIn.Origins(), " ")
		return !strings.Contains(strings.ToLower(text), strings.ToLower(query))
	})
	return view{Title: "Sign-ins", Data: map[string]any{
		"SignIns": signIns[:min(len(signIns), signInsShown)], "More": max(0, len(signIns)-signInsShown),
		"Saved": saved, "Query": query, "Rooms": rooms, "Key": key,
	}}, errors.Join(listErr, roomsErr, keyErr)
}

func (s *Server) saveSignIn(r *request, in signInBody) (reply savedReply, err error) {
	name := r.PathValue("name")
	if _, err := s.Vault.SignIn(r.Context(), name); err == nil && in.New {
		return reply, refuse(http.StatusConflict, "a sign-in named %q is saved already: change that one, or choose another name", name)
	}
	if mail := in.CodeMail; mail != nil && mail.Connection != "" && strings.TrimSpace(mail.From) != "" {
		if err := (email.Arrivals{Registry: s.Registry}).Check(strings.TrimSpace(mail.Connection)); err != nil {
			return reply, refuse(http.StatusUnprocessableEntity, "%v", err)
		}
	}
	secret := func(text *string) *credentials.Secret {
		if text == nil {
			return nil
		}
		return new(credentials.NewSecret(*text))
	}
	change := credentials.Change{Username: in.Username, Password: secret(in.Password), TOTP: secret(in.TOTP), CodeMail: in.CodeMail, Destinations: in.Destinations}
	origins := make([]string, len(in.Destinations))
	for i, destination := range in.Destinations {
		origins[i], _ = credentials.Origin(destination) // Save refuses a bad one, and the entry with it
	}
	entry := audit.Entry{Event: "credential.saved", Account: strings.Join(origins, " ")}
	if mail := in.CodeMail; mail != nil && mail.From != "" {
		entry.Reason = "its codes come from " + mail.From + " at " + mail.Connection
	}
	if err := s.Vault.Save(r.Context(), s.audited(r, entry), name, change); err != nil {
		return reply, vaultError(err)
	}
	if reply.SignIn, err = s.Vault.SignIn(r.Context(), name); reply.Weak && in.Password != nil {
		reply.Warning = "Warning: " + credentials.WeakWarning + "."
	}
	return reply, err
}

// mailboxes names the connections at which a sign-in's codes could arrive.
func (s *Server) mailboxes() []string {
	connections := s.Guard.Config().Connections
	return slices.DeleteFunc(slices.Sorted(maps.Keys(connections)), func(name string) bool {
		return connections[name].Type != email.Type.Name || (email.Arrivals{Registry: s.Registry}).Check(name) != nil
	})
}

func (s *Server) changeDestination(r *request, event, address string, change func(context.Context, credentials.Commit, string, string) error) error {
	origin, err := credentials.Origin(address)
	if err == nil {
		err = change(r.Context(), s.audited(r, audit.Entry{Event: event, Account: origin}), r.PathValue("name"), origin)
	}
	return vaultError(err)
}

// audited stores a person's change to the vault together with its entry.
func (s *Server) audited(r *request, entry audit.Entry) credentials.Commit {
	entry.Actor, entry.Subject = r.Person.Name, r.PathValue("name")
	return func(ctx context.Context, change func(*sql.Tx) error) error { return s.Log.Commit(ctx, change, entry) }
}

func vaultError(err error) error {
	if _, invalid := errors.AsType[credentials.Invalid](err); invalid {
		return refuse(http.StatusUnprocessableEntity, "%v", err)
	}
	if errors.Is(err, credentials.ErrNotFound) {
		return refuse(http.StatusNotFound, "%v", err)
	}
	return err
}
