package guard

import (
	"maps"
	"path"
	"slices"
	"strings"

	"belay/allowlist"
	"belay/internal/config"
)

const (
	readOnly   = "read-only"
	standard   = "standard"
	autonomous = "autonomous"
)

// What an unattended run does with an action that would ask.
const (
	unattendedDeny  = "deny"
	unattendedPark  = "park"
	unattendedAllow = "allow"
)

// builtIn lists the policies from the tightest.
var builtIn = []string{readOnly, standard, autonomous}

type policy struct {
	name string
	config.Policy
}

// policyNamed takes a name that it does not know for read-only.
func policyNamed(cfg *config.Config, name string) policy {
	if slices.Contains(builtIn, name) {
		return policy{name, config.Policy{Base: name}}
	}
	own, ok := cfg.Policies[name]
	if !ok {
		own.Base = readOnly
	}
	return policy{name, own}
}

func (p policy) barsChanges(tool string) bool { return p.Base == readOnly && !listed(p.Allow, tool) }
func (p policy) frees(tool string) bool       { return p.Base == autonomous || listed(p.Allow, tool) }

func listed(patterns []string, tool string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, tool) // CheckConfig has refused bad patterns
		return matched
	})
}

// names reports whether a connection's list holds a tool, with or without the connection's prefix.
func names(list []string, connection, tool string) bool {
	return len(list) > 0 && (slices.Contains(list, tool) || slices.Contains(list, strings.TrimPrefix(tool, connection+"_")))
}

// CheckConfig checks the sites, policies and rules of belay.yaml.
func CheckConfig(cfg *config.Config) error {
	for _, name := range slices.Sorted(maps.Keys(cfg.Policies)) {
		if err := checkPolicy(name, cfg.Policies[name]); err != nil {
			return err
		}
	}
	known := slices.Concat(builtIn, slices.Sorted(maps.Keys(cfg.Policies)))
	for _, name := range append([]string{""}, slices.Sorted(maps.Keys(cfg.Rooms))...) {
		room, _ := cfg.RoomNamed(name)
		if !slices.Contains(known, room.Policy) {
			return config.Errorf(room.Line, "there is no policy %q%s", room.Policy, config.Suggest(room.Policy, known))
		}
		if _, err := allowlist.New(room.Sites); err != nil {
			return err
		}
	}
	for _, rule := range cfg.Rules {
		if err := ruleFromFile(rule).check(); err != nil {
			return config.Errorf(rule.Line, "rule %q: %w", rule.Name, err)
		}
	}
	return nil
}

func checkPolicy(name string, own config.Policy) error {
	if slices.Contains(builtIn, name) {
		return config.Errorf(own.Line, "the policy %q is built in; give yours another name, with base: %s", name, name)
	}
	for _, pattern := range slices.Concat(own.Allow, own.Ask, own.Refuse) {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
			return config.Errorf(own.Line, "policy %q: %q is neither a tool's name nor a pattern such as work_*", name, pattern)
		}
	}
	return nil
}

// CheckRun reports whether belay.yaml permits a run with these options. Options only tighten.
func CheckRun(cfg *config.Config, o RunOptions) error {
	if _, err := cfg.RoomNamed(o.Room); err != nil {
		return err
	}
	switch o.Unattended {
	case "", unattendedDeny, unattendedPark:
		return nil
	case unattendedAllow:
		if !allowsUnattended(cfg, o.Room, o.Job) {
			return config.Errorf(0, "a flag cannot loosen the configuration: set unattended: allow for this room, or use deny or park")
		}
		return nil
	}
	return config.Errorf(0, "unattended is deny, park or allow, not %q", o.Unattended)
}

func allowsUnattended(cfg *config.Config, room, job string) bool {
	if own := cfg.Jobs[job].Unattended; job != "" && own != "" {
		return own == unattendedAllow
	}
	setting, _ := cfg.RoomNamed(room)
	return setting.Unattended == unattendedAllow
}
