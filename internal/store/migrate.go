package store

import (
	"context"
	"embed"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

//go:embed migrations/*.sql
var migrations embed.FS

func (db *DB) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	dialect, other, options := goose.DialectSQLite3, "postgres", []goose.ProviderOption{}
	if db.Postgres {
		// Several daemons may start at once.
		locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 60))
		if err != nil {
			return err
		}
		dialect, other, options = goose.DialectPostgres, "sqlite", append(options, goose.WithSessionLocker(locker))
	}
	// What the two databases cannot say alike has a file for each.
	foreign, err := fs.Glob(files, "*."+other+".sql")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db.Writer, files, append(options, goose.WithExcludeNames(foreign))...)
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("prepare the database: %w", err)
	}
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return fmt.Errorf("read the database's version: %w", err)
	}
	if stored > known {
		return fmt.Errorf("the database has format %d and this belay knows only %d: install the newer belay that wrote it", stored, known)
	}
	return nil
}
