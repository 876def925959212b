// Package daemon wires belay's parts together. It holds no rule of its own.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"belay/audit"
	"belay/audit/recording"
	"belay/credentials"
	"belay/guard/settings"
	"belay/inbox"
	"belay/inbox/people"
	"belay/internal/config"
	"belay/internal/home"
	"belay/internal/store"
)

// ErrNotSetUp means that belay init has not been run for a home.
var ErrNotSetUp = errors.New("is not set up: run belay init")

// LoadConfig reads a home's belay.yaml, with every part's checks.
func LoadConfig(dir home.Dir) (*config.Config, error) {
	cfg, err := config.Load(dir.Config(), ConfigChecks()...)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s %w", dir, ErrNotSetUp)
	}
	return cfg, err
}

// CheckSetUp gives ErrNotSetUp for a database that has no owner.
func CheckSetUp(ctx context.Context, dir home.Dir, db *store.DB) error {
	owned, err := people.HasOwner(ctx, db)
	if err == nil && !owned {
		return fmt.Errorf("%s %w", dir, ErrNotSetUp)
	}
	return err
}

// Stores are what a home keeps. A command can open them whether or not the daemon runs.
type Stores struct {
	Home     home.Dir
	Config   *config.Config    // in force when they were opened
	Settings settings.Standing // how belay.yaml stood to it then; set by Open
	DB       *store.DB
	Vault    *credentials.Vault
	Log      *audit.Log
	Recorder *recording.Recorder

	inForce atomic.Pointer[func() *config.Config]
}

// Open opens the stores of a home that has been set up.
func Open(ctx context.Context, dir home.Dir) (*Stores, error) {
	cfg, err := LoadConfig(dir)
	if err != nil {
		return nil, err
	}
	if err := checkDatabase(dir, cfg); err != nil {
		return nil, err
	}
	db, err := store.Open(ctx, cmp.Or(cfg.Database, dir.Database()))
	if err != nil {
		return nil, err
	}
	standing, err := standingOf(ctx, dir, db, cfg)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return (&Stores{Home: dir, Config: standing.InForce, Settings: standing, DB: db}).open(ctx)
}

// checkDatabase fails where opening a home's database would make an empty one.
func checkDatabase(dir home.Dir, cfg *config.Config) error {
	if _, err := os.Stat(dir.Database()); cfg.Database == "" && errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s %w", dir, ErrNotSetUp)
	}
	return nil
}

// OpenDatabase opens only a home's database. That needs no key, and no part of belay.yaml but its address.
func OpenDatabase(ctx context.Context, dir home.Dir) (*store.DB, error) {
	cfg, err := config.Load(dir.Config())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s %w", dir, ErrNotSetUp)
	}
	if err == nil {
		err = checkDatabase(dir, cfg)
	}
	if err != nil {
		return nil, err
	}
	return store.Open(ctx, cmp.Or(cfg.Database, dir.Database()))
}

// OpenWith opens a home's stores by a configuration that the caller has, and makes those that are missing.
func OpenWith(ctx context.Context, dir home.Dir, cfg *config.Config) (*Stores, error) {
	db, err := store.Open(ctx, cmp.Or(cfg.Database, dir.Database()))
	if err != nil {
		return nil, err
	}
	return (&Stores{Home: dir, Config: cfg, DB: db}).open(ctx)
}

// open adds the other stores to the database, which it closes after an error.
func (s *Stores) open(ctx context.Context) (_ *Stores, err error) {
	s.follow(func() *config.Config { return s.Config })
	defer func() {
		if err != nil {
			_ = s.DB.Close()
		}
	}()
	if s.Vault, err = credentials.Open(ctx, s.DB, s.Home); err != nil {
		return nil, err
	}
	key, err := s.Vault.Key(ctx, "audit")
	if err != nil {
		return nil, err
	}
	records := func() config.Records { return s.config().Records }
	if s.Log, err = audit.Open(ctx, s.DB, key, audit.Options{Redact: s.Vault.Redact, Settings: records}); err != nil {
		return nil, err
	}
	s.Recorder, err = recording.Open(s.DB, recording.Options{Redact: s.Vault.Redact, RedactJSON: s.Vault.RedactJSON, Settings: records, Summarize: inbox.Summarizer(s.DB)})
	if err != nil {
		return nil, errors.Join(err, s.Log.Close())
	}
	return s, nil
}

func (s *Stores) follow(inForce func() *config.Config) { s.inForce.Store(&inForce) }

func (s *Stores) config() *config.Config { return (*s.inForce.Load())() }

// Close writes what is still on its way to the disk.
func (s *Stores) Close() error {
	return errors.Join(s.Recorder.Close(), s.Log.Close(), s.DB.Close())
}

// Team returns the home's people.
func (s *Stores) Team() *people.Team { return people.New(s.DB, s.Log, time.Now) }
