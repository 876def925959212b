package credentials

import (
	"context"
	"database/sql"
	"fmt"
)

// KeyStatus says which key is in use. It holds no secret.
type KeyStatus struct {
	Source      Source `json:"source"`
	Where       string `json:"where"` // in words: "the system keychain", "the file /path"
	Fingerprint string `json:"fingerprint"`
}

// Status says which key opens the vault now.
func (v *Vault) Status(ctx context.Context) (KeyStatus, error) {
	now, err := v.load(ctx)
	if err != nil {
		return KeyStatus{}, err
	}
	where := map[Source]string{
		InKeychain:    "the system keychain",
		InFile:        "the file " + v.keys.file,
		InEnvironment: "the environment variable " + KeyVariable,
	}
	return KeyStatus{Source: now.key.source, Where: where[now.key.source], Fingerprint: now.key.id}, nil
}

// ExportKey returns the key in use, for a backup or for another daemon's KeyVariable.
func (v *Vault) ExportKey(ctx context.Context) (Secret, error) {
	now, err := v.load(ctx)
	if err != nil {
		return Secret{}, err
	}
	return NewSecret(now.key.identity.String()), nil
}

// Rotate encrypts everything again under a new key, kept in a place of choice or, if that is
// empty, where the old one is. With KeyVariable set, the new key is the first one in it.
//
// The new key is stored before the transaction commits and the old one is removed after, so a crash
// at any point leaves the key that the database needs, and at worst a spare.
func (v *Vault) Rotate(ctx context.Context, commit Commit, to Source) error {
	var old key
	err := v.update(ctx, commit, func(tx *sql.Tx, next *version) (err error) {
		old = next.key
		if next.key, err = v.keys.successor(old, to); err != nil {
			return err
		}
		return resealRooms(ctx, tx, old, next.key)
	})
	if err != nil {
		return fmt.Errorf("rotate the key: %w", err)
	}
	// Under the lock, so that it cannot undo another rotation's write to the key file.
	err = v.update(ctx, nil, func(*sql.Tx, *version) error { return v.keys.discard(old) })
	if err != nil {
		return fmt.Errorf("the new key is in use, but the old key %s is still in its %s: %w", old.id, old.source, err)
	}
	return nil
}

func (r *keyring) successor(old key, to Source) (key, error) {
	if to == "" {
		to = old.source
	}
	switch {
	case old.source == InEnvironment:
		next, err := r.first()
		if err == nil && (next.id == old.id || to != InEnvironment) {
			err = Invalid("the key comes from " + KeyVariable + ": make one with `belay vault new-key`, restart every daemon with " + KeyVariable + "=NEW,OLD, then rotate")
		}
		return next, err
	case to == InKeychain && r.keychain == nil:
		return key{}, Invalid("there is no system keychain here: keep the key in a file")
	case to != InKeychain && to != InFile:
		return key{}, Invalid("a new key goes to the keychain or a file; to use " + KeyVariable + ", set it to what `belay vault export-key` prints")
	}
	return r.create(to)
}
