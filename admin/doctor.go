package admin

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"time"

	"belay/agent"
	"belay/browser"
	"belay/checkup"
	"belay/connectors"
	"belay/credentials"
	"belay/daemon"
	"belay/guard/settings"
	"belay/internal/config"
	"belay/internal/home"
	"belay/internal/local"
	"belay/internal/sandbox"
	"belay/internal/store"
)

// connectionPatience is how long one connection may take to answer.
const connectionPatience = 20 * time.Second

// Examine checks each part of an installation, and tells report of it. A part that needs a broken one is left out.
func Examine(ctx context.Context, dir home.Dir, report func(checkup.Diagnosis)) {
	cfg, err := daemon.LoadConfig(dir)
	configuration := checkup.Diagnose("configuration", dir.Config(), err, "")
	if standing, _ := daemon.LoadSettings(ctx, dir); len(standing.Waiting) > 0 { // examineStores reports what keeps it from knowing
		cfg, configuration.State, configuration.Detail = standing.InForce, checkup.Warning, settings.WaitingNotice
	}
	report(configuration)
	if !errors.Is(err, daemon.ErrNotSetUp) {
		report(checkup.ExaminePermissions(dir))
		report(checkup.ExamineSpace("disk", string(dir)))
	}
	var settings config.Browser
	if err == nil {
		settings = cfg.Browser
	}
	report(checkup.ExamineBrowser(ctx, browser.MannerOf(settings)))
	report(examineSandbox(ctx))
	if err != nil {
		return
	}
	report(examineDaemon(ctx, dir, cfg))
	subject := Subject{dir, cfg}
	if !examineStores(ctx, subject, report) {
		return
	}
	if report(examineAgents(ctx, dir)); len(cfg.Connections) == 0 {
		return
	}
	if err := examineConnections(ctx, subject, report); err != nil {
		report(checkup.Diagnose("connections", "", err, ""))
	}
}

func examineSandbox(ctx context.Context) checkup.Diagnosis {
	d := checkup.Diagnose("sandbox", "commands can be confined", sandbox.Check(ctx), "")
	if d.State == checkup.Broken {
		d.State, d.Detail = checkup.Warning, d.Detail+"\nUntil then, workspace commands, command jobs and MCP servers on stdio are refused, and belay run needs --no-sandbox."
	}
	return d
}

func examineDaemon(ctx context.Context, dir home.Dir, cfg *config.Config) checkup.Diagnosis {
	if local.Running(ctx, dir) {
		return checkup.Diagnose("daemon", "running, with the inbox at "+cfg.InboxURL(), nil, "")
	}
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", cfg.Listen)
	if err == nil {
		err = listener.Close()
	}
	d := checkup.Diagnose("daemon", "not running; belay serve or an agent's belay mcp starts it", err, `set another "listen" in `+dir.Config())
	for _, job := range cfg.Jobs {
		if err == nil && job.Schedule.Text != "" {
			d.State, d.Detail, d.Fix = checkup.Warning, "not running, so scheduled jobs do not start", "belay service install"
		}
	}
	return d
}

// examineStores reports on the database and the vault, and whether both can be used.
func examineStores(ctx context.Context, s Subject, report func(checkup.Diagnosis)) (sound bool) {
	err := withDatabase(ctx, s.Home, func(db *store.DB) error {
		if err := db.Check(ctx); err != nil {
			return err
		}
		if err := daemon.CheckSetUp(ctx, s.Home, db); err != nil {
			return err
		}
		report(checkup.Diagnose("database", "it can be read and written", nil, ""))
		var status credentials.KeyStatus
		vault, err := credentials.Open(ctx, db, s.Home)
		if err == nil {
			status, err = vault.Status(ctx)
		}
		report(checkup.Diagnose("vault", "it opens with the key in "+status.Where, err, ""))
		sound = err == nil
		return nil
	})
	if errors.Is(err, daemon.ErrNotSetUp) {
		report(checkup.Diagnose("database", "", err, ""))
	} else if err != nil {
		report(checkup.Diagnose("database", "", err, "mend what it names, or go back to a backup with belay restore"))
	}
	return sound
}

func examineConnections(ctx context.Context, s Subject, report func(checkup.Diagnosis)) (err error) {
	stores, err := daemon.Open(ctx, s.Home)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stores.Close()) }()
	registry := offlineRegistry(stores)
	defer registry.Close()
	statuses, err := registry.List(ctx)
	tools := map[string]int{}
	for _, status := range statuses {
		patient, cancel := context.WithTimeout(ctx, connectionPatience)
		err, fix := registry.Check(patient, status.Name), "check its settings in "+s.Home.Config()+", or connect it again in the inbox"
		cancel()
		if errors.Is(err, connectors.ErrNotConnected) {
			fix = ""
		}
		report(checkup.Diagnose("connection "+status.Name, "it answers", err, fix))
		if err == nil {
			listed, _ := registry.Tools(ctx, status.Name) // it has just answered
			tools[status.Name] = len(listed)
		}
	}
	examineToolCounts(s.Config, tools, report)
	return err
}

func examineToolCounts(cfg *config.Config, ofConnection map[string]int, report func(checkup.Diagnosis)) {
	for _, name := range append([]string{""}, slices.Sorted(maps.Keys(cfg.Rooms))...) {
		room, _ := cfg.RoomNamed(name)
		count := len(agent.Tools())
		for _, connection := range room.Uses {
			count += ofConnection[connection]
		}
		if warning := agent.TooManyTools(count); warning != "" {
			report(checkup.Diagnosis{Part: "tools of " + cmp.Or(name, "the top level"), State: checkup.Warning, Detail: warning})
		}
	}
}
