package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay/e2e/rig"
)

func TestEachClickOnNextPassesTheGate(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	const table = `<table><tr><th>Bill<tr><td>B%d</table>`
	s.listed.Page("/1", fmt.Sprintf(table, 1)+`<a id=next href=/2>Next</a>`)
	s.listed.Page("/2", fmt.Sprintf(table, 2))
	s.listed.Page("/pays", fmt.Sprintf(table, 1)+`<button id=next onclick="`+sendChange+`">Pay</button>`)

	agent.Go(s.listed.URL + "/1")
	agent.Expect(`(?s)^Pages: 2.*B1.*B2`, "browser_table", rig.Args{"next": "#next"})
	agent.Go(s.listed.URL + "/pays")
	agent.Expect(`not read past page 1.*waits for a person`, "browser_table", rig.Args{"next": "#next"})
	b.Decide(b.Card(), "reject")
	s.stores(t, 0)
}

func TestAFormWithAComboboxAndAFileIsOneCard(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	if err := os.WriteFile(filepath.Join(b.Workspace, "scan.txt"), []byte("one receipt"), 0o600); err != nil {
		t.Fatal(err)
	}
	s.listed.Page("/", `<form method=post enctype=multipart/form-data action=/store/bill>
		<div><input id=who role=combobox aria-label=Customer aria-controls=choices oninput="choices.hidden=false"><input type=hidden name=c id=chosen></div>
		<p id=choices hidden role=listbox><span role=option onclick="chosen.value=4;choices.hidden=true">Larch Paper</span></p>
		<input id=scan name=f type=file aria-label=Scan><button id=go>Save</button></form>`)
	agent := b.Agent()
	agent.Go(s.listed.URL)
	agent.Expect("^Held", "browser_fill_form", rig.Args{"submit": "#go", "fields": []rig.Args{
		{"target": "#who", "name": "Customer", "type": "combobox", "value": "Larch Paper"},
		{"target": "#scan", "name": "Scan", "type": "file", "value": "scan.txt"},
	}})
	card := b.Card()
	if !strings.Contains(card.JSON, "Larch Paper") || !strings.Contains(card.JSON, "scan.txt") {
		t.Errorf("the card leaves something out: %s", card.JSON)
	}
	b.Decide(card, "once")
	collect(t, agent, card)
	s.stores(t, 1)
}
