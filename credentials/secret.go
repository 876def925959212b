package credentials

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"belay/credentials/redact"
)

// Secret is a value that prints, logs and marshals as a mask. Its zero value is the empty secret.
type Secret struct {
	// A closure, because fmt prints the contents of a value that it finds in an unexported field.
	reveal func() string
}

// NewSecret wraps a value.
func NewSecret(value string) Secret {
	if value == "" {
		return Secret{}
	}
	return Secret{reveal: func() string { return value }}
}

// Reveal returns the value. It is the only way to get it.
func (s Secret) Reveal() string {
	if s.reveal == nil {
		return ""
	}
	return s.reveal()
}

// IsZero reports whether the secret is empty.
func (s Secret) IsZero() bool { return s.reveal == nil }

// Format prints the mask for every verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redact.Mask) }

// MarshalText gives the mask to JSON, YAML and slog.
func (Secret) MarshalText() ([]byte, error) { return []byte(redact.Mask), nil }

// UnmarshalJSON reads a string, so that a request's secret is never held as one.
func (s *Secret) UnmarshalJSON(data []byte) error {
	value := string(data) // a PIN or a company's id may come as a number
	if strings.Trim(value, "0123456789") != "" {
		value = ""
		if err := json.Unmarshal(data, &value); err != nil {
			return err
		}
	}
	*s = NewSecret(value)
	return nil
}
