package admin

import (
	"context"
	"errors"
	"strings"

	"belay/allowlist"
	"belay/daemon"
	"belay/guard/policy"
	"belay/internal/home"
)

// SiteCheck is what "belay check" says of an address.
type SiteCheck struct {
	Allowed bool   `json:"allowed"`
	Rule    string `json:"rule,omitempty"`
	Reason  string `json:"reason"`
	Added   bool   `json:"added,omitempty"`   // a card added the rule
	Upgrade bool   `json:"upgrade,omitempty"` // it is opened over HTTPS
	Add     string `json:"add,omitempty"`     // the rule that would allow it
}

// CheckSite judges an address by a home's settings in force and the sites that cards added. It needs no daemon.
func CheckSite(ctx context.Context, dir home.Dir, room, address string) (SiteCheck, error) {
	standing, err := daemon.LoadSettings(ctx, dir)
	cfg := standing.InForce
	if err == nil {
		_, err = cfg.RoomNamed(room)
	}
	if err != nil {
		return SiteCheck{}, err
	}
	a, err := parseTyped(address)
	if err != nil {
		return SiteCheck{Reason: err.Error()}, nil //nolint:nilerr // it is the answer
	}
	if a.Port == listenPort(cfg) && (a.Loopback() || a.HostPort() == cfg.Listen) {
		return SiteCheck{Reason: "that is belay's own port, which no rule can open"}, nil
	}
	match, added := policy.NewRulebook(cfg, policy.Stored{}).Sites(room).Match(a), false
	if !match.Allowed {
		stored, err := loadStored(ctx, dir)
		if err != nil && !errors.Is(err, daemon.ErrNotSetUp) {
			return SiteCheck{}, err
		}
		match = policy.NewRulebook(cfg, stored).Sites(room).Match(a)
		added = match.Allowed
	}
	check := SiteCheck{Allowed: match.Allowed, Rule: match.Rule, Reason: match.Reason, Added: added, Upgrade: match.Upgrade}
	if !match.Allowed {
		check.Add = a.Rule()
	}
	return check, nil
}

// parseTyped also takes an address with no scheme, as a browser's address bar does.
func parseTyped(address string) (allowlist.Address, error) {
	a, err := allowlist.ParseURL(address)
	if err == nil || errors.Is(err, allowlist.ErrScheme) || strings.Contains(address, "://") {
		return a, err
	}
	if a, err = allowlist.ParseURL("http://" + address); err != nil || a.Loopback() {
		return a, err
	}
	return allowlist.ParseURL("https://" + address)
}
