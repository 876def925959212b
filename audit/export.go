package audit

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"database/sql"
	_ "embed"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"belay/internal/store"
)

// The files of an export.
const (
	entriesFile     = "audit.jsonl"
	checkpointsFile = "checkpoints.jsonl"
	headFile        = "head.json"
	keyFile         = "key.pem"
	readmeFile      = "README.txt"
)

//go:embed README.txt
var readme string

// Export writes the log in db to dir, as it is at one instant. It needs no key, and signs nothing:
// what was altered in the database stays visible. It replaces no file, and leaves none if it fails.
// progress may be nil; it is told the number of entries written so far.
func Export(ctx context.Context, db *store.DB, dir string, progress func(entries int64)) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	var written []string
	err := WriteExport(ctx, db, progress, func(name string, fill func(io.Writer) error) error {
		path := filepath.Join(dir, name)
		file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s already exists: export to a new folder", path)
		}
		if err != nil {
			return err
		}
		written = append(written, path)
		buffer := bufio.NewWriterSize(file, 1<<20)
		return errors.Join(fill(buffer), buffer.Flush(), file.Sync(), file.Close())
	})
	if err != nil {
		for _, path := range written {
			_ = os.Remove(path) // the first failure is the one to report
		}
	}
	return err
}

// WriteExport is Export to any place, such as an archive. It calls create for each file.
func WriteExport(ctx context.Context, db *store.DB, progress func(entries int64), create func(name string, fill func(io.Writer) error) error) error {
	return db.Snapshot(ctx, func(tx *sql.Tx) error {
		var key, signed string
		err := tx.QueryRowContext(ctx, `SELECT public_key, signed FROM audit_head`).Scan(&key, &signed)
		if errors.Is(err, sql.ErrNoRows) {
			return errors.New("there is no audit log yet: run `belay init` first")
		}
		if err != nil {
			return err
		}
		keyText, err := encodeKey(key)
		if err != nil {
			return fmt.Errorf("the audit log's public key is damaged: %w", err)
		}
		for _, file := range [][2]string{{headFile, signed + "\n"}, {keyFile, keyText}, {readmeFile, readme}} {
			if err := create(file[0], func(w io.Writer) error { _, err := io.WriteString(w, file[1]); return err }); err != nil {
				return err
			}
		}
		if err := create(checkpointsFile, func(w io.Writer) error {
			return writeLines(ctx, tx, w, `SELECT signed FROM audit_checkpoints ORDER BY seq`, nil)
		}); err != nil {
			return err
		}
		return create(entriesFile, func(w io.Writer) error {
			return writeLines(ctx, tx, w, `SELECT line FROM audit_entries ORDER BY seq`, progress)
		})
	})
}

func encodeKey(hexKey string) (string, error) {
	key, err := hex.DecodeString(hexKey)
	if err != nil {
		return "", err
	}
	der, err := x509.MarshalPKIXPublicKey(ed25519.PublicKey(key))
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})), err
}

func writeLines(ctx context.Context, tx *sql.Tx, w io.Writer, query string, progress func(int64)) error {
	rows, err := tx.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	var line sql.RawBytes
	for count := int64(1); rows.Next(); count++ {
		if err := rows.Scan(&line); err != nil {
			return err
		}
		if _, err := w.Write(append(line, '\n')); err != nil {
			return err
		}
		if progress != nil && count%100_000 == 0 {
			progress(count)
		}
	}
	return rows.Err()
}
