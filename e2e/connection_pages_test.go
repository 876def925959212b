package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mxschmitt/playwright-go"

	"belay/connectors/email/emailtest"
	"belay/connectors/quickbooks/fake"
	"belay/e2e/rig"
	"belay/inbox/inboxtest"
)

func TestConnectionsInTheInbox(t *testing.T) {
	company, mail := startQuickBooks(t), emailtest.Start(t)
	b := rig.Init(t, "")
	// The person's browser resolves no name, not even localhost.
	books := fmt.Sprintf(`%s, redirect_url: "%s/connections/books/callback"}`, strings.TrimSuffix(company.Settings(), "}"), b.URL)
	b.Accept(fmt.Sprintf("approvals: {wait: 10ms}\nconnections:\n  books: %s\n  mail: %s\n  files: %s", books, mail.Settings(), filesystemServer(t, t.TempDir())))
	b.Serve()
	agent, person := b.Agent(), inboxtest.Open(t, rig.PersonsBrowser(t), b.URL)

	person.SignIn("/connections/books", "owner", rig.Password)
	person.Enter("Client secret", fake.ClientSecret)
	person.Push("Save")
	person.Sees("redirect addresses")
	person.Inspect("connection-new", "/connections/books")
	person.Push("Connect to QuickBooks Online")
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
