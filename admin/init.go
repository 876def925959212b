package admin

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"

	"belay/daemon"
	"belay/inbox/people"
	"belay/internal/config"
	"belay/internal/home"
	"belay/internal/store"
)

// Setup says what Init found and did.
type Setup struct {
	Home         home.Dir `json:"home"`
	WroteConfig  bool     `json:"wrote_config"`
	CreatedOwner bool     `json:"created_owner"`
	RecoveryCode string   `json:"recovery_code,omitempty"`
	VaultKey     string   `json:"vault_key"` // where it is kept
	Inbox        string   `json:"inbox"`
}

// Init sets up a home. It keeps what is there. If there is no owner yet, it calls password and accepts belay.yaml.
func Init(ctx context.Context, dir home.Dir, password func() (string, error)) (setup Setup, err error) {
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return setup, err
	}
	if err := os.Chmod(string(dir), 0o700); err != nil { //nolint:gosec // a folder needs its x bit
		return setup, err
	}
	if _, err := os.Lstat(dir.Config()); errors.Is(err, fs.ErrNotExist) {
		if err := home.WriteFile(dir.Config(), []byte(config.Starter)); err != nil {
			return setup, err
		}
		setup.WroteConfig = true
	}
	cfg, err := daemon.LoadConfig(dir)
	if err != nil {
		return setup, err
	}
	db, err := store.Open(ctx, cmp.Or(cfg.Database, dir.Database()))
	if err == nil {
		err = db.Close() // now there is one for Open
	}
	if err != nil {
		return setup, err
	}
	s, err := daemon.Open(ctx, dir)
	if err != nil {
		return setup, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	status, err := s.Vault.Status(ctx)
	if err != nil {
		return setup, err
	}
	setup.Home, setup.Inbox, setup.VaultKey = dir, s.Config.InboxURL(), status.Where
	if owned, err := people.HasOwner(ctx, s.DB); err != nil || owned {
		return setup, err
	}
	secret, err := password()
	if err != nil {
		return setup, err
	}
	if err := s.DB.Write(ctx, func(tx *sql.Tx) error { return s.Settings.Accept(ctx, tx) }); err != nil {
		return setup, err
	}
	setup.RecoveryCode, err = s.Team().AddFirstOwner(ctx, secret)
	setup.CreatedOwner = err == nil
	return setup, err
}
