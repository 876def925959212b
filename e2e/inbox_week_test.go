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

	"belay/connectors/email/emailtest"
	"belay/e2e/rig"
	"belay/inbox/inboxtest"
)

// week is an office with an owner and a colleague, each on a phone. They use nothing but the screens.
type week struct {
	*rig.Belay
	t            *testing.T
	site         *rig.Site
	config       string
	agent        *rig.Agent
	owner, clerk *inboxtest.Person
}

func TestAWeekOfAnOwnersWork(t *testing.T) {
	w := &week{t: t, site: rig.NewSite(t)}
	for i, payee := range []string{"Larch Paper", "Birch Ink", "Cedar Freight", "Elm Cleaning"} {
		w.site.Page(fmt.Sprint("/bills/", i+1), fmt.Sprintf(`<title>Bill %[1]d</title><h1>Bill %[1]d</h1><a id=pdf href=/bill.csv download>Download</a>
			<form method=post action=/store/%[1]d><p><label>Payee <input id=payee name=payee value="%[2]s"></label>
			<p><label>Amount <input id=sum name=sum value="$1,24%[1]d.50"></label><p><button id=pay>Pay</button></form>`, i+1, payee))
	}
	w.site.Page("/bill.csv", "item,sum\npaper,1241.50\n")
	for _, path := range []string{"/store/3", "/reports"} {
		w.site.Handle(path, http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
			http.Error(reply, "Down for maintenance", http.StatusInternalServerError)
		}))
	}
	w.config = fmt.Sprintf("approvals: {wait: 1ms}\nconnections: {files: {type: workspace}, mail: %s}\nrooms: {payables: {sites: [%s], connections: [files, mail]}}\n",
		emailtest.Start(t).Settings(), w.site.URL)
	w.Belay = rig.Start(t, w.config)
	w.agent = w.Agent("--room", "payables")
	browser := rig.PersonsBrowser(t)
	w.owner, w.clerk = inboxtest.Open(t, browser, w.URL), inboxtest.Open(t, browser, w.URL)
	for _, phone := range []*inboxtest.Person{w.owner, w.clerk} {
		phone.Must(phone.SetViewportSize(375, 700))
	}
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := w.owner.Locator("body").InnerText()
			t.Logf("the owner's screen says:\n%s", text)
		}
	})
	for _, day := range []func(){w.setUp, w.pay, w.tidyUp, w.siteFails, w.restart, w.lookBack} {
		day()
	}
}

func (w *week) open(page string) {
	w.owner.Push("Menu")
	w.owner.Follow(w.owner.Locator("#menu").GetByRole("link", playwright.LocatorGetByRoleOptions{Name: page}))
}

func (w *week) follow(link string) {
	w.owner.Follow(w.owner.Locator("main a").GetByText(link).First())
}

// askToPay returns the arguments with which the agent collects the result.
func (w *week) askToPay(bill int) rig.Args {
	w.agent.Go(fmt.Sprint(w.site.URL, "/bills/", bill))
	w.agent.Expect("^Held", "browser_click", rig.Args{"target": "#pay"})
	return rig.Args{"id": w.Card().ID}
}

func (w *week) collect(card rig.Args) {
	rig.Eventually(w.t, "the agent has the outcome", func() bool { return !strings.HasPrefix(w.agent.Call("approval_wait", card).Text, "Held") })
}

func (w *week) setUp() {
	o := w.owner
	o.SignIn("/team", "owner", rig.Password)
	o.Enter("Name", "Clerk")
	o.Enter("First password", rig.Password)
	o.Push("Add person")
	o.Sees("Added")
	w.clerk.SignIn("/", "clerk", rig.Password)

	_, err := w.agent.ListTools(w.t.Context(), nil)
	o.Must(err)
	w.clerk.Must(w.clerk.Locator("#running").GetByText("test").WaitFor())

	w.open("Jobs")
	w.Configure(w.config + "jobs: {notes: {room: payables, steps: [note_list: {}]}}")
	o.Sees("No job is in force")
	o.Glance("week-1-job-waits")
	w.open("Home")
	w.clerk.Sees("Only an owner can approve this")
	o.Glance("week-1-accept")
	o.Push("Apply the changes")
	o.Sees("Nothing needs you")
	o.Lacks("not the one in the file")
	w.clerk.Sees("Approved by owner")
}

func (w *week) pay() {
	o := w.owner
	w.agent.Go(w.site.URL + "/bills/1")
	w.agent.Click("#pdf")
	w.agent.Expect("^Held", "browser_fill_form", rig.Args{"submit": "#pay", "fields": []rig.Args{
		{"name": "Payee", "type": "textbox", "target": "#payee", "value": "Larch Paper"}, {"name": "Amount", "type": "textbox", "target": "#sum", "value": "$1,241.50"},
	}})
	card := w.Card()
	o.Must(o.Text("Edit fields").Click())
	o.Enter("Amount", "$1,200.00")
	o.Glance("week-2-edit")
	o.Push("Approve with my changes")
	o.Sees("Nothing needs you")
	w.collect(rig.Args{"id": card.ID})
	if changes := w.site.Changes(); len(changes) != 1 || !strings.Contains(changes[0].Body, "200.00") {
		w.t.Fatalf("the site received %+v", changes)
	}
	w.follow("Pay")
	o.Sees("Edited. The agent had: $1,241.50")
	o.Glance("week-2-card")

	second := w.askToPay(2)
	w.clerk.Sees("Birch Ink")
	w.open("Home")
	w.clerk.Must(w.clerk.Text("Reject with a note").Click())
	w.clerk.Enter("What should the agent do instead?", "Paid by cheque already")
	w.clerk.Push("Reject and send the note")
	o.Sees("Note: Paid by cheque already")
	w.collect(second)
	o.Glance("week-2-colleague")
	o.Push("Dismiss")
}

func (w *week) tidyUp() {
	o := w.owner
	for _, name := range []string{"old.txt", "keep.txt"} {
		o.Must(os.WriteFile(filepath.Join(w.Workspace, name), []byte("Notes in "+name+"\n"), 0o600))
	}
	w.agent.Expect("^Held", "files_delete_files", rig.Args{"paths": []string{"keep.txt", "old.txt"}})
	o.Sees("old.txt → (deleted)")
	o.Must(o.Locator(`[value="keep.txt"]`).Uncheck())
	o.Glance("week-3-delete")
	o.Push("Approve with my changes")
	o.Sees("Delete: only old.txt (1 of 2)")
	w.agent.Expect("^Held", "files_write_file", rig.Args{"path": "paid.txt", "content": "Larch Paper\n"})
	o.Push("Always allow")
	o.Sees("Nothing needs you")
	if _, err := os.Stat(filepath.Join(w.Workspace, "keep.txt")); err != nil {
		w.t.Error(err)
	}
	o.Visit("/tools?room=payables&connection=files")
	o.Sees("but replacing a file still asks")

	o.Visit("/connections/mail")
	o.Enter("Password", emailtest.Password)
	o.Push("Save")
	o.Sees("Connected by owner")
	w.agent.Expect("^Held", "mail_send", rig.Args{"to": "billing@larch.example", "subject": "Bill 1", "text": "It is paid."})
	w.clerk.Sees("billing@larch.example")
	o.Push("Disconnect")
	o.Confirm()
	w.clerk.Sees("Owner disconnected mail")
	w.clerk.Glance("week-3-clerk")
	w.open("Home")
}

func (w *week) siteFails() {
	o := w.owner
	w.agent.Go(w.site.URL + "/reports")
	third := w.askToPay(3)
	o.Must(o.Locator(".decide .primary").Click())
	w.collect(third)
	o.Sees("Outcome unknown")
	o.Lacks("Nothing needs you")
	o.Must(o.Locator("#needs-you").GetByText("1243.50").WaitFor())
	o.Glance("week-4-unknown")
	o.Push("It did not happen")
	o.Confirm()
	o.Sees("Nothing needs you")
}

func (w *week) restart() {
	o := w.owner
	w.askToPay(4)
	o.Sees("Elm Cleaning")
	w.Kill(syscall.SIGKILL)
	o.Sees("Out of touch with belay")
	o.Must(o.Locator(".decide .primary").Click())
	o.Sees("belay did not answer")
	w.Serve()
	o.Sees("Withdrawn, so nothing was done")
	o.Lacks("Out of touch with belay")
	o.Glance("week-5-restart")
}

func (w *week) lookBack() {
	o := w.owner
	w.open("Receipts")
	o.Glance("week-6-receipts")
	o.Enter("Search the receipts", "larch paper 1200")
	o.Push("Search")
	o.Sees("Show all receipts")
	if row, err := o.Locator("tbody tr").InnerText(); err != nil || !strings.Contains(row, "owner") || !strings.Contains(row, w.site.Host) {
		w.t.Errorf("the search gives %q, %v", row, err)
	}
	o.Glance("week-6-search")
	w.follow("Pay")
	o.Sees("What ran")
	o.Glance("week-6-receipt")
	w.follow("See it in its run")
	o.Sees("test on " + w.site.Host + "/bills/1")
	o.Sees("The page at this step")
	o.Glance("week-6-run")
	download, err := o.ExpectDownload(func() error { return o.Locator("#files").GetByText("bill.csv").Click() })
	o.Must(err)
	o.Must(download.Failure())
	w.open("Audit log")
	o.Enter("Search the log", "card rejected clerk")
	o.Push("Search")
	o.Sees("Card rejected")
	o.Glance("week-6-audit")

	w.open("Team")
	o.Push("Remove")
	o.Glance("week-6-remove")
	o.Confirm()
	w.clerk.Must(w.clerk.Button("Sign in").WaitFor())
}

func TestANightsRunIsReadInTheMorning(t *testing.T) {
	site := rig.NewSite(t)
	for path, colour := range map[string]string{"/red": "red", "/blue": "blue"} {
		site.Page(path, `<body style="background: `+colour+`">`+strings.Replace(jobPayPage, ">Pay<", ">Pay $4017.00<", 1))
	}
	b := rig.Start(t, fmt.Sprintf(`sites: [%[1]s]
jobs: {pay: {steps: [browser_navigate: {url: "%[1]s/red"}, browser_click: {target: button}, browser_navigate: {url: "%[1]s/blue"}]}}`, site.URL))
	night := runJob(t, b, "pay", 3)
	phone := inboxtest.Open(t, rig.PersonsBrowser(t), b.URL)
	phone.Must(phone.SetViewportSize(375, 700))
	phone.SignIn("/runs/"+night.Recording+"?step=2", "owner", rig.Password)
	red, err := phone.Locator("#replay img").Evaluate(`async (picture) => {
		await picture.decode();
		const canvas = new OffscreenCanvas(1, 1).getContext('2d');
		canvas.drawImage(picture, 0, 0, 1, 1);
		return canvas.getImageData(0, 0, 1, 1).data[0] > 200;
	}`, nil)
	if red != true {
		t.Errorf("the skipped step does not show its own page: %v", err)
	}
	phone.Sees("1 skipped")
	phone.Glance("night-before")
	phone.Must(phone.Locator(".decide .primary").Click())
	phone.Sees("Settled since it ended")
	phone.Sees("1 handed to a later run")
	phone.Lacks("skipped")
	phone.Sees("Since then: 1 done")
	phone.Glance("night-after")

	var done struct {
		Receipts []struct{ Title, Amount, Approver string }
	}
	if b.API("GET", "/api/receipts?outcome=done", nil, &done); strings.Count(fmt.Sprint(done), " 4017.00") != 1 || strings.Count(fmt.Sprint(done), "owner") != 1 {
		t.Errorf("one payment is not counted once: %+v", done)
	}

	phone.Push("Delete recording")
	phone.Confirm()
	phone.Sees("Recording deleted")
	phone.Visit(night.Link())
	phone.Lacks("4017")
	if links, _ := phone.Locator(`main a[href^="/runs/"]`).Count(); links > 0 {
		t.Error("the job's page still links to the recording")
	}
	phone.Glance("night-deleted")
	if changes := site.Changes(); len(changes) != 1 {
		t.Errorf("the site received %+v", changes)
	}
}
