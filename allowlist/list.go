// Package allowlist says which addresses a list of site rules allows, and why.
// It does no I/O and looks up no name. No match means no.
package allowlist

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"belay/internal/config"
)

// List is a room's sites. It never changes, and its zero value allows nothing.
type List struct {
	sites  table
	assets table             // of every site
	hosts  map[string]string // a rule for each listed host, to explain a near miss
}

// Match is the list's answer about an address. The zero value refuses.
type Match struct {
	Allowed bool
	Rule    string // the rule that allows it, in its plainest spelling
	Reason  string // why, in either case
	Upgrade bool   // it is allowed only as Address.Upgraded, and must not be sent as it is
	Private bool   // the name may resolve to a private address

	ClientCertificate string // the file of the one to present, if any
}

// entry is a rule with what its site's entry says.
type entry struct {
	rule    string
	private bool
	typing  bool // it needs no card
	assets  table
	reads   []read
	safe    []string

	clientCertificate string
}

type table map[pattern][]*entry

func (t table) add(r rule, e *entry) {
	for _, p := range r.patterns {
		t[p] = append(t[p], e)
	}
}

// entries yields those that include p, the narrowest first.
func (t table) entries(p pattern) iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for wider := range covering(p) {
			for _, e := range t[wider] {
				if !yield(e) {
					return
				}
			}
		}
	}
}

func (t table) match(a Address, role string) Match {
	var m Match
	for e := range t.entries(patternOf(a)) {
		if !m.Allowed {
			m = Match{Allowed: true, Rule: e.rule, Reason: "the " + role + " " + e.rule + " allows it"}
		}
		m.Private, m.ClientCertificate = m.Private || e.private, cmp.Or(m.ClientCertificate, e.clientCertificate)
	}
	if !m.Allowed && !a.Secure() && a.Port == defaultPort(false) {
		if m = t.match(a.Upgraded(), role); m.Allowed {
			m.Upgrade, m.Reason = true, m.Reason+" once it is upgraded to HTTPS"
		}
	}
	return m
}

// New reads the entries of "sites". Entries that match the same address add up.
func New(sites []config.Site) (*List, error) {
	l := &List{sites: make(table, 2*len(sites)), assets: table{}, hosts: make(map[string]string, len(sites))}
	for _, site := range sites {
		if err := l.add(site); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func (l *List) add(site config.Site) error {
	r, err := parseRule(site.Rule)
	if err != nil {
		return config.Errorf(site.Line, "the site %s: %w", quote(site.Rule), err)
	}
	e := &entry{rule: r.text, private: site.Private, clientCertificate: site.ClientCertificate, typing: site.Typing == config.TypingFree}
	l.sites.add(r, e)
	l.hosts[r.patterns[0].host] = r.text
	if len(site.Assets) > 0 {
		e.assets = table{}
	}
	for _, text := range site.Assets {
		asset, err := parseRule(text)
		if err != nil {
			return config.Errorf(site.Line, "the asset host %s: %w", quote(text), err)
		}
		host := &entry{rule: asset.text, private: site.Private}
		e.assets.add(asset, host)
		if !slices.ContainsFunc(l.assets[asset.patterns[0]], func(e *entry) bool { return e.rule == host.rule && e.private == host.private }) {
			l.assets.add(asset, host) // thousands of sites may share one host
		}
	}
	for _, text := range site.Reads {
		r, err := parseRead(text)
		if err != nil {
			return config.Errorf(site.Line, "the read %q: %w", text, err)
		}
		e.reads = append(e.reads, r)
	}
	for _, name := range site.Safe {
		if plainName(name) == "" {
			return config.Errorf(site.Line, `an entry of "safe" must be the name of a control`)
		}
		e.safe = append(e.safe, plainName(name))
	}
	return nil
}

// quote leaves out what stands before an @, which may be a password.
func quote(rule string) string { return fmt.Sprintf("%q", rule[strings.LastIndexByte(rule, '@')+1:]) }

// Match says whether a is on a listed site. Its cost does not grow with the list.
func (l *List) Match(a Address) Match {
	if m := l.sites.match(a, "rule"); m.Allowed {
		return m
	}
	return Match{Reason: l.whyNot(a)}
}

func (l *List) whyNot(a Address) string {
	if len(l.sites) == 0 {
		return "no site is listed"
	}
	if l.assets.match(a, "").Allowed {
		return a.Host + " is listed only to serve other sites' assets"
	}
	for _, host := range []string{a.Host, twin(a.Host)} {
		if near, ok := l.hosts[host]; ok {
			return "the rule " + near + " is for another scheme or port"
		}
	}
	for _, parent, more := strings.Cut(a.Host, "."); more; _, parent, more = strings.Cut(parent, ".") {
		if near, ok := l.hosts[parent]; ok && strings.Contains(near, "*.") {
			return "the rule " + near + " is for another scheme or port"
		} else if ok {
			return "the rule " + near + " does not cover the names below it"
		}
	}
	return "no rule lists " + a.Host
}

// Asset says whether a may serve the page's assets: it is a listed site, or among the page's "assets".
// The caller sees to it that the request is a GET for an image, script, style, font or download.
func (l *List) Asset(page, a Address) Match {
	if m := l.sites.match(a, "rule"); m.Allowed {
		return m
	}
	for e := range l.sites.entries(patternOf(page)) {
		if m := e.assets.match(a, "asset rule"); m.Allowed {
			return m
		}
	}
	return Match{Reason: a.Host + " is not listed, nor among the assets of " + page.Host}
}

// Reachable says whether a is a listed site or any site's asset host.
func (l *List) Reachable(a Address) Match {
	site := l.Match(a)
	if !site.Allowed || site.Upgrade {
		if asset := l.assets.match(a, "asset rule"); asset.Allowed {
			return asset
		}
	}
	return site
}

// Reads reports whether a site's "reads" names the request. A WebSocket's method is [SocketMethod].
func (l *List) Reads(method string, a Address) bool {
	for e := range l.sites.entries(patternOf(a)) {
		if slices.ContainsFunc(e.reads, func(r read) bool { return r.matches(method, a) }) {
			return true
		}
	}
	return false
}

// Safe reports whether the page's site lists a control's whole name under "safe".
func (l *List) Safe(page Address, name string) bool {
	for e := range l.sites.entries(patternOf(page)) {
		if len(e.safe) > 0 && slices.Contains(e.safe, plainName(name)) {
			return true
		}
	}
	return false
}

// TypesFreely reports whether the page's site has "typing: free".
func (l *List) TypesFreely(page Address) bool {
	for e := range l.sites.entries(patternOf(page)) {
		if e.typing {
			return true
		}
	}
	return false
}

// plainName drops letter case, spacing, and the colon or star that ends a field's label.
func plainName(name string) string {
	return strings.TrimRight(strings.Join(strings.Fields(strings.ToLower(norm.NFKC.String(name))), " "), " :*")
}
