package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/gobwas/ws"

	"belay/e2e/rig"
)

// leakyPage shows its password in every way that it can when Show is pressed.
var leakyPage = signInForm("/session") + `<input id=q type=search><div id=echo style="height: 200px; overflow: hidden"></div>
<button id=eye onclick="p.type = 'text'; echo.textContent = q.placeholder = p.value;
  echo.appendChild(document.createElement('p')).append(...[...p.value].map((c) => Object.assign(document.createElement('b'), {textContent: c})))">Show</button>
<button id=show onclick="leak(p.value)">Show more</button>
<script>
function leak(value) {
  const bytes = unescape(encodeURIComponent(value));
  const forms = [value, encodeURIComponent(value), encodeURI(value), escape(value), JSON.stringify(value), btoa(bytes), btoa('kim:' + bytes), 'x'.repeat(290) + value];
  p.type = 'text';
  p.setAttribute('value', value);
  document.title = value;
  history.replaceState(null, '', '?p=' + encodeURIComponent(value));
  for (const form of forms) { echo.append(Object.assign(document.createElement('p'), {textContent: form})); console.log(form); }
  echo.append(echo.innerHTML);
  fetch('/echo?p=' + encodeURIComponent(value), {headers: {'X-Echo': btoa(bytes)}});
  Object.assign(document.createElement('a'), {href: '/file.txt', download: value + '.txt'}).click();
  setTimeout(() => { throw new Error(value) });
}
</script>`

func (r *bankRig) approving() (agent *rig.Agent, call func(tool string, args rig.Args) rig.Reply, stop func() []rig.Card) {
	agent = r.Agent()
	return agent, func(tool string, args rig.Args) rig.Reply {
		return outcomeOf(agent, agent.Call(tool, args))
	}, r.Attend(rig.Always("once"))
}

func TestSecretIsInNoReplyOrFile(t *testing.T) {
	r := newBankRig(t, "records: {audit_values: true}")
	r.bank.Page("/", leakyPage)
	r.bank.Page("/file.txt", "a file")
	r.bank.Handle("/session", checks(bankWelcome))
	agent, call, stop := r.approving()
	agent.Go(r.bank.URL)
	for _, each := range []struct {
		tool, want string
		args       rig.Args
	}{
		{"browser_type", "^Refused", rig.Args{"target": "#q", "text": "{{bank.password}}"}},
		{"browser_type", "^Refused", rig.Args{"target": "#p", "text": "{{bank.password}}!"}},
		{"browser_type", "^Refused", rig.Args{"target": "#p", "text": "{{bank.totp}}"}},
		{"browser_type", "there are: bank", rig.Args{"target": "#p", "text": "{{bnak.password}}"}},
		{"browser_fill_form", "", rig.Args{"fields": []rig.Args{
			{"name": "User", "type": "textbox", "target": "[name=u]", "value": "{{bank.username}}@bank"},
			{"name": "Password", "type": "textbox", "target": "#p", "value": "{{bank.password}}"},
		}}},
		{"browser_press_key", "^Refused", rig.Args{"key": "Backspace"}},
		{"browser_press_key", "^Refused", rig.Args{"key": "Control+c"}},
		{"browser_click", `\[redacted\]`, rig.Args{"target": "#show"}},
		{"browser_type", "^Refused", rig.Args{"target": "#p", "text": "x", "slowly": true}},
		{"browser_drag", "^Refused", rig.Args{"startTarget": "#p", "endTarget": "#q"}},
		{"browser_evaluate", "^Refused", rig.Args{"function": "() => [...p.value].reverse()"}},
		{"browser_hover", "^Refused", rig.Args{"target": `[value^="p@"]`}},
		{"browser_hover", "^Refused", rig.Args{"target": `[value^="x@"]`}},
		{"browser_hover", "^Refused", rig.Args{"target": "text=p@s"}},
		{"browser_find", "lines: 0", rig.Args{"text": "p@ss"}},
		{"browser_wait_for", "", rig.Args{"textGone": "p@ss"}},
		{"browser_click", "", rig.Args{"target": "#q"}},
		{"browser_press_key", "^Refused", rig.Args{"key": "ControlOrMeta+v"}},
		{"browser_snapshot", `\[redacted\]`, nil},
		{"browser_snapshot", "", rig.Args{"filename": "page.txt"}},
		{"browser_console_messages", `\[redacted\]`, rig.Args{"level": "debug"}},
		{"browser_network_requests", `\[redacted\]`, nil},
		{"browser_network_requests", `^[^=]*$`, rig.Args{"filter": "p=p%40"}},
		{"browser_find", "lines: 0", rig.Args{"regex": "p@s+ "}},
		{"browser_tabs", `\[redacted\]`, rig.Args{"action": "list"}},
		{"browser_click", "Your accounts", rig.Args{"target": "form button"}},
		{"browser_network_request", "", rig.Args{"index": 1}},
	} {
		reply := call(each.tool, each.args)
		if holds(reply.Text, bankPassword) || strings.Contains(reply.Text, "session-of-kim") ||
			!regexp.MustCompile(each.want).MatchString(reply.Text) || each.want == "" && reply.IsError {
			t.Errorf("%s %v: %s", each.tool, each.args, reply.Text)
		}
	}
	if cards := stop(); len(cards) != 2 || holds(fmt.Sprint(cards), bankPassword) {
		t.Errorf("want a card to fill and one to send, without the password: %v", cards)
	}
	if !strings.Contains(fmt.Sprint(r.bank.Hits()), "u=kim%40bank&p=p%40ss") {
		t.Errorf("the site got %v", r.bank.Hits())
	}
	export := filepath.Join(r.Workspace, "audit")
	r.Run("", "audit", "export", export)
	if log, _ := os.ReadFile(filepath.Join(export, "audit.jsonl")); !regexp.MustCompile(`credential\.used.*` + r.bank.URL).Match(log) {
		t.Errorf("the use is not in the audit log:\n%s", log)
	}
	r.searchFiles(bankPassword, bankCodeKey)
}

// Two passwords must give the same picture, and the page without one another.
func TestScreenshotsMaskSecrets(t *testing.T) {
	r := newBankRig(t, "")
	agent, call, stop := r.approving()
	defer stop()
	var pictures [][]byte
	for _, password := range []string{bankPassword, "quite another, longer password"} {
		r.reset(password)
		r.bank.Page("/", leakyPage)
		agent.Go(r.bank.URL)
		call("browser_type", rig.Args{"target": "#p", "text": "{{bank.password}}"})
		call("browser_click", rig.Args{"target": "#eye"})
		pictures = append(pictures, call("browser_take_screenshot", rig.Args{"type": "png"}).Images...)
	}
	agent.Go(r.bank.URL)
	pictures = append(pictures, call("browser_take_screenshot", rig.Args{"type": "png"}).Images...)
	if len(pictures) != 3 || !bytes.Equal(pictures[0], pictures[1]) || bytes.Equal(pictures[0], pictures[2]) {
		t.Errorf("of %d pictures, the first two must be the same", len(pictures))
	}
}

func TestScriptAndSecretNeverShareAPage(t *testing.T) {
	r := newBankRig(t, "")
	r.bank.Page("/", signInForm("/session"))
	r.bank.Handle("/session", checks(bankWelcome))
	agent, call, stop := r.approving()
	defer stop()
	signIn := rig.Args{"credential": "bank"}
	agent.Go(r.bank.URL)
	call("browser_evaluate", rig.Args{"function": "() => { open('/') }"})
	agent.Expect("^Refused", "browser_sign_in", signIn)
	r.signIn(agent, "^Refused") // the other tab is still open
	call("browser_tabs", rig.Args{"action": "close"})
	if timesGot(r.bank, bankPassword) > 0 {
		t.Error("the password was given to a scripted page")
	}
	agent.Expect("^Refused", "browser_sign_in", signIn)
	r.signIn(agent, "^Signed in")
	if reply := call("browser_evaluate", rig.Args{"function": "() => 6 * 7"}); !strings.Contains(reply.Text, "42") {
		t.Errorf("on the next page: %s", reply.Text)
	}
}

func TestPasswordThatTheAgentSpellsOutIsNotStored(t *testing.T) {
	r := newBankRig(t, "records: {audit_values: true}")
	const literal = "typed by the agent 7x-Kw"
	r.bank.Page("/", signInForm("/session")+`<script>onsubmit = (e) => { e.preventDefault(); fetch('/store/delete', {method: 'POST', body: JSON.stringify({p: p.value})}) }</script>`)
	agent, call, stop := r.approving()
	agent.Go(r.bank.URL)
	call("browser_type", rig.Args{"target": "#p", "text": literal})
	call("browser_click", rig.Args{"target": "button"})
	if cards := stop(); timesGot(r.bank, literal) != 1 || holds(fmt.Sprint(cards), literal) {
		t.Errorf("the site got %v, after %v", r.bank.Hits(), cards)
	}
	r.searchFiles(literal)
}

func TestPersonTakesOver(t *testing.T) {
	r := newBankRig(t, "")
	const code = "sms-code-48151"
	r.bank.Page("/", `<form method=post action=/store/code><input name=c style="position: fixed; inset: 0; width: 300px; height: 50px"
		oninput="console.log(value); fetch('/hint?c=' + value)"></form>`)
	r.bank.Handle("/store/code", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprint(w, "<!doctype html>Accepted "+req.FormValue("c"))
	}))
	agent := r.Agent()
	agent.Go(r.bank.URL)
	var runs struct{ Runs []struct{ ID string } }
	r.API("GET", "/api/runs", nil, &runs)
	takeOver := "/api/runs/" + runs.Runs[0].ID + "/takeover"
	input := func(inputs ...rig.Args) int { return r.API("POST", takeOver+"/input", rig.Args{"inputs": inputs}, nil) }
	if status := input(rig.Args{"kind": "reload"}); status != http.StatusConflict || r.API("POST", takeOver, nil, nil) != http.StatusOK {
		t.Fatalf("input before taking over gave %d", status)
	}
	input(rig.Args{"kind": "down", "x": 20, "y": 20}, rig.Args{"kind": "up", "x": 20, "y": 20}, rig.Args{"kind": "text", "text": code + "x"},
		rig.Args{"kind": "key", "text": "Backspace"}, rig.Args{"kind": "key", "text": "Enter"})
	rig.Eventually(t, "the code arrives with no card", func() bool { return len(r.bank.Changes()) == 1 && r.bank.Changes()[0].Body == "c="+code })
	rig.Eventually(t, "the person sees the next page", func() bool {
		var screen struct {
			Address string
			Picture []byte
		}
		r.API("POST", takeOver+"/screen", nil, &screen)
		return len(screen.Picture) > 0 && strings.HasSuffix(screen.Address, "/store/code")
	})
	agent.Expect("owner has taken over the page", "browser_snapshot", nil)
	r.API("DELETE", takeOver, nil, nil)
	told := agent.Call("browser_snapshot", nil).Text + agent.Call("browser_console_messages", rig.Args{"level": "debug", "all": true}).Text + agent.Call("browser_network_requests", nil).Text
	if !strings.Contains(told, "Accepted [redacted]") || strings.Contains(told, "sms") {
		t.Errorf("the agent was told: %s", told)
	}
	r.searchFiles(code)
}

func TestScriptGetsNoBrowserThatStoresThePassword(t *testing.T) {
	r := newBankRig(t, "")
	r.bank.Page("/", signInForm("/session"))
	r.bank.Handle("/session", checks(bankWelcome+`<script>localStorage.remembered = `+strconv.Quote(bankPassword)+`</script>`))
	run := r.Command("run", "--sign-in", "bank", "--", "sh", "-c", "echo $BELAY_CDP_URL; cat")
	input, _ := run.StdinPipe()
	output, _ := run.StdoutPipe()
	if err := run.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = input.Close(), run.Wait() }()
	var endpoint string
	_, _ = fmt.Fscan(output, &endpoint)
	var why []byte
	dialer := ws.Dialer{OnStatusError: func(_ int, _ []byte, reply io.Reader) {
		if refusal, err := http.ReadResponse(bufio.NewReader(reply), nil); err == nil {
			defer refusal.Body.Close()
			why, _ = io.ReadAll(refusal.Body)
		}
	}}
	if _, _, _, err := dialer.Dial(t.Context(), endpoint); err == nil || !bytes.Contains(why, []byte("keeps the password itself")) {
		t.Errorf("attaching to %s gave %v, with %s", endpoint, err, why)
	}
}
