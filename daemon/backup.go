package daemon

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"belay/audit"
	"belay/backup"
	"belay/credentials"
	"belay/guard"
	"belay/inbox/people"
	"belay/internal/config"
	"belay/internal/home"
	"belay/internal/local"
	"belay/internal/store"
	"belay/jobs"
)

// Operator is the person at the terminal.
type Operator struct {
	Name string
	// Password asks for a password. Each call asks anew.
	Password func(prompt string) (string, error)
	Tell     func(progress string)
}

// OpenDatabase opens only a home's database. That needs no key, and no part of belay.yaml but its address.
func OpenDatabase(ctx context.Context, dir home.Dir) (*store.DB, error) {
	cfg, err := config.Load(dir.Config())
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(dir.Database()); cfg.Database == "" && errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s %w", dir, ErrNotSetUp)
	}
	return store.Open(ctx, cmp.Or(cfg.Database, dir.Database()))
}

// confirmOwner asks for the operator's password, and returns it if that is an owner's.
func (s *Stores) confirmOwner(ctx context.Context, o Operator) (string, error) {
	password, err := o.Password("Password for " + o.Name)
	if err != nil {
		return "", err
	}
	team := people.New(s.DB, s.Log, time.Now)
	if err := team.Confirm(ctx, people.Attempt{Name: o.Name, Password: password, Address: "command line"}); err != nil {
		return "", err
	}
	users, err := team.List(ctx)
	if err == nil && !slices.ContainsFunc(users, func(u people.User) bool { return u.Name == o.Name && u.Role == guard.Owner }) {
		err = errors.New("only an owner can do this: name one with --user")
	}
	return password, err
}

// Backup saves the home to a new file. With the key, it takes an owner's password, which then protects the key.
func (s *Stores) Backup(ctx context.Context, o Operator, path string, withKey bool) error {
	entry := audit.Entry{Event: "backup.made", Actor: "command line", Reason: "without the vault's key"}
	var sealedKey []byte
	if withKey {
		password, err := s.confirmOwner(ctx, o)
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

// MoveToPostgres moves the home's SQLite database to an empty Postgres one. A running daemon follows.
func (s *Stores) MoveToPostgres(ctx context.Context, o Operator, url string) error {
	if _, err := config.Parse(fmt.Appendf(nil, "database: %q", url)); err != nil {
		return errors.New("give a URL such as postgres://belay@db.example/belay, with its password in PGPASSWORD or ~/.pgpass")
	}
	if _, err := s.confirmOwner(ctx, o); err != nil {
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
	if !local.Running(ctx, dir) {
		return
	}
	client, err := local.Client(ctx, dir)
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/healthz", nil)
	if err != nil {
		return
	}
	if response, err := client.Do(request); err == nil {
		_ = response.Body.Close()
	}
}

// Restored says what Restore did.
type Restored struct {
	Made        time.Time `json:"made"`
	Before      string    `json:"before,omitempty"`       // where what the home held is kept
	OtherConfig string    `json:"other_config,omitempty"` // the backup's belay.yaml, if it differs from the home's
}

// Restore gives a home the contents of a backup. Daemons on its database start again by themselves.
func Restore(ctx context.Context, dir home.Dir, o Operator, path string) (Restored, error) {
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return Restored{}, err
	}
	o.Tell("Reading the backup…")
	saved, err := backup.Unpack(ctx, dir, path)
	if err != nil {
		return Restored{}, err
	}
	defer saved.Close()
	r := restoration{dir: dir, operator: o, saved: saved, Restored: Restored{Made: saved.Made}}
	for _, step := range []func(context.Context) error{r.authorise, r.prepare, r.placeConfig, r.replace} {
		if err := step(ctx); err != nil {
			return Restored{}, err
		}
	}
	nudge(ctx, dir)
	return r.Restored, nil
}

type restoration struct {
	Restored
	dir      home.Dir
	operator Operator
	saved    *backup.Unpacked
	password string // the owner's, if it was asked for
}

// authorise wants an owner's password, unless the home is too empty or broken to check one.
func (r *restoration) authorise(ctx context.Context) error {
	if _, err := os.Stat(r.dir.Config()); errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(r.dir.Database()); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
	}
	current, err := Open(ctx, r.dir)
	switch {
	case errors.Is(err, ErrNotSetUp), errors.Is(err, credentials.ErrKey), errors.Is(err, audit.ErrAltered), store.IsDamaged(err):
		return nil
	case err != nil:
		return err
	}
	owned, err := people.HasOwner(ctx, current.DB)
	if owned {
		r.password, err = current.confirmOwner(ctx, r.operator)
	}
	if err = errors.Join(err, current.Close()); store.IsDamaged(err) {
		return nil
	}
	return err
}

// prepare checks that the backup opens here, and ends in it whatever may have happened since it was made.
func (r *restoration) prepare(ctx context.Context) error {
	vault, err := r.openVault(ctx)
	if err != nil {
		return err
	}
	key, err := vault.Key(ctx, "audit")
	if err != nil {
		return err
	}
	log, err := audit.Open(ctx, r.saved.DB, key, audit.Options{})
	if err != nil {
		return err
	}
	now := time.Now()
	entry := audit.Entry{Event: "backup.restored", Actor: "command line", Reason: "the log goes on from a backup; what happened after that was made is not in it"}
	if r.password != "" {
		entry.Actor = r.operator.Name
	}
	return errors.Join(log.Commit(ctx, func(tx *sql.Tx) error {
		return errors.Join(
			guard.WithdrawPending(ctx, tx, now, "a backup was restored, and this may have been done since it was made"),
			jobs.Abandon(ctx, tx, now))
	}, entry), log.Close())
}

func (r *restoration) openVault(ctx context.Context) (*credentials.Vault, error) {
	vault, err := credentials.Open(ctx, r.saved.DB, r.dir)
	if !errors.Is(err, credentials.ErrKey) || !r.saved.HasKey() {
		return vault, err
	}
	if err = r.saved.InstallKey(r.dir, r.password); errors.Is(err, backup.ErrPassword) {
		var password string
		if password, err = r.operator.Password("The password with which the backup was made"); err == nil {
			err = r.saved.InstallKey(r.dir, password)
		}
	}
	if err != nil {
		return nil, err
	}
	return credentials.Open(ctx, r.saved.DB, r.dir)
}

// placeConfig never writes over the home's belay.yaml.
func (r *restoration) placeConfig(context.Context) error {
	path := r.dir.Config()
	switch current, err := os.ReadFile(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil || bytes.Equal(current, r.saved.Config):
		return err
	default:
		path += ".restored"
		r.OtherConfig = path
	}
	return home.WriteFile(path, r.saved.Config)
}

func (r *restoration) replace(ctx context.Context) error {
	cfg, err := config.Load(r.dir.Config())
	if err != nil {
		return err
	}
	source, stamp := cmp.Or(cfg.Database, r.dir.Database()), time.Now().Format("20060102-150405.000")
	if err = r.replaceIn(ctx, source, stamp); cfg.Database != "" || !store.IsDamaged(err) {
		return err
	}
	r.Before = source + ".damaged-" + stamp
	if err := store.SetAside(source, r.Before); err != nil {
		return err
	}
	return r.replaceIn(ctx, source, stamp)
}

func (r *restoration) replaceIn(ctx context.Context, source, stamp string) error {
	db, err := store.Open(ctx, source)
	if err != nil {
		return err
	}
	defer db.Close()
	used, err := people.HasOwner(ctx, db)
	if used {
		r.operator.Tell("Saving what the home holds now…")
		r.Before = filepath.Join(string(r.dir), "before-restore-"+stamp+".zip")
		err = backup.Write(ctx, r.dir, db, nil, r.Before)
	}
	if err != nil {
		return fmt.Errorf("save what the home holds now: %w", err)
	}
	r.operator.Tell("Restoring…")
	return db.Replace(ctx, r.saved.DB)
}
