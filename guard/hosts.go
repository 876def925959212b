package guard

import "belay/allowlist"

// Hosts returns the hosts that the room's programs may reach now, with what cards added.
func (r *Run) Hosts() *allowlist.List { return r.g.Rulebook().Hosts(r.options.Room) }

// ReachedHost notes the last use of the grant, if there is one, that added a host's rule.
func (r *Run) ReachedHost(rule string) {
	if grant := r.g.Rulebook().HostGrant(r.options.Room, rule); grant != nil && !r.options.DryRun {
		r.g.usage.use(grant.ID, r.g.now())
	}
}
