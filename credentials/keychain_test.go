package credentials

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	system "github.com/zalando/go-keyring"

	"belay/internal/home"
	"belay/internal/store/storetest"
)

// homeWithKeychain returns a home that does not count as scratch. Its keychain is go-keyring's mock.
func homeWithKeychain(t *testing.T) home.Dir {
	t.Helper()
	dir := home.Dir(t.TempDir())
	t.Setenv("TMPDIR", t.TempDir())
	t.Setenv(keychainVariable, "")
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path="+string(dir)+"/none")
	system.MockInit()
	return dir
}

func TestKeyMovesBetweenKeychainAndFile(t *testing.T) {
	ctx, db, dir := t.Context(), storetest.Open(t), homeWithKeychain(t)
	first := must(must(Open(ctx, db, dir)).Status(ctx))
	if first.Source != InKeychain || len(must(os.ReadDir(string(dir)))) != 0 {
		t.Fatalf("a new key is in %v", first)
	}
	for _, to := range []Source{InFile, InKeychain} {
		check(t, must(Open(ctx, db, dir)).Rotate(ctx, nil, to))
		if status := must(must(Open(ctx, db, dir)).Status(ctx)); status.Source != to {
			t.Errorf("moved to %s, is in %v", to, status)
		}
	}
	if _, err := system.Get(keychainService, first.Fingerprint); err == nil || len(must(os.ReadDir(string(dir)))) != 0 {
		t.Error("an old key was kept")
	}
	system.MockInitWithError(errors.New("locked"))
	if _, err := Open(ctx, db, dir); !errors.Is(err, ErrKey) || !strings.Contains(err.Error(), "locked") {
		t.Errorf("with a locked keychain: %v", err)
	}
	if status := must(must(Open(ctx, storetest.Open(t), dir)).Status(ctx)); status.Source != InFile {
		t.Errorf("a new vault beside a locked keychain is in %v", status)
	}
}

func TestScratchHomesStayOffTheKeychain(t *testing.T) {
	dir := homeWithKeychain(t)
	if systemKeychain(dir) == nil || systemKeychain(home.Dir(os.TempDir()+"/belay")) != nil {
		t.Error("only a home outside the temporary folder has a keychain")
	}
	t.Setenv(keychainVariable, "off")
	if systemKeychain(dir) != nil {
		t.Error("the keychain was switched off")
	}
}

func TestSilentKeychainIsGivenUpOn(t *testing.T) {
	_, err := within(time.Millisecond, func() (string, error) { <-t.Context().Done(); return "", nil })
	if err == nil {
		t.Error("no error")
	}
}
