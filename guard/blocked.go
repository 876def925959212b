package guard

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"

	"belay/allowlist"
	"belay/guard/policy"
	"belay/internal/config"
	"belay/internal/store"
)

// BlockedAsset is an unlisted host that a listed site's pages tried to load something from.
type BlockedAsset struct {
	ID    string    `json:"id"`
	Room  string    `json:"room"`
	Site  string    `json:"site"`
	Asset string    `json:"asset"`
	Count int       `json:"count"` // of runs that it was blocked in
	Last  time.Time `json:"last"`
}

// Blocked reports that a page was refused a subresource. Both are addresses.
func (r *Run) Blocked(page, asset string) {
	from, pageErr := allowlist.ParseURL(page)
	to, assetErr := allowlist.ParseURL(asset)
	if pageErr != nil || assetErr != nil || r.options.DryRun {
		return
	}
	match := r.Sites().Match(from)
	blocked := BlockedAsset{Room: r.options.Room, Site: match.Rule, Asset: to.Rule(), Last: r.g.now()}
	blocked.ID = hashOf(blocked.Room, blocked.Site, blocked.Asset)
	r.mu.Lock()
	news := match.Allowed && !r.blocked[blocked.ID] && len(r.blocked) < maxBlockedHost
	if news {
		r.blocked[blocked.ID] = true
	}
	r.mu.Unlock()
	if !news || !r.g.grantable(blocked.Asset) || !listable(config.Site{Rule: blocked.Site, Assets: []string{blocked.Asset}}) {
		return
	}
	t := &r.g.usage
	t.mu.Lock()
	t.blocked = append(t.blocked, blocked)
	t.mu.Unlock()
	r.g.Changed()
}

func storeBlocked(ctx context.Context, tx *sql.Tx, blocked []BlockedAsset) error {
	if len(blocked) == 0 {
		return nil
	}
	for _, b := range blocked {
		err := store.ChangeOne(ctx, tx, `INSERT INTO blocked_assets (id, room, site, asset, times, last_seen) VALUES ($1, $2, $3, $4, 1, $5)
			ON CONFLICT (id) DO UPDATE SET times = blocked_assets.times + 1, last_seen = excluded.last_seen`,
			b.ID, b.Room, b.Site, b.Asset, b.Last.UnixMilli())
		if err != nil {
			return err
		}
	}
	_, err := tx.ExecContext(ctx, `DELETE FROM blocked_assets WHERE id NOT IN (SELECT id FROM blocked_assets ORDER BY last_seen DESC LIMIT $1)`, maxBlocked)
	return err
}

// LoadBlocked reads what was blocked and nobody dismissed, latest first. It may be called beside a running daemon.
func LoadBlocked(ctx context.Context, db *store.DB) ([]BlockedAsset, error) {
	return store.Rows(ctx, db, func(rows *sql.Rows, b *BlockedAsset) error {
		var last int64
		err := rows.Scan(&b.ID, &b.Room, &b.Site, &b.Asset, &b.Count, &last)
		b.Last = store.Time(last)
		return err
	}, `SELECT id, room, site, asset, times, last_seen FROM blocked_assets WHERE dismissed = 0 ORDER BY last_seen DESC, id`)
}

// BlockedAssets returns what was blocked and would still be.
func (g *Guard) BlockedAssets(ctx context.Context) ([]BlockedAsset, error) {
	g.flushUsage(ctx)
	blocked, err := LoadBlocked(ctx, g.db)
	book := g.Rulebook()
	return slices.DeleteFunc(blocked, func(b BlockedAsset) bool { return !stillBlocks(book, b) }), err
}

func stillBlocks(b *policy.Rulebook, blocked BlockedAsset) bool {
	sites, page := b.Sites(blocked.Room), addressUnder(blocked.Site)
	return sites.Match(page).Allowed && !sites.Asset(page, addressUnder(blocked.Asset)).Allowed
}

// addressUnder returns one address that a site rule allows.
func addressUnder(rule string) allowlist.Address {
	rule = strings.NewReplacer("*.", "", ":*", "").Replace(rule)
	if !strings.Contains(rule, "://") {
		rule = "https://" + rule
	}
	address, _ := allowlist.ParseURL(rule)
	return address
}

// AddAssets lets blocked hosts serve the assets of the sites that wanted them.
func (g *Guard) AddAssets(ctx context.Context, p Person, ids ...string) error {
	blocked, err := g.BlockedAssets(ctx)
	if err != nil {
		return err
	}
	var grants []policy.Grant
	for _, b := range blocked {
		if slices.Contains(ids, b.ID) {
			grants = append(grants, policy.Grant{Kind: policy.GrantAsset, Room: b.Room, Site: b.Site, Asset: b.Asset})
		}
	}
	if len(grants) == 0 {
		return Problemf(ErrConflict, "these are no longer blocked")
	}
	return g.grant(ctx, p, grants...)
}

// DismissAssets keeps hosts blocked, and stops showing them.
func (g *Guard) DismissAssets(ctx context.Context, p Person, ids ...string) error {
	if err := p.may(Member, "dismiss blocked assets"); err != nil {
		return err
	}
	defer g.Changed()
	for _, id := range ids {
		if err := g.exec(ctx, `UPDATE blocked_assets SET dismissed = 1 WHERE id = $1`, store.Text(id)); err != nil {
			return err
		}
	}
	return nil
}
