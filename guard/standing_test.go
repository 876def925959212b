package guard

import (
	"fmt"
	"testing"

	"belay/allowlist"
	"belay/guard/policy"
)

func (r *rig) grants() []policy.Grant {
	r.t.Helper()
	grants, err := r.Grants(r.t.Context())
	r.must(err)
	return grants
}

func address(t *testing.T, url string) allowlist.Address {
	t.Helper()
	a, err := allowlist.ParseURL(url)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestAlways(t *testing.T) {
	onEach(t, base, func(t *testing.T, r *rig) {
		run := r.start(RunOptions{Room: "a"})
		r.answer(run, r.held(run, `{"text":"1"}`), Always)
		r.call(run, `{"text":"2"}`, Done)
		r.call(r.start(RunOptions{Room: "a", Unattended: "deny"}), `{"text":"3"}`, Done)
		r.held(run, `{"text":"existing"}`)
		r.held(run, `{"effect":"runs-command"}`)
		r.held(r.start(RunOptions{Room: "b"}), `{"text":"other room"}`)
		r.held(r.start(RunOptions{}), `{"text":"no room"}`)
		job := r.start(RunOptions{Room: "a", Door: "job", Job: "night", Unattended: "deny"})
		kept := r.card(r.call(job, `{"text":"4"}`, Skipped).Card)
		if grants := r.grants(); len(grants) != 1 || grants[0].By != "olive" || grants[0].LastUsed.IsZero() {
			t.Fatalf("grants: %+v", grants)
		}
		r.must(r.Decide(t.Context(), owner, kept.ID, Decision{Choice: Always, Digest: kept.Digest, Jobs: true}))
		r.reaches(kept, StateDone)
		r.call(job, `{"text":"5"}`, Done)
		r.must(r.Revoke(t.Context(), member, r.grants()[0].ID))
		r.held(run, `{"text":"6"}`)
		r.sent("1", "2", "3", "4", "5")
	})
}

func TestANewDefinitionEndsAlways(t *testing.T) {
	r := newRig(t, base)
	run := r.start(RunOptions{})
	r.answer(run, r.held(run, `{"text":"1","version":"v1"}`), Always)
	r.held(run, `{"text":"2","version":"v2"}`)
	r.held(run, `{"text":"3","version":"v1"}`)
	r.sent("1")
}

func TestTrustForARun(t *testing.T) {
	r := newRig(t, base)
	run := r.start(RunOptions{})
	r.answer(run, r.held(run, `{"text":"1"}`), ForRun)
	r.call(run, `{"text":"2","effect":"sends"}`, Done)
	r.held(run, `{"effect":"moves-money"}`)
	r.held(run, `{"effect":"checkpoint"}`)
	r.held(r.start(RunOptions{}), `{"text":"3"}`)
	r.must(r.SetAutomatic(t.Context(), member, run.ID(), false))
	r.held(run, `{"text":"4"}`)
	r.sent("1", "2")
}

func TestApproveAllTakesOnlyWhatIsShownAndOffersRun(t *testing.T) {
	r := newRig(t, base)
	run, shown := r.start(RunOptions{}), map[string]string{"card_gone": ""}
	for _, args := range []string{`{"text":"plain"}`, `{"effect":"moves-money"}`, `{"effect":"checkpoint"}`} {
		card := r.held(run, args)
		shown[card.ID] = card.Digest
	}
	r.held(run, `{"text":"later"}`)
	if approved, err := r.ApproveAll(t.Context(), member, shown); approved != 1 || err != nil {
		t.Fatalf("approved %d: %v", approved, err)
	}
	r.until("it ran", func() bool { return len(r.got()) == 1 })
	r.held(run, `{"text":"next"}`)
	r.sent("plain")
}

func TestTheOfferAfterFive(t *testing.T) {
	onEach(t, base, func(t *testing.T, r *rig) {
		allow := func(room string, times int, effect Effect) []Offer {
			run := r.start(RunOptions{Room: room})
			for i := range times {
				r.answer(run, r.held(run, fmt.Sprintf(`{"count":%d,"effect":%q}`, i, effect)), Once)
			}
			offers, err := r.Offers(t.Context())
			r.must(err)
			return offers
		}
		for _, effect := range []Effect{MovesMoney, RunsCommand, Checkpoint} {
			allow("a", 2, effect)
		}
		if offers := allow("a", 4, Changes); len(offers) != 0 {
			t.Fatalf("offered early: %v", offers)
		}
		r.must(r.AnswerOffer(t.Context(), member, allow("a", 1, Changes)[0].ID, OfferNotNow, false))
		if offers := allow("a", 4, Changes); len(offers) != 0 {
			t.Fatalf("offered again at once: %v", offers)
		}
		r.must(r.AnswerOffer(t.Context(), member, allow("a", 1, Changes)[0].ID, OfferNever, false))
		if offers := allow("a", 5, Changes); len(offers) != 0 {
			t.Fatalf("offered after never: %v", offers)
		}
		r.must(r.AnswerOffer(t.Context(), member, allow("b", 5, Changes)[0].ID, OfferAccept, false))
		r.call(r.start(RunOptions{Room: "b"}), `{}`, Done)
	})
}

func TestAddSiteAndAssets(t *testing.T) {
	onEach(t, base+"sites: [' Shop.Example ']", func(t *testing.T, r *rig) {
		run, changes := r.start(RunOptions{Room: "a", ReadOnly: true}), make(chan bool, 100)
		run.OnSites(func() { changes <- true })
		bank, shop, cdn := address(t, "https://bank.example/"), address(t, "https://www.shop.example/"), address(t, "https://cdn.example/x.js")
		visit := r.request("visit")
		visit.Kind, visit.Effect, visit.AlwaysAsks, visit.Site, visit.Operations = KindSite, Reads, "it is not listed", "bank.example", nil
		r.answer(run, r.card(run.Do(t.Context(), visit).Card), AddSite)
		if !run.Sites().Match(bank).Allowed || r.Rulebook().Sites("b").Match(bank).Allowed || len(changes) == 0 {
			t.Fatal("the site must be added to its own room, and the run told")
		}
		for _, page := range []allowlist.Address{shop, bank, bank, cdn} {
			run.Blocked(page.String(), cdn.String(), AsAsset)
		}
		blocked, err := r.BlockedHosts(t.Context())
		if err != nil || len(blocked) != 2 {
			t.Fatalf("blocked: %v, %v", blocked, err)
		}
		r.must(r.AddHosts(t.Context(), member, blocked[0].ID, blocked[1].ID))
		if blocked, _ := r.BlockedHosts(t.Context()); len(blocked) != 0 || !run.Sites().Asset(shop, cdn).Allowed || run.Sites().Match(cdn).Allowed {
			t.Fatal("the host must serve assets, and nothing else")
		}
		run.Reached(run.Sites().Match(bank).Rule, "")
		run.Reached(run.Sites().Match(shop).Rule, run.Sites().Asset(shop, cdn).Rule)
		for _, grant := range r.grants() {
			if unused := grant.Kind == policy.GrantAsset && grant.Site == "bank.example"; grant.LastUsed.IsZero() != unused {
				t.Errorf("%s was last used at %v", grant, grant.LastUsed)
			}
			if grant.Kind == policy.GrantSite {
				r.must(r.Revoke(t.Context(), member, grant.ID))
			}
		}
		if run.Sites().Match(bank).Allowed {
			t.Error("its assets keep a revoked site listed")
		}
	})
}

func TestOnlyReads(t *testing.T) {
	r := newRig(t, base)
	run, search := r.start(RunOptions{Room: "a"}), r.request("search")
	r.answer(run, r.card(run.Do(t.Context(), search).Card), OnlyReads)
	if !run.OnlyReads(search.Operations[0]) || r.start(RunOptions{}).OnlyReads(search.Operations[0]) {
		t.Error("the mark must hold in its room alone")
	}

	job, poll := r.start(RunOptions{Door: "job", Unattended: "deny"}), r.request("poll")
	poll.Background = true
	r.expect(job.Do(t.Context(), poll), Skipped)
	r.must(r.MarkReads(t.Context(), member, r.receipts(job)[0].ID))
	if !job.OnlyReads(poll.Operations[0]) {
		t.Error("the receipt's only-reads did not hold")
	}
	r.sent("search")
}

func TestSwitches(t *testing.T) {
	onEach(t, base, func(t *testing.T, r *rig) {
		run, tool := r.start(RunOptions{}), Tool{Connection: "svc", Name: "svc_send", Effect: Changes}
		set := func(s policy.Switch, on bool, label string) {
			t.Helper()
			r.must(r.SetSwitch(t.Context(), lead, s, on))
			if got := r.Treatment("", tool); got.Label != label {
				t.Fatalf("treated as %+v, want %s", got, label)
			}
		}
		auto := policy.Switch{Setting: policy.SwitchAuto, Connection: "svc", Tool: "svc_send"}
		r.fails(r.SetSwitch(t.Context(), member, auto, true), ErrForbidden)
		r.fails(r.SetSwitch(t.Context(), owner, policy.Switch{Setting: policy.SwitchAuto, Connection: "browser"}, true), ErrInvalid)
		set(auto, true, "always allowed")
		r.call(run, `{"text":"auto"}`, Done)
		r.held(r.start(RunOptions{Room: "a"}), `{}`)
		r.held(run, `{"version":"new"}`)
		r.held(run, `{"text":"the old definition again"}`)
		set(policy.Switch{Setting: policy.SwitchSimulate, Connection: "svc"}, true, "simulated")
		r.call(run, `{"text":"pretend"}`, Simulated, "Simulated", "Send pretend")
		r.call(run, `{"effect":"reads"}`, Done)
		set(policy.Switch{Setting: policy.SwitchOff, Connection: "svc", Tool: "svc_send"}, true, "off")
		r.call(run, `{"text":"invalid"}`, Refused, "switched off")
		set(policy.Switch{Setting: policy.SwitchOff, Connection: "svc", Tool: "svc_send"}, false, "simulated")
		r.sent("auto")
	})
}

func TestStoredRules(t *testing.T) {
	r := newRig(t, base+"policy: autonomous")
	run, rule := r.start(RunOptions{}), policy.Rule{Name: "no gifts", When: `args.text.contains("gift")`, Then: "block", Message: "Ask finance."}
	r.fails(r.SaveRule(t.Context(), member, rule), ErrForbidden)
	r.fails(r.SaveRule(t.Context(), lead, policy.Rule{Name: "x", When: "tool ==", Then: "block"}), ErrInvalid)
	r.must(r.SaveRule(t.Context(), owner, rule))
	r.must(r.SaveRule(t.Context(), lead, policy.Rule{Name: "tone", When: "true", Then: "advise", Message: "Be brief."}))
	r.call(run, `{"text":"a gift"}`, Refused, "Ask finance")
	r.call(run, `{"count":1}`, Refused, "could not be evaluated")
	r.call(run, `{"text":"hello"}`, Done, "Be brief")
	for _, stored := range r.Rules() {
		if stored.Name == rule.Name {
			r.fails(r.DeleteRule(t.Context(), lead, stored.ID), ErrForbidden)
			r.must(r.DeleteRule(t.Context(), owner, stored.ID))
		}
	}
	r.call(run, `{"text":"a gift"}`, Done)
	r.sent("hello", "a gift")
}
