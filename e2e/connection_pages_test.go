package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mxschmitt/playwright-go"

	"belay/connectors/email/emailtest"
	"belay/connectors/oauthtest"
	"belay/connectors/quickbooks/fake"
	"belay/e2e/rig"
	"belay/inbox/inboxtest"
)

func TestConnectionsInTheInbox(t *testing.T) {
	company, mail := startQuickBooks(t), emailtest.Start(t)
	b := rig.Init(t, "")
	books := callingBack(b, "books", company.Settings())
	b.Accept(fmt.Sprintf("approvals: {wait: 10ms}\nconnections:%s\n  mail: %s\n  files: %s", books, mail.Settings(), filesystemServer(t, t.TempDir())))
	b.Serve()
	agent, person := b.Agent(), inboxtest.Open(t, rig.PersonsBrowser(t), b.URL)

	person.SignIn("/connections/books", "owner", rig.Password)
	person.Enter("Client secret", fake.ClientSecret)
	person.Push("Save")
	person.Sees("redirect addresses")
	person.Inspect("connection-new", "/connections/books")
	person.Push("Connect at Intuit")
	person.Push("Check now")
	person.Sees("It works")

	person.Must(os.WriteFile(filepath.Join(b.Workspace, "taxi.pdf"), []byte("%PDF-1.4"), 0o600))
	company.Add("Bill", `{"VendorRef": {"value": "8"}, "TxnDate": "2026-03-02", "Line": [{"Amount": 18.4, "AccountBasedExpenseLineDetail": {"AccountRef": {"value": "71"}}}]}`)
	agent.Expect("^Held", "books_import_expense", rig.Args{
		"vendor": "8", "amount": "$18.40", "date": "2026-03-04", "paid_from": "11", "category": "72", "receipt": "taxi.pdf",
	})
	person.Inspect("card-expense", "/approvals/"+b.Card().ID)
	person.Sees("Likely duplicate: bill 201")
	person.Push("Record expense")
	rig.Eventually(t, "the expense and its receipt arrive", func() bool { return len(company.Records("Attachable")) == 1 })

	person.Visit("/connections/books")
	person.Sees("books_import_expense")
	person.Push("Disconnect")
	person.Confirm()
	if person.Sees("Disconnected by owner"); company.Connected() {
		t.Error("disconnecting did not revoke")
	}

	person.Visit("/connections/mail")
	person.Enter("Password", emailtest.Password)
	person.Push("Save")
	person.Sees("Connected by owner")
	agent.Expect("^Kept", "mail_save_draft", rig.Args{"to": "a@vendor.example", "bcc": "b@vendor.example", "subject": "March", "text": "Hello,\n\n<b>it</b> is paid."})
	person.Inspect("connection-mail", "/connections/mail")
	person.Sees("<b>it</b> is paid.")
	person.Push("Send")
	rig.Eventually(t, "the draft is sent", func() bool { return len(mail.Sent()) == 1 })

	person.Visit("/connections/files")
	_, err := person.GetByLabel("Mark of list_allowed_directories").SelectOption(playwright.SelectOptionValues{Values: &[]string{"read"}})
	person.Must(err)
	person.Push("Save the mark of list_allowed_directories")
	person.Sees("No approval")
	agent.Expect("Allowed directories", "files_list_allowed_directories", nil)
	person.Inspect("connection-mcp", "/connections/files")
	person.Inspect("connections", "/connections")
}

// callingBack makes an entry's consent come back by number: the person's browser resolves no name, not even localhost.
func callingBack(b *rig.Belay, name, settings string) string {
	return fmt.Sprintf("\n  %s: %s, redirect_url: \"%s/connections/%[1]s/callback\"}", name, strings.TrimSuffix(settings, "}"), b.URL)
}

func TestAWrongSecretIsNeverConnected(t *testing.T) {
	company, mail := startQuickBooks(t), emailtest.Start(t)
	b := rig.Start(t, fmt.Sprintf("approvals: {wait: 10ms}\nconnections:\n  books: %s\n  mail: %s\n  work: workspace\nrooms: {desk: {}}", company.Settings(), mail.Settings()))
	connectBooks(t, b, company)
	agent, person := b.Agent(), atPhoneWidth(t, b, "owner", rig.Password)
	person.Visit("/connections/mail")
	save := func(label, secret, want string) {
		t.Helper()
		person.Enter(label, secret)
		person.Push("Save")
		person.Sees(want)
	}
	save("Password", "mistyped", "refused the sign-in")
	person.Sees("Not connected")
	save("Password", emailtest.Password, "Last worked")
	save("Password", "mistyped", "the earlier one is kept")
	agent.Expect("INBOX", "mail_folders", nil)

	person.Visit("/connections/books")
	save("Client secret", "mistyped", "the earlier one is kept")
	company.Advance(2 * time.Hour)
	agent.Expect("Larch Paper", "books_vendors", nil)

	company.Inject(fake.Mishap{Route: "GET companyinfo", Reply: fake.Fault(400, fake.Plain, "6190", "Invalid Company Status")})
	person.Push("Check now")
	person.Sees("Failing")
	person.Sees("Last tried")
	person.Inspect("connection-failing", "/connections/books")
	person.Sees("subscription has lapsed")
	person.Inspect("connections-failing", "/connections")
	person.Visit("/connections/books")
	person.Push("Check now")
	person.Sees("Last worked")
	person.Lacks("Failing")

	agent.Expect("^Held", "books_create_vendor", rig.Args{"name": "Fir Ink"})
	card := b.Card()
	person.Push("Disconnect")
	person.Confirm()
	person.Sees("Disconnected by owner")
	person.Visit("/approvals/" + card.ID)
	person.Sees("disconnected books")

	b.Agent("--room", "desk").Expect("^Held", "work_write_file", rig.Args{"path": "a.txt", "content": "x"})
	card = b.Card()
	apiAccepts(t, b, "POST", "/api/approvals/"+card.ID+"/decision", rig.Args{"choice": "always", "digest": card.Digest})
	person.Visit("/tools?room=desk")
	person.Sees("but replacing a file still asks")
}

func TestAConsentThatEndsLeadsToItsConnection(t *testing.T) {
	company, authority := startQuickBooks(t), oauthtest.Start(t, emailtest.Address)
	mail := emailtest.StartWithOAuth(t, authority, "xoauth2")
	b := rig.Init(t, "")
	b.Accept("connections:" + callingBack(b, "books", company.Settings()) + callingBack(b, "mail", mail.Settings(emailtest.OAuthKeys("microsoft", authority))))
	b.Serve()
	agent, person := b.Agent(), atPhoneWidth(t, b, "owner", rig.Password)
	person.Visit("/connections/books")
	person.Enter("Client secret", fake.ClientSecret)
	person.Push("Save")
	company.Set(fake.Switches{PersonCancels: true})
	person.Push("Connect at Intuit")
	person.Sees("Nothing was connected")
	person.Inspect("connection-cancelled", "/connections/books")
	person.Sees("Consent was not given at Intuit")
	company.Set(fake.Switches{})
	person.Push("Connect at Intuit")
	person.Sees("Last worked")
	person.Lacks("Nothing was connected")
	person.Visit("/connections/books/callback?state=used&code=used")
	person.Sees("That consent changed nothing")

	company.RevokeAll()
	agent.Expect("needs new consent", "books_vendors", nil)
	person.Inspect("connection-revoked", "/connections/books")
	person.Sees("Connect it again below, or disconnect it")
	person.Push("Disconnect")
	person.Confirm()
	person.Sees("Not connected")

	person.Inspect("connection-mail-oauth", "/connections/mail")
	person.Enter("Client secret, if the app has one", oauthtest.ClientSecret)
	person.Push("Save")
	person.Sees("Updated by owner")
	person.Push("Connect at Microsoft")
	person.Sees("Last worked")
	agent.Expect("INBOX", "mail_folders", nil)
}
