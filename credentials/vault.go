// Package credentials keeps belay's secrets: sign-ins, connections' tokens, signing keys and
// rooms' cookies. They are stored as age ciphertexts in the database, under a key that is not.
// It decides nothing about where a secret may go, and no error of its quotes one.
package credentials

import (
	"bytes"
	"context"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"filippo.io/age"

	"belay/internal/home"
	"belay/internal/store"
)

// Vault is an open vault. It is safe for concurrent use, also by several processes, and needs no closing.
type Vault struct {
	db   *store.DB
	keys *keyring

	loading sync.Mutex // orders loads, so that current never goes back
	current atomic.Pointer[version]
	hidden  hidden

	attempts sync.Map // by sign-in, for Reserve
}

// contents is what the vault's one ciphertext holds. Being one, it opens with one decryption
// however many entries it has, and no entry, name or destination in it can be swapped for another.
type contents struct {
	Seed        []byte                       `json:"seed"` // of every Key
	SignIns     map[string]entry             `json:"sign_ins"`
	Connections map[string]map[string]string `json:"connections"`
}

// version is the vault after one write. It is never changed.
type version struct {
	contents
	stamp string
	key   key
}

// Commit runs a change in one durable transaction. Callers pass one that adds their audit entry
// to it; nil adds nothing.
type Commit func(ctx context.Context, change func(tx *sql.Tx) error) error

// Open opens the vault in a database. It makes a key only if the database has no vault yet.
func Open(ctx context.Context, db *store.DB, dir home.Dir) (*Vault, error) {
	v := &Vault{db: db, keys: newKeyring(dir)}
	_, err := v.load(ctx)
	if errors.Is(err, sql.ErrNoRows) {
		err = v.update(ctx, nil, func(*sql.Tx, *version) error { return nil })
	}
	if err != nil {
		return nil, fmt.Errorf("open the vault: %w", err)
	}
	return v, nil
}

// Key returns 32 secret bytes for a purpose, the same for every daemon and after every rotation.
func (v *Vault) Key(_ context.Context, purpose string) ([]byte, error) {
	return hkdf.Key(sha256.New, v.current.Load().Seed, nil, purpose, 32)
}

// load returns the stored version, decrypting it only if it changed.
func (v *Vault) load(ctx context.Context) (*version, error) {
	v.loading.Lock()
	defer v.loading.Unlock()
	return v.loadLocked(ctx)
}

func (v *Vault) loadLocked(ctx context.Context) (*version, error) {
	known := v.current.Load()
	if known == nil {
		known = &version{}
	}
	var stamp, keyID string
	var sealed []byte
	err := v.db.QueryRowContext(ctx, `SELECT stamp, key_id, CASE WHEN stamp = $1 THEN NULL ELSE sealed END FROM vault`,
		known.stamp).Scan(&stamp, &keyID, &sealed)
	if err != nil {
		return nil, err
	}
	if stamp != "" && stamp == known.stamp {
		return known, nil
	}
	next, err := v.unseal(stamp, keyID, sealed)
	if err != nil {
		return nil, err
	}
	v.hidden.follow(next.secrets())
	v.current.Store(next)
	return next, nil
}

func (v *Vault) unseal(stamp, keyID string, sealed []byte) (*version, error) {
	next := &version{stamp: stamp}
	var err error
	if known := v.current.Load(); known != nil && known.key.id == keyID {
		next.key = known.key
	} else if next.key, err = v.keys.find(keyID); err != nil {
		return nil, err
	}
	return next, next.key.open(sealed, &next.contents)
}

// update applies change to a private copy of the latest version, and stores that.
func (v *Vault) update(ctx context.Context, commit Commit, change func(tx *sql.Tx, next *version) error) error {
	err := v.orWrite(commit)(ctx, func(tx *sql.Tx) error {
		next, err := v.lock(ctx, tx)
		if err != nil {
			return err
		}
		if err := change(tx, next); err != nil {
			return err
		}
		sealed, err := next.key.seal(next.contents)
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `UPDATE vault SET stamp = $1, key_id = $2, sealed = $3`, rand.Text(), next.key.id, sealed)
		return err
	})
	if err != nil {
		return err
	}
	// The redactor must know a new secret before the caller can use it.
	_, err = v.load(context.WithoutCancel(ctx))
	return err
}

func (v *Vault) orWrite(commit Commit) Commit {
	if commit == nil {
		return v.db.Write
	}
	return commit
}

// lock makes other writers wait for tx, and returns the latest version, or the first.
func (v *Vault) lock(ctx context.Context, tx *sql.Tx) (*version, error) {
	var stamp, keyID string
	var sealed []byte
	err := tx.QueryRowContext(ctx, `INSERT INTO vault (id, stamp, key_id) VALUES (1, '', '')
		ON CONFLICT (id) DO UPDATE SET id = 1 RETURNING stamp, key_id, sealed`).Scan(&stamp, &keyID, &sealed)
	if err != nil {
		return nil, err
	}
	if stamp != "" {
		return v.unseal(stamp, keyID, sealed)
	}
	if v.current.Load() != nil {
		return nil, errors.New("the vault is gone from the database: restore a backup")
	}
	first := &version{contents: contents{
		Seed:        []byte(rand.Text() + rand.Text()),
		SignIns:     map[string]entry{},
		Connections: map[string]map[string]string{},
	}}
	first.key, err = v.keys.first()
	return first, err
}

func (k key) seal(value any) ([]byte, error) {
	var sealed bytes.Buffer
	w, err := age.Encrypt(&sealed, k.identity.Recipient())
	if err != nil {
		return nil, err
	}
	if err := errors.Join(json.NewEncoder(w).Encode(value), w.Close()); err != nil {
		return nil, err
	}
	return sealed.Bytes(), nil
}

// errDamaged stands in for errors that could quote plaintext.
var errDamaged = errors.New("the stored vault is damaged: restore a backup")

func (k key) open(sealed []byte, value any) error {
	r, err := age.Decrypt(bytes.NewReader(sealed), k.identity)
	if err != nil {
		return errDamaged
	}
	plain, err := io.ReadAll(r)
	if err != nil || json.Unmarshal(plain, value) != nil {
		return errDamaged
	}
	return nil
}
