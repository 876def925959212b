package policy

import (
	"log/slog"
	"slices"

	"belay/allowlist"
	"belay/internal/config"
)

// HostRules lists the hosts that a room's programs may reach, with those that cards added.
func (b *Rulebook) HostRules(room string) []config.Site {
	if r := b.rooms[room]; r != nil {
		return r.hostRules()
	}
	return nil
}

// Hosts is HostRules as a list to match against.
func (b *Rulebook) Hosts(room string) *allowlist.List {
	if r := b.rooms[room]; r != nil {
		return r.hosts()
	}
	return &allowlist.List{}
}

// HostGrant returns the grant that added a host's rule to a room, or nil.
func (b *Rulebook) HostGrant(room, rule string) *Grant {
	if r := b.rooms[room]; r != nil {
		if i := slices.IndexFunc(r.addedHosts, func(grant *Grant) bool { return grant.Site == rule }); i >= 0 {
			return r.addedHosts[i]
		}
	}
	return nil
}

// LiftableForRun is Liftable for the choice "run", which on a host's card covers only that host.
func (v Verdict) LiftableForRun(kind Kind) bool {
	return v.Liftable() || kind == KindHost && v.Row != RowDemanded
}

func (r *roomBook) hostRules() []config.Site {
	rules := r.Programs.Sites()
	for _, grant := range r.addedHosts {
		rules = append(rules, config.Site{Rule: grant.Site})
	}
	return rules
}

func (r *roomBook) hostList() *allowlist.List {
	list, err := allowlist.New(r.hostRules())
	if err != nil {
		slog.Error("a stored host is unreadable, so no host is allowed: revoke it in the inbox", "error", err)
		return &allowlist.List{}
	}
	return list
}

func narrowPrograms(was, now config.Programs) config.Programs {
	was.Write, was.Read = common(now.Write, was.Write), common(now.Read, was.Read)
	sites := narrowSites(was.Sites(), now.Sites())
	was.Hosts = nil
	for _, site := range sites {
		was.Hosts = append(was.Hosts, config.Host{Rule: site.Rule, Private: site.Private, Line: site.Line})
	}
	return was
}
