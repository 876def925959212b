package daemon

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"belay/guard/settings"
	"belay/internal/config"
	"belay/internal/home"
	"belay/internal/local"
	"belay/internal/store"
)

// standingOf compares a home's file with what was accepted. A home from before that was kept accepts its file here, once.
func standingOf(ctx context.Context, dir home.Dir, db *store.DB, file *config.Config) (settings.Standing, error) {
	standing, err := settings.Load(ctx, db, dir, file, file)
	if err != nil {
		return standing, err
	}
	if count, err := settings.Acceptances(ctx, db); err == nil && count == 0 && CheckSetUp(ctx, dir, db) == nil {
		// If that fails, as on a full disk, the daemon stores it later.
		_ = db.Write(ctx, func(tx *sql.Tx) error { return standing.Accept(ctx, tx) })
	}
	return standing, nil
}

// LoadSettings reads a home's belay.yaml, and says how it stands. With no database yet, all of it is in force.
func LoadSettings(ctx context.Context, dir home.Dir) (settings.Standing, error) {
	file, err := LoadConfig(dir)
	if err != nil {
		return settings.Standing{}, err
	}
	db, err := OpenDatabase(ctx, dir)
	if errors.Is(err, ErrNotSetUp) {
		return settings.Standing{File: file, InForce: file}, nil
	} else if err != nil {
		return settings.Standing{}, err
	}
	defer db.Close()
	return standingOf(ctx, dir, db, file)
}

// TellOfAcceptance returns once the home's daemon, if it runs, has taken up what was accepted.
func TellOfAcceptance(ctx context.Context, dir home.Dir) error {
	if !local.Running(ctx, dir) {
		return nil
	}
	return local.Send(ctx, dir, http.MethodPost, "/settings")
}

func (d *daemon) reloadSettings() {
	file, err := config.Load(d.Home.Config(), ConfigChecks()...)
	d.reconfigure(file, err)
}

func (d *daemon) reconfigure(file *config.Config, err error) {
	before := d.Guard.Problem()
	d.Guard.Reconfigure(d.ctx, file, err)
	if problem := d.Guard.Problem(); problem != "" && problem != before {
		slog.Warn(problem)
	}
}

// followSettings takes up edits of belay.yaml, and what owners accept at the database's other daemons.
func (d *daemon) followSettings() {
	known, _ := settings.Acceptances(d.ctx, d.DB) // after an error, the first look reloads
	d.reloadSettings()
	d.workers.Go(func() { config.Watch(d.ctx, d.Home.Config(), d.reconfigure, ConfigChecks()...) })
	if !d.DB.Postgres {
		return
	}
	d.workers.Go(func() {
		for ticks := time.Tick(time.Second); d.ctx.Err() == nil; {
			if count, err := settings.Acceptances(d.ctx, d.DB); err == nil && count != known {
				known = count
				d.reloadSettings()
			}
			select {
			case <-ticks:
			case <-d.ctx.Done():
			}
		}
	})
}
