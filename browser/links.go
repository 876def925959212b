package browser

import (
	"net/url"
	"slices"
	"strings"
	"sync"

	"belay/allowlist"
	"belay/browser/control"
	"belay/browser/intent"
)

// maxLinks is how many addresses are remembered before the harmless ones are sifted out.
const maxLinks = 100_000

// links remembers which controls of a run lead to which address. A GET is a change if a
// final-looking control leads to it, however the agent gets there. Controls are judged only when
// their address is requested, because a page has thousands and the agent follows one.
type links struct {
	mu      sync.Mutex
	targets map[string][]link // by address; a form's is its action followed by "?"
	siftAt  int
}

type link struct {
	name, page, lang string
	form             bool
	pair             string // what a form's button adds to the query, which tells it from the form's others
}

func newLinks() *links { return &links{targets: map[string][]link{}, siftAt: maxLinks} }

func (l *links) add(page, lang string, found []control.Link) {
	l.mu.Lock()
	defer l.mu.Unlock()
	here := withoutFragment(page)
	for _, each := range found {
		target := withoutFragment(each.Href)
		if target == here || each.Name == "" || !strings.HasPrefix(target, "http") {
			continue // such a control works by script, and reloading the page is not using it
		}
		var pair string
		if each.Form {
			_, pair, _ = strings.Cut(target, "?")
			target = formTarget(target)
		}
		sameName := func(known link) bool { return known.name == each.Name }
		if i := slices.IndexFunc(l.targets[target], sameName); i >= 0 {
			l.targets[target][i].page = page
		} else {
			l.targets[target] = append(l.targets[target], link{name: each.Name, page: page, lang: lang, form: each.Form, pair: pair})
		}
	}
	if len(l.targets) > l.siftAt {
		l.sift()
	}
}

func (l *links) sift() {
	for target, known := range l.targets {
		if !slices.ContainsFunc(known, func(each link) bool { return each.judge(target, nil).Final }) {
			delete(l.targets, target)
		}
	}
	l.siftAt = len(l.targets) + maxLinks
}

func formTarget(address string) string {
	action, _, _ := strings.Cut(address, "?")
	return action + "?"
}

// finalControl finds a final-looking control that leads to an address. It passes over the one
// clicked, if any, which the intent gate has just judged with more to go on.
func (l *links) finalControl(address string, clicked *control.Facts, sites *allowlist.List) (intent.Finding, bool) {
	l.mu.Lock()
	if same := func(each link) bool { return clicked != nil && each.name == clicked.Name }; slices.ContainsFunc(l.targets[address], same) {
		l.targets[address] = slices.DeleteFunc(l.targets[address], same) // so that its page can be loaded again
	}
	known := slices.Clone(l.targets[address])
	if strings.Contains(address, "?") {
		known = append(known, l.targets[formTarget(address)]...)
	}
	l.mu.Unlock()
	for _, each := range known {
		if each.yieldsTo(clicked, address) || !each.isIn(address) {
			continue
		}
		if finding := each.judge(address, sites); finding.Final {
			finding.Button = each.name
			return finding, true
		}
	}
	return intent.Finding{}, false
}

// yieldsTo reports whether a harmless control that was just clicked says more about an address than this one.
// An address that names no record, such as /next, can mean another thing at each ?step= of one page.
func (k link) yieldsTo(clicked *control.Facts, address string) bool {
	if clicked == nil {
		return false
	}
	to, err := url.Parse(address)
	anonymous := err == nil && to.RawQuery == "" && !strings.ContainsAny(to.Path, "0123456789")
	then, now := withoutFragment(k.page), withoutFragment(clicked.Page)
	return k.name == clicked.Name || anonymous && then != now && formTarget(then) == formTarget(now)
}

// isIn reports whether an address holds what the control would add to it.
func (k link) isIn(address string) bool {
	_, query, _ := strings.Cut(address, "?")
	given, _ := url.ParseQuery(query) // what can be read of it is enough
	own, _ := url.ParseQuery(k.pair)
	for name := range own {
		if !slices.Contains(given[name], own.Get(name)) {
			return false
		}
	}
	return true
}

func (k link) judge(address string, sites *allowlist.List) intent.Finding {
	facts := &control.Facts{Page: k.page, Lang: k.lang, Name: k.name, Tag: "a", Role: "link", Href: address}
	if k.form {
		facts.Tag, facts.Role, facts.Href = "button", "button", ""
	}
	return intent.Judge(control.Gesture{Verb: control.Click, Control: facts}, safeOn(k.page, sites))
}

// safeOn returns the test for the controls that a person listed as needing no card on a page.
func safeOn(page string, sites *allowlist.List) func(name string) bool {
	return func(name string) bool {
		address, err := allowlist.ParseURL(page)
		return err == nil && sites != nil && sites.Safe(address, name)
	}
}
