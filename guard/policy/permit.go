package policy

import (
	"slices"
	"strings"

	"belay/allowlist"
)

// Permit returns the permit of a job's step, or nil if it has none or that was revoked.
func (b *Rulebook) Permit(room, job, name string) *Grant {
	i := slices.IndexFunc(b.stored.Grants, func(grant Grant) bool {
		return grant.Kind == GrantPermit && grant.Room == room && grant.Job == job && grant.Step == name
	})
	if i < 0 {
		return nil
	}
	return &b.stored.Grants[i]
}

// permitCovers is true for a plain change on a listed site, and for one on a connection that does not ask every time.
func (t *evaluation) permitCovers() bool {
	switch {
	case t.Effect != Changes && t.Effect != Overwrites, t.NeedsOwner != "",
		slices.ContainsFunc(t.policies, func(p Named) bool { return listed(p.Ask, t.Tool) }):
		return false
	case t.Connection != BrowserConnection:
		return t.AlwaysAsks == ""
	}
	site, err := allowlist.ParseURL(t.Account)
	isQuickBooks := strings.HasSuffix("."+site.Host, ".intuit.com")
	return slices.Contains([]Kind{KindClick, KindType, KindUpload, KindRequest}, t.Kind) && err == nil && t.room.sites().Match(site).Allowed && !isQuickBooks
}
