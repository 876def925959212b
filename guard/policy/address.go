package policy

import (
	"errors"
	"net"
	"strconv"
	"strings"

	"belay/allowlist"
)

// SiteCheck says whether a room's browser may open an address, and why.
type SiteCheck struct {
	Allowed bool   `json:"allowed"`
	Rule    string `json:"rule,omitempty"`
	Reason  string `json:"reason"`
	Added   bool   `json:"added,omitempty"`   // a card added the rule
	Upgrade bool   `json:"upgrade,omitempty"` // it is opened over HTTPS
	Add     string `json:"add,omitempty"`     // the rule that would allow it
}

// CheckSite judges an address as a person types it.
func (b *Rulebook) CheckSite(room, typed string) SiteCheck {
	a, err := parseTyped(strings.TrimSpace(typed))
	if err != nil {
		return SiteCheck{Reason: err.Error()}
	}
	if _, port, _ := net.SplitHostPort(b.config.Listen); port == strconv.Itoa(a.Port) && (a.Loopback() || a.HostPort() == b.config.Listen) {
		return SiteCheck{Reason: "that is belay's own port, which no rule can open"}
	}
	match := b.Sites(room).Match(a)
	check := SiteCheck{Allowed: match.Allowed, Rule: match.Rule, Reason: match.Reason, Upgrade: match.Upgrade}
	if match.Allowed {
		check.Added = !NewRulebook(b.config, Stored{}).Sites(room).Match(a).Allowed
	} else {
		check.Add = a.Rule()
	}
	return check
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
