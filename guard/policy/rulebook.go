package policy

import (
	"log/slog"
	"slices"
	"sync"

	"belay/allowlist"
	"belay/internal/config"
)

// Stored is what people have set in the inbox.
type Stored struct {
	Grants   []Grant
	Switches []Switch
	Rules    []Rule

	Version int64 // rises with each change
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
	policy Named
	always map[toolUse]*Grant
	reads  map[string]*Grant   // by operation
	typing map[string]*Grant   // by origin
	added  map[string][]*Grant // sites and assets, by the site's rule
	sites  func() *allowlist.List
	inFile func() map[string]bool

	addedHosts []*Grant
	hosts      func() *allowlist.List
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
		always: map[toolUse]*Grant{}, reads: map[string]*Grant{}, typing: map[string]*Grant{}, added: map[string][]*Grant{},
	}
	r.hosts = sync.OnceValue(r.hostList)
	r.sites, r.inFile = sync.OnceValue(r.list), sync.OnceValue(r.rulesInFile)
	return r
}

func (r *roomBook) index(grant *Grant) {
	switch grant.Kind {
	case GrantAlways:
		r.always[toolUse{grant.Connection, grant.Tool, grant.Account}] = grant
	case GrantTyping:
		r.typing[grant.Account] = grant
	case GrantReads:
		r.reads[grant.Operation] = grant
	case GrantHost:
		r.addedHosts = append(r.addedHosts, grant)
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
	return b.ReadsGrant(room, operation) != nil
}

// ReadsGrant returns the mark of an operation as a read, or nil.
func (b *Rulebook) ReadsGrant(room, operation string) *Grant {
	if r := b.rooms[room]; r != nil {
		return r.reads[operation]
	}
	return nil
}

// TypesFreely reports whether agents may type at an origin without a card, and the grant if one says so.
func (b *Rulebook) TypesFreely(room, origin string) (free bool, grant *Grant) {
	r := b.rooms[room]
	if r == nil {
		return false, nil
	}
	if address, err := allowlist.ParseURL(origin); err == nil && r.sites().TypesFreely(address) {
		return true, nil
	}
	return r.typing[origin] != nil, r.typing[origin]
}

// Added returns the grants that added a site's rule to a room, or one of its assets.
func (b *Rulebook) Added(room, site string) []*Grant {
	if r := b.rooms[room]; r != nil {
		return r.added[site]
	}
	return nil
}

// PolicyOf returns a room's policy. A room that is gone only reads.
func (b *Rulebook) PolicyOf(room string) Named {
	if r := b.rooms[room]; r != nil {
		return r.policy
	}
	return policyNamed(b.config, readOnly)
}

// Config returns the configuration that the rulebook was made from.
func (b *Rulebook) Config() *config.Config { return b.config }

// Stored returns what people had set in the inbox when the rulebook was made.
func (b *Rulebook) Stored() Stored { return b.stored }
