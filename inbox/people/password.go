package people

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"runtime/debug"
	"strings"
	"unicode/utf8"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"
)

const (
	shortestPassword = 10
	longestPassword  = 1024
	costFormat       = "m=%d,t=%d,p=1"
)

// cost is argon2id's memory in KiB and its passes. A stored hash carries its own.
type cost struct{ memory, passes uint32 }

var currentCost = cost{memory: 32 << 10, passes: 3}

// CheckPassword says why a password may not be set, if it may not.
func CheckPassword(password string) error {
	if length := utf8.RuneCountInString(password); length < shortestPassword || length > longestPassword {
		return invalid("a password needs %d to %d characters: a few unrelated words make a good one", shortestPassword, longestPassword)
	}
	return nil
}

func hashPassword(password string) string {
	salt := make([]byte, 16)
	_, _ = rand.Read(salt) // never fails
	return encodeHash(currentCost, salt, derive(password, salt, currentCost))
}

// nobodysHash matches no password, and takes as long to try as a real one.
func nobodysHash() string { return encodeHash(currentCost, make([]byte, 16), nil) }

func encodeHash(c cost, salt, key []byte) string {
	encode := base64.RawStdEncoding.EncodeToString
	return fmt.Sprintf("$argon2id$v=19$"+costFormat+"$%s$%s", c.memory, c.passes, encode(salt), encode(key))
}

func passwordMatches(stored, password string) bool {
	parts := strings.Split(stored, "$")
	if len(parts) != 6 {
		return false
	}
	var c cost
	if _, err := fmt.Sscanf(parts[3], costFormat, &c.memory, &c.passes); err != nil || c.passes == 0 {
		return false
	}
	salt, err := base64.RawStdEncoding.DecodeString(parts[4])
	if err != nil {
		return false
	}
	return subtle.ConstantTimeCompare([]byte(stored), []byte(encodeHash(c, salt, derive(password, salt, c)))) == 1
}

func derive(password string, salt []byte, c cost) []byte {
	// Left alone, the hash's memory would double the size of an idle daemon.
	defer debug.FreeOSMemory()
	// Keyboards differ in how they compose accented letters.
	return argon2.IDKey([]byte(norm.NFC.String(password)), salt, c.passes, c.memory, 1, 32)
}
