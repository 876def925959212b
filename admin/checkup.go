package admin

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"belay/agent"
	"belay/audit/recording"
	"belay/browser"
	"belay/browser/wall"
	"belay/checkup"
	"belay/connectors"
	"belay/credentials"
	"belay/daemon"
	"belay/guard"
	"belay/guard/policy"
	"belay/internal/config"
	"belay/internal/egress"
	"belay/internal/home"
	"belay/internal/store"
	"belay/jobs"
)

// Subject is a configuration to be tested, and the home whose records and grants go with it.
type Subject struct {
	Home   home.Dir
	Config *config.Config
}

// LoadSubject reads file, or the home's belay.yaml if file is empty.
func LoadSubject(dir home.Dir, file string) (Subject, error) {
	if file == "" {
		cfg, err := daemon.LoadConfig(dir)
		return Subject{dir, cfg}, err
	}
	data, err := config.ReadFile(file)
	if err != nil {
		return Subject{}, config.InFile(file, err)
	}
	cfg, err := config.Parse(data, daemon.ConfigChecks()...)
	return Subject{dir, cfg}, config.InFile(file, err)
}

// OnBench lends use a belay whose runs are dry. It lives in a throwaway home, so it has no secret and leaves no record.
// Only a test that signs in gets the real vault, and that use is recorded.
func (s Subject) OnBench(ctx context.Context, withGrants bool, use func(*checkup.Bench) error) (err error) {
	var stored policy.Stored
	if withGrants {
		stored, err = loadStored(ctx, s.Home)
	}
	if err != nil {
		return err
	}
	tools, err := connectors.StaticTools(s.Config, daemon.ConnectorTypes()...)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "belay-test-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	cfg, dir := *s.Config, home.Dir(filepath.Join(scratch, "home"))
	cfg.Database, cfg.Workspace, cfg.Browser.Window = "", filepath.Join(scratch, "workspace"), false
	if err := errors.Join(os.Mkdir(string(dir), 0o700), os.Mkdir(cfg.Workspace, 0o700)); err != nil {
		return err
	}
	stores, err := daemon.OpenWith(ctx, dir, &cfg)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stores.Close()) }()

	dry := guard.NewDry(&cfg, stored)
	browsers := browser.NewPool(browser.Outside{OwnPorts: s.ownPorts, Config: dry.Config, Route: egress.New(dry.Config, s.proxyPassword)})
	defer browsers.Close()
	// Connections only describe calls here, so they may see the real workspace, and must know the real home.
	registry := connectors.NewRegistry(connectors.Env{
		DB: stores.DB, Log: stores.Log, Vault: stores.Vault, Home: s.Home, OwnPorts: s.ownPorts,
		Config: func() *config.Config { return s.Config },
	}, daemon.ConnectorTypes()...)
	defer registry.Close()
	door := agent.New(agent.Options{Home: dir, DB: stores.DB, Log: stores.Log, Vault: stores.Vault, Guard: dry, Browsers: browsers, Registry: registry})
	defer door.Close()
	leave := func() {}
	defer func() { leave() }()
	signedIn := sync.OnceValues(func() (withVault *agent.Door, err error) {
		withVault, leave, err = s.withVault(ctx, door.Options)
		return withVault, err
	})
	return use(&checkup.Bench{Door: door, SignedIn: signedIn, Tools: tools, Dialer: wall.NewDialer(wall.Network{OwnPorts: s.ownPorts})})
}

// withVault returns a door like the bench's that has the home's sign-ins. Under settings that no owner has
// accepted, a signed-in page could be read or changed in ways that those in force do not allow.
func (s Subject) withVault(ctx context.Context, o agent.Options) (_ *agent.Door, leave func(), _ error) {
	stores, err := daemon.Open(ctx, s.Home)
	if err != nil {
		return nil, func() {}, err
	}
	leave = func() { _ = stores.Close() } // each use of a sign-in is stored before it
	if len(stores.Settings.Waiting) > 0 || stores.Settings.File.Digest() != s.Config.Digest() {
		return nil, leave, errors.New("a test signs in only under the belay.yaml that is in force: accept this one with `belay apply`, or test it on pages from `belay test --from-run`")
	}
	o.Vault, o.Log = stores.Vault, stores.Log
	o.Registry = connectors.NewRegistry(connectors.Env{ // for a code by mail
		DB: stores.DB, Log: stores.Log, Vault: stores.Vault, Home: s.Home, OwnPorts: s.ownPorts,
		Config: o.Guard.Config, Route: egress.New(o.Guard.Config, stores.Vault.ProxyPassword),
	}, daemon.ConnectorTypes()...)
	door := agent.New(o)
	return door, func() { door.Close(); o.Registry.Close(); _ = stores.Close() }, nil
}

// TestsFromRun writes a file of tests from a recorded run.
func (s Subject) TestsFromRun(ctx context.Context, id string) (file []byte, err error) {
	err = withDatabase(ctx, s.Home, func(db *store.DB) error {
		recorder := recording.ForReading(db)
		run, err := jobs.FindRecording(ctx, recorder, id)
		if err == nil {
			file, err = checkup.FromRun(ctx, recorder, run)
		}
		return errors.Join(err, recorder.Close())
	})
	return file, err
}

// proxyPassword reads the home's vault, since nothing can be reached without that one secret.
func (s Subject) proxyPassword(ctx context.Context, proxy string) (password string, err error) {
	err = withDatabase(ctx, s.Home, func(db *store.DB) error {
		vault, err := credentials.Open(ctx, db, s.Home)
		if err == nil {
			password, err = vault.ProxyPassword(ctx, proxy)
		}
		return err
	})
	return password, err
}

func (s Subject) ownPorts() []int { return []int{listenPort(s.Config)} }

func listenPort(cfg *config.Config) int {
	_, port, _ := net.SplitHostPort(cfg.Listen) // the loader has checked it
	number, _ := strconv.Atoi(port)
	return number
}

func (s Subject) withHistory(ctx context.Context, since time.Duration, run string, use func(*store.DB, checkup.History, *policy.Rulebook) error) error {
	return withDatabase(ctx, s.Home, func(db *store.DB) error {
		stored, err := guard.LoadStored(ctx, db)
		if err != nil {
			return err
		}
		recorder := recording.ForReading(db)
		history := checkup.History{Recorder: recorder, Since: time.Now().Add(-since), Run: run}
		return errors.Join(use(db, history, policy.NewRulebook(s.Config, stored)), recorder.Close())
	})
}

// Replay judges the home's recent runs, or one run, under the subject's configuration and the stored grants.
func (s Subject) Replay(ctx context.Context, since time.Duration, run string) (replayed checkup.Replayed, err error) {
	err = s.withHistory(ctx, since, run, func(_ *store.DB, history checkup.History, book *policy.Rulebook) (err error) {
		replayed, err = checkup.Replay(ctx, history, book)
		return err
	})
	return replayed, err
}

// Suggest gives the entries that would have spared the home's recent runs a card or a blocked asset.
func (s Subject) Suggest(ctx context.Context, since time.Duration) (suggestions []checkup.Suggestion, err error) {
	err = s.withHistory(ctx, since, "", func(db *store.DB, history checkup.History, book *policy.Rulebook) error {
		blocked, err := guard.LoadBlocked(ctx, db, book)
		if err == nil {
			suggestions, err = checkup.Suggest(ctx, history, blocked, book)
		}
		return err
	})
	return suggestions, err
}

func withDatabase(ctx context.Context, dir home.Dir, use func(*store.DB) error) error {
	db, err := daemon.OpenDatabase(ctx, dir)
	if err != nil {
		return err
	}
	return errors.Join(use(db), db.Close())
}

// loadStored reads the grants and rules in a home's database.
func loadStored(ctx context.Context, dir home.Dir) (stored policy.Stored, err error) {
	err = withDatabase(ctx, dir, func(db *store.DB) (err error) {
		stored, err = guard.LoadStored(ctx, db)
		return err
	})
	return stored, err
}
