package guard

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"belay/allowlist"
	"belay/audit"
	"belay/internal/config"
	"belay/internal/store"
)

// Stored is what people have set in the inbox.
type Stored struct {
	Grants   []Grant
	Switches []Switch
	Rules    []Rule

	version int64
}

// LoadStored reads it. It changes nothing, so it may be called beside a running daemon.
func LoadStored(ctx context.Context, db *store.DB) (Stored, error) {
	var s Stored
	// The version goes first: a change in between then only makes the result look out of date.
	err := db.QueryRowContext(ctx, `SELECT version FROM guard_state`).Scan(&s.version)
	if err == nil {
		s.Grants, err = queryJSON[Grant](ctx, db, `SELECT body FROM grants ORDER BY id`)
	}
	if err == nil {
		s.Switches, err = queryJSON[Switch](ctx, db, `SELECT body FROM switches`)
	}
	if err == nil {
		s.Rules, err = queryJSON[Rule](ctx, db, `SELECT body FROM rules ORDER BY id`)
	}
	if err != nil {
		return Stored{}, fmt.Errorf("read the standing approvals: %w", err)
	}
	return s, nil
}

// Rulebook is one configuration with what is stored, indexed for judging. It never changes.
type Rulebook struct {
	config   *config.Config
	stored   Stored
	rooms    map[string]*roomBook
	switches map[Switch]bool
	rules    []compiledRule
}

type toolUse struct{ connection, tool, account string }

type roomBook struct {
	config.Room
	policy policy
	always map[toolUse]*Grant
	reads  map[string]*Grant   // by operation
	added  map[string][]*Grant // sites and assets, by the site's rule
	sites  func() *allowlist.List
	inFile func() map[string]bool
}

// NewRulebook indexes a configuration that has passed CheckConfig. stored may be empty.
func NewRulebook(cfg *config.Config, stored Stored) *Rulebook {
	b := &Rulebook{config: cfg, stored: stored, rooms: map[string]*roomBook{"": newRoomBook(cfg, cfg.Room)}, switches: map[Switch]bool{}}
	for name, room := range cfg.Rooms {
		b.rooms[name] = newRoomBook(cfg, room)
	}
	for i := range stored.Grants {
		if room := b.rooms[stored.Grants[i].Room]; room != nil {
			room.index(&stored.Grants[i])
		}
	}
	for _, s := range stored.Switches {
		b.switches[s] = true
	}
	for _, rule := range cfg.Rules {
		b.rules = append(b.rules, lazily(ruleFromFile(rule)))
	}
	for _, rule := range stored.Rules {
		b.rules = append(b.rules, lazily(rule))
	}
	return b
}

func newRoomBook(cfg *config.Config, room config.Room) *roomBook {
	r := &roomBook{
		Room: room, policy: policyNamed(cfg, room.Policy),
		always: map[toolUse]*Grant{}, reads: map[string]*Grant{}, added: map[string][]*Grant{},
	}
	r.sites, r.inFile = sync.OnceValue(r.list), sync.OnceValue(r.rulesInFile)
	return r
}

func (r *roomBook) index(grant *Grant) {
	switch grant.Kind {
	case GrantAlways:
		r.always[toolUse{grant.Connection, grant.Tool, grant.Account}] = grant
	case GrantReads:
		r.reads[grant.Operation] = grant
	case GrantSite, GrantAsset:
		r.added[grant.Site] = append(r.added[grant.Site], grant)
	}
}

// list joins the room's sites with what cards added. Assets of a site that is no longer listed count for nothing.
func (r *roomBook) list() *allowlist.List {
	sites := slices.Clone(r.Sites)
	for rule, grants := range r.added {
		site, listed := config.Site{Rule: rule}, false
		for _, grant := range grants {
			if listed = listed || grant.Kind == GrantSite; grant.Kind == GrantAsset {
				site.Assets = append(site.Assets, grant.Asset)
			}
		}
		if listed || r.inFile()[rule] {
			sites = append(sites, site)
		}
	}
	list, err := allowlist.New(sites)
	if err != nil {
		slog.Error("a stored site is unreadable, so no site is allowed: revoke it in the inbox", "error", err)
		return &allowlist.List{}
	}
	return list
}

func (r *roomBook) rulesInFile() map[string]bool {
	rules := map[string]bool{}
	for _, site := range r.Sites {
		rules[allowlist.Plain(site.Rule)] = true
	}
	return rules
}

// Sites returns a room's sites and assets, with what cards added.
func (b *Rulebook) Sites(room string) *allowlist.List {
	if r := b.rooms[room]; r != nil {
		return r.sites()
	}
	return &allowlist.List{}
}

// OnlyReads reports whether a person marked an operation as a read in a room.
func (b *Rulebook) OnlyReads(room, operation string) bool {
	return b.readsGrant(room, operation) != nil
}

func (b *Rulebook) readsGrant(room, operation string) *Grant {
	if r := b.rooms[room]; r != nil {
		return r.reads[operation]
	}
	return nil
}

// Rulebook returns the one in force.
func (g *Guard) Rulebook() *Rulebook { return g.book.Load() }

// Config returns the configuration in force. While a widening waits for an owner it is a mix of two
// files, so notice a change by the pointer and not by the digest.
func (g *Guard) Config() *config.Config { return g.Rulebook().config }

// Treatment says how a tool is treated in a room now.
func (g *Guard) Treatment(room string, tool Tool) Treatment {
	return g.Rulebook().Treatment(room, tool)
}

// replaceBook puts a new rulebook in force, and tells the runs.
func (g *Guard) replaceBook(next func(old *Rulebook) *Rulebook) {
	g.bookMu.Lock()
	g.book.Store(next(g.Rulebook()))
	g.bookMu.Unlock()
	for _, r := range g.liveRuns() {
		r.sitesChanged()
	}
	g.Changed()
}

func (g *Guard) reload(ctx context.Context) error {
	stored, err := LoadStored(ctx, g.db)
	if err != nil {
		return err
	}
	g.replaceBook(func(old *Rulebook) *Rulebook {
		if stored.version <= old.stored.version {
			return old
		}
		return NewRulebook(old.config, stored)
	})
	return nil
}

// changeStored records a change of a grant, a switch or a rule, and puts it in force.
func (g *Guard) changeStored(ctx context.Context, change func(tx *sql.Tx) error, entries ...audit.Entry) error {
	ctx = context.WithoutCancel(ctx)
	err := g.log.Commit(ctx, func(tx *sql.Tx) error {
		if err := raiseVersion(ctx, tx); err != nil {
			return err
		}
		return change(tx)
	}, entries...)
	if err != nil {
		return err
	}
	return g.reload(ctx)
}

func raiseVersion(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, `UPDATE guard_state SET version = version + 1`)
	return err
}

var errStale = errors.New("the standing approvals keep changing")

// stillCurrent makes a revocation hold from the next action on, on every daemon.
func (b *Rulebook) stillCurrent(ctx context.Context, tx *sql.Tx) error {
	var version int64
	if err := tx.QueryRowContext(ctx, `SELECT version FROM guard_state`).Scan(&version); err != nil {
		return err
	}
	if version > b.stored.version {
		return errStale
	}
	return nil
}
