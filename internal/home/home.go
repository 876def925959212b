// Package home finds belay's own folder and writes files in it durably.
// It does not read or interpret them.
package home

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Dir is the absolute path of the folder that holds belay.yaml, the database and the keys.
type Dir string

// Locate returns BELAY_HOME, or else "belay" in the system's folder for a user's configuration.
// The folder need not exist.
func Locate() (Dir, error) {
	if named := os.Getenv("BELAY_HOME"); named != "" {
		path, err := filepath.Abs(named)
		return Dir(path), err
	}
	base, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("find belay's home: %w; set BELAY_HOME", err)
	}
	return Dir(filepath.Join(base, "belay")), nil
}

// Config returns the path of belay.yaml.
func (d Dir) Config() string { return filepath.Join(string(d), "belay.yaml") }

// Database returns the path of the SQLite database.
func (d Dir) Database() string { return filepath.Join(string(d), "belay.db") }

// WriteFile replaces the file at path with one that only the user can read.
// A crash at any point leaves either the old content or the new.
func WriteFile(path string, data []byte) error {
	folder := filepath.Dir(path)
	temp, err := os.CreateTemp(folder, "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	_, err = temp.Write(data)
	if err = errors.Join(err, temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
		return err
	}
	dir, err := os.Open(folder)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
