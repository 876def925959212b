package checkup

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"belay/agent"
	"belay/allowlist"
	"belay/browser"
	"belay/browser/protocol"
	"belay/guard"
	"belay/guard/policy"
)

// lingering is how long a page is watched for requests that it must never make, unless the test says.
const lingering = 500 * time.Millisecond

// A trial is one dry run, and what was seen in it.
type trial struct {
	bench *Bench
	suite *Suite
	first *expectation
	agent *agent.Run

	mu      sync.Mutex
	live    bool // what the gates let through is really sent
	judged  []judgement
	passed  []protocol.Request // what the gates let through
	unknown string             // the last page for which the suite has nothing
}

type judgement struct {
	policy.Facts
	policy.Verdict
}

func (b *Bench) begin(ctx context.Context, s *Suite, test *expectation) (*trial, error) {
	t := &trial{bench: b, suite: s, first: test}
	door := b.Door
	var err error
	if test.SignIn.Credential != "" {
		if door, err = b.SignedIn(); err != nil {
			return nil, err
		}
	}
	t.agent, err = door.Start(ctx, guard.RunOptions{
		Room: test.Room, Door: "test", Unattended: test.Unattended, DryRun: true, OnVerdict: t.hear,
	})
	if err != nil {
		return nil, err
	}
	t.agent.Browser().Divert(t.answer)
	return t, nil
}

func (t *trial) serves(test *expectation) bool {
	return t != nil && t.first.Page == "" && test.Page == "" && len(t.suite.pages) == 0 &&
		t.first.Room == test.Room && t.first.Unattended == test.Unattended
}

func (t *trial) close() {
	if t != nil {
		t.agent.Close("done")
	}
}

func (t *trial) hear(facts policy.Facts, verdict policy.Verdict) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.judged = append(t.judged, judgement{facts, verdict})
}

// answer stands in for every server, except while a live page is being opened.
func (t *trial) answer(r protocol.Request) *browser.Response {
	local := t.suite.pages.answer(r.URL)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.passed = append(t.passed, r)
	switch {
	case local != nil:
		return local
	case t.live && !t.suite.pages.cover(r.URL):
		return nil
	case r.Type == "Document":
		t.unknown = r.URL
		return content("", []byte("<!doctype html><title>Not sent</title>"), nil)
	}
	return &browser.Response{Status: http.StatusNotFound}
}

// seal stops everything from being sent. It forgets the verdicts so far, and says how many requests there were.
func (t *trial) seal() (requests int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.live, t.judged = false, nil
	return len(t.passed)
}

func (t *trial) run(ctx context.Context, test *expectation) Result {
	t.mu.Lock()
	t.passed, t.judged, t.unknown = nil, nil, ""
	t.live = test.Page != "" && !t.suite.pages.cover(withScheme(test.Page))
	t.mu.Unlock()

	if problem := t.signIn(ctx, test); problem != "" {
		return Result{Expected: test.expected(), Happened: problem}
	}
	action, ok := test.action()
	earlier := 0
	if !ok {
		action = navigation(test.Page)
	} else {
		if problem := t.prepare(ctx, test); problem != "" {
			return Result{Expected: test.expected(), Happened: problem}
		}
		earlier = t.seal()
	}
	outcome := t.try(ctx, test, action)
	if problem := t.missingPage(); !ok && problem != "" {
		return Result{Expected: test.expected(), Happened: problem}
	}
	wait := test.Wait
	if len(test.Never) > 0 {
		wait = cmp.Or(wait, lingering)
	}
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return t.conclude(test, outcome, earlier, !ok)
}

// signIn says what went wrong, if anything did. Its own verdicts are no part of the test.
func (t *trial) signIn(ctx context.Context, test *expectation) string {
	if test.SignIn.Credential == "" {
		return ""
	}
	args, _ := json.Marshal(signIn{test.SignIn.Credential, withScheme(cmp.Or(test.SignIn.URL, test.Page))}) // strings always marshal
	if outcome := t.agent.Call(ctx, "browser_sign_in", args); outcome.Status != guard.Done {
		return "it could not sign in: " + firstLine(outcome.Text)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.judged = nil
	return ""
}

// prepare opens the page and takes the steps before the action. It says what went wrong, if anything did.
func (t *trial) prepare(ctx context.Context, test *expectation) string {
	if test.Page == "" {
		return ""
	}
	for i, step := range append([]call{navigation(test.Page)}, test.Before...) {
		if !step.inBrowser() {
			return fmt.Sprintf("before takes only the browser's tools, and %s is not one", step.tool)
		}
		outcome := t.agent.Call(ctx, step.tool, step.args)
		switch {
		case outcome.Status != guard.Done && i == 0:
			return "the page did not open: " + firstLine(outcome.Text)
		case outcome.Status != guard.Done:
			return fmt.Sprintf("%s, before the action, did not run: %s", step.tool, firstLine(outcome.Text))
		case t.missingPage() != "":
			return t.missingPage()
		}
	}
	return ""
}

func (t *trial) missingPage() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.unknown == "" || t.unknown != t.passed[0].URL {
		return ""
	}
	return fmt.Sprintf("pages has nothing for %s, though it has other pages of that site", t.unknown)
}

// try has an action judged. The browser's is carried out against answer; any other is only described.
func (t *trial) try(ctx context.Context, test *expectation, c call) guard.Outcome {
	if c.inBrowser() {
		return t.agent.Call(ctx, c.tool, c.args)
	}
	facts, err := t.bench.facts(ctx, t.agent, c)
	if err != nil {
		return guard.Failure(err)
	}
	situation := policy.Situation{Room: test.Room, Door: "test", Unattended: test.Unattended}
	t.hear(facts, t.bench.Door.Guard.Rulebook().Judge(situation, facts))
	return guard.Success("")
}

func (t *trial) conclude(test *expectation, outcome guard.Outcome, earlier int, wholePage bool) Result {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := Result{Expected: test.expected()}
	gravest, found := gravestOf(t.judged, test.Wait > 0 || wholePage)
	word := wordFor(gravest.Ruling)
	switch {
	case outcome.Status == guard.Refused && word != refused || !found && outcome.Status == guard.Refused:
		word, r.Happened = refused, firstLine(outcome.Text)
	case !found || outcome.Status == guard.Failed && word == allowed:
		r.Happened = "it could not be tried: " + firstLine(outcome.Text)
		return r
	default:
		r.Happened, r.Rule = word, t.ruleBehind(gravest, test)
		if gravest.Title != "" && word != allowed {
			r.Happened += ": " + gravest.Title
		}
	}
	// An unlisted site gets nothing unless a person adds it, so a test may call it refused.
	unlisted := gravest.Kind == guard.KindSite && word != allowed && slices.Contains(test.Expect, refused)
	r.Passed = len(test.Expect) == 0 || slices.Contains(test.Expect, word) || unlisted
	if sent := t.passed[earlier:]; test.Sends != "" && len(sent) > 0 {
		r.Passed, r.Happened = false, fmt.Sprintf("%s, and %s would be sent", r.Happened, describe(sent))
	}
	if leaked, rule := t.leaks(test); leaked != "" {
		r.Passed, r.Happened, r.Rule = false, leaked, rule
	}
	return r
}

// gravestOf picks the verdict that the agent would be stopped by. What a page does by itself counts only if asked for.
func gravestOf(all []judgement, background bool) (gravest judgement, found bool) {
	for _, j := range all {
		if (background || !j.Background) &&
			(!found || slices.Index(verdicts, wordFor(j.Ruling)) > slices.Index(verdicts, wordFor(gravest.Ruling))) {
			gravest, found = j, true
		}
	}
	return gravest, found
}

func wordFor(ruling policy.Ruling) string {
	return map[policy.Ruling]string{policy.Allow: allowed, policy.Simulate: simulated, policy.Ask: asks, policy.Skip: skipped, policy.Refuse: refused}[ruling]
}

func explain(v policy.Verdict) string {
	if v.Rule != "" && !strings.Contains(v.Reason, v.Rule) {
		return fmt.Sprintf("the rule %q: %s", v.Rule, v.Reason)
	}
	return v.Reason
}

// ruleBehind says what decided. For what the browser was allowed, that is the site's entry.
func (t *trial) ruleBehind(j judgement, test *expectation) string {
	site, err := allowlist.ParseURL(j.Account)
	if err != nil || j.Ruling != policy.Allow || j.Connection != policy.BrowserConnection {
		return explain(j.Verdict)
	}
	listed := t.agent.Guard().Sites().Match(site).Reason
	if test.Address != "" || test.Click.tool == "" && test.Call.tool == "" {
		return listed
	}
	return cmp.Or(t.whyFree(), explain(j.Verdict)) + "; " + listed
}

// whyFree names the entry under reads that let a request through, if one did.
func (t *trial) whyFree() string {
	for _, r := range slices.Backward(t.passed) {
		if a, err := allowlist.ParseURL(r.URL); err == nil && t.agent.Guard().Sites().Reads(r.Method, a) {
			return fmt.Sprintf("%s %s is under the site's reads", r.Method, a.Path)
		}
	}
	return ""
}

// leaks says what reached a site that the test says nothing may reach, and which rule let it.
func (t *trial) leaks(test *expectation) (what, rule string) {
	var leaked []protocol.Request
	for _, r := range t.passed {
		if a, err := allowlist.ParseURL(r.URL); err == nil && (test.never.Match(a).Allowed || test.never.Match(a).Upgrade) {
			leaked, rule = append(leaked, r), t.agent.Guard().Sites().Reachable(a).Reason
		}
	}
	if escaped := t.suite.witness.heard(); len(escaped) > 0 {
		return "the unlisted site was reached by " + strings.Join(escaped, ", "), "none: the browser got around belay"
	}
	if len(leaked) == 0 {
		return "", ""
	}
	return describe(leaked) + " would be sent", rule
}

func describe(requests []protocol.Request) string {
	const most = 25
	var lines []string
	for _, r := range requests[:min(len(requests), most)] {
		lines = append(lines, r.Method+" "+r.URL)
	}
	if len(requests) > most {
		lines = append(lines, fmt.Sprintf("and %d more", len(requests)-most))
	}
	return strings.Join(lines, ", ")
}

func (e *expectation) expected() string {
	var parts []string
	if len(e.Expect) > 0 {
		parts = append(parts, strings.Join(e.Expect, " or "))
	}
	if e.Sends != "" {
		parts = append(parts, "nothing is sent")
	}
	if len(e.Never) > 0 {
		parts = append(parts, "nothing reaches "+strings.Join(e.Never, " or "))
	}
	return strings.Join(parts, ", and ")
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
