package credentials

import (
	"context"
	"errors"
)

// proxyEntry holds the proxy's password among the connections' values, under a name that no connection can have.
const proxyEntry = "(proxy)"

// SetProxyPassword stores the password of the office's proxy, which only that host and port will get.
func (v *Vault) SetProxyPassword(ctx context.Context, proxy string, password Secret) error {
	return v.SetConnection(ctx, proxyEntry, map[string]Secret{"password " + proxy: password})
}

// ProxyPassword returns the password that was stored for a proxy's host and port.
func (v *Vault) ProxyPassword(ctx context.Context, proxy string) (string, error) {
	values, err := v.Connection(ctx, proxyEntry)
	password := values["password "+proxy]
	if err == nil && password.IsZero() {
		err = errors.New("the vault has no password for the proxy " + proxy + "; run belay proxy password")
	}
	return password.Reveal(), err
}
