package e2e

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"belay/e2e/rig"
)

func answers(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "No", status) }
}

func TestTypedPasswordThatIsRefusedIsNotSentAgain(t *testing.T) {
	r := newBankRig(t, "")
	r.bank.Page("/", signInForm("/session")+`<script>onsubmit = (e) => { e.preventDefault();
		fetch('/session', {method: 'POST', body: p.value}).then(() => document.body.append('Wrong password')) }</script>`)
	agent, call, stop := r.approving()
	defer stop()
	agent.Go(r.bank.URL)
	call("browser_type", rig.Args{"target": "#p", "text": "{{bank.password}}", "submit": true})
	call("browser_click", rig.Args{"target": "button"})
	if r.signIn(agent, "^Refused"); timesGot(r.bank, bankPassword) != 1 {
		t.Errorf("the site got: %v", r.bank.Hits())
	}
}

func TestBasicAuthenticationInAFrameLastsWhileItMay(t *testing.T) {
	r := newBankRig(t, "")
	var given atomic.Int32
	serve := func(status int) {
		r.bank.Page("/", "<iframe src=/inner></iframe>")
		r.bank.Handle("/inner", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if _, _, ok := req.BasicAuth(); !ok {
				w.Header().Set("WWW-Authenticate", `Basic realm="bank"`)
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			given.Add(1)
			w.WriteHeader(status)
			fmt.Fprint(w, "<!doctype html>Inside")
		}))
	}
	serve(http.StatusOK)
	agent := r.Agent("--unattended", "deny")
	r.signIn(agent, "(?s)^Signed in.*Inside")
	r.API("PUT", "/api/credentials/bank", map[string]any{"username": "kim", "password": bankPassword, "destinations": []string{r.other.URL}}, nil)
	agent.Expect("^Skipped", "browser_navigate", rig.Args{"url": r.bank.URL})

	r.reset(bankPassword)
	serve(http.StatusForbidden)
	agent = r.Agent("--unattended", "deny")
	r.signIn(agent, "refused the sign-in")
	if agent.Expect("^Refused", "browser_navigate", rig.Args{"url": r.bank.URL}); given.Load() != 2 {
		t.Errorf("two sign-ins sent the password %d times", given.Load())
	}
}

func TestSecretIsNotSpeltOutNorSentInAHandshake(t *testing.T) {
	r := newBankRig(t, "")
	r.bank.Page("/", signInForm("/session")+`<table><tr id=row></table><script>p.oninput = () => {
		for (const c of p.value) row.insertCell().textContent = c;
		document.cookie = 'p=' + encodeURIComponent(p.value);
		new WebSocket('`+r.other.URL+`/live').onerror = () => document.body.append('No socket');
	}</script>`)
	agent := r.Agent()
	defer r.Attend(func(card rig.Card) string {
		return map[bool]string{true: "reject", false: "once"}[card.Kind == "credential"]
	})()
	agent.Go(r.bank.URL)
	outcomeOf(agent, agent.Call("browser_type", rig.Args{"target": "#p", "text": "{{bank.password}}"}))
	agent.Expect("wait is over", "browser_wait_for", rig.Args{"text": "No socket"})
	agent.Expect(`^[^Z]*redacted[^Z]*$`, "browser_snapshot", rig.Args{})
	agent.Expect(`^[^Z]*redacted[^Z]*$`, "browser_table", rig.Args{})
	agent.Expect("^Refused", "browser_press_key", rig.Args{"key": "{{bank.password}}"})
	if hits := r.other.Hits(); len(hits) > 0 {
		t.Errorf("the other site got: %v", hits)
	}
}

func TestGoodPasswordIsNotTakenForRefused(t *testing.T) {
	r := newBankRig(t, "")
	r.bank.Page("/", signInForm("/session")+`<p>A wrong password locks the account.<script>onsubmit = (e) => { e.preventDefault();
		fetch('/session', {method: 'POST', body: p.value}).then(() => e.target.remove()) }</script>`)
	r.bank.Handle("/session", checks(bankWelcome))
	agent, call, stop := r.approving()
	defer stop()
	agent.Go(r.bank.URL)
	call("browser_type", rig.Args{"target": "#p", "text": "{{bank.password}}", "submit": true})
	r.bank.Page("/", "<base target=_blank>"+signInForm("/session"))
	r.signIn(agent, "^Signed in")
}
