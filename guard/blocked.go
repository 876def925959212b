package guard

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"belay/allowlist"
	"belay/guard/policy"
	"belay/internal/config"
	"belay/internal/store"
)

// Access is what a host must be allowed for a page's request to reach it.
type Access string

// The kinds of access.
const (
	AsAsset Access = "asset" // pictures, scripts, styles, fonts and downloads
	AsSite  Access = "site"  // data, frames and sockets
)

// BlockedHost is a host that a listed site's pages were refused.
type BlockedHost struct {
	ID        string    `json:"id"`
	Room      string    `json:"room"`
	Site      string    `json:"site"`
	Asset     string    `json:"asset"`
	Access    Access    `json:"access"`
	Tracker   bool      `json:"tracker"` // it looks like one
	Dismissed bool      `json:"-"`
	Count     int       `json:"count"` // of runs that it was blocked in
	Last      time.Time `json:"last"`
}

// Blocked reports that a page was refused a subresource. Both are addresses.
func (r *Run) Blocked(page, asset string, access Access) {
	from, pageErr := allowlist.ParseURL(page)
	to, assetErr := allowlist.ParseURL(asset)
	if pageErr != nil || assetErr != nil || r.options.DryRun {
		return
	}
	match := r.Sites().Match(from)
	blocked := BlockedHost{Room: r.options.Room, Site: match.Rule, Asset: to.Rule(), Access: access, Last: r.g.now()}
	if blocked.ID = hashOf(blocked.Room, blocked.Site, blocked.Asset); access != AsAsset {
		blocked.ID = hashOf(blocked.ID, string(access)) // so that a press on the lesser never gives the greater
	}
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

func storeBlocked(ctx context.Context, tx *sql.Tx, blocked []BlockedHost) error {
	if len(blocked) == 0 {
		return nil
	}
	for _, b := range blocked {
		err := store.ChangeOne(ctx, tx, `INSERT INTO blocked_assets (id, room, site, asset, times, last_seen, access) VALUES ($1, $2, $3, $4, 1, $5, $6)
			ON CONFLICT (id) DO UPDATE SET times = blocked_assets.times + 1, last_seen = excluded.last_seen`,
			b.ID, b.Room, b.Site, b.Asset, b.Last.UnixMilli(), b.Access)
		if err != nil {
			return err
		}
	}
	_, err := tx.ExecContext(ctx, `DELETE FROM blocked_assets WHERE id NOT IN (SELECT id FROM blocked_assets ORDER BY last_seen DESC LIMIT $1)`, maxBlocked)
	return err
}

// LoadBlocked reads what was blocked and a rulebook would still block, latest first. A host that needs to be
// a site is listed only as that. It may be called beside a running daemon.
func LoadBlocked(ctx context.Context, db *store.DB, book *policy.Rulebook) ([]BlockedHost, error) {
	asSite := map[[3]string]bool{}
	blocked, err := store.Rows(ctx, db, func(rows *sql.Rows, b *BlockedHost) error {
		var last, dismissed int64
		err := rows.Scan(&b.ID, &b.Room, &b.Site, &b.Asset, &b.Access, &b.Count, &last, &dismissed)
		b.Last, b.Dismissed, b.Tracker = store.Time(last), dismissed != 0, allowlist.Example(b.Asset).SeemsTracker()
		if b.Access == AsSite {
			asSite[[3]string{b.Room, b.Site, b.Asset}] = true
		}
		return err
	}, `SELECT id, room, site, asset, access, times, last_seen, dismissed FROM blocked_assets ORDER BY last_seen DESC, id`)
	return slices.DeleteFunc(blocked, func(b BlockedHost) bool {
		sites, page, host := book.Sites(b.Room), allowlist.Example(b.Site), allowlist.Example(b.Asset)
		served := b.Access == AsAsset && (sites.Asset(page, host).Allowed || asSite[[3]string{b.Room, b.Site, b.Asset}])
		return served || sites.Match(host).Allowed || !sites.Match(page).Allowed
	}), err
}

// BlockedHosts returns what was blocked and would still be.
func (g *Guard) BlockedHosts(ctx context.Context) ([]BlockedHost, error) {
	g.flushUsage(ctx)
	return LoadBlocked(ctx, g.db, g.Rulebook())
}

// AddHosts gives blocked hosts the access that the pages needed.
func (g *Guard) AddHosts(ctx context.Context, p Person, ids ...string) error {
	if len(ids) == 0 {
		return Problemf(ErrInvalid, "tick at least one host, or keep them all blocked")
	}
	blocked, err := g.BlockedHosts(ctx)
	if err != nil {
		return err
	}
	var grants []policy.Grant
	for _, b := range blocked {
		switch {
		case !slices.Contains(ids, b.ID):
		case b.Access == AsSite:
			grants = append(grants, policy.Grant{Kind: policy.GrantSite, Room: b.Room, Site: b.Asset})
		default:
			grants = append(grants, policy.Grant{Kind: policy.GrantAsset, Room: b.Room, Site: b.Site, Asset: b.Asset})
		}
	}
	if len(grants) == 0 {
		return Problemf(ErrConflict, "these are no longer blocked")
	}
	return g.grant(ctx, p, grants...)
}

// DismissHosts keeps hosts blocked, and takes them off Home.
func (g *Guard) DismissHosts(ctx context.Context, p Person, ids ...string) error {
	if err := p.may(Member, "dismiss blocked hosts"); err != nil {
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
