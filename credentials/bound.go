package credentials

import (
	"context"
	"fmt"
)

// A bound secret is stored like a connection whose name no connection can have.
const (
	valueField       = "secret"
	destinationField = "destination_id" // the ending keeps the redactor from masking it
)

// ProxySecret names the password of the office's proxy. Its destination is the proxy's scheme, host and port.
const ProxySecret = "proxy.password"

// SetBound stores a secret that only one destination may get.
func (v *Vault) SetBound(ctx context.Context, name, destination string, value Secret) error {
	return v.SetConnection(ctx, name, map[string]Secret{valueField: value, destinationField: NewSecret(destination)})
}

// Bound returns a secret if it was stored for this destination, and otherwise an empty one.
func (v *Vault) Bound(ctx context.Context, name, destination string) (Secret, error) {
	fields, err := v.Connection(ctx, name)
	if err != nil || fields[destinationField].Reveal() != destination {
		return Secret{}, err
	}
	return fields[valueField], nil
}

// HasBound reports whether a secret is stored under this name, for any destination.
func (v *Vault) HasBound(ctx context.Context, name string) (bool, error) {
	fields, err := v.Connection(ctx, name)
	return !fields[destinationField].IsZero(), err
}

// ProxyPassword returns the password that was stored for a proxy.
func (v *Vault) ProxyPassword(ctx context.Context, proxy string) (string, error) {
	password, err := v.Bound(ctx, ProxySecret, proxy)
	if err == nil && password.IsZero() {
		err = fmt.Errorf("no password is saved for the proxy %s; run belay jobs secret %s", proxy, ProxySecret)
	}
	return password.Reveal(), err
}
