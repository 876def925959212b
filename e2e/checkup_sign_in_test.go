package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"belay/e2e/rig"
	"belay/internal/practice"
)

func TestATestSignsInAndStillSendsNothing(t *testing.T) {
	t.Parallel()
	portal, err := practice.Start(true)
	if err != nil {
		t.Fatal(err)
	}
	defer portal.Close()
	b := rig.Start(t, "sites: ["+portal.URL+"]")
	apiAccepts(t, b, "PUT", "/api/credentials/larch", rig.Args{"username": practice.Username, "password": practice.Password, "destinations": []string{portal.URL}})
	const test = `{page: "%s/bills", %s click: {role: button, name: Pay $184.00}, expect: asks, sends: nothing}`
	saveBeside(t, b, "rules.yml", fmt.Sprintf("tests:\n- "+test+"\n- "+test, portal.URL, "sign_in: larch,", portal.URL, ""))
	saveBeside(t, b, "wider.yaml", "sites: [{site: \""+portal.URL+"\", reads: [POST /payments]}]")
	before := strings.Count(exportedLog(t, b), "larch")
	runExpecting(t, b, 1, "test rules.yml", "1 passed, 1 failed", "rules.yml:3")
	runExpecting(t, b, 1, "test rules.yml --config wider.yaml", "in force")
	if len(portal.Payments()) != 0 || strings.Count(exportedLog(t, b), "larch") == before {
		t.Errorf("payments %v, and the log must show the sign-in's use", portal.Payments())
	}
}

func TestARecordedRunBecomesTestsThatNeedNoSite(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	site.Page("/", `<nav><a id=help href="#help">Help</a></nav>`+jobPayPage+
		`<button id=totals onclick="fetch('/ledger', {method: 'POST', headers: {'Content-Type': 'application/json'}, body: '{&quot;year&quot;:2027}'})">Totals</button>`)
	site.Page("/ledger", "")
	b := rig.Start(t, "sites: [{site: \""+site.URL+"\", reads: [POST /ledger]}]")
	agent := b.Agent("--unattended", "deny")
	agent.Go(site.URL)
	for _, target := range []string{"#help", "#totals", "form button"} {
		agent.Click(target)
	}
	_ = agent.Close()
	b.Kill(syscall.SIGTERM)
	site.Reset()

	saveBeside(t, b, "rules.yml", runExpecting(t, b, 0, "test --from-run last", "expect: asks"))
	saveBeside(t, b, "stricter.yaml", "sites: ["+site.URL+"]")
	runExpecting(t, b, 0, "test rules.yml", "4 passed, 0 failed")
	if runExpecting(t, b, 1, "test rules.yml --config stricter.yaml", "FAIL  click “Totals”", "3 passed, 1 failed"); len(site.Hits()) != 0 {
		t.Errorf("%+v", site.Hits())
	}
}
