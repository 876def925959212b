package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/mxschmitt/playwright-go"

	"belay/e2e/rig"
	"belay/inbox/inboxtest"
)

const exportedSignIns = "name,url,username,password\nShop,https://shop.example/in,kim,shop-pass-7Qx\nPhone app,android://x@com.app/,kim,phone-pass-8Rz\n"

func TestCredentialAndVaultCommands(t *testing.T) {
	r := newBankRig(t, "")
	export := filepath.Join(t.TempDir(), "export.csv")
	if err := os.WriteFile(export, []byte(exportedSignIns), 0o600); err != nil {
		t.Fatal(err)
	}
	run := func(status int, want, command string, secrets ...string) string {
		t.Helper()
		result := r.Run(strings.Join(append([]string{rig.Password}, secrets...), "\r\n"), strings.Fields(command+" --password-stdin")...)
		if out := result.Stdout + result.Stderr; result.Status != status || !strings.Contains(out, want) || holds(out, bankPassword) {
			t.Errorf("belay %s: exit %d: %s", command, result.Status, out)
		}
		return result.Stdout
	}
	add := "credentials add portal --username kim --totp --destination " + r.bank.URL
	run(2, "not valid", add, bankPassword, "123456")
	run(0, "Saved portal", add, "a first password", bankCodeKey)
	run(1, "saved already", add, bankPassword, bankCodeKey)
	run(0, "Saved portal", "credentials change portal --new-password", bankPassword)
	run(0, "Line 3: left out Phone app, because it has no web address", "credentials import "+export)
	run(0, "Taken back", "credentials take-back shop shop.example")
	run(0, "one-time codes", "credentials list")
	run(2, "not found", "credentials delete nothing")
	run(2, "no sign-in is saved", "credentials change protal --new-password", bankPassword)

	old := run(0, "AGE-SECRET-KEY-1", "vault export-key")
	run(0, "is in the file", "vault rotate")
	r.bank.Page("/", signInForm("/session"))
	r.bank.Handle("/session", checks(bankWelcome))
	agent := r.Agent()
	agent.Go(r.bank.URL)
	agent.Expect("^Signed in", "browser_sign_in", rig.Args{"credential": "portal"})
	r.Kill(syscall.SIGTERM)
	r.Env = append(r.Env, "BELAY_VAULT_KEY="+old)
	if result := r.Run("", "vault", "status"); result.Status == 0 || !strings.Contains(result.Stderr, "BELAY_VAULT_KEY holds another") {
		t.Errorf("with the old key: %+v", result)
	}
}

func TestSignInPagesInABrowser(t *testing.T) {
	site := rig.NewSite(t)
	b := rig.Start(t, fmt.Sprintf("sites: [%s]\nrooms: {payables: {keep_cookies: true}}", site.URL))
	person := inboxtest.Open(t, rig.PersonsBrowser(t), b.URL)
	person.SignIn("/credentials", "owner", rig.Password)
	person.Must(person.Text("Add a sign-in").Click())
	for label, text := range map[string]string{"Name for agents": "bank", "User name": "kim", "Password": bankPassword, "Where it may go": site.URL} {
		person.Enter(label, text)
	}
	person.Push("Save sign-in")
	person.Sees(site.URL)
	person.Must(person.Text("Import from a password manager").Click())
	person.Must(person.Locator("[type=file]").SetInputFiles([]playwright.InputFile{{Name: "export.csv", Buffer: []byte(exportedSignIns)}}))
	person.Push("Import")
	person.Sees("left out Phone app")
	person.Sees("https://shop.example")

	site.Page("/", signInForm("/session"))
	site.Handle("/session", checks(`<form method=post action=/store/code><h1>We sent you a text message</h1><label>Code
		<input name=c autocomplete=one-time-code style="position: fixed; top: 100px; left: 0; width: 50%; height: 40%"></label></form>`))
	site.Handle("/store/code", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html>"+bankWelcome) }))
	agent := b.Agent("--room", "payables")
	agent.Go(site.URL)
	agent.Expect("take over", "browser_sign_in", rig.Args{"credential": "bank"})
	person.Visit("/")
	person.Must(person.Text("Take over").Click())
	person.Push("Take over")
	person.Sees(site.URL + "/session")
	picture := person.Locator("#remote-picture[src]")
	box, err := picture.BoundingBox()
	person.Must(err)
	person.Must(picture.Click(playwright.LocatorClickOptions{Position: &playwright.Position{X: box.Width / 4, Y: box.Width / 5}}))
	person.Must(picture.PressSequentially("48151j"))
	person.Must(picture.Press("Enter"))
	rig.Eventually(t, "the code arrives", func() bool { return len(site.Changes()) == 1 && site.Changes()[0].Body == "c=48151j" })
	person.Inspect("takeover", strings.TrimPrefix(person.URL(), b.URL))
	person.Push("Hand back")
	person.Must(person.Locator("#replay").WaitFor())
	agent.Expect("Your accounts", "browser_snapshot", nil)

	person.Inspect("credentials", "/credentials")
	person.Push("Clear")
	person.Confirm()
	person.Sees("stays signed in between runs")
	person.Inspect("credential", "/credentials/bank")
	person.Push("Take back")
	person.Confirm()
	person.Sees("Nowhere yet")
}
