package credentials

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	system "github.com/zalando/go-keyring"

	"belay/internal/home"
)

// keychainVariable is set to "off" to keep belay away from the system keychain.
const keychainVariable = "BELAY_KEYCHAIN"

const keychainService = "belay vault"

// keychain is the system's store of secrets. Keys are filed in it by fingerprint.
type keychain struct {
	readWait  time.Duration // long enough for a person to unlock it
	writeWait time.Duration // short, because a file will do
}

// systemKeychain returns nil for a scratch home, and where looking for a keychain would start a session bus.
func systemKeychain(dir home.Dir) *keychain {
	scratch := strings.HasPrefix(string(dir), strings.TrimSuffix(os.TempDir(), "/")+"/")
	if scratch || os.Getenv(keychainVariable) == "off" || runtime.GOOS != "darwin" && !hasSessionBus() {
		return nil
	}
	return &keychain{readWait: 30 * time.Second, writeWait: 5 * time.Second}
}

func hasSessionBus() bool {
	if address := os.Getenv("DBUS_SESSION_BUS_ADDRESS"); address != "" && address != "autolaunch:" {
		return true
	}
	_, err := os.Stat(fmt.Sprintf("/run/user/%d/bus", os.Getuid()))
	return err == nil
}

func (c *keychain) get(id string) (key, error) {
	text, err := within(c.readWait, func() (string, error) { return system.Get(keychainService, id) })
	if err != nil {
		return key{}, err
	}
	keys, err := parseKeys(text, InKeychain, "its entry")
	if err != nil {
		return key{}, err
	}
	if keys[0].id != id {
		return key{}, errors.New("its entry holds another key")
	}
	return keys[0], nil
}

// set stores a key, and reads it back before anything is sealed with it.
func (c *keychain) set(k key) error {
	_, err := within(c.writeWait, func() (string, error) { return "", system.Set(keychainService, k.id, k.identity.String()) })
	if err == nil {
		_, err = c.get(k.id)
	}
	return err
}

func (c *keychain) delete(id string) error {
	_, err := within(c.writeWait, func() (string, error) { return "", system.Delete(keychainService, id) })
	return err
}

// within gives up on a call that cannot be cancelled. Its goroutine ends when the keychain answers.
func within(limit time.Duration, call func() (string, error)) (string, error) {
	type answer struct {
		text string
		err  error
	}
	done := make(chan answer, 1)
	go func() {
		text, err := call()
		done <- answer{text, err}
	}()
	select {
	case a := <-done:
		return a.text, a.err
	case <-time.After(limit):
		return "", fmt.Errorf("no answer in %v; it may be locked", limit)
	}
}
