package admin

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"belay/audit"
	"belay/backup"
	"belay/credentials"
	"belay/daemon"
	"belay/guard"
	"belay/guard/settings"
	"belay/inbox/people"
	"belay/internal/config"
	"belay/internal/home"
	"belay/internal/store"
	"belay/jobs"
)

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
	dir       home.Dir
	operator  Operator
	saved     *backup.Unpacked
	password  string
	confirmed bool // the home knows the password as an owner's; otherwise the backup must
}

// authorise asks for an owner's password. If the home is too empty or broken to check it, prepare does.
func (r *restoration) authorise(ctx context.Context) (err error) {
	if r.password, err = r.operator.Password("Password for " + r.operator.Name); err != nil {
		return err
	}
	if _, err := os.Stat(r.dir.Config()); errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(r.dir.Database()); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
	}
	current, err := daemon.Open(ctx, r.dir)
	switch {
	case errors.Is(err, daemon.ErrNotSetUp), errors.Is(err, credentials.ErrKey), errors.Is(err, audit.ErrAltered), store.IsDamaged(err):
		return nil
	case err != nil:
		return err
	}
	owned, err := people.HasOwner(ctx, current.DB)
	if owned {
		err = checkOwner(ctx, current.Team(), r.operator.Name, r.password)
		r.confirmed = err == nil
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
	log, err := audit.Open(ctx, r.saved.DB, key, audit.Options{Redact: vault.Redact})
	if err != nil {
		return err
	}
	if !r.confirmed {
		if err := checkOwner(ctx, people.New(r.saved.DB, log, time.Now), r.operator.Name, r.password); err != nil {
			return errors.Join(fmt.Errorf("this home cannot check a password, so give that of an owner in the backup, named with --user: %w", err), log.Close())
		}
	}
	now := time.Now()
	entry := audit.Entry{Event: "backup.restored", Actor: r.operator.Name, Reason: "the log goes on from a backup; what happened after that was made is not in it"}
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
	if err = r.saved.InstallKey(r.dir, r.password); errors.Is(err, backup.ErrPassword) && r.confirmed {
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
		err = errors.Join(backup.Write(ctx, r.dir, db, nil, r.Before), settings.CarryOver(ctx, db, r.saved.DB))
	}
	if err != nil {
		return fmt.Errorf("save what the home holds now: %w", err)
	}
	r.operator.Tell("Restoring…")
	return db.Replace(ctx, r.saved.DB)
}
