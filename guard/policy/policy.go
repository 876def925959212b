package policy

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
	UnattendedDeny  = "deny"
	UnattendedPark  = "park"
	UnattendedAllow = "allow"
)

// builtIn lists the policies from the tightest.
var builtIn = []string{readOnly, standard, autonomous}

// DoorJob is the door of a run that a job started.
const DoorJob = "job"

// Named is a built-in policy, or one of belay.yaml, with its name.
type Named struct {
	Name string
	config.Policy
}

// Within reports whether p is provably no looser than other.
func (p Named) Within(other Named) bool { return within(p.Policy, other.Policy) }

// ReadOnly reports whether p bars the changes that it does not list.
func (p Named) ReadOnly() bool { return p.Base == readOnly }

// Autonomous reports whether p lets a run go on by itself.
func (p Named) Autonomous() bool { return p.Base == autonomous }

// policyNamed takes a name that it does not know for read-only.
func policyNamed(cfg *config.Config, name string) Named {
	if slices.Contains(builtIn, name) {
		return Named{name, config.Policy{Base: name}}
	}
	own, ok := cfg.Policies[name]
	if !ok {
		own.Base = readOnly
	}
	return Named{name, own}
}

func (p Named) barsChanges(tool string) bool { return p.Base == readOnly && !listed(p.Allow, tool) }
func (p Named) frees(tool string) bool       { return p.Base == autonomous || listed(p.Allow, tool) }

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
		if _, err := allowlist.New(slices.Concat(room.Sites, room.Programs.Sites())); err != nil {
			return err
		}
	}
	for _, rule := range cfg.Rules {
		if err := ruleFromFile(rule).Check(); err != nil {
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

// CheckToolNames refuses a name in a policy, or in the browser's "off", that fits no tool: misspelt, it
// would protect nothing. tools is called only if there is a name to check. It gives each connection's
// tools, with a nil list where only the service knows them.
func CheckToolNames(cfg *config.Config, tools func() (map[string][]Tool, error)) error {
	if len(cfg.Policies) == 0 && len(cfg.Browser.Off) == 0 {
		return nil
	}
	byConnection, err := tools()
	if err != nil {
		return err
	}
	var known []string
	for _, tool := range slices.Concat(slices.Collect(maps.Values(byConnection))...) {
		known = append(known, tool.Name)
	}
	slices.Sort(known)
	for _, name := range cfg.Browser.Off {
		if !slices.Contains(known, BrowserConnection+"_"+strings.TrimPrefix(name, BrowserConnection+"_")) {
			return config.Errorf(0, "the browser has no tool %q to switch off%s", name, config.Suggest(name, known))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Policies)) {
		own := cfg.Policies[name]
		for _, pattern := range slices.Concat(own.Allow, own.Ask, own.Refuse) {
			fits := slices.ContainsFunc(known, func(tool string) bool { return listed([]string{pattern}, tool) })
			for connection, tools := range byConnection {
				fits = fits || tools == nil && (strings.HasPrefix(pattern, connection+"_") || strings.HasPrefix(pattern, "*"))
			}
			if !fits {
				return config.Errorf(own.Line, "policy %q: no tool is called %q%s", name, pattern, config.Suggest(pattern, known))
			}
		}
	}
	return nil
}

// CheckRun reports whether belay.yaml permits a run in this situation. A run's options only tighten.
func CheckRun(cfg *config.Config, o Situation) error {
	if _, err := cfg.RoomNamed(o.Room); err != nil {
		return err
	}
	switch o.Unattended {
	case "", UnattendedDeny, UnattendedPark:
		return nil
	case UnattendedAllow:
		if !allowsUnattended(cfg, o.Room, o.Job) {
			return config.Errorf(0, "a flag cannot loosen the configuration: set unattended: allow for this room, or use deny or park")
		}
		return nil
	}
	return config.Errorf(0, "unattended is deny, park or allow, not %q", o.Unattended)
}

func allowsUnattended(cfg *config.Config, room, job string) bool {
	if own := cfg.Jobs[job].Unattended; job != "" && own != "" {
		return own == UnattendedAllow
	}
	setting, _ := cfg.RoomNamed(room)
	return setting.Unattended == UnattendedAllow
}
