package guard

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"

	"belay/audit"
	"belay/guard/policy"
	"belay/internal/ident"
	"belay/internal/store"
)

// grantScope is the same for two grants of which the later replaces the earlier.
func grantScope(gr policy.Grant) string {
	if gr.Kind == policy.GrantPermit {
		return hashOf(string(gr.Kind), gr.Room, gr.Job, gr.Step)
	}
	return hashOf(string(gr.Kind), gr.Room, gr.Connection, gr.Tool, gr.Account, gr.Site, gr.Asset, gr.Operation)
}

func hashOf(parts ...string) string {
	sum := sha256.Sum256([]byte(store.JSON(parts)))
	return hex.EncodeToString(sum[:16])
}

func grantEntry(gr policy.Grant, event, actor string) audit.Entry {
	return audit.Entry{
		Event: event, Actor: actor, Room: gr.Room, Connection: gr.Connection, Tool: gr.Tool, Account: gr.Account,
		Subject: gr.ID, Reason: gr.String(),
	}
}

// granting is a set of grants on their way into one transaction.
type granting []policy.Grant

func (g *Guard) granting(p Person, grants ...policy.Grant) granting {
	for i := range grants {
		grants[i].ID, grants[i].By, grants[i].Given = ident.New("grant"), p.Name, g.now()
	}
	return grants
}

func (grants granting) entries() (entries []audit.Entry) {
	for _, grant := range grants {
		entries = append(entries, grantEntry(grant, "grant.given", grant.By))
	}
	return entries
}

func (grants granting) store(ctx context.Context, tx *sql.Tx) error {
	for _, grant := range grants {
		err := store.ChangeOne(ctx, tx, `INSERT INTO grants (id, scope, last_used, body) VALUES ($1, $2, 0, $3)
			ON CONFLICT (scope) DO UPDATE SET id = excluded.id, body = excluded.body`, grant.ID, grantScope(grant), store.JSON(grant))
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM offers WHERE id = $1 AND never = 0`, grantScope(grant)); err != nil {
			return err
		}
	}
	return nil
}

func (g *Guard) grant(ctx context.Context, p Person, grants ...policy.Grant) error {
	if err := p.may(Member, "give a standing approval"); err != nil {
		return err
	}
	given := g.granting(p, grants...)
	return g.changeStored(ctx, func(tx *sql.Tx) error { return given.store(ctx, tx) }, given.entries()...)
}

// Grants returns every standing approval, newest first.
func (g *Guard) Grants(ctx context.Context) ([]policy.Grant, error) {
	g.flushUsage(ctx)
	return store.Rows(ctx, g.db, func(rows *sql.Rows, grant *policy.Grant) error {
		var used int64
		err := rows.Scan(store.FromJSON(grant), &used)
		grant.LastUsed = store.Time(used)
		return err
	}, `SELECT body, last_used FROM grants ORDER BY id DESC`)
}

// Revoke ends a standing approval from the next action on.
func (g *Guard) Revoke(ctx context.Context, p Person, id string) error {
	if err := p.may(Member, "revoke a standing approval"); err != nil {
		return err
	}
	found, err := store.JSONRows[policy.Grant](ctx, g.db, `SELECT body FROM grants WHERE id = $1`, id)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return Problemf(ErrNotFound, "there is no such standing approval")
	}
	return orProblem(g.endGrant(ctx, found[0], "grant.revoked", p.Name), ErrNotFound, "it is already revoked")
}

func (g *Guard) endGrant(ctx context.Context, grant policy.Grant, event, actor string) error {
	return g.changeStored(ctx, func(tx *sql.Tx) error { return store.ChangeOne(ctx, tx, `DELETE FROM grants WHERE id = $1`, grant.ID) },
		grantEntry(grant, event, actor))
}

// Redefined ends the standing approvals of tools whose definitions have changed, in every room,
// so that they stay ended if a definition changes back.
func (g *Guard) Redefined(ctx context.Context, tools ...Tool) {
	for _, tool := range tools {
		for _, grant := range g.Rulebook().Stored().Grants {
			if grant.Kind != policy.GrantPermit && grant.Connection == tool.Connection && grant.Tool == tool.Name && grant.Version != tool.Version {
				logFailure("end a standing approval", g.endGrant(ctx, grant, "grant.outdated", actorBelay))
			}
		}
		for _, s := range g.Rulebook().Stored().Switches {
			if s.Setting == policy.SwitchAuto && s.Connection == tool.Connection && s.Tool == tool.Name && s.Version != tool.Version {
				logFailure("end an auto-approval", g.storeSwitch(ctx, actorBelay, s, false))
			}
		}
	}
}
