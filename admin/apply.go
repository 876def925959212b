package admin

import (
	"context"
	"database/sql"

	"belay/audit"
	"belay/daemon"
)

// Apply accepts belay.yaml, as the stores were opened with it, for an owner. The caller has shown what waits.
func Apply(ctx context.Context, s *daemon.Stores, o Operator) error {
	if standing := s.Settings; len(standing.Waiting) > 0 {
		if _, err := confirmOwner(ctx, s, o); err != nil {
			return err
		}
		entry := audit.Entry{Event: "config.accepted", Actor: o.Name, Digest: standing.File.Digest(), Data: standing.Waiting}
		if err := s.Log.Commit(ctx, func(tx *sql.Tx) error { return standing.Accept(ctx, tx) }, entry); err != nil {
			return err
		}
	}
	return daemon.TellOfAcceptance(ctx, s.Home)
}
