package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"belay/connectors/email/emailtest"
	"belay/connectors/quickbooks/fake"
	"belay/e2e/rig"
)

// manageConnections runs a command of "belay connections", whose output must hold want.
func manageConnections(t *testing.T, b *rig.Belay, stdin, want string, args ...string) {
	t.Helper()
	result := b.Run(rig.Password+"\n"+stdin, slices.Concat([]string{"connections"}, args, []string{"--password-stdin"})...)
	if !strings.Contains(fmt.Sprint(result.Stdout, result.Stderr, "exit ", result.Status), want) {
		t.Fatalf("belay connections %v: got %+v, want %q", args, result, want)
	}
}

// consentByCommand connects the books from the command line. visit gets the address that the
// service sends the person to, and returns what they paste.
func consentByCommand(t *testing.T, b *rig.Belay, visit func(address string) string) {
	t.Helper()
	command := b.Command("connections", "connect", "books", "--password-stdin")
	command.Stderr = os.Stderr
	stdin, _ := command.StdinPipe()
	stdout, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	fmt.Fprintf(stdin, "%s\n%s\n", rig.Password, fake.ClientSecret)
	var last string
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if last = strings.TrimSpace(lines.Text()); strings.HasPrefix(last, "http") {
			_, _ = io.WriteString(stdin, visit(redirectOf(t, last)))
		}
	}
	if err := command.Wait(); err != nil || last != "books works." {
		t.Fatalf("it ended with %q, %v", last, err)
	}
}

func redirectOf(t *testing.T, address string) string {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.Header.Get("Location")
}

func TestConnectingQuickBooksFromTheCommandLine(t *testing.T) {
	t.Parallel()
	company := startQuickBooks(t)
	b := rig.Start(t, "connections:\n  books: "+company.Settings())
	agent := b.Agent()
	agent.Expect("not connected", "books_vendors", nil)

	consentByCommand(t, b, func(address string) string { return address + "\n" })
	agent.Expect("Larch Paper", "books_vendors", nil)
	manageConnections(t, b, "", "Disconnected books", "disconnect", "books")
	if agent.Expect("not connected", "books_vendors", nil); company.Connected() {
		t.Error("disconnecting did not revoke")
	}

	consentByCommand(t, b, func(address string) string {
		if !strings.Contains(redirectOf(t, strings.Replace(address, "state=", "state=x", 1)), "stale") || redirectOf(t, address) != b.URL+"/connections/books" {
			t.Error("only the callback with the right state should count")
		}
		return ""
	})
	manageConnections(t, b, "", "revoked", "show", "books")
	manageConnections(t, b, "", "exit 2", "mark", "books", "pay_bill", "read")
	manageConnections(t, b, "", "use books", "check", "book")

	_ = filepath.WalkDir(b.Home, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path)
		for _, secret := range []string{fake.ClientSecret, "RT1-", "AT1-"} {
			if bytes.Contains(content, []byte(secret)) {
				t.Errorf("%s holds %s", path, secret)
			}
		}
		return nil
	})
}

func TestAnotherRoomsConnectionIsRefusedAndADeletionIsRecorded(t *testing.T) {
	t.Parallel()
	b := rig.Start(t, "policy: autonomous\nconnections: {work: workspace}\nrooms: {bare: {connections: []}}")
	b.Agent("--room", "bare").Expect("^Refused: this run may not use", "work_write_file", rig.Args{"path": "a.txt", "content": "x"})
	agent := b.Agent()
	agent.Expect("^Error: a.txt: no such file", "work_read_file", rig.Args{"path": "a.txt"})
	agent.Expect("^Wrote", "work_write_file", rig.Args{"path": "b.txt", "content": "x"})
	agent.Expect("^Deleted", "work_delete_files", rig.Args{"paths": []string{"b.txt"}})
	folder := filepath.Join(t.TempDir(), "export")
	b.Run("", "audit", "export", folder)
	log, _ := os.ReadFile(filepath.Join(folder, "audit.jsonl"))
	for _, entry := range []string{`"action.refused".*"room":"bare"`, `"work_delete_files".*"paths":\["b.txt"\]`} {
		if !regexp.MustCompile(entry).Match(log) {
			t.Errorf("the log lacks %s:\n%s", entry, log)
		}
	}
}

func TestASkippedExpenseIsEditedAndApprovedAfterARestart(t *testing.T) {
	t.Parallel()
	company := startQuickBooks(t)
	b := rig.Start(t, "connections:\n  books: "+company.Settings())
	connectBooks(t, b, company)
	if err := os.WriteFile(filepath.Join(b.Workspace, "taxi.pdf"), []byte("%PDF-1.4"), 0o600); err != nil {
		t.Fatal(err)
	}
	b.Agent("--unattended", "deny").Expect("^Skipped", "books_import_expense", rig.Args{
		"vendor": "Larch Paper", "amount": "18.40", "date": "2026-03-04", "paid_from": "Checking", "category": "Travel", "receipt": "taxi.pdf",
	})
	b.Kill(syscall.SIGKILL)
	b.Serve()

	card := b.Card()
	press := func(amount string) int {
		decision := rig.Args{"choice": "once", "digest": card.Digest, "edits": rig.Args{"amount": amount, "category": "Utilities"}}
		return b.API(http.MethodPost, "/api/approvals/"+card.ID+"/decision", decision, nil)
	}
	if ambiguous, plain := press("1,840"), press("1,840.00"); ambiguous != http.StatusUnprocessableEntity || plain != http.StatusOK {
		t.Fatalf("the presses gave status %d and %d", ambiguous, plain)
	}
	rig.Eventually(t, "the receipt arrives", func() bool { return len(company.Records("Attachable")) == 1 })
	if all := company.Records("Purchase"); len(all) != 1 || all[0].Text("TotalAmt") != "1840" ||
		all[0].Text("Line.AccountBasedExpenseLineDetail.AccountRef.name") != "Utilities" {
		t.Errorf("the books have %v", all)
	}
}

func filesystemServer(t testing.TB, dir string) string {
	return fmt.Sprintf("{type: mcp, command: [node, %q, %q]}", rig.NodeModule(t, "@modelcontextprotocol/server-filesystem/dist/index.js"), dir)
}

func TestMailAndAnMCPServerFromTheCommandLine(t *testing.T) {
	t.Parallel()
	mail := emailtest.Start(t)
	b := rig.Start(t, fmt.Sprintf("connections:\n  mail: %s\n  files: %s", mail.Settings(), filesystemServer(t, t.TempDir())))
	manageConnections(t, b, "a wrong password\n", "refused the sign-in", "connect", "mail")
	manageConnections(t, b, emailtest.Password+"\n", "mail works.", "connect", "mail")

	agent := b.Agent("--unattended", "deny")
	reply := agent.Expect("^Refused.*was not sent", "mail_send", rig.Args{"to": "a@vendor.example", "subject": "March", "text": "Hello"})
	_, id, _ := strings.Cut(reply.Text, "kept as ")
	id = strings.Fields(id)[0]
	manageConnections(t, b, "", "To: a@vendor.example", "drafts", "mail")
	card := b.Card()
	manageConnections(t, b, "", "Sent.", "send", "mail", id)
	manageConnections(t, b, "", "no draft", "send", "mail", id)
	if status := b.Decide(card, "once"); status != http.StatusConflict || len(mail.Sent()) != 1 {
		t.Errorf("its card then gave status %d, and %d messages were sent", status, len(mail.Sent()))
	}

	agent.Expect("^Skipped", "files_list_allowed_directories", nil)
	manageConnections(t, b, "", "there is no mark", "mark", "files", "list_allowed_directories", "harmless")
	manageConnections(t, b, "", "Marked", "mark", "files", "list_allowed_directories", "read")
	agent.Expect("Allowed directories", "files_list_allowed_directories", nil)
}

// BenchmarkConnectorRead compares a read by an agent over "belay mcp" with the same request made
// directly, to a service that answers in 10 ms. It reports the ratio of the medians.
func BenchmarkConnectorRead(b *testing.B) {
	company := startQuickBooks(b)
	belay := rig.Start(b, "connections:\n  books: "+company.Settings())
	connectBooks(b, belay, company)
	direct, agent := directReader(b, company), belay.Agent()
	agent.Expect("Office Supplies", "books_accounts", nil)
	company.SetLatency(10 * time.Millisecond)
	for _, rows := range []int{5, 100} {
		for i := len(company.Records("Account")); i < rows; i++ {
			company.Add("Account", fmt.Sprintf(`{"Name": "Account %d", "AccountType": "Expense"}`, i))
		}
		b.Run(fmt.Sprint(rows, "rows"), func(b *testing.B) {
			var took [2][]time.Duration
			through := func() {
				if reply := agent.Call("books_accounts", nil); reply.IsError {
					b.Fatal(reply.Text)
				}
			}
			for b.Loop() {
				for i, read := range []func(){direct, through} {
					start := time.Now()
					read()
					took[i] = append(took[i], time.Since(start))
				}
			}
			median := func(all []time.Duration) float64 { return float64(slices.Sorted(slices.Values(all))[len(all)/2]) }
			b.ReportMetric(median(took[1])/median(took[0]), "x-direct")
		})
	}
}

func directReader(t testing.TB, company *fake.Server) func() {
	do := func(request *http.Request, into any) {
		request.Header.Set("Accept", "application/json")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if err := json.NewDecoder(response.Body).Decode(into); err != nil || response.StatusCode != http.StatusOK {
			t.Fatal(response.Status, err)
		}
	}
	var tokens map[string]any
	grant := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {company.Secrets()["refresh_token"]}}
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, company.URL+"/oauth2/v1/tokens/bearer", strings.NewReader(grant.Encode()))
	request.SetBasicAuth(fake.ClientID, fake.ClientSecret)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	do(request, &tokens)
	return func() {
		address := company.URL + "/v3/company/" + fake.Realm + "/query?minorversion=75&query=SELECT+*+FROM+Account+ORDERBY+MetaData.CreateTime"
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
		request.Header.Set("Authorization", fmt.Sprint("Bearer ", tokens["access_token"]))
		do(request, new(any))
	}
}
