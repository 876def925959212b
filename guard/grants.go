package guard

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"fmt"
	"time"

	"belay/audit"
	"belay/internal/ident"
	"belay/internal/store"
)

// GrantKind says what a grant allows.
type GrantKind string

// The kinds of grant.
const (
	GrantAlways GrantKind = "always"
	GrantSite   GrantKind = "site"
	GrantAsset  GrantKind = "asset"
	GrantReads  GrantKind = "only-reads"
)

// Grant is a standing approval. It holds in one room.
type Grant struct {
	ID         string    `json:"id"`
	Kind       GrantKind `json:"kind"`
	Room       string    `json:"room"`
	Connection string    `json:"connection,omitempty"`
	Tool       string    `json:"tool,omitempty"`
	Account    string    `json:"account,omitempty"`
	Version    string    `json:"version,omitempty"`
	Jobs       bool      `json:"jobs"` // an "always" also covers jobs
	Site       string    `json:"site,omitempty"`
	Asset      string    `json:"asset,omitempty"`
	Operation  string    `json:"operation,omitempty"`
	By         string    `json:"by"`
	Given      time.Time `json:"given"`
	LastUsed   time.Time `json:"last_used,omitzero"`
}

// String says in plain words what the grant allows.
func (gr Grant) String() string {
	switch gr.Kind {
	case GrantSite:
		return "Open " + gr.Site
	case GrantAsset:
		return fmt.Sprintf("Let %s serve the assets of %s", gr.Asset, gr.Site)
	case GrantReads:
		return gr.Operation + " only reads"
	default:
		text := "Always allow " + gr.Tool
		if gr.Account != "" {
			text += " on " + gr.Account
		}
		if gr.Jobs {
			text += ", also in jobs"
		}
		return text
	}
}

// scope is the same for two grants of which the later replaces the earlier.
func (gr Grant) scope() string {
	return hashOf(string(gr.Kind), gr.Room, gr.Connection, gr.Tool, gr.Account, gr.Site, gr.Asset, gr.Operation)
}

func hashOf(parts ...string) string {
	sum := sha256.Sum256([]byte(toJSON(parts)))
	return hex.EncodeToString(sum[:16])
}

func (gr Grant) entry(event, actor string) audit.Entry {
	return audit.Entry{
		Event: event, Actor: actor, Room: gr.Room, Connection: gr.Connection, Tool: gr.Tool, Account: gr.Account,
		Subject: gr.ID, Reason: gr.String(),
	}
}

// granting is a set of grants on their way into one transaction.
type granting []Grant

func (g *Guard) granting(p Person, grants ...Grant) granting {
	for i := range grants {
		grants[i].ID, grants[i].By, grants[i].Given = ident.New("grant"), p.Name, g.now()
	}
	return grants
}

func (grants granting) entries() (entries []audit.Entry) {
	for _, grant := range grants {
		entries = append(entries, grant.entry("grant.given", grant.By))
	}
	return entries
}

func (grants granting) store(ctx context.Context, tx *sql.Tx) error {
	for _, grant := range grants {
		err := store.ChangeOne(ctx, tx, `INSERT INTO grants (id, scope, last_used, body) VALUES ($1, $2, 0, $3)
			ON CONFLICT (scope) DO UPDATE SET id = excluded.id, body = excluded.body`, grant.ID, grant.scope(), toJSON(grant))
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM offers WHERE id = $1 AND never = 0`, grant.scope()); err != nil {
			return err
		}
	}
	return nil
}

func (g *Guard) grant(ctx context.Context, p Person, grants ...Grant) error {
	if err := p.may(Member, "give a standing approval"); err != nil {
		return err
	}
	given := g.granting(p, grants...)
	return g.changeStored(ctx, func(tx *sql.Tx) error { return given.store(ctx, tx) }, given.entries()...)
}

// Grants returns every standing approval, newest first.
func (g *Guard) Grants(ctx context.Context) ([]Grant, error) {
	g.flushTallies(ctx)
	return store.Rows(ctx, g.db, func(rows *sql.Rows, grant *Grant) error {
		var used int64
		err := rows.Scan(asJSON{grant}, &used)
		grant.LastUsed = store.Time(used)
		return err
	}, `SELECT body, last_used FROM grants ORDER BY id DESC`)
}

// Revoke ends a standing approval from the next action on.
func (g *Guard) Revoke(ctx context.Context, p Person, id string) error {
	if err := p.may(Member, "revoke a standing approval"); err != nil {
		return err
	}
	found, err := queryJSON[Grant](ctx, g.db, `SELECT body FROM grants WHERE id = $1`, id)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return Problemf(ErrNotFound, "there is no such standing approval")
	}
	return orProblem(g.endGrant(ctx, found[0], "grant.revoked", p.Name), ErrNotFound, "it is already revoked")
}

func (g *Guard) endGrant(ctx context.Context, grant Grant, event, actor string) error {
	return g.changeStored(ctx, func(tx *sql.Tx) error { return store.ChangeOne(ctx, tx, `DELETE FROM grants WHERE id = $1`, grant.ID) },
		grant.entry(event, actor))
}

// Redefined ends the standing approvals of tools whose definitions have changed, in every room,
// so that they stay ended if a definition changes back.
func (g *Guard) Redefined(ctx context.Context, tools ...Tool) {
	for _, tool := range tools {
		for _, grant := range g.Rulebook().stored.Grants {
			if grant.Connection == tool.Connection && grant.Tool == tool.Name && grant.Version != tool.Version {
				logFailure("end a standing approval", g.endGrant(ctx, grant, "grant.outdated", actorBelay))
			}
		}
		for _, s := range g.Rulebook().stored.Switches {
			if s.Setting == SwitchAuto && s.Connection == tool.Connection && s.Tool == tool.Name && s.Version != tool.Version {
				logFailure("end an auto-approval", g.storeSwitch(ctx, actorBelay, s, false))
			}
		}
	}
}
