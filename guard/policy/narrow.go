package policy

import (
	"cmp"
	"maps"
	"slices"

	"belay/allowlist"
	"belay/internal/config"
)

// Narrowed returns old with each change of next that provably gives no more access. It starts from
// old, so that a key which it does not know, today or later, waits for an owner.
func Narrowed(old, next *config.Config) *config.Config {
	n := *old
	n.Connections = shared(old.Connections, next.Connections, narrowConnection)
	n.Jobs = shared(old.Jobs, next.Jobs, func(was, _ config.Job) config.Job { return was })
	n.Policies = map[string]config.Policy{}
	maps.Copy(n.Policies, old.Policies)
	maps.Copy(n.Policies, next.Policies) // a new one does nothing until a room names it
	maps.Copy(n.Policies, shared(old.Policies, next.Policies, meet))
	inUse := map[string]bool{}
	room := func(was, now config.Room) config.Room {
		if within(policyNamed(&n, now.Policy).Policy, policyNamed(old, was.Policy).Policy) {
			was.Policy = now.Policy
		}
		inUse[was.Policy] = true
		return narrowRoom(was, now)
	}
	n.Room, n.Rooms = room(old.Room, next.Room), shared(old.Rooms, next.Rooms, room)
	maps.DeleteFunc(n.Policies, func(name string, _ config.Policy) bool {
		_, kept := next.Policies[name]
		return !kept && !inUse[name]
	})
	n.Rules = narrowRules(old.Rules, next.Rules)
	n.Browser.Off, n.Browser.Simulate = union(next.Browser.Off, old.Browser.Off), old.Browser.Simulate || next.Browser.Simulate
	n.Approvals.Wait, n.Approvals.OfferAfter = next.Approvals.Wait, next.Approvals.OfferAfter
	n.Approvals.Expire, n.Approvals.Keep = min(old.Approvals.Expire, next.Approvals.Expire), min(old.Approvals.Keep, next.Approvals.Keep)
	return &n
}

func narrowRoom(was, now config.Room) config.Room {
	if now.Unattended != UnattendedAllow {
		was.Unattended = now.Unattended // parking only asks
	}
	was.KeepCookies = was.KeepCookies && now.KeepCookies
	was.Uses = common(now.Uses, was.Uses)
	was.Sites, was.Programs = narrowSites(was.Sites, now.Sites), narrowPrograms(was.Programs, now.Programs)
	return was
}

func narrowSites(was, now []config.Site) (kept []config.Site) {
	before := map[string]config.Site{}
	for _, site := range was {
		merged := before[allowlist.Plain(site.Rule)]
		before[allowlist.Plain(site.Rule)] = config.Site{
			Assets: union(merged.Assets, site.Assets), Reads: union(merged.Reads, site.Reads), Safe: union(merged.Safe, site.Safe),
			Private: merged.Private || site.Private, ClientCertificate: cmp.Or(merged.ClientCertificate, site.ClientCertificate),
			Typing: cmp.Or(merged.Typing, freeTyping(site)),
		}
	}
	for _, site := range now {
		if old, ok := before[allowlist.Plain(site.Rule)]; ok {
			if site.ClientCertificate != old.ClientCertificate {
				site.ClientCertificate = ""
			}
			kept = append(kept, config.Site{
				Rule: site.Rule, Line: site.Line, Private: site.Private && old.Private, ClientCertificate: site.ClientCertificate,
				Typing: narrowTyping(old.Typing, site.Typing),
				Assets: common(site.Assets, old.Assets), Reads: common(site.Reads, old.Reads), Safe: common(site.Safe, old.Safe),
			})
		}
	}
	return kept
}

func freeTyping(site config.Site) string {
	if site.Typing == config.TypingFree {
		return site.Typing
	}
	return ""
}

func narrowTyping(was, now string) string {
	if now == config.TypingFree {
		return was
	}
	return now
}

func narrowConnection(was, now config.Connection) config.Connection {
	was.Off, was.Simulate = union(now.Off, was.Off), was.Simulate || now.Simulate
	switch {
	case slices.Contains(was.AutoApprove, "all"):
		was.AutoApprove = now.AutoApprove
	case !slices.Contains(now.AutoApprove, "all"):
		was.AutoApprove = common(now.AutoApprove, append([]string{"none"}, was.AutoApprove...))
	}
	return was
}

// narrowRules keeps each old rule that restricts. A new one can only add to that.
func narrowRules(was, now []config.Rule) []config.Rule {
	rules := slices.Clone(now)
	for _, old := range was {
		stays := func(rule config.Rule) bool {
			return rule.When == old.When && (rule.Then == old.Then || rule.Then == thenBlock || rule.Then == string(Owner) && old.Then == string(Lead))
		}
		if old.Then != thenAdvise && !slices.ContainsFunc(now, stays) {
			rules = append(rules, old)
		}
	}
	return rules
}

// meet returns a policy that is at least as tight as both, and is now if that is.
func meet(was, now config.Policy) config.Policy {
	if slices.Index(builtIn, was.Base) < slices.Index(builtIn, now.Base) {
		now.Base = was.Base
	}
	if was.Base != autonomous {
		now.Allow = common(now.Allow, was.Allow)
	}
	now.Ask, now.Refuse = union(now.Ask, was.Ask), union(now.Refuse, was.Refuse)
	return now
}

// within reports whether a is provably no looser than b.
func within(a, b config.Policy) bool {
	m := meet(b, a)
	return m.Base == a.Base && slices.Equal(m.Allow, a.Allow) && slices.Equal(m.Ask, a.Ask) && slices.Equal(m.Refuse, a.Refuse)
}

// shared keeps the names that are in both maps.
func shared[T any](was, now map[string]T, merge func(was, now T) T) map[string]T {
	both := map[string]T{}
	for name, old := range was {
		if current, ok := now[name]; ok {
			both[name] = merge(old, current)
		}
	}
	return both
}

// common and union keep the order of a, so that they return an equal list when b changes nothing.
func common(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(item string) bool { return !slices.Contains(b, item) })
}

func union(a, b []string) []string { return slices.Concat(a, without(b, a)) }

func without(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(item string) bool { return slices.Contains(b, item) })
}
