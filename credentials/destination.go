package credentials

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"belay/allowlist"
)

func (e *entry) addOrigin(destination string) error {
	origin, err := Origin(destination)
	switch {
	case err != nil:
		return err
	case slices.Contains(e.Origins, origin):
	case len(e.Origins) >= maxDestinations:
		return Invalid(fmt.Sprintf("a sign-in has at most %d destinations: take some back first", maxDestinations))
	default:
		e.Origins = append(e.Origins, origin)
	}
	return nil
}

// Origin returns the destination that an address stands for. A bare name means HTTPS, or HTTP on this
// machine, as it does to browser_navigate. A WebSocket counts as its server's pages do.
func Origin(address string) (string, error) {
	address = strings.TrimSpace(address)
	if !strings.Contains(address, "://") {
		if local, err := allowlist.ParseURL("http://" + address); err == nil && local.Loopback() {
			return local.Origin(), nil
		}
		address = "https://" + address
	}
	parsed, err := allowlist.ParseURL(address)
	if err != nil || strings.Contains(parsed.Host, "*") {
		// The address is not quoted: an imported one may hold a password.
		return "", Invalid("a destination is one exact web address with no wildcard, such as https://bank.example")
	}
	return parsed.Origin(), nil
}

// AddDestination makes an origin a known destination of a sign-in.
func (v *Vault) AddDestination(ctx context.Context, commit Commit, name, origin string) error {
	return v.edit(ctx, commit, name, func(e *entry) error { return e.addOrigin(origin) })
}

// RemoveDestination takes a destination back.
func (v *Vault) RemoveDestination(ctx context.Context, commit Commit, name, destination string) error {
	origin, err := Origin(destination)
	if err != nil {
		return err
	}
	return v.edit(ctx, commit, name, func(e *entry) error {
		i := slices.Index(e.Origins, origin)
		if i < 0 {
			return fmt.Errorf("destination %s of %q: %w", origin, name, ErrNotFound)
		}
		e.Origins = slices.Delete(e.Origins, i, i+1)
		return nil
	})
}

// Used notes that a sign-in is about to go to an origin.
func (v *Vault) Used(ctx context.Context, commit Commit, name, origin string) error {
	return v.orWrite(commit)(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO sign_in_uses (name, origin, used) VALUES ($1, $2, $3)
			ON CONFLICT (name, origin) DO UPDATE SET used = $3`, name, origin, time.Now().UnixMilli())
		return err
	})
}
