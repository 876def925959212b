// Package links is a run's memory of where controls lead and of which posted requests only read. It does no I/O.
package links

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"belay/allowlist"
	"belay/browser/control"
	"belay/browser/intent"
)

// maxLinks is how many addresses are remembered before the harmless ones are sifted out.
const maxLinks = 100_000

// Memory remembers which controls of a run lead to which address. A GET is a change if a
// final-looking control leads to it, however the agent gets there. Controls are judged only when
// their address is requested, because a page has thousands and the agent follows one.
type Memory struct {
	mu       sync.Mutex
	targets  map[string][]link          // by place; a form's is its path alone
	kinds    map[string]map[string]link // examples, by their path for any record and then by query and name
	siftAt   int
	searches []searchKey
}

type link struct {
	name, page, lang, href string
	form                   bool // then href's query is what its button adds, which tells it from the form's others
}

// New returns an empty Memory, which is safe for concurrent use.
func New() *Memory {
	return &Memory{targets: map[string][]link{}, kinds: map[string]map[string]link{}, siftAt: maxLinks}
}

// Add remembers the links of a page.
func (l *Memory) Add(page, lang string, found []control.Link) {
	l.mu.Lock()
	defer l.mu.Unlock()
	here := WithoutFragment(page)
	for _, each := range found {
		k := link{name: each.Name, page: page, lang: lang, href: WithoutFragment(each.Href), form: each.Form}
		if k.href == here || k.name == "" || !strings.HasPrefix(k.href, "http") {
			continue // such a control works by script, and reloading the page is not using it
		}
		to := PlaceAt(k.href)
		target := to.Path
		if !k.form {
			target = to.String()
			l.addKind(to.ForAnyRecord(), k)
		}
		l.targets[target] = append(slices.DeleteFunc(l.targets[target], func(known link) bool { return known.name == k.name }), k)
	}
	if len(l.targets) > l.siftAt {
		l.sift()
	}
}

func (l *Memory) addKind(kind Place, k link) {
	if l.kinds[kind.Path] == nil {
		l.kinds[kind.Path] = map[string]link{}
	}
	l.kinds[kind.Path][strings.Join(kind.pairs, "&")+" "+strings.Trim(k.name, "0123456789")] = k
}

func (l *Memory) sift() {
	harmless := func(_ string, k link) bool { return !k.judge(nil).Final }
	maps.DeleteFunc(l.targets, func(_ string, known []link) bool {
		return !slices.ContainsFunc(known, func(k link) bool { return k.judge(nil).Final })
	})
	for path, examples := range l.kinds {
		if maps.DeleteFunc(examples, harmless); len(examples) == 0 {
			delete(l.kinds, path)
		}
	}
	l.siftAt = len(l.targets) + maxLinks
}

// FinalControl finds a final-looking control that leads to an address. It passes over the one
// clicked, if any, which the gate has just judged with more to go on.
func (l *Memory) FinalControl(address string, clicked *control.Facts, sites *allowlist.List) (intent.Finding, bool) {
	to := PlaceAt(address)
	target := to.String()
	l.mu.Lock()
	if same := func(k link) bool { return clicked != nil && k.name == clicked.Name }; slices.ContainsFunc(l.targets[target], same) {
		l.targets[target] = slices.DeleteFunc(l.targets[target], same) // so that its page can be loaded again
	}
	known := slices.Clone(l.targets[target])
	if strings.Contains(address, "?") {
		known = append(known, l.targets[to.Path]...)
	}
	l.mu.Unlock()
	for _, k := range known {
		if k.yieldsTo(clicked, to) || !to.holds(PlaceAt(k.href)) {
			continue
		}
		if finding := k.judge(sites); finding.Final {
			return finding, true
		}
	}
	return intent.Finding{}, false
}

// FinalKind judges an address that the agent may have made up, such as a Delete link's for another
// record or with more in its query. It is final if all the links that come closest to it are.
func (l *Memory) FinalKind(address string, sites *allowlist.List) (finding intent.Finding, final bool) {
	kind, most := PlaceAt(address).ForAnyRecord(), 0
	var closest []link
	l.mu.Lock()
	for _, k := range l.kinds[kind.Path] {
		switch own := PlaceAt(k.href).ForAnyRecord(); {
		case !kind.holds(own) || len(own.pairs) < most:
		case len(own.pairs) > most:
			closest, most = []link{k}, len(own.pairs)
		default:
			closest = append(closest, k)
		}
	}
	l.mu.Unlock()
	for _, k := range closest {
		if finding = k.judge(sites); !finding.Final {
			break
		}
	}
	return finding, finding.Final
}

// yieldsTo reports whether a harmless control that was just clicked says more about an address than this one.
// An address that names no record, such as /next, can mean another thing at each ?step= of one page.
func (k link) yieldsTo(clicked *control.Facts, to Place) bool {
	if clicked == nil {
		return false
	}
	anonymous := len(to.pairs) == 0 && !strings.Contains(to.ForAnyRecord().Path, "#")
	then, now := WithoutFragment(k.page), WithoutFragment(clicked.Page)
	return k.name == clicked.Name || anonymous && then != now && FormTarget(then) == FormTarget(now)
}

func (k link) judge(sites *allowlist.List) intent.Finding {
	facts := &control.Facts{Page: k.page, Lang: k.lang, Name: k.name, Tag: "a", Role: "link", Href: k.href}
	if k.form {
		facts.Tag, facts.Role, facts.Href = "button", "button", ""
	}
	finding := intent.Judge(control.Gesture{Verb: control.Click, Control: facts}, intent.SafeOn(k.page, sites))
	finding.Button = k.name
	return finding
}
