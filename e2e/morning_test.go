package e2e

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/mxschmitt/playwright-go"

	"belay/connectors/email/emailtest"
	"belay/connectors/quickbooks/fake"
	"belay/e2e/rig"
	"belay/guard"
	"belay/inbox/inboxtest"
	"belay/internal/practice"
	"belay/jobs"
	"belay/jobs/prompt/prompttest"
)

func TestThePayablesJobOfTheDocs(t *testing.T) {
	mail, hooks := emailtest.Start(t), rig.NewSite(t)
	portal, portalErr := practice.Start(true)
	books, booksErr := fake.Start()
	page, pageErr := os.ReadFile(filepath.Join(rig.Root(), "docs/jobs.md"))
	if err := cmp.Or(portalErr, booksErr, pageErr); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(portal.Close)
	t.Cleanup(books.Close)
	portal.MailCodes(mail.Deliver)
	portal.AddBills(practice.Bill{Number: "LP-1070", Date: "2026-12-21", Item: "Shredder", Amount: "1,240.50"}) // on the second page
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(string(page))[1]
	example = regexp.MustCompile(`\{type: email.*`).ReplaceAllLiteralString(example, mail.Settings())
	example = strings.NewReplacer("https://portal.larch.example", portal.URL, "{type: quickbooks, client_id: ABC}", books.Settings()).Replace(example)
	hooks.Page("/topic", "")
	b := rig.Start(t, example+"notify: {phone: {type: ntfy, url: "+hooks.URL+"/topic}}")
	apiAccepts(t, b, "PUT", "/api/connections/books/secret", books.Secrets())
	apiAccepts(t, b, "PUT", "/api/connections/mail/secret", rig.Args{"password": emailtest.Password})
	apiAccepts(t, b, "PUT", "/api/credentials/larch", rig.Args{
		"username": practice.Username, "password": practice.Password, "destinations": []string{portal.URL},
		"code_mail": rig.Args{"connection": "mail", "from": practice.CodeSender},
	})

	night := runJob(t, b, "payables", 3)
	second := runJob(t, b, "payables", 0)
	if len(portal.Payments())+len(books.Records("Purchase")) != 0 || len(b.Pending()) != 3 ||
		!strings.Contains(second.Summary, "3 waiting in the inbox") {
		t.Fatalf("%+v\n%+v", night, second)
	}
	const headline = "Payables: 3 ready, $1,516.75"
	if got := reviewOf(b, second).Headline; got != headline {
		t.Fatalf("%s, from %s", got, b.Pending()[0].JSON)
	}
	rig.Eventually(t, "the phone is told", func() bool { return len(hooks.Hits()) > 0 })
	b.Kill(syscall.SIGKILL)
	b.Serve()

	phone := inboxtest.Open(t, rig.PersonsBrowser(t), b.URL)
	phone.SignIn("/", "owner", rig.Password)
	phone.Sees(headline)
	phone.Inspect("home-morning", "/")
	phone.Visit(second.Link())
	receipt, err := phone.Locator(`a[href*="/files/"]`).Last().GetAttribute("href")
	phone.Must(err)
	phone.Visit(receipt)
	phone.Sees("Page 1 of")
	phone.Inspect("morning", second.Link())
	phone.Must(phone.SetViewportSize(390, 844))
	for _, row := range []string{`LP-1057 Larch Paper.*\$184.00`, `LP-1062.*\$92.25`, `LP-1070.*\$1,240.50`} {
		tick := phone.GetByRole("checkbox", playwright.PageGetByRoleOptions{Name: regexp.MustCompile(row), Checked: new(false)})
		phone.Must(tick.Check())
	}
	phone.Must(phone.GetByText("Approve the ticked").Click())
	awaitRestated(t, b, night, jobs.Done)
	phone.Sees("LP-1070 · Record the expense")
	phone.Inspect("morning-done", second.Link())
	phone.Inspect("job-rows", "/jobs/payables")

	var booked []string
	for _, expense := range books.Records("Purchase") {
		booked = append(booked, expense.Text("DocNumber")+" "+strings.TrimRight(expense.Text("TotalAmt"), "0."))
	}
	slices.Sort(booked)
	if paid := fmt.Sprint(portal.Payments()); paid != "[{LP-1057 184.00 Checking} {LP-1062 92.25 Checking} {LP-1070 1240.50 Checking}]" ||
		!slices.Equal(booked, []string{"LP-1057 184", "LP-1062 92.25", "LP-1070 1240.5"}) || len(books.Records("Attachable")) != 3 || len(b.Pending()) != 0 {
		t.Errorf("paid %s, booked %v", paid, booked)
	}
	files, _ := filepath.Glob(filepath.Join(b.Workspace, "*"))
	if told := hooks.Hits(); len(files) != 5 || !strings.Contains(told[0].Body, headline) || told[len(told)-1].Body != told[0].Body {
		t.Errorf("files %v, notifications %+v", files, told)
	}
	runJob(t, b, "payables", 0)
	var attention struct{ Receipts []json.RawMessage }
	if b.API("GET", "/api/receipts?outcome=attention", nil, &attention); len(attention.Receipts) != 1 || !strings.Contains(string(attention.Receipts[0]), "found no rows") {
		t.Errorf("%s", attention.Receipts)
	}
}

func awaitRestated(t testing.TB, b *rig.Belay, run jobs.Run, state jobs.State) {
	t.Helper()
	var review jobs.Review
	defer func() {
		if t.Failed() {
			t.Logf("%+v\n%+v", review.Run, review.Latest)
		}
	}()
	rig.Eventually(t, "the night's run is "+string(state), func() bool {
		review = reviewOf(b, run)
		if last := review.Latest; last != nil && last.State == jobs.Failed && state != jobs.Failed {
			t.Fatalf("%+v", last)
		}
		return review.Run.State == state && !slices.ContainsFunc(review.Answered, func(c guard.Card) bool { return c.AwaitsJob && c.Connection == "browser" }) &&
			(review.Latest == nil || !review.Latest.Active())
	})
}

func reviewOf(b *rig.Belay, run jobs.Run) (review jobs.Review) {
	b.API("GET", "/api/job-runs/"+run.ID+"/review", nil, &review)
	return review
}

// tick approves, as the run's page does, the items of some rows or else of all, and returns the status.
func tick(b *rig.Belay, run jobs.Run, rows ...string) int {
	var items []string
	for _, item := range reviewOf(b, run).Ready {
		var cards []string
		for _, card := range append([]guard.Card{item.Card}, item.Then...) {
			cards = append(cards, card.ID+":"+card.Digest)
		}
		if len(rows) == 0 || slices.Contains(rows, item.Card.Row) {
			items = append(items, strings.Join(cards, " "))
		}
	}
	return b.API("POST", "/api/job-runs/"+run.ID+"/approve", rig.Args{"items": items}, nil)
}

// vendor is a portal that takes a bill's payment as often as it is sent, and whose every form has a new token.
type vendor struct {
	*rig.Site
	mu    sync.Mutex
	bills map[string]string
}

func newVendor(t testing.TB, bills map[string]string) *vendor {
	v := &vendor{Site: rig.NewSite(t), bills: bills}
	v.serve("/", func(*http.Request) string {
		var rows strings.Builder
		for _, number := range slices.Sorted(maps.Keys(v.bills)) {
			rows.WriteString("<tr><td>" + number + "<td>$" + v.bills[number])
		}
		return "<table id=bills><tr><th>Invoice<th>Amount" + rows.String() + "</table>"
	})
	v.serve("/bill", func(r *http.Request) string {
		form := fmt.Sprintf(`<input type=hidden name=csrf_token value=%s><input type=hidden name=n value=%s>`, rand.Text(), r.FormValue("n"))
		return fmt.Sprintf(`<form method=post action=/store/note>%[1]s<input id=memo name=memo aria-label=Memo><button id=save>Save</button></form>
			<form method=post action=/store/pay>%[1]s<label>Amount <input name=sum value=$%[2]s readonly></label><button id=pay>Pay</button></form>
			<form method=post action=/store/delete onsubmit="return confirm('Sure?')">%[1]s<button id=delete>Delete</button></form>
			<button id=more onclick="fetch('/store/status', {method: 'POST', body: 'n=%[3]s'})">More</button>`, form, v.bills[r.FormValue("n")], r.FormValue("n"))
	})
	return v
}

func (v *vendor) serve(path string, page func(*http.Request) string) {
	v.Handle(path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v.change(func() { fmt.Fprint(w, "<!doctype html>"+page(r)) })
	}))
}

func (v *vendor) change(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
}

// stored lists the changes that the site received, such as "pay A-1".
func (v *vendor) stored() (changes []string) {
	for _, hit := range v.Changes() {
		form, _ := url.ParseQuery(hit.Body)
		changes = append(changes, strings.TrimPrefix(hit.URL, "/store/")+" "+form.Get("n"))
	}
	return changes
}

func (v *vendor) expect(t testing.TB, changes ...string) {
	t.Helper()
	if stored := v.stored(); !slices.Equal(stored, changes) {
		t.Fatalf("the site has %q, want %q", stored, changes)
	}
}

// The steps of a vendor's rows.
const (
	payStep  = `browser_click: {target: "#pay"}`
	bookStep = `work_write_file: {path: "${{ row.Invoice }}.txt", content: booked}`
)

func (v *vendor) open() string {
	return `browser_navigate: {url: "` + v.URL + `/bill?n=${{ row.Invoice }}"}`
}

// job is a configuration whose job "night" opens each bill and takes the steps.
func (v *vendor) job(steps ...string) string {
	return fmt.Sprintf(`sites: [%[1]s]
connections: {work: {type: workspace}}
jobs:
  night:
    steps:
      - browser_navigate: {url: "%[1]s"}
      - {browser_table: {target: "#bills"}, as: bills}
      - {for_each: bills.rows, once_per: row.Invoice, steps: [%[2]s, %[3]s]}
`, v.URL, v.open(), strings.Join(steps, ", "))
}

func booked(b *rig.Belay) string {
	files, _ := filepath.Glob(filepath.Join(b.Workspace, "*.txt"))
	return strings.NewReplacer(b.Workspace+"/", "", ".txt", "").Replace(strings.Join(files, " "))
}

func TestAPressPaysOnlyWhatIsOnItsCard(t *testing.T) {
	t.Parallel()
	v := newVendor(t, map[string]string{"A-1": "10.00", "A-2": "20.00", "A-3": "30.00", "A-4": "40.00", "A-5": "50.00", "A-6": "60.00"})
	v.Handle("/store/pay", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(cmp.Or(map[string]int{"A-4": http.StatusPaymentRequired, "A-5": http.StatusBadGateway}[r.FormValue("n")], http.StatusOK))
	}))
	b := rig.Start(t, v.job(payStep, bookStep))
	night := runJob(t, b, "night", 3)
	v.change(func() { v.bills["A-2"] = "200.00"; delete(v.bills, "A-3") })
	tick(b, night)
	awaitRestated(t, b, night, jobs.Failed)
	v.expect(t, "pay A-1", "pay A-4", "pay A-5", "pay A-6")
	card := b.Card()
	if booked(b) != "A-1 A-6" || !strings.Contains(card.JSON, "Amount was “$20.00”") || strings.Contains(card.JSON, "token was") {
		t.Errorf("booked %s; %s", booked(b), card.JSON)
	}

	// The declined bill comes up again, and the unknown one only waits.
	if run := runJob(t, b, "night", 3); len(b.Pending()) != 2 || !strings.Contains(run.Summary, "2 already through, 1 waiting in the inbox, 1 with an unknown") {
		t.Errorf("%+v", run)
	}
	if result := b.Run(rig.Password+"\n", "jobs", "forget", "night", "--row", "A-5", "--password-stdin"); !strings.Contains(result.Stderr, "may or may not") {
		t.Errorf("%+v", result)
	}
	for _, answered := range reviewOf(b, night).Answered {
		if answered.State == guard.StateUnknown {
			apiAccepts(t, b, "POST", "/api/approvals/"+answered.ID+"/outcome", rig.Args{"ended": "done"})
		}
	}
	tick(b, night, "A-2")
	rig.Eventually(t, "both are booked", func() bool { return booked(b) == "A-1 A-2 A-5 A-6" })
	v.expect(t, "pay A-1", "pay A-4", "pay A-5", "pay A-6", "pay A-2")

	awaitRestated(t, b, night, jobs.Failed)
	asOwner(t, b, "", "jobs", "forget", "night", "--row", "A-1")
	if runJob(t, b, "night", 3); len(b.Pending()) != 2 {
		t.Errorf("%d cards", len(b.Pending()))
	}
}

func TestAPermitSavesAndTheMorningDoesNotSaveAgain(t *testing.T) {
	t.Parallel()
	v := newVendor(t, map[string]string{"A-1": "10.00", "A-2": "20.00"})
	b := rig.Start(t, v.job(`browser_type: {target: "#memo", text: Checked}`, `{browser_click: {target: "#save"}, permit: 1}`, v.open(), "{"+payStep+", permit: 9}"))
	night := runJob(t, b, "night", 3)
	v.expect(t, "note A-1")
	tick(b, night)
	awaitRestated(t, b, night, jobs.Done)
	v.expect(t, "note A-1", "pay A-1", "note A-2", "pay A-2")

	var standing struct{ Grants []struct{ ID, Target string } }
	b.API("GET", "/api/grants", nil, &standing)
	for _, grant := range standing.Grants {
		if grant.Target == "#save" && strings.Contains(exportedLog(t, b), `"subject":"`+grant.ID+`"`) {
			apiAccepts(t, b, "DELETE", "/api/grants/"+grant.ID, nil)
		}
	}
	b.Kill(syscall.SIGTERM)
	b.Serve()
	v.change(func() { v.bills["A-3"] = "30.00" })
	runJob(t, b, "night", 3)
	v.expect(t, "note A-1", "pay A-1", "note A-2", "pay A-2")
}

func TestARequestAndADialogWaitForTheMorningToo(t *testing.T) {
	t.Parallel()
	v := newVendor(t, map[string]string{"A-1": "10.00"})
	b := rig.Start(t, v.job(`browser_click: {target: "#more"}`, `browser_click: {target: "#delete"}`, `browser_handle_dialog: {accept: true}`, `note_save: {text: Gone}`))
	night := runJob(t, b, "night", 3)
	defer b.Attend(rig.Always("once"))()
	awaitRestated(t, b, night, jobs.Done)
	runJob(t, b, "night", 0)
	v.expect(t, "status A-1", "delete A-1")
}

func TestAFileThatChangedOvernightAsksAgain(t *testing.T) {
	t.Parallel()
	v := newVendor(t, map[string]string{"A-1": "10.00"})
	v.Page("/bill", `<form method=post enctype=multipart/form-data action=/store/receipt><input type=file name=f><button>Submit</button></form>`)
	b := rig.Start(t, v.job(`browser_click: {target: input}`, `browser_file_upload: {paths: [receipt.csv]}`, `browser_click: {target: button}`))
	saveBeside(t, b, "receipt.csv", "as it was shown")
	night := runJob(t, b, "night", 3)
	first := b.Card()
	saveBeside(t, b, "receipt.csv", "as it is today!")
	b.Decide(first, "once")
	if second := b.Card(); len(v.Changes()) != 0 || !strings.Contains(second.JSON, "receipt.csv") || !strings.Contains(second.JSON, "replaces one") {
		t.Fatalf("%d changes, and %s", len(v.Changes()), second.JSON)
	}
	tick(b, night)
	if awaitRestated(t, b, night, jobs.Done); len(v.Changes()) != 1 || !strings.Contains(v.Changes()[0].Body, "as it is today!") {
		t.Errorf("%+v", v.Changes())
	}
}

func TestAnAttendedRunLeavesWhatNobodyAnswers(t *testing.T) {
	t.Parallel()
	v := newVendor(t, map[string]string{"A-1": "10.00", "A-2": "20.00"})
	b := rig.Start(t, v.job(payStep)+"approvals: {wait: 0s, expire: 2s}")
	run := awaitJobRun(t, b, queueJob(t, b, "night"), jobs.Skipped)
	var all struct{ Approvals []guard.Card }
	if b.API("GET", "/api/approvals", nil, &all); len(all.Approvals) != 3 || len(b.Pending()) != 2 {
		t.Fatalf("want one lapsed card, and two that wait: %+v", all)
	}
	tick(b, run)
	awaitRestated(t, b, run, jobs.Done)
	v.expect(t, "pay A-1", "pay A-2")
}

func TestAPauseWaitsThroughARestartWithNoBrowser(t *testing.T) {
	t.Parallel()
	v := newVendor(t, map[string]string{"A-1": "10.00"})
	b := rig.Start(t, fmt.Sprintf(`sites: [%[1]s]
connections: {work: {type: workspace}}
jobs:
  night: {steps: [browser_navigate: {url: "%[1]s"}, {browser_table: , as: t}, approve: "Book it?", work_write_file: {path: "${{ t.rows[0].Invoice }}.txt", content: x}]}
`, v.URL))
	awaitJobRun(t, b, queueJob(t, b, "night"), jobs.Parked)
	b.Kill(syscall.SIGKILL)
	b.Serve()
	v.Reset()
	defer b.Attend(rig.Always("once"))()
	rig.Eventually(t, "it is booked", func() bool { return booked(b) == "A-1" })
	if len(v.Hits()) != 0 {
		t.Errorf("%+v", v.Hits())
	}
}

func TestWhatANightLeftIsSettledOnAPhone(t *testing.T) {
	v := newVendor(t, map[string]string{"A-1": "10.00", "A-2": "20.00"})
	v.Handle("/store/note", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(cmp.Or(map[string]int{"A-2": http.StatusBadGateway}[r.FormValue("n")], http.StatusOK))
	}))
	open, pay := prompttest.Calls("browser_navigate", `{"url":"`+v.URL+`/bill?n=A-1"}`), prompttest.Calls("browser_click", `{"target":"#pay"}`)
	model := prompttest.Start(t, open, pay, prompttest.Says("Left."), open, pay, prompttest.Says("Paid."))
	b := rig.Start(t, v.job(`{browser_click: {target: "#save"}, permit: 5}`, bookStep)+"  triage: {prompt: Pay.}\nmodels: {m: {url: "+model.URL+", model: m}}")
	night, triage := runJob(t, b, "night", 1), runJob(t, b, "triage", 3)

	phone := inboxtest.Open(t, rig.PersonsBrowser(t), b.URL)
	phone.SignIn("/", "owner", rig.Password)
	phone.Sees("Night: 1 ready, 1 left undone")
	phone.Inspect("morning-in-doubt", night.Link())
	phone.Push("It happened")
	rig.Eventually(t, "the second row's booking asks too", func() bool { return len(b.Pending()) == 2 })
	phone.Must(phone.GetByRole("checkbox", playwright.PageGetByRoleOptions{Checked: new(true)}).Nth(1).WaitFor())
	phone.Must(phone.GetByText("Approve the ticked").Click())
	rig.Eventually(t, "both are booked", func() bool { return booked(b) == "A-1 A-2" })

	phone.Inspect("morning-undone", triage.Link())
	phone.Sees("Click “Pay”")
	phone.Push("Run again with me here")
	b.Decide(b.Card(), "once")
	rig.Eventually(t, "it is paid", func() bool { return len(v.Changes()) == 3 })
	v.expect(t, "note A-1", "note A-2", "pay A-1")
	phone.Inspect("run-job", "/runs/"+triage.Recording+"/job")
	phone.Sees("browser_click")
}
