package connectors

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// ErrNotRevoked means that a connection is still connected because its service did not take back
// belay's access.
var ErrNotRevoked = errors.New("the service did not revoke belay's access, so its secrets were kept")

// Disconnect revokes belay's access at the service, where the service can, and deletes the
// connection's secrets. With force it deletes them even if revoking fails.
func (r *Registry) Disconnect(ctx context.Context, actor, name string, force bool) error {
	found, err := r.entry(name)
	if err != nil {
		return err
	}
	l := found.link
	if len(found.setup.Secrets) == 0 && l.oauth == nil {
		return Invalid("%s has no secrets to delete: remove it from belay.yaml to switch it off", name)
	}
	if err := l.install(ctx, found.kind.Title); err != nil {
		return err
	}
	if err = l.deleteSecrets(ctx, actor, force); errors.Is(err, ErrNotRevoked) && l.grantHasEnded(ctx) {
		err = l.deleteSecrets(ctx, actor, force)
	}
	if err != nil {
		return err
	}
	r.reopen(name)
	if l.WithdrawCards == nil {
		return nil
	}
	return l.WithdrawCards(ctx, name, actor+" disconnected "+name, func(json.RawMessage) bool { return true })
}

// grantHasEnded asks the service, which refuses to revoke what a person has already revoked there.
func (l Link) grantHasEnded(ctx context.Context) bool {
	saved, err := l.Secrets(ctx)
	if err != nil || saved[RefreshToken].IsZero() {
		return false
	}
	_, err = l.renew(ctx, saved[AccessToken])
	_, ended := errors.AsType[unsent](err)
	return ended
}

func (l Link) deleteSecrets(ctx context.Context, actor string, force bool) error {
	return l.ChangeSecrets(ctx, func(saved secrets) error {
		var detail string
		if l.oauth != nil && (!saved[RefreshToken].IsZero() || !saved[AccessToken].IsZero()) {
			switch revoked, err := l.revoke(ctx, saved); {
			case err != nil && !force:
				return fmt.Errorf("%w: %w", ErrNotRevoked, err)
			case !revoked:
				detail = "its access could not be revoked from here: remove it at " + l.oauth.Service
			default:
				if err := l.Record(ctx, Revoked, actor, "at the service"); err != nil {
					return err
				}
			}
		}
		clear(saved)
		return errors.Join(l.storeState(ctx, StateNotConnected, "", 0), l.Record(ctx, Disconnected, actor, detail))
	})
}
