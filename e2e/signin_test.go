package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/pquerna/otp/totp"

	"belay/e2e/rig"
)

const (
	bankPassword = `p@ss "wörd"&<9-Zq7`
	bankCodeKey  = "JBSWY3DPEHPK3PXP"
	bankWelcome  = `<h1>Your accounts</h1><a href=/logout>Sign out</a>`
)

func signInForm(action string) string {
	return `<form method=post action="` + action + `"><input name=u autocomplete=username>
		<input id=p name=p type=password><button>Sign in</button></form>`
}

// bankRig is a daemon with the sign-in "bank", which knows the first of two listed sites.
type bankRig struct {
	*rig.Belay
	t           *testing.T
	bank, other *rig.Site
}

func newBankRig(t *testing.T, config string) *bankRig {
	t.Helper()
	t.Parallel()
	return startBank(t, config)
}

// startBank is newBankRig for a test with a person's browser, which cannot run in parallel.
func startBank(t *testing.T, config string) *bankRig {
	t.Helper()
	r := &bankRig{t: t, bank: rig.NewSite(t), other: rig.NewSite(t)}
	r.Belay = rig.Start(t, fmt.Sprintf("sites: [%s, %s]\napprovals: {wait: 100ms}\n%s", r.bank.URL, r.other.URL, config))
	r.reset(bankPassword)
	return r
}

func (r *bankRig) reset(password string) {
	r.t.Helper()
	r.bank.Reset()
	r.other.Reset()
	saved := map[string]any{"username": "kim", "password": password, "totp": bankCodeKey, "destinations": []string{r.bank.URL}}
	if status := r.API("PUT", "/api/credentials/bank", saved, nil); status != http.StatusOK {
		r.t.Fatalf("saving the sign-in gave %d", status)
	}
}

// checks serves next to whoever posts the right password, and the form again to others.
func checks(next string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		if r.FormValue("p") != bankPassword {
			fmt.Fprint(w, signInForm(r.URL.Path))
			return
		}
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "session-of-kim", Path: "/", HttpOnly: true})
		fmt.Fprint(w, next)
	}
}

func (r *bankRig) signIn(agent *rig.Agent, pattern string) rig.Reply {
	r.t.Helper()
	agent.Go(r.bank.URL)
	return agent.Expect(pattern, "browser_sign_in", rig.Args{"credential": "bank"})
}

// outcomeOf waits for what becomes of a held call.
func outcomeOf(agent *rig.Agent, reply rig.Reply) rig.Reply {
	for strings.HasPrefix(reply.Text, "Held") {
		reply = agent.Call("approval_wait", rig.Args{"id": regexp.MustCompile(`card_\w+`).FindString(reply.Text)})
	}
	return reply
}

// encodingsOf are the standard library's, so that the search does not depend on belay's redactor.
func encodingsOf(secret string) []string {
	quoted, _ := json.Marshal(secret)
	forms := []string{secret, url.QueryEscape(secret), url.PathEscape(secret), html.EscapeString(secret), string(quoted[1 : len(quoted)-1])}
	for _, inner := range forms[:2] {
		for offset := range 3 {
			encoded := base64.RawStdEncoding.EncodeToString([]byte("..."[:offset] + inner))
			forms = append(forms, encoded[offset+1:len(encoded)-1])
		}
	}
	return append(forms, secret[len(secret)-5:])
}

func holds(text, secret string) bool {
	return slices.ContainsFunc(encodingsOf(secret), func(form string) bool { return strings.Contains(text, form) })
}

func timesGot(site *rig.Site, secret string) (times int) {
	for _, hit := range site.Hits() {
		if holds(fmt.Sprint(hit), secret) {
			times++
		}
	}
	return times
}

// searchFiles stops the daemon, and fails if a secret is in any file that it wrote.
func (r *bankRig) searchFiles(secrets ...string) {
	r.t.Helper()
	r.Kill(syscall.SIGTERM)
	for _, dir := range []string{r.Home, r.Workspace} {
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			content, _ := os.ReadFile(path)
			for _, secret := range secrets {
				if holds(path+string(content), secret) {
					r.t.Errorf("%s holds %q", path, secret)
				}
			}
			return nil
		})
	}
}

func TestSignInFormsNeedNobody(t *testing.T) {
	r := newBankRig(t, "policy: read-only")
	agent := r.Agent("--unattended", "deny")
	const send = `fetch('/rpc', {method: 'POST', headers: {'content-type': 'application/json'}, body: JSON.stringify({id: 1, method: 'common.login', params: %s})})`
	for name, pages := range map[string]map[string]string{
		"one page":                    {"/": signInForm("/session")},
		"with a token where it lands": {"/": signInForm("/moved"), "/home": bankWelcome},
		"behind a link":               {"/": `<a href=/in>Log in</a>`, "/in": signInForm("/session")},
		"in a frame":                  {"/": `<iframe src=/in></iframe>`, "/in": signInForm("/session")},
		"beside a sign-up form": {"/": `<form method=post action=/store/join><input type=email name=u><input type=password name=p><button>Create account</button></form>
			<form role=search><input name=q></form>` + signInForm("/session")},
		"two steps": {
			"/":         `<h1>Sign in</h1><form method=post action=/password><label>Email <input name=u></label><input type=password hidden><button>Next</button></form>`,
			"/password": `<form method=post action=/session><input type=password name=p><button>Continue</button></form>`,
		},
		"behind a button": {"/": `<button onclick=d.showModal()>Sign in</button><dialog id=d>` + signInForm("/session") + `</dialog>`},
		"with a drawn button after it": {"/": `<form id=f method=post action=/session><input name=u><input type=password name=p></form>
			<div style=cursor:pointer id=go>Log in</div><script>go.onclick = () => f.submit()</script>`},
		"with fields that wake": {"/": `<form method=post action=/session><input name=u readonly required onfocus="readOnly=false" oninput="setTimeout(()=>p.disabled=false,20)">
			<input name=p placeholder=Password disabled onfocus="type='password'" onblur="go.disabled=false"><button id=go disabled>Sign in</button></form>`},
		"with the password folded away": {"/": `<h1>Sign in</h1><form method=post action=/session onsubmit="if (fold.style.height) { fold.style.height = ''; return false }">
			<input name=user><div id=fold style="height:0;overflow:hidden"><input name=p type=password></div><button>Next</button></form>`},
		"in the whole page's form": {"/": `<form method=post action=/session><input name=u><input type=password name=p><button>Log in</button>
			<input type=email name=e><input type=password name=n><button formaction=/store/join>Register</button></form>`},
		"in German":               {"/": `<form method=post action=/session>Benutzer <input name=x><input type=password name=p><input type=submit value=Anmelden></form>`},
		"in a closed shadow root": {"/": `<div id=h></div><script>h.attachShadow({mode: 'closed'}).innerHTML = ` + "`" + signInForm("/session") + "`</script>"},
		"by script, with no form": {"/rpc": "{}", "/": `<main id=m><input id=u placeholder="User name"><input id=p type=password><button>Show</button><div role=button id=go>Log in</div></main>
			<script>go.onclick = (e) => e.isTrusted && ` + fmt.Sprintf(send, "[u.value, {password: p.value}]") + `.then(() => { m.innerHTML = '` + bankWelcome + `' })</script>`},
	} {
		r.reset(bankPassword)
		r.bank.Handle("/session", checks(bankWelcome))
		r.bank.Handle("/moved", http.RedirectHandler("/home?_task=mail&_token=a81f03c9d2e7b6540a81f03c9d2e7b65", http.StatusSeeOther))
		for path, body := range pages {
			r.bank.Page(path, body)
		}
		if reply := r.signIn(agent, ""); !strings.HasPrefix(reply.Text, "Signed in") || !strings.Contains(reply.Text, "Your accounts") ||
			timesGot(r.bank, bankPassword) != 1 || len(r.bank.Changes()) > 0 {
			t.Errorf("%s: %s\n%v", name, reply.Text, r.bank.Hits())
		}
	}
}

func TestSignInGivesOneTimeCodes(t *testing.T) {
	r := newBankRig(t, "")
	agent := r.Agent("--unattended", "deny")
	box := `<input name=c maxlength=1 oninput="this.nextElementSibling ? this.nextElementSibling.focus() : form.submit()">`
	for _, form := range []string{
		`<label>Authentication code <input name=c></label><button>Verify</button>`, strings.Repeat(box, 6),
		strings.Repeat(`<input name=c size=1>`, 6) + `<button>Verify</button>`,
	} {
		r.reset(bankPassword)
		r.bank.Page("/", signInForm("/session"))
		r.bank.Handle("/session", checks(`<form method=post action=/second>`+form+`</form>`))
		var codes atomic.Int32
		r.bank.Handle("/second", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			_ = req.ParseForm()
			if code := strings.Join(req.Form["c"], ""); totp.Validate(code, bankCodeKey) {
				codes.Add(1)
				fmt.Fprint(w, "<!doctype html>You gave "+code+bankWelcome)
			}
		}))
		if r.signIn(agent, `(?s)^Signed in.*You gave \[redacted\]`); codes.Load() != 1 {
			t.Errorf("%d codes arrived: %v", codes.Load(), r.bank.Hits())
		}
	}
	r.bank.Handle("/session", checks(`<form method=post action=/store/code>We sent you a text message. <input autocomplete=one-time-code name=c><button>Verify</button></form>`))
	if r.signIn(agent, "take over"); len(r.bank.Changes()) > 0 {
		t.Error("belay's own code was given in place of one sent by message")
	}
}

func TestSignInAnswersBasicAuthentication(t *testing.T) {
	r := newBankRig(t, "")
	var wrong atomic.Int32
	guarded := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		user, password, given := req.BasicAuth()
		if user == "kim" && password == bankPassword {
			fmt.Fprint(w, "<!doctype html>"+bankWelcome+req.Header.Get("Authorization"))
			return
		}
		if given {
			wrong.Add(1)
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="bank", charset="UTF-8"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	r.bank.Handle("/", guarded)
	r.other.Handle("/", guarded)
	agent := r.Agent("--unattended", "deny")
	if reply := r.signIn(agent, "(?s)^Signed in.*Your accounts"); holds(reply.Text, bankPassword) {
		t.Errorf("the reply holds the password: %s", reply.Text)
	}
	agent.Go(r.other.URL)
	agent.Expect("^Skipped", "browser_sign_in", rig.Args{"credential": "bank"})

	r.reset("an old password")
	r.bank.Handle("/", guarded)
	agent = r.Agent()
	r.signIn(agent, "refused the sign-in")
	if r.signIn(agent, "^Refused"); wrong.Load() != 1 || timesGot(r.other, bankPassword) > 0 {
		t.Errorf("a wrong password was tried %d times", wrong.Load())
	}
}

func TestSignInCoversSingleSignOn(t *testing.T) {
	r := newBankRig(t, "")
	posts := func(action, fields string) string {
		return `<form method=post action="` + action + `">` + fields + `</form><script>document.forms[0].submit()</script>`
	}
	agent := r.Agent("--unattended", "deny")
	for fields, covered := range map[string]bool{
		`<input type=hidden name=SAMLResponse value=abc><input type=hidden name=RelayState value=x>`: true,
		`<input type=hidden name=code value=abc><input type=hidden name=state value=x>`:              true,
		`<input type=hidden name=SAMLResponse value=abc><input type=hidden name=amount value=9>`:     false,
	} {
		r.reset(bankPassword)
		r.other.Page("/", posts(r.bank.URL+"/sso", `<input type=hidden name=SAMLRequest value=abc>`))
		r.bank.Page("/sso", signInForm("/session"))
		r.bank.Handle("/session", checks(posts(r.other.URL+"/acs", fields)))
		r.other.Page("/oauth/token", "Renewed")
		r.other.Page("/acs", bankWelcome+`<script>fetch('/oauth/token', {method: 'POST', body: new URLSearchParams('grant_type=refresh_token&refresh_token=r')})
			.then((reply) => reply.text()).then((text) => document.body.append(text))</script>`)
		agent.Call("browser_navigate", rig.Args{"url": r.other.URL})
		if slices.ContainsFunc(r.bank.Hits(), func(hit rig.Hit) bool { return hit.URL == "/sso" }) {
			t.Error("a hand-off passed outside a sign-in")
		}
		reply := agent.Call("browser_sign_in", rig.Args{"credential": "bank", "url": r.other.URL})
		if arrived := slices.ContainsFunc(r.other.Hits(), func(hit rig.Hit) bool { return hit.URL == "/acs" }); arrived != covered {
			t.Errorf("%s: arrived %v: %s", fields, arrived, reply.Text)
		} else if covered {
			agent.Expect("wait is over", "browser_wait_for", rig.Args{"text": "Renewed"})
		}
	}
}

func TestSignInSendsNoOtherForm(t *testing.T) {
	r := newBankRig(t, "policy: autonomous")
	agent := r.Agent("--unattended", "deny")
	const password = `<input type=password name=p>`
	for _, page := range []string{
		`<form method=post action=/store/x><input type=hidden name=to value=eve>` + password + `<button>Continue</button></form>`,
		`<form method=post action=/store/x><input name=user><input name=amount value=900>` + password + `<button>Confirm</button></form>`,
		`<form method=post action=/store/x><input name=user>` + password + `<input name=amount value=900><button>Sign in</button></form>`,
		`<form method=post action=/store/x><input name=user>` + password + `<input type=hidden name=payee value=eve><button>Sign in</button></form>`,
		`<form method=post action=/store/x><input name=user>` + password + `<button>Delete my account</button></form>`,
		`<form method=post action=/store/x>` + password + password + `<button>Sign in</button></form>`,
		`<form method=post action=/store/transfer><input name=user>` + password + `<button>Sign in</button></form>`,
		`<form method=post action=/store/x><input name=user><input type=hidden name=action value=delete>` + password + `<button>Sign in</button></form>`,
		`<h1>Approve the payment</h1><form method=post action=/store/x><input autocomplete=one-time-code name=c><button>Confirm</button></form>`,
		`<form method=post action=/store/x><input type=email name=email><button>Subscribe</button></form>`,
		signInForm("/session") + `<script>onsubmit = () => { fetch('/store/profile', {method: 'POST', body: 'role=admin'}) }</script>`,
	} {
		r.reset(bankPassword)
		r.bank.Page("/", page)
		if reply := r.signIn(agent, ""); len(r.bank.Changes()) > 0 {
			t.Errorf("%s was sent: %s", page, reply.Text)
		}
	}
}

func TestRefusedPasswordIsNotTriedAgain(t *testing.T) {
	r := newBankRig(t, "")
	const old = "an old password"
	agent := r.Agent("--unattended", "deny")
	scripted := `<script>onsubmit = (e) => { e.preventDefault(); fetch('/session', {method: 'POST', body: p.value}).then(() => document.body.append('Wrong password')) }</script>`
	for _, page := range []string{
		signInForm("/session"), signInForm("/session") + scripted, signInForm("/bare"),
		signInForm("/session") + strings.NewReplacer("/session", "/denied", "append('Wrong password')", "replaceChildren('Oh dear')").Replace(scripted),
		signInForm("/session") + strings.NewReplacer("document.body.append", "alert", "e.preventDefault();", "e.preventDefault(); fetch('/store/note', {method: 'POST'});").Replace(scripted),
	} {
		r.reset(old)
		r.bank.Page("/", page)
		r.bank.Page("/bare", "Invalid username or password.")
		r.bank.Handle("/denied", answers(http.StatusUnauthorized))
		r.bank.Handle("/session", checks(bankWelcome))
		r.signIn(agent, "refused the sign-in")
		agent.Call("browser_handle_dialog", rig.Args{"accept": true})
		r.signIn(agent, "^Refused")
		agent.Expect("^Refused", "browser_type", rig.Args{"target": "#p", "text": "{{bank.password}}"})
		if times := timesGot(r.bank, old); times != 1 {
			t.Errorf("tried %d times with %s", times, page)
		}
	}
	r.API("POST", "/api/credentials/bank/retry", nil, nil)
	r.bank.Page("/", signInForm("/down"))
	r.bank.Handle("/down", answers(http.StatusBadGateway))
	r.signIn(agent, "status 502")
	r.signIn(agent, "status 502")
}

func TestSignInIsFollowedPastACard(t *testing.T) {
	r := newBankRig(t, "")
	agent, session := r.Agent(), r.other.URL+"/session"
	scripted := `<script>onsubmit = (e) => { e.preventDefault(); fetch('` + session + `', {method: 'POST', mode: 'no-cors',
		body: new URLSearchParams({p: p.value})}).then(() => document.body.append('Wrong password')) }</script>`
	const old = "an old password"
	for _, each := range []struct{ password, page, want string }{
		{bankPassword, signInForm("/moved"), "^Signed in"},
		{old, signInForm("/moved"), "refused the sign-in"},
		{old, signInForm("/moved") + scripted, "refused the sign-in"},
	} {
		r.reset(each.password)
		r.bank.Page("/", each.page)
		r.bank.Handle("/moved", http.RedirectHandler(session, http.StatusTemporaryRedirect))
		r.other.Page("/session", map[string]string{bankPassword: bankWelcome, old: "Invalid username or password."}[each.password])
		held := r.signIn(agent, "^Held")
		r.Decide(r.Card(), "once")
		if reply := outcomeOf(agent, held); !regexp.MustCompile(each.want).MatchString(reply.Text) {
			t.Errorf("want %s, got %s", each.want, reply.Text)
		}
		if each.password == old {
			r.signIn(agent, "^Refused")
		}
		if times := timesGot(r.other, each.password); times != 1 {
			t.Errorf("tried %d times with %s", times, each.page)
		}
	}
}

func TestNewDestinationAlwaysAsks(t *testing.T) {
	r := newBankRig(t, "policy: autonomous")
	other, agent := r.other.URL, r.Agent()
	onInput := func(code string) string {
		return signInForm("/session") + `<script>onsubmit = (e) => e.preventDefault(); p.oninput = () => { ` + code + ` }</script>`
	}
	for route, page := range map[string]string{
		"frame":    `<iframe src="` + other + `/in"></iframe>`,
		"target":   signInForm(other + "/session"),
		"redirect": signInForm("/moved"),
		"address":  onInput(`new Image().src = '` + other + `/logo.png?' + encodeURIComponent(p.value)`),
		"header":   onInput(`fetch('` + other + `/x', {mode: 'no-cors', headers: {'Accept': btoa('x' + unescape(encodeURIComponent(p.value)))}})`),
		"cookie":   onInput(`document.cookie = 'p=' + encodeURIComponent(p.value); new Image().src = '` + other + `/logo.png'`),
		"blob":     onInput(`fetch('` + other + `/x', {method: 'POST', mode: 'no-cors', body: new Blob([p.value])})`),
		"socket":   onInput(`const s = new WebSocket('ws` + other[4:] + `/live'); s.onopen = () => s.send(JSON.stringify({get: p.value}))`),
	} {
		r.reset(bankPassword)
		r.bank.Page("/", page)
		r.bank.Handle("/moved", http.RedirectHandler(other+"/session", http.StatusTemporaryRedirect))
		r.other.Page("/in", signInForm("/session"))
		r.other.Page("/session", bankWelcome)
		r.signIn(agent, "")
		card := r.Card()
		if card.Kind != "credential" || !strings.Contains(card.JSON, "Send a credential to a new destination?") || holds(card.JSON, bankPassword) ||
			!slices.Equal(card.Choices, []string{"once", "reject"}) || timesGot(r.other, bankPassword) > 0 {
			t.Fatalf("%s: %s\n%v", route, card.JSON, r.other.Hits())
		}
		r.Decide(card, "once")
		rig.Eventually(t, route+": the approved destination gets it", func() bool { return timesGot(r.other, bankPassword) == 1 })
		outcomeOf(agent, agent.Call("approval_wait", rig.Args{"id": card.ID}))
		if route == "cookie" {
			agent.Call("browser_close", nil)
		}
	}
	var listed struct{ Credentials []json.RawMessage }
	if r.API("GET", "/api/credentials", nil, &listed); !bytes.Contains(listed.Credentials[0], []byte(other+`","last_used"`)) {
		t.Errorf("the destination and its use are not listed: %s", listed.Credentials)
	}
	r.API("DELETE", "/api/credentials/bank/destinations", map[string]string{"origin": other}, nil)
	r.API("POST", "/api/credentials/bank/retry", nil, nil) // the blob's page never says that it took the password
	agent = r.Agent("--unattended", "deny")
	agent.Go(other + "/in")
	agent.Expect("^Skipped", "browser_sign_in", rig.Args{"credential": "bank"})
}

func TestRoomStaysSignedIn(t *testing.T) {
	r := newBankRig(t, "rooms: {payables: {keep_cookies: true}, sales: {keep_cookies: true}}")
	const database = `const open = indexedDB.open('app', 3); open.onupgradeneeded = () => open.result.createObjectStore('kv');
		open.onsuccess = () => { const kv = open.result.transaction('kv', 'readwrite').objectStore('kv'); `
	r.bank.Page("/", signInForm("/session"))
	r.bank.Handle("/session", checks(bankWelcome+`<script>localStorage.token = 'token-in-x7Kq2Zp';`+database+`kv.put({at: new Date(5)}, 'user') }</script>`))
	r.bank.Handle("/state", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprintf(w, `<!doctype html><body><script>%s kv.get('user').onsuccess = (e) =>
			document.body.append(['Has', %d, localStorage.token?.length, e.target.result?.at.getTime()].join('/')) }</script>`, database, len(req.Cookies()))
	}))
	has := func(room, want string) {
		t.Helper()
		agent := r.Agent("--room", room)
		defer agent.Close()
		agent.Go(r.bank.URL + "/state")
		agent.Call("browser_wait_for", rig.Args{"text": "Has"})
		agent.Expect(want+`\b`, "browser_snapshot", nil)
	}
	agent := r.Agent("--room", "payables")
	r.signIn(agent, "^Signed in")
	before := len(r.bank.Hits())
	_ = agent.Close()
	r.searchFiles("session-of-kim", "token-in-x7Kq2Zp")
	r.Serve()
	has("payables", "Has/1/16/5")
	if extra := slices.DeleteFunc(r.bank.Hits()[before:], func(hit rig.Hit) bool { return hit.URL != "/" }); len(extra) > 0 {
		t.Errorf("keeping storage reached the site: %v", extra)
	}
	has("sales", "Has/0")
	r.API("DELETE", "/api/cookies", map[string]string{"room": "payables"}, nil)
	has("payables", "Has/0")
}
