package credentials

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"filippo.io/age"

	"belay/internal/home"
)

// KeyVariable is the environment variable in which a server passes the vault's key.
const KeyVariable = "BELAY_VAULT_KEY"

// KeyFile is the name of the key's file in the home, where there is one.
const KeyFile = "vault.key"

// ErrKey is wrapped by the error for a missing, wrong or unreadable key.
var ErrKey = errors.New("no usable key")

// Source says where a key is kept.
type Source string

// The places for a key.
const (
	InKeychain    Source = "keychain"
	InFile        Source = "file"
	InEnvironment Source = "environment"
)

type key struct {
	identity *age.X25519Identity
	id       string
	source   Source
}

func newKey(identity *age.X25519Identity, source Source) key {
	// A hash, because whoever knows the public key can write a ciphertext that the vault would open.
	sum := sha256.Sum256([]byte(identity.Recipient().String()))
	return key{identity: identity, id: hex.EncodeToString(sum[:8]), source: source}
}

// NewKey makes a key for KeyVariable.
func NewKey() (Secret, error) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return Secret{}, err
	}
	return NewSecret(identity.String()), nil
}

// keyring finds and stores keys. Each place can hold several, as it must during a rotation.
type keyring struct {
	environment Secret // when set, no other place is used
	file        string
	keychain    *keychain // nil where there is none
}

func newKeyring(dir home.Dir) *keyring {
	return &keyring{
		environment: NewSecret(strings.TrimSpace(os.Getenv(KeyVariable))),
		file:        filepath.Join(string(dir), KeyFile),
		keychain:    systemKeychain(dir),
	}
}

// find returns the key with a fingerprint.
func (r *keyring) find(id string) (key, error) {
	keys, err := r.listed()
	if err != nil {
		return key{}, err
	}
	if i := slices.IndexFunc(keys, func(k key) bool { return k.id == id }); i >= 0 {
		return keys[i], nil
	}
	if !r.environment.IsZero() {
		return key{}, fmt.Errorf("%w: the vault needs key %s, and %s holds another; set it to the right key, or unset it", ErrKey, id, KeyVariable)
	}
	problem := r.file + " is missing"
	if len(keys) > 0 {
		problem = r.file + " holds another"
	}
	if r.keychain != nil {
		found, err := r.keychain.get(id)
		if err == nil {
			return found, nil
		}
		problem += fmt.Sprintf(", and the system keychain did not give it (%v)", err)
	}
	return key{}, fmt.Errorf("%w: the vault needs key %s, but %s; put the key back in its file or keychain, or pass it in %s", ErrKey, id, problem, KeyVariable)
}

// listed returns the keys in the environment, or else in the file.
func (r *keyring) listed() ([]key, error) {
	if !r.environment.IsZero() {
		return parseKeys(r.environment.Reveal(), InEnvironment, KeyVariable)
	}
	info, err := os.Stat(r.file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil && info.Mode().Perm()&0o077 != 0 {
		return nil, fmt.Errorf("%w: other users can read %s; run chmod 600 on it", ErrKey, r.file)
	}
	text, err := os.ReadFile(r.file)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrKey, err)
	}
	return parseKeys(string(text), InFile, r.file)
}

// parseKeys reads keys as age-keygen writes them, or separated by commas.
func parseKeys(text string, source Source, where string) ([]key, error) {
	var keys []key
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line, _, _ = strings.Cut(line, "#")
		for _, word := range strings.FieldsFunc(line, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
			identity, err := age.ParseX25519Identity(word)
			if err != nil {
				return nil, fmt.Errorf("%w: %s holds something that is not a whole age key (AGE-SECRET-KEY-1…); copy the key again", ErrKey, where)
			}
			keys = append(keys, newKey(identity, source))
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%w: %s holds no key; put the key back", ErrKey, where)
	}
	return keys, nil
}

// first returns the key for a new vault: one that was provided, or else a new one.
func (r *keyring) first() (key, error) {
	keys, err := r.listed()
	if err != nil {
		return key{}, err
	}
	if len(keys) > 0 {
		return keys[0], nil
	}
	if r.keychain != nil {
		if made, err := r.create(InKeychain); err == nil {
			return made, nil
		}
	}
	return r.create(InFile)
}

// create makes a key and stores it durably, beside any that are there.
func (r *keyring) create(source Source) (key, error) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return key{}, err
	}
	made := newKey(identity, source)
	if source == InKeychain {
		return made, r.keychain.set(made)
	}
	keys, err := r.listed()
	if err != nil {
		return key{}, err
	}
	return made, r.writeFile(append(keys, made))
}

// discard removes a key that opens nothing any more.
func (r *keyring) discard(old key) error {
	switch old.source {
	case InKeychain:
		return r.keychain.delete(old.id)
	case InFile:
		keys, err := r.listed()
		if err != nil {
			return err
		}
		return r.writeFile(slices.DeleteFunc(keys, func(k key) bool { return k.id == old.id }))
	default:
		return nil
	}
}

func (r *keyring) writeFile(keys []key) error {
	if len(keys) == 0 {
		return os.Remove(r.file)
	}
	var text strings.Builder
	for _, k := range keys {
		fmt.Fprintf(&text, "# belay vault key %s\n%s\n", k.id, k.identity)
	}
	return home.WriteFile(r.file, []byte(text.String()))
}
