package daemon

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"belay/allowlist"
	"belay/guard"
	"belay/internal/config"
	"belay/internal/home"
	"belay/internal/store"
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

// CheckSite judges an address by a home's belay.yaml and the sites that cards added. It needs no daemon.
func CheckSite(ctx context.Context, dir home.Dir, room, address string) (SiteCheck, error) {
	cfg, err := LoadConfig(dir)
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
	if listen, _ := allowlist.ParseURL("http://localhost" + cfg.Listen[strings.LastIndexByte(cfg.Listen, ':'):]); a.Port == listen.Port && (a.Loopback() || a.HostPort() == cfg.Listen) {
		return SiteCheck{Reason: "that is belay's own port, which no rule can open"}, nil
	}
	match, added := guard.NewRulebook(cfg, guard.Stored{}).Sites(room).Match(a), false
	if !match.Allowed {
		stored, err := storedIfAny(ctx, dir, cfg)
		if err != nil {
			return SiteCheck{}, err
		}
		match = guard.NewRulebook(cfg, stored).Sites(room).Match(a)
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

func storedIfAny(ctx context.Context, dir home.Dir, cfg *config.Config) (guard.Stored, error) {
	if _, err := os.Stat(dir.Database()); cfg.Database == "" && errors.Is(err, fs.ErrNotExist) {
		return guard.Stored{}, nil
	}
	db, err := store.Open(ctx, cmp.Or(cfg.Database, dir.Database()))
	if err != nil {
		return guard.Stored{}, err
	}
	defer db.Close()
	return guard.LoadStored(ctx, db)
}
