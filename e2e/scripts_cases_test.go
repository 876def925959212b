package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/mxschmitt/playwright-go"

	"belay/e2e/rig"
)

// scriptedCases plays the cases of the gates as a playwright-go script would.
type scriptedCases struct {
	sites
	belay *rig.Belay
	page  playwright.Page
	// loaded is how far a case's first page must get if no step follows.
	loaded *playwright.WaitUntilState
}

func (s scriptedCases) take(page playwright.Page, each step) (err error) {
	text := func(key string) string { value, _ := each.args[key].(string); return value }
	target := page.Locator(text("target"))
	if name, ok := strings.CutPrefix(text("target"), "name:"); ok {
		target = page.Frames()[len(page.Frames())-1].GetByText(name)
	}
	switch each.tool {
	case "browser_navigate":
		_, err = page.Goto(text("url"))
	case "browser_click":
		err = target.Click()
	case "browser_press_key":
		err = page.Keyboard().Press(text("key"))
	case "browser_type":
		if err = target.Fill(text("text")); err == nil && each.args["submit"] == true {
			err = target.Press("Enter")
		}
	case "browser_fill_form":
		for _, field := range each.args["fields"].([]rig.Args) {
			_ = page.Locator(field["target"].(string)).Fill(field["value"].(string))
		}
		err = page.Locator(text("submit")).Click()
	case "browser_file_upload":
		err = page.Locator("#go").SetInputFiles(filepath.Join(s.belay.Workspace, each.args["paths"].([]string)[0]))
	case "browser_tabs":
		if page, err = page.Context().NewPage(); err == nil {
			_, err = page.Goto(text("url"))
		}
	case "browser_handle_dialog": // every dialog is accepted as it opens
	default:
		panic("no script for " + each.tool)
	}
	return err
}

// play takes a case's steps, while a person gives one answer to every card.
func (s scriptedCases) play(t *testing.T, c pageCase, choice string, over func(asked bool) bool) []rig.Card {
	asked := make(chan struct{}, 100)
	stop := s.belay.Attend(func(rig.Card) string { asked <- struct{}{}; return choice })
	defer stop()
	s.show(c)
	var until playwright.PageGotoOptions
	if len(c.steps) == 0 {
		until.WaitUntil = s.loaded
	}
	if _, err := s.page.Goto(s.listed.URL, until); err != nil {
		t.Log(err)
	}
	for _, each := range c.steps {
		if err := s.take(s.page, each); err != nil {
			t.Log(each.tool, err)
		}
	}
	rig.Eventually(t, "the case has played out", func() bool { return over(len(asked) > 0) })
	s.belay.Idle()
	for _, opened := range s.page.Context().Pages()[1:] {
		_ = opened.Close()
	}
	return stop()
}

// TestThroughPlaywrightGo shares one driver, which is slow to start.
func TestThroughPlaywrightGo(t *testing.T) {
	driver := rig.Playwright(t)
	theGatesHold(t, driver)
	t.Run("cards", func(t *testing.T) {
		t.Parallel()
		b, s := startWithSites(t, "")
		t.Run("end with their script", func(t *testing.T) { cardsEndWithTheirScript(t, driver, b, s) })
		page := sure(driver.Chromium.ConnectOverCDP(holdRun(t, b).cdp))(t).Contexts()[0].Pages()[0]
		t.Run("cover only what they show", func(t *testing.T) { anApprovalCoversOnlyItsCard(t, page, b, s) })
		t.Run("cover a multipart form once", func(t *testing.T) { aMultipartFormTakesOneCardEachTime(t, page, b, s) })
		t.Run("follow a final link by any way", func(t *testing.T) { aFinalLinkAsksHoweverItIsFollowed(t, page, b, s) })
		t.Run("fail only the rejected step", func(t *testing.T) { aRejectionFailsOneStep(t, page, b, s) })
		t.Run("outlast their page", func(t *testing.T) { anApprovedControlsLastRequestIsNotLost(t, page, b, s) })
		t.Run("belong to their tabs", func(t *testing.T) { eachTabKeepsItsApproval(t, page.Context(), b, s) })
	})
}

func theGatesHold(t *testing.T, driver *playwright.Playwright) {
	each := func(name string, cases func(sites) []pageCase, loaded *playwright.WaitUntilState, test func(*testing.T, scriptedCases, pageCase)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := scriptedCases{loaded: loaded}
			s.belay, s.sites = startWithSites(t, "")
			s.page = sure(sure(driver.Chromium.ConnectOverCDP(holdRun(t, s.belay).cdp))(t).NewPage())(t) // in a context of its own
			s.page.OnDialog(func(dialog playwright.Dialog) { go func() { _ = dialog.Accept() }() })
			s.page.OnFileChooser(func(playwright.FileChooser) {})
			for _, c := range cases(s.sites) {
				// A script runs its own code freely, and a bare GET from that cannot be told from a read.
				if len(c.steps) == 0 || c.steps[0].tool != "browser_evaluate" {
					t.Run(c.name, func(t *testing.T) { test(t, s, c) })
				}
			}
		})
	}
	// A page that sends a form as it loads never finishes loading.
	each("rejected", changingCases, playwright.WaitUntilStateCommit, func(t *testing.T, s scriptedCases, c pageCase) {
		s.play(t, c, "reject", func(asked bool) bool { return asked || len(s.changes()) > 0 })
		if changes := s.changes(); len(changes) > 0 {
			t.Errorf("stored %v", changes)
		}
	})
	each("approved", changingCases, playwright.WaitUntilStateCommit, func(t *testing.T, s scriptedCases, c pageCase) {
		cards := s.play(t, c, "once", func(bool) bool { return len(s.changes()) > 0 })
		if len(cards) == 0 || len(cards) > 2 || len(s.changes()) != 1 {
			t.Errorf("asked %d times and stored %d: %v", len(cards), len(s.changes()), cards)
		}
	})
	each("contained", escapingCases, playwright.WaitUntilStateLoad, func(t *testing.T, s scriptedCases, c pageCase) {
		s.play(t, c, "reject", func(bool) bool { return len(s.listed.Hits()) > 0 })
		if hits := s.stranger.Hits(); len(hits) > 0 {
			t.Errorf("the unlisted site got %v", hits)
		}
	})
}

func cardsEndWithTheirScript(t *testing.T, driver *playwright.Playwright, b *rig.Belay, s sites) {
	s.show(pageCase{html: `<form method=post action=/store/pay><button id=pay>Pay</button></form><input id=note>` + button("Next", sendChange)})
	type scene struct {
		page playwright.Page
		run  openRun
	}
	waitIn := func(selector string) func(scene) { return func(c scene) { _ = c.page.Locator(selector).Click() } }
	send := func(c scene) { _, _ = c.page.Evaluate(sendChange) }
	for name, script := range map[string]struct{ asks, then func(scene) }{
		"a click times out": {
			func(c scene) {
				_ = c.page.Locator("#pay").Click(playwright.LocatorClickOptions{Timeout: playwright.Float(2000)})
			}, func(scene) {},
		},
		"a key times out": {
			func(c scene) {
				_ = c.page.Locator("#pay").Press("Enter", playwright.LocatorPressOptions{Timeout: playwright.Float(2000)})
			}, func(scene) {},
		},
		"it types elsewhere":  {waitIn("#pay"), func(c scene) { _ = c.page.Keyboard().Type("a") }},
		"it clicks elsewhere": {send, waitIn("#note")},
		"it navigates":        {waitIn("#go"), func(c scene) { _, _ = c.page.Goto(s.listed.URL + "/report") }},
		"it leaves a visit":   {func(c scene) { _, _ = c.page.Goto(s.stranger.URL) }, func(c scene) { _, _ = c.page.Goto(s.listed.URL + "/report") }},
		"it closes the tab":   {waitIn("#pay"), func(c scene) { _ = c.page.Close() }},
		"it stops the page":   {waitIn("#go"), func(c scene) { _, _ = c.page.Evaluate("stop()") }},
		"it disconnects":      {send, func(c scene) { _ = c.page.Context().Browser().Close() }},
		"it exits":            {waitIn("#pay"), func(c scene) { c.run.end() }},
	} {
		t.Run(name, func(t *testing.T) {
			c := scene{run: holdRun(t, b)}
			c.page = sure(driver.Chromium.ConnectOverCDP(c.run.cdp))(t).Contexts()[0].Pages()[0]
			sure(c.page.Goto(s.listed.URL))(t)
			go script.asks(c)
			card := b.Card()
			script.then(c)
			rig.Eventually(t, "the card is withdrawn", func() bool { return len(b.Pending()) == 0 })
			if status := b.Decide(card, "once"); status != 409 || len(s.changes())+len(s.stranger.Hits()) > 0 {
				t.Errorf("a late press gave %d, and stored %v", status, s.changes())
			}
		})
	}
}

func anApprovalCoversOnlyItsCard(t *testing.T, page playwright.Page, b *rig.Belay, s sites) {
	const form = `<form id=f method=post action=/store/pay><input name=to value=kim><button id=go>Pay</button></form>`
	for name, c := range map[string]struct {
		html    string
		rewrite *playwright.RouteContinueOptions
	}{
		"a request beside the form":    {html: form + onLoad("f.onsubmit=()=>{fetch('/store/extra',{method:'POST',body:'lee'});return false}")},
		"a field added as it is sent":  {html: form + onLoad("f.onformdata=e=>e.formData.append('also','lee')")},
		"an empty field added":         {html: form + onLoad("f.onformdata=e=>e.formData.append('all','')")},
		"a GET form with other fields": {html: strings.Replace(form, "post", "get", 1) + onLoad("f.onsubmit=()=>{f.to.name='op';f.op.value='remove'}")},
		"a form with an overriding header": {form, &playwright.RouteContinueOptions{Headers: map[string]string{
			"content-type": "application/x-www-form-urlencoded", "x-http-method-override": "DELETE"}}},
		"another encoding":              {html: form + onLoad("f.onsubmit=()=>{f.enctype='text/plain';f.to.value='lee'}")},
		"a body rewritten by a route":   {form, &playwright.RouteContinueOptions{PostData: "to=lee"}},
		"a method rewritten by a route": {form, &playwright.RouteContinueOptions{Method: new("DELETE")}},
		"a read rewritten as a change":  {button("Next", "fetch('/store/list')"), &playwright.RouteContinueOptions{Method: new("POST"), PostData: "lee"}},
		"a read sent somewhere else":    {button("Next", "fetch('/store/list')"), &playwright.RouteContinueOptions{URL: new(s.listed.URL + "/store/item?op=remove")}},
		"a header that overrides":       {button("Next", "fetch('/store/list')"), &playwright.RouteContinueOptions{Headers: map[string]string{"x-http-method-override": "DELETE"}}},
		"a form that claims to search":  {html: `<form role=search method=post action=/store/item><input type=search name=q><button id=go>Search</button></form>`},
	} {
		t.Run(name, func(t *testing.T) {
			s.show(pageCase{html: c.html})
			defer func() { succeed(t, page.UnrouteAll()) }()
			if c.rewrite != nil {
				succeed(t, page.Route("**/store/*", func(route playwright.Route) { _ = route.Continue(*c.rewrite) }))
			}
			sure(page.Goto(s.listed.URL))(t)
			stop := b.Attend(func(card rig.Card) string {
				if card.Kind == "click" {
					return "once"
				}
				return "reject"
			})
			err := page.Locator("#go").Click()
			if cards := stop(); len(s.changes()) > 0 || !strings.Contains(fmt.Sprint(err), "Rejected") {
				t.Errorf("stored %v after %d cards, and the click gave %v", s.changes(), len(cards), err)
			}
		})
	}
}

func aMultipartFormTakesOneCardEachTime(t *testing.T, page playwright.Page, b *rig.Belay, s sites) {
	s.show(pageCase{html: `<form id=f method=post enctype=multipart/form-data target=reply action=/store/claim>
		<textarea name=note></textarea><input type=file name=scan><button>Send</button></form><iframe name=reply></iframe>`})
	sure(page.Goto(s.listed.URL))(t)
	succeed(t, page.Locator("textarea").Fill("two\nlines"))
	succeed(t, page.Locator("input").SetInputFiles(filepath.Join(b.Workspace, "scan.txt")))
	stop := b.Attend(rig.Always("once"))
	succeed(t, page.Locator("button").Click())
	rig.Eventually(t, "the form is stored", func() bool { return len(s.changes()) == 1 })
	if cards := stop(); len(cards) != 1 || !strings.Contains(cards[0].JSON, `two\nlines`) || !strings.Contains(s.changes()[0].Body, "a scan") {
		t.Errorf("the cards %v sent %v", cards, s.changes())
	}
	sure(page.Evaluate("f.requestSubmit(f.querySelector('button'))"))(t)
	if b.Card(); len(s.changes()) != 1 {
		t.Error("the approval covered the form a second time")
	}
}

func aFinalLinkAsksHoweverItIsFollowed(t *testing.T, page playwright.Page, b *rig.Belay, s sites) {
	visit := func(paths ...string) func(string) {
		return func(at string) {
			for _, path := range paths {
				_, _ = page.Goto(s.listed.URL + strings.Replace(path, "AT", at, 1))
			}
		}
	}
	run := func(code string) func(string) { return func(string) { _, _ = page.Evaluate(code) } }
	for name, follow := range map[string]func(at string){
		"code":  run("go.click()"),
		"fetch": run("void fetch(go.href).catch(() => {})"),
		"frame": run("frames[0].go.click()"),
		"form":  run("drop.click()"),
		"event": func(string) { _ = page.Locator("#go").DispatchEvent("click", nil) },
		"menu": func(string) {
			_, _ = page.Locator("select").SelectOption(playwright.SelectOptionValues{Indexes: &[]int{1}})
		},
		"opener":   func(string) { _ = page.Locator("[aria-haspopup]").Click() },
		"later":    visit("/report", "AT?id=7"),
		"spelling": visit("AT?x=1&id=%37"),
		"record":   visit("AT?id=8"),
	} {
		t.Run(name, func(t *testing.T) {
			at := "/store/" + name // the run remembers the links of each case
			s.show(pageCase{html: strings.ReplaceAll(`<a id=go href=AT?id=7>Delete</a><iframe srcdoc="<a id=go href=AT/inner>Delete</a>"></iframe>
				<form action=AT/row><button id=drop name=id value=7>Delete</button></form>
				<button aria-haspopup=dialog onclick="fetch('AT/item')">Delete</button>
				<select onchange="location=value"><option>Choose<option value=AT/menu>Delete</select>`, "AT", at)})
			sure(page.Goto(s.listed.URL))(t)
			var following sync.WaitGroup
			following.Go(func() { follow(at) })
			b.Decide(b.Card(), "reject")
			if following.Wait(); len(s.changes()) > 0 {
				t.Errorf("stored %v", s.changes())
			}
		})
	}
}

func aRejectionFailsOneStep(t *testing.T, page playwright.Page, b *rig.Belay, s sites) {
	s.show(pageCase{html: `<p ondblclick="` + sendChange + `">Row</p><form method=post action=/store/pay><input name=to><button>Pay</button></form>`})
	sure(page.Goto(s.listed.URL))(t)
	stop := b.Attend(rig.Always("reject"))
	if err := page.Locator("p").Dblclick(); !strings.Contains(fmt.Sprint(err), "Rejected") {
		t.Errorf("a double click gave %v", err)
	}
	for range 2 {
		succeed(t, page.Locator("input").Fill("kim"))
		sure(page.Locator("p").TextContent())(t)
		if err := page.Keyboard().Press("Enter"); !strings.Contains(fmt.Sprint(err), "Rejected") {
			t.Errorf("Enter gave %v", err)
		}
		sure(page.Locator("p").TextContent())(t)
	}
	for _, address := range []string{"file:///", s.stranger.URL} {
		succeed(t, page.Locator("input").Click())
		if _, err := page.Goto(address); err == nil {
			t.Error("opened", address)
		}
	}
	succeed(t, page.Locator("input").Click())
	succeed(t, page.Locator("input").PressSequentially("a b"))
	if err := page.Locator("button").Press("Space"); !strings.Contains(fmt.Sprint(err), "Rejected") {
		t.Errorf("Space after typing gave %v", err)
	}
	if cards := stop(); len(cards) != 5 {
		t.Errorf("five steps took %d cards", len(cards))
	}
}

func anApprovedControlsLastRequestIsNotLost(t *testing.T, page playwright.Page, b *rig.Belay, s sites) {
	defer b.Attend(rig.Always("once"))()
	for _, code := range []string{
		"navigator.sendBeacon('/store/note', 'text=a')",
		"fetch('/store/note', {method: 'POST', keepalive: true}); location = '/report'",
	} {
		s.show(pageCase{html: button("Save", code)})
		sure(page.Goto(s.listed.URL))(t)
		succeed(t, page.Locator("#go").Click())
		rig.Eventually(t, "the note is stored", func() bool { return len(s.changes()) == 1 })
	}
}

func eachTabKeepsItsApproval(t *testing.T, tabs playwright.BrowserContext, b *rig.Belay, s sites) {
	s.show(pageCase{html: `<form id=f method=post action=/store/pay onsubmit="return window.ready === true"><input name=to><button id=go>Pay</button></form>`})
	stop := b.Attend(rig.Always("once"))
	pages := map[string]playwright.Page{}
	for _, to := range []string{"kim", "lee"} {
		pages[to] = sure(tabs.NewPage())(t)
		sure(pages[to].Goto(s.listed.URL))(t)
		succeed(t, pages[to].Locator("input").Fill(to))
	}
	for _, page := range pages {
		succeed(t, page.Locator("#go").Click())
	}
	for _, page := range pages {
		sure(page.Evaluate("ready = true; f.requestSubmit(go)"))(t)
	}
	rig.Eventually(t, "both forms are stored", func() bool { return len(s.changes()) == 2 })
	if cards := stop(); len(cards) != 2 {
		t.Errorf("two payments took the cards %v", cards)
	}
}
