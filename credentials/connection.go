package credentials

import (
	"context"
	"database/sql"
)

// Connection returns a connection's values; none if it has none.
func (v *Vault) Connection(ctx context.Context, name string) (map[string]Secret, error) {
	now, err := v.load(ctx)
	if err != nil {
		return nil, err
	}
	values := map[string]Secret{}
	for field, value := range now.Connections[name] {
		values[field] = NewSecret(value)
	}
	return values, nil
}

// SetConnection replaces a connection's values. All are redacted from then on, but for labels: see IsLabel.
func (v *Vault) SetConnection(ctx context.Context, name string, values map[string]Secret) error {
	plain := map[string]string{}
	for field, value := range values {
		plain[field] = value.Reveal()
	}
	return v.update(ctx, nil, func(_ *sql.Tx, next *version) error {
		next.Connections[name] = plain
		return nil
	})
}

// DeleteConnection forgets a connection's values.
func (v *Vault) DeleteConnection(ctx context.Context, name string) error {
	return v.update(ctx, nil, func(_ *sql.Tx, next *version) error {
		delete(next.Connections, name)
		return nil
	})
}
