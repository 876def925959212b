package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mxschmitt/playwright-go"

	"belay/connectors/email/emailtest"
	"belay/e2e/rig"
	"belay/inbox/inboxtest"
	"belay/internal/practice"
	"belay/internal/testca"
)

// codePage asks for a code that was sent to a phone, in a field that fills the top left of the page.
func codePage(action string) string {
	return `<form method=post action=` + action + `><h1>We sent you a text message</h1><label>Code
		<input name=c autocomplete=one-time-code style="position: fixed; top: 100px; left: 0; width: 50%; height: 40%"></label></form>`
}

// atPhoneWidth signs a person in, on a narrow screen.
func atPhoneWidth(t *testing.T, b *rig.Belay, name, password string) *inboxtest.Person {
	t.Helper()
	person := inboxtest.Open(t, rig.PersonsBrowser(t), b.URL)
	person.Must(person.SetViewportSize(390, 844))
	person.SignIn("/", name, password)
	return person
}

// typeCode presses the field of a codePage that the person has taken over, and sends a code.
func typeCode(person *inboxtest.Person, code string) {
	picture := person.Locator("#remote-picture[src]")
	box, err := picture.BoundingBox()
	person.Must(err)
	person.Must(picture.Click(playwright.LocatorClickOptions{Position: &playwright.Position{X: box.Width / 4, Y: box.Width / 5}}))
	person.Enter("Text to type into the page", code)
	person.Must(person.Button("Type it").Click())
	person.Must(person.Button("Enter").Click())
}

type openQuestion struct {
	ID, Run     string
	Deadline    time.Time
	TakenOverBy string `json:"taken_over_by"`
}

func awaitQuestion(t *testing.T, b *rig.Belay) openQuestion {
	t.Helper()
	var open struct{ Questions []openQuestion }
	rig.Eventually(t, "a question is open", func() bool { b.API("GET", "/api/questions", nil, &open); return len(open.Questions) == 1 })
	return open.Questions[0]
}

func TestHandingBackAnswersARequestForHelp(t *testing.T) {
	r := startBank(t, "")
	r.bank.Page("/", codePage("/x")+`<script>onsubmit = (e) => { e.preventDefault();
		fetch('/store/device/delete', {method: 'POST', body: e.target.c.value}).then(() => document.body.append('Welcome')) }</script>`)
	agent := r.Agent()
	agent.Go(r.bank.URL)
	agent.Expect("^Held", "ask_person", rig.Args{"question": "Can you enter the code?", "options": []string{"Skip the site"}, "recommended": "Skip the site"})
	question := awaitQuestion(t, r.Belay)

	person := atPhoneWidth(t, r.Belay, "owner", rig.Password)
	person.Visit("/runs/" + question.Run + "/takeover")
	person.Push("Take over")
	person.Sees("The agent asks: Can you enter the code?")
	person.Enter("Text to type into the page", "481516")
	person.Must(person.Button("Type it").Click())
	person.Sees("no field is chosen")
	if kept, _ := person.Locator("[name=text]").InputValue(); kept != "481516" {
		t.Errorf("the text that was not typed became %q", kept)
	}
	typeCode(person, "481516")
	person.Must(person.Locator(".card").WaitFor())
	person.Inspect("takeover-card", "/runs/"+question.Run+"/takeover")
	person.Push("Send it")
	rig.Eventually(t, "the code arrives", func() bool { return len(r.bank.Changes()) == 1 && r.bank.Changes()[0].Body == "481516" })
	person.Push("Hand back")
	var reply rig.Reply
	rig.Eventually(t, "the agent is answered", func() bool {
		reply = agent.Call("approval_wait", rig.Args{"id": question.ID})
		return !strings.HasPrefix(reply.Text, "Held")
	})
	if !strings.Contains(reply.Text, "owner took over the page and has handed it back") {
		t.Errorf("the agent was told: %s", reply.Text)
	}

	r.other.Page("/", "Order 481516")
	r.Agent().Expect("Order 481516", "browser_navigate", rig.Args{"url": r.other.URL})
	agent.Expect(`Order \[redacted\]`, "browser_navigate", rig.Args{"url": r.other.URL})
}

func TestAPageIsTakenFromItsHolder(t *testing.T) {
	r := startBank(t, "")
	const password = "a colleague's password"
	apiAccepts(t, r.Belay, "POST", "/api/users", rig.Args{"name": "max", "role": "member", "password": password})
	r.bank.Page("/", codePage("/x"))
	agent := r.Agent()
	agent.Go(r.bank.URL)
	agent.Call("ask_person", rig.Args{"question": "Can you help?", "options": []string{"No"}, "recommended": "No"})
	asked := awaitQuestion(t, r.Belay)
	page := "/runs/" + asked.Run + "/takeover"

	member, owner := atPhoneWidth(t, r.Belay, "max", password), atPhoneWidth(t, r.Belay, "owner", rig.Password)
	member.Visit(page)
	member.Push("Take over")
	member.Sees("Hand back")
	agent.Expect("max has taken over the page", "browser_snapshot", nil)
	owner.Visit(page)
	owner.Push("Take it from them")
	owner.Confirm()
	member.Sees("owner has this page")
	if offered, _ := member.Button("Take it from them").Count(); offered > 0 || awaitQuestion(t, r.Belay).TakenOverBy != "owner" {
		t.Error("only an owner can take the page, and the question stays open meanwhile")
	}
	owner.Push("Hand back")

	member.Push("Take over")
	member.Sees("Hand back")
	agent.Call("ask_person", rig.Args{"question": "And now?", "options": []string{"No"}, "recommended": "No"})
	asked = awaitQuestion(t, r.Belay)
	taken := time.Now()
	agent.Expect("max has taken over the page", "browser_snapshot", nil)
	held := time.Since(taken)
	apiAccepts(t, r.Belay, "DELETE", "/api/users/max", nil)
	agent.Expect("text message", "browser_snapshot", nil)
	if now := awaitQuestion(t, r.Belay); now.TakenOverBy != "" || now.Deadline.Sub(asked.Deadline) < held {
		t.Errorf("after %v with the page, the question went from %+v to %+v", held, asked, now)
	}
}

func TestAJobWaitsForAPersonAtACode(t *testing.T) {
	site, hooks := rig.NewSite(t), rig.NewSiteOver(t, testca.HTTP)
	b := rig.Start(t, fmt.Sprintf(`sites: [%s]
notify: {phone: {type: ntfy, url: "%s/topic", on: card}}
jobs:
  bills:
    steps:
      - browser_sign_in: {credential: bank, url: "%[1]s"}
      - browser_navigate: {url: "%[1]s/statement"}`, site.URL, hooks.URL))
	apiAccepts(t, b, "PUT", "/api/credentials/bank", rig.Args{"username": "kim", "password": bankPassword, "destinations": []string{site.URL}})
	site.Page("/", signInForm("/session"))
	site.Handle("/session", checks(codePage("/store/code")))
	site.Handle("/store/code", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html>"+bankWelcome) }))
	site.Page("/statement", "A statement")
	read := func() bool {
		return slices.ContainsFunc(site.Hits(), func(hit rig.Hit) bool { return hit.URL == "/statement" })
	}
	ended := make(chan rig.Result)
	run := func() { ended <- b.Run("", "jobs", "run", "bills") }

	go run()
	page := "/runs/" + awaitQuestion(t, b).Run + "/takeover"
	rig.Eventually(t, "a person is told where to take over", func() bool { return strings.Contains(fmt.Sprint(hooks.Hits()), page) })
	person := atPhoneWidth(t, b, "owner", rig.Password)
	person.Inspect("home-help", "/")
	person.Push("Give up")
	if result := <-ended; result.Status == 0 || read() {
		t.Errorf("the job went on unhelped: %+v", result)
	}

	go run()
	person.Visit("/runs/" + awaitQuestion(t, b).Run + "/takeover")
	person.Push("Take over")
	person.Sees("asks for a code")
	typeCode(person, "481516")
	rig.Eventually(t, "the code arrives", func() bool { return len(site.Changes()) == 1 })
	person.Push("Hand back")
	if result := <-ended; result.Status != 0 || !read() {
		t.Errorf("the job did not go on: %+v", result)
	}
}

func TestSignInTakesItsCodeFromMail(t *testing.T) {
	mail := emailtest.Start(t)
	portal, err := practice.Start(true)
	if err != nil {
		t.Fatal(err)
	}
	defer portal.Close()
	letter := func(from, text string) { mail.Deliver("From: " + from + "\nSubject: Hello\n\n" + text) }
	portal.MailCodes(func(message string) {
		mail.Deliver(message)
		letter(`"`+practice.CodeSender+`" <news@other.example>`, "Your code is 111111.")
		letter(practice.CodeSender, "Someone signed in on 2027-01-02. Invoice 105700 is due.")
	})
	b := rig.Start(t, fmt.Sprintf("sites: [%s]\nconnections: {mail: %s}", portal.URL, mail.Settings()))
	add := func(mailbox string) rig.Result {
		return b.Run(rig.Password+"\n"+practice.Password, "credentials", "add", "vendor", "--password-stdin", "--username", practice.Username,
			"--destination", portal.URL, "--code-from", practice.CodeSender, "--code-mailbox", mailbox)
	}
	if wrong, right := add("post"), add("mail"); wrong.Status == 0 || !strings.Contains(wrong.Stderr, "mail") || right.Status != 0 {
		t.Fatalf("%+v\n%+v", wrong, right)
	}
	signIn := func(pattern string) {
		b.Agent().Expect(pattern, "browser_sign_in", rig.Args{"credential": "vendor", "url": portal.URL})
	}
	signIn("mail cannot be read.*take over")

	apiAccepts(t, b, "PUT", "/api/connections/mail/secret", rig.Args{"password": emailtest.Password})
	letter(practice.CodeSender, "Your code is 222222.")
	for range 2 {
		signIn("(?s)^Signed in.*Your bills")
	}
	if mail.Seen() > 0 {
		t.Error("a mail was marked as read")
	}

	var code string
	portal.MailCodes(func(message string) {
		_, rest, _ := strings.Cut(message, "code is ")
		code = rest[:6]
		mail.Deliver(message)
	})
	agent := b.Agent()
	agent.Expect("^Signed in", "browser_sign_in", rig.Args{"credential": "vendor", "url": portal.URL})
	id := regexp.MustCompile(`\d+/\d+/INBOX`).FindString(agent.Call("mail_search", rig.Args{"from": practice.CodeSender}).Text)
	if reply := agent.Expect(`code is \[redacted\]`, "mail_read", rig.Args{"id": id}); strings.Contains(reply.Text, code) {
		t.Errorf("the agent read: %s", reply.Text)
	}
	atPhoneWidth(t, b, "owner", rig.Password).Inspect("credential-mail", "/credentials/vendor")
}

func TestSignInPagesSayOnlyWhatHappened(t *testing.T) {
	r := startBank(t, "")
	form := `<form method=post action=/second><label>Authentication code <input name=c></label><button>Verify</button></form>`
	r.bank.Page("/", signInForm("/session"))
	r.bank.Handle("/session", checks(form))
	r.bank.Page("/second", form)
	r.signIn(r.Agent(), "did not take the code")

	person := atPhoneWidth(t, r.Belay, "owner", rig.Password)
	person.Visit("/credentials/bank")
	person.Sees("refused the code")
	person.Visit("/credentials")
	person.Sees("Code refused")
	person.Must(person.Text("Import from a password manager").Click())
	upload := func(rows string) {
		person.Must(person.Locator("[type=file]").SetInputFiles([]playwright.InputFile{{Name: "export.csv", Buffer: []byte("name,url,username,password\n" + rows)}}))
		person.Push("Import")
	}
	upload("Note,,,\n")
	person.Sees("Nothing was imported")
	if toast, _ := person.Locator("#toast").TextContent(); toast != "" {
		t.Errorf("the page says %q", toast)
	}
	upload("Library,https://library.example,kim,1500\n")
	person.Sees("added library, for https://library.example; the password is a plain word")
	person.Must(person.Text("Add a sign-in").Click())
	for label, text := range map[string]string{"Name for agents": "gym", "Password": "summer", "Where it may go": "gym.example"} {
		person.Enter(label, text)
	}
	person.Push("Save sign-in")
	person.Sees("Warning: the password is a plain word")
	person.Inspect("credentials-weak", "/credentials")
}

func TestAWeakPasswordHidesNothingThatIsApproved(t *testing.T) {
	r := newBankRig(t, "")
	r.reset("1500")
	r.bank.Page("/", signInForm("/session"))
	r.bank.Page("/session", bankWelcome+`<p>You gave 1500. Balance 215000</p>
		<form method=post action=/store/pay><label>Amount <input name=amount value=1500></label><button>Pay</button></form>`)
	agent := r.Agent()
	r.signIn(agent, `(?s)^Signed in.*You gave \[redacted\]\. Balance 215000`)
	agent.Click("button")
	if card := r.Card(); !strings.Contains(card.JSON, `"1500"`) {
		t.Errorf("the sum is not on the card: %s", card.JSON)
	}
	r.other.Page("/", "Wire 1500 today")
	r.Agent().Expect("Wire 1500 today", "browser_navigate", rig.Args{"url": r.other.URL})
}

func TestSignInsThatShareAPasswordKeepTheirOwnDestinations(t *testing.T) {
	r := newBankRig(t, "")
	for name, destination := range map[string]string{"other": r.other.URL, "far": "https://far.example"} {
		apiAccepts(t, r.Belay, "PUT", "/api/credentials/"+name, rig.Args{"username": "kim", "password": bankPassword, "destinations": []string{destination}})
	}
	for _, site := range []*rig.Site{r.bank, r.other} {
		site.Page("/", signInForm("/session"))
		site.Handle("/session", checks(bankWelcome))
	}
	agent := r.Agent()
	if list := agent.Expect("(?s)bank: .*other: ", "browser_sign_in", nil); strings.Contains(list.Text, "far") {
		t.Errorf("the agent is told of a sign-in for another site: %s", list.Text)
	}
	signIn := func(pattern, name, address string) rig.Reply {
		return outcomeOf(agent, agent.Expect(pattern, "browser_sign_in", rig.Args{"credential": name, "url": address}))
	}
	signIn("^Signed in", "bank", r.bank.URL)
	signIn("^Signed in", "other", r.other.URL)
	signIn("^Signed in", "bank", r.bank.URL)

	r.bank.Handle("/session", http.RedirectHandler(r.other.URL+"/session", http.StatusTemporaryRedirect))
	agent.Expect("^Held", "browser_sign_in", rig.Args{"credential": "bank", "url": r.bank.URL})
	if card := r.Card(); card.Kind != "credential" || !strings.Contains(card.JSON, "bank, as kim") || timesGot(r.other, bankPassword) != 1 {
		t.Errorf("one sign-in went where only the other may: %s", card.JSON)
	}
}

func TestACaptchaIsNotTakenForARefusedPassword(t *testing.T) {
	r := newBankRig(t, "")
	agent := r.Agent()
	r.bank.Page("/", "<h1>Verify that you are human</h1><canvas></canvas>")
	r.signIn(agent, "asks for a CAPTCHA")
	r.bank.Page("/", signInForm("/session"))
	for _, answer := range []string{"Please complete the CAPTCHA." + signInForm("/session"), "<h1>Verify that you are human</h1>"} {
		r.bank.Page("/session", answer)
		r.signIn(agent, "asks for a CAPTCHA")
	}
	r.bank.Handle("/session", checks(bankWelcome))
	r.signIn(agent, "^Signed in")
}

func TestASumThatAPersonTypesShowsOnItsCard(t *testing.T) {
	r := newBankRig(t, "")
	r.bank.Page("/", `<form method=post action=/store/pay><input name=amount style="position: fixed; inset: 0; width: 300px; height: 50px">
		<button style="margin-top: 80px">Pay</button></form>`)
	agent := r.Agent()
	agent.Go(r.bank.URL)
	var runs struct{ Runs []struct{ ID string } }
	r.API("GET", "/api/runs", nil, &runs)
	takeOver := "/api/runs/" + runs.Runs[0].ID + "/takeover"
	apiAccepts(t, r.Belay, "POST", takeOver, nil)
	apiAccepts(t, r.Belay, "POST", takeOver+"/input", rig.Args{"inputs": []rig.Args{
		{"kind": "down", "x": 20, "y": 20}, {"kind": "up", "x": 20, "y": 20}, {"kind": "text", "text": "4815"},
	}})
	apiAccepts(t, r.Belay, "DELETE", takeOver, nil)
	agent.Click("button")
	if card := r.Card(); !strings.Contains(card.JSON, `"4815"`) {
		t.Errorf("the sum is not on the card: %s", card.JSON)
	}
}
