package policy

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"belay/internal/config"
	"belay/internal/proptest"
)

func TestMain(m *testing.M) {
	proptest.Seed()
	m.Run()
}

func oneOf[T any](t *rapid.T, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, label)
}

func anyConfig(t *rapid.T) *config.Config {
	list := func(label string) string { return oneOf(t, label, "[]", "[]", "[svc_send]", "['*']", "[other]") }
	policy := func(label string) string {
		return oneOf(t, label, "standard", "autonomous", "autonomous", "read-only", "mine")
	}
	return parse(t, fmt.Sprintf(`
policy: %s
unattended: %s
sites: %s
policies: {mine: {base: %s, allow: %s, ask: %s, refuse: %s}}
connections: {svc: {type: test, auto_approve: %s, off: %s, simulate: %t}}
rooms: {a: {policy: %s, connections: %s}}
rules: %s`,
		policy("policy"), oneOf(t, "unattended", "deny", "park", "allow"),
		oneOf(t, "sites", "[]", "[a.example]", "['*.a.example', b.example]", "[{site: a.example, safe: [Pay], assets: [b.example]}]"),
		oneOf(t, "base", builtIn...), list("allow"), list("ask"), oneOf(t, "refuse", "[]", "[]", "[]", "[svc_send]"),
		oneOf(t, "auto", "none", "all", "[send]"), oneOf(t, "off", "[]", "[]", "[]", "[send]"), oneOf(t, "simulate", false, false, false, true),
		policy("room policy"), oneOf(t, "uses", "[svc]", "[svc]", "[]"),
		oneOf(t, "rules", "[]", "[]", "[{name: r, when: 'true', then: advise, message: m}]", "[{name: r, when: 'attended', then: lead}]",
			"[{name: r, when: 'attended', then: owner}]", "[{name: r, when: 'attended', then: block}]")))
}

// eachCase yields every situation of a run, with an action of every effect.
func eachCase(visit func(Situation, Facts)) {
	for _, room := range []string{"", "a"} {
		for _, unattended := range []string{"", "deny", "park", "allow"} {
			for i, mode := range []Mode{"", Asking, Automatic, "", Automatic} {
				for _, effect := range append([]Effect{Unclassified}, classified...) {
					visit(Situation{Room: room, Unattended: unattended, Mode: mode, Trusted: i > 2},
						Facts{Connection: "svc", Tool: "svc_send", Account: "acme", Effect: effect})
				}
			}
		}
	}
}

func TestNothingLiftsWhatAlwaysAsks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var stored Stored
		for _, use := range []toolUse{{"svc", "svc_send", "acme"}, {"browser", "browser_click", "acme"}} {
			if rapid.Bool().Draw(t, "granted") {
				stored.Grants = append(stored.Grants, Grant{
					Kind: GrantAlways, Room: oneOf(t, "room", "", "a"), Connection: use.connection, Tool: use.tool, Account: use.account, Jobs: true,
				})
				stored.Switches = append(stored.Switches, Switch{Setting: SwitchAuto, Connection: use.connection})
			}
		}
		book, began := NewRulebook(anyConfig(t), stored), policyNamed(anyConfig(t), "mine")
		watched := rapid.Bool().Draw(t, "watched")
		eachCase(func(s Situation, f Facts) {
			s.Began, s.Watched = &began, watched
			marked, browser := f, f
			marked.AlwaysAsks = "it looks final"
			browser.Connection, browser.Tool = BrowserConnection, "browser_click"
			always := []Facts{marked}
			if f.Effect != Reads {
				always = append(always, browser)
			}
			if f.Effect == MovesMoney || s.Room != "" && slices.Contains([]Effect{Deletes, Overwrites, Unclassified}, f.Effect) {
				always = append(always, f)
			}
			for _, f := range always {
				if v := book.Judge(s, f); v.Ruling == Allow || v.Liftable() {
					t.Fatalf("%+v in %+v gives %+v", f, s, v)
				}
			}
		})
	})
}

func TestWhatHoldsAtOnceNeverWidens(t *testing.T) {
	looseness := func(v Verdict) int {
		switch v.Ruling {
		case Allow:
			return 4
		case Ask, Skip:
			return 3 - max(0, slices.Index(ranks, v.Needs))
		default:
			return 0
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		old, next := anyConfig(t), anyConfig(t)
		if changes := Differences(Narrowed(old, old), old); len(changes) > 0 {
			t.Fatalf("an unchanged file waits for %v", changes)
		}
		before, now := NewRulebook(old, Stored{}), NewRulebook(Narrowed(old, next), Stored{})
		eachCase(func(s Situation, f Facts) {
			if was, is := before.Judge(s, f), now.Judge(s, f); looseness(is) > looseness(was) {
				t.Fatalf("%+v in %+v went from %+v to %+v", f, s, was, is)
			}
		})
		a, b := addressUnder("a.example"), addressUnder("b.example")
		for _, page := range []string{"a.example", "x.a.example", "b.example"} {
			was, is := before.Sites("a"), now.Sites("a")
			if is.Match(addressUnder(page)).Allowed && !was.Match(addressUnder(page)).Allowed ||
				is.Safe(a, "Pay") && !was.Safe(a, "Pay") || is.Asset(a, b).Allowed && !was.Asset(a, b).Allowed {
				t.Fatalf("the sites widened for %s", page)
			}
		}
	})
}
