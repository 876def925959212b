// Package admin does what a person asks of a home at the terminal: init, backup, restore, doctor, explain
// and tests of a configuration. It needs no running daemon, and never decides a card.
package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"belay/audit"
	"belay/backup"
	"belay/daemon"
	"belay/guard"
	"belay/inbox/people"
	"belay/internal/config"
	"belay/internal/home"
	"belay/internal/local"
)

// Operator is the person at the terminal.
type Operator struct {
	Name string
	// Password asks for a password. Each call asks anew.
	Password func(prompt string) (string, error)
	Tell     func(progress string)
}

// confirmOwner asks for the operator's password, and returns it if that is an owner's.
func confirmOwner(ctx context.Context, s *daemon.Stores, o Operator) (string, error) {
	password, err := o.Password("Password for " + o.Name)
	if err != nil {
		return "", err
	}
	return password, checkOwner(ctx, s.Team(), o.Name, password)
}

func checkOwner(ctx context.Context, team *people.Team, name, password string) error {
	if err := team.Confirm(ctx, people.Attempt{Name: name, Password: password, Address: "command line"}); err != nil {
		return err
	}
	users, err := team.List(ctx)
	if err == nil && !slices.ContainsFunc(users, func(u people.User) bool { return u.Name == name && u.Role == guard.Owner }) {
		err = errors.New("only an owner can do this: name one with --user")
	}
	return err
}

// Backup saves the home to a new file. With the key, it takes an owner's password, which then protects the key.
func Backup(ctx context.Context, s *daemon.Stores, o Operator, path string, withKey bool) error {
	if err := backup.CheckPlace(s.Config.Workspace, path); err != nil {
		return err
	}
	entry := audit.Entry{Event: "backup.made", Actor: "command line", Reason: "without the vault's key"}
	var sealedKey []byte
	if withKey {
		password, err := confirmOwner(ctx, s, o)
		if err != nil {
			return err
		}
		key, err := s.Vault.ExportKey(ctx)
		if err != nil {
			return err
		}
		if sealedKey, err = backup.SealKey(key, password); err != nil {
			return err
		}
		entry.Actor, entry.Reason = o.Name, "with the vault's key"
	}
	if err := s.Log.Commit(ctx, nil, entry); err != nil {
		return err
	}
	o.Tell("Copying the database…")
	return backup.Write(ctx, s.Home, s.DB, sealedKey, path)
}

// ErrNotPostgres means an address that belay.yaml would not take as its database.
var ErrNotPostgres = errors.New("give a URL such as postgres://belay@db.example/belay, with its password in PGPASSWORD or ~/.pgpass")

// MoveToPostgres moves the home's SQLite database to an empty Postgres one. A running daemon follows.
func MoveToPostgres(ctx context.Context, s *daemon.Stores, o Operator, url string) error {
	if _, err := config.Parse(fmt.Appendf(nil, "database: %q", url)); err != nil {
		return ErrNotPostgres
	}
	if _, err := confirmOwner(ctx, s, o); err != nil {
		return err
	}
	if err := s.Log.Commit(ctx, nil, audit.Entry{Event: "database.moving", Actor: o.Name, Account: url}); err != nil {
		return err
	}
	o.Tell("Copying the database…")
	defer nudge(ctx, s.Home)
	return s.DB.MoveTo(ctx, url, people.HasOwner)
}

// nudge makes a running daemon look at its database, so that it starts again now and not at its next write.
func nudge(ctx context.Context, dir home.Dir) {
	_ = local.Send(ctx, dir, http.MethodGet, "/healthz") // there may be none
}
