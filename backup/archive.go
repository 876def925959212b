// Package backup saves a home to one file and brings it back, whether or not its daemon runs.
// The vault's key goes into the file only under a password, and a restore destroys nothing.
package backup

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"filippo.io/age"

	"belay/credentials"
	"belay/internal/home"
	"belay/internal/store"
	"belay/internal/workdir"
)

// The files in a backup, which is a zip archive.
const (
	databaseName = "belay.db"
	configName   = "belay.yaml"
	keyName      = "vault.key.age"
)

// SealKey encrypts the vault's key under a password, for Write.
func SealKey(key credentials.Secret, password string) ([]byte, error) {
	recipient, err := age.NewScryptRecipient(password)
	if err != nil {
		return nil, err
	}
	var sealed bytes.Buffer
	w, err := age.Encrypt(&sealed, recipient)
	if err != nil {
		return nil, err
	}
	_, err = io.WriteString(w, key.Reveal())
	err = errors.Join(err, w.Close())
	return sealed.Bytes(), err
}

// CheckPlace says why a backup should not go to path, before anybody types a password for it.
func CheckPlace(workspace, path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	dir, err := workdir.Open(workspace)
	if err != nil {
		return checkNew(path) // no agent can open it either
	}
	defer dir.Close()
	if _, err := dir.Resolve(path); err == nil {
		return fmt.Errorf("%s is in the workspace, where agents can read and upload it: choose another folder", path)
	}
	return checkNew(path)
}

func checkNew(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s already exists: give a new name", path)
	}
	return nil
}

// Write saves a home's database and configuration to a new file at path. sealedKey may be nil.
// The file appears only once it is whole.
func Write(ctx context.Context, dir home.Dir, db *store.DB, sealedKey []byte, path string) error {
	if err := checkNew(path); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".belay-backup-*")
	if err != nil {
		return fmt.Errorf("write to %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	if err := errors.Join(pack(ctx, dir, db, sealedKey, file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func pack(ctx context.Context, dir home.Dir, db *store.DB, sealedKey []byte, to io.Writer) error {
	scratch, err := os.MkdirTemp(string(dir), ".backup-*")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := db.SaveAs(ctx, filepath.Join(scratch, databaseName)); err != nil {
		return err
	}
	database, err := os.Open(filepath.Join(scratch, databaseName))
	if err != nil {
		return err
	}
	defer database.Close()
	configuration, err := os.ReadFile(dir.Config())
	if err != nil {
		return err
	}

	archive := zip.NewWriter(to)
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
	add := func(name string, content io.Reader) error {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()}
		header.SetMode(0o600)
		w, err := archive.CreateHeader(header)
		if err == nil {
			_, err = io.Copy(w, content)
		}
		return err
	}
	err = errors.Join(add(configName, bytes.NewReader(configuration)), add(databaseName, database))
	if sealedKey != nil {
		err = errors.Join(err, add(keyName, bytes.NewReader(sealedKey)))
	}
	return errors.Join(err, archive.Close())
}

// Unpacked is a backup that has been checked and brought to this version's format, in a scratch folder.
type Unpacked struct {
	DB     *store.DB
	Config []byte
	Made   time.Time

	sealedKey []byte
	scratch   string
}

// Unpack opens a backup inside a home, which it does not change.
func Unpack(ctx context.Context, dir home.Dir, path string) (*Unpacked, error) {
	scratch, err := os.MkdirTemp(string(dir), ".restore-*")
	if err != nil {
		return nil, err
	}
	u := &Unpacked{scratch: scratch}
	if err = u.extract(path); errors.Is(err, zip.ErrFormat) || errors.Is(err, zip.ErrChecksum) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("%s is damaged, or is not a file that `belay backup` wrote (%w)", path, err)
	}
	if err == nil {
		u.DB, err = store.Open(ctx, filepath.Join(scratch, databaseName))
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(scratch))
	}
	return u, nil
}

func (u *Unpacked) extract(path string) error {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return err
	}
	defer archive.Close()
	info, err := fs.Stat(archive, databaseName)
	if err != nil || info.Size() == 0 {
		return zip.ErrFormat
	}
	u.Made = info.ModTime()
	if u.Config, err = readSmall(archive, configName); err != nil {
		return errors.Join(zip.ErrFormat, err)
	}
	if u.sealedKey, err = readSmall(archive, keyName); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	packed, err := archive.Open(databaseName)
	if err != nil {
		return err
	}
	defer packed.Close()
	file, err := os.OpenFile(filepath.Join(u.scratch, databaseName), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, packed)
	if _, corrupt := errors.AsType[flate.CorruptInputError](err); corrupt {
		err = zip.ErrChecksum
	}
	return errors.Join(err, file.Close())
}

func readSmall(archive fs.FS, name string) ([]byte, error) {
	file, err := archive.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, 16<<20))
}

// Close removes the scratch folder.
func (u *Unpacked) Close() error { return errors.Join(u.DB.Close(), os.RemoveAll(u.scratch)) }

// ErrPassword says that a password is not the one that a backup was made with.
var ErrPassword = errors.New("that is not the password with which the backup was made")

// HasKey reports whether the backup holds the vault's key.
func (u *Unpacked) HasKey() bool { return u.sealedKey != nil }

// InstallKey adds the backup's key to those in a home's key file.
func (u *Unpacked) InstallKey(dir home.Dir, password string) error {
	identity, err := age.NewScryptIdentity(password)
	if err != nil {
		return ErrPassword
	}
	opened, err := age.Decrypt(bytes.NewReader(u.sealedKey), identity)
	if err != nil {
		return ErrPassword
	}
	key, err := io.ReadAll(opened)
	if err != nil {
		return err
	}
	path := filepath.Join(string(dir), credentials.KeyFile)
	others, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return home.WriteFile(path, fmt.Appendf(others, "\n# from a backup\n%s\n", key))
}
