package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"belay/connectors/quickbooks/fake"
	"belay/e2e/rig"
	"belay/guard"
)

func startQuickBooks(t testing.TB) *fake.Server {
	t.Helper()
	company, err := fake.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(company.Close)
	return company
}

func connectBooks(t testing.TB, b *rig.Belay, company *fake.Server) {
	t.Helper()
	if status := b.API(http.MethodPut, "/api/connections/books/secret", company.Secrets(), nil); status != http.StatusOK {
		t.Fatalf("saving the secrets gave status %d", status)
	}
}

// paymentStep is a moment in a payment at which the daemon is killed.
type paymentStep struct {
	name   string
	before []fake.Mishap // lead up to it
	at     *fake.Mishap  // the request during which it dies; nil for no request
	paid   int
	state  guard.State // of its card, in the end
	result string
}

func TestKillingTheDaemonAtEachStepOfAPayment(t *testing.T) {
	t.Parallel()
	const post = "POST billpayment"
	company := startQuickBooks(t)
	company.Set(fake.Switches{ForgetsRequestIDs: true, OldRefreshTokenLives: true}) // any resend would pay twice
	b := rig.Start(t, "approvals: {wait: 10ms}\nconnections:\n  books: "+company.Settings())
	connectBooks(t, b, company)

	lost := fake.Mishap{Route: post, Committed: true, Reply: fake.Disconnect}
	expired := fake.Mishap{Route: post, Reply: fake.Fault(http.StatusUnauthorized, fake.LowerCase, "3200", "AuthenticationFailed")}
	for _, step := range []paymentStep{
		{name: "while the card waits", state: guard.StateWithdrawn},
		{name: "in the check at the press", at: &fake.Mishap{Route: "GET bill"}, state: guard.StateWithdrawn},
		{name: "in the check before sending", at: &fake.Mishap{Route: "GET bill", After: 1}, state: guard.StateFailed, result: "was not sent"},
		{name: "while the token rotates", before: []fake.Mishap{expired}, at: &fake.Mishap{Route: "POST token", Committed: true}, state: guard.StateUnknown, result: "has not found it"},
		{name: "before the request arrives", at: &fake.Mishap{Route: post}, state: guard.StateUnknown, result: "has not found it"},
		{name: "before the reply", at: &fake.Mishap{Route: post, Committed: true}, paid: 1, state: guard.StateDone, result: "Created payment"},
		// Each check makes one query, for the accounts.
		{name: "while a lost reply is looked up", before: []fake.Mishap{lost}, at: &fake.Mishap{Route: "GET query", After: 2}, paid: 1, state: guard.StateDone, result: "Created payment"},
		{name: "when it is done", paid: 1, state: guard.StateDone, result: "Created payment"},
	} {
		t.Log("killed", step.name)
		step.try(t, b, company)
	}

	dir := filepath.Join(t.TempDir(), "audit")
	if exported, verified := b.Run("", "audit", "export", dir), b.Run("", "audit", "verify", dir); exported.Status != 0 || verified.Status != 0 {
		t.Fatalf("the chain does not verify: %s%s", exported.Stderr, verified.Stderr)
	}
	chain, _ := os.ReadFile(filepath.Join(dir, "audit.jsonl"))
	for _, payment := range company.Records("BillPayment") {
		var card string
		_, _ = fmt.Sscanf(payment.Text("PrivateNote"), "[belay %s", &card)
		if card = strings.TrimSuffix(card, "-1]"); card == "" || !strings.Contains(string(chain), card) {
			t.Errorf("payment %s has no entry in the audit log: %q", payment.Text("Id"), card)
		}
	}
}

func (step paymentStep) try(t *testing.T, b *rig.Belay, company *fake.Server) {
	t.Helper()
	bill := company.Add("Bill", `{"VendorRef": {"value": "8"}, "Line": [{"Amount": 100, "AccountBasedExpenseLineDetail": {"AccountRef": {"value": "71"}}}]}`)
	earlier := len(company.Records("BillPayment"))
	// Part of the bill, so that its balance would not stop a second payment.
	b.Agent().Expect("^Held", "books_pay_bill", rig.Args{"bill": bill, "amount": "40.17", "paid_from": "Checking", "date": "2026-03-05"})
	card := b.Card()
	var now guard.Card
	awaitEnd := func() {
		rig.Eventually(t, fmt.Sprintf("killed %s, its card is %s", step.name, step.state), func() bool {
			b.API(http.MethodGet, "/api/approvals/"+card.ID, nil, &now)
			return now.State == step.state && strings.Contains(now.Result, step.result)
		})
	}

	pid, dead := b.PID(), make(chan struct{})
	if step.at != nil {
		step.at.Reply = func(w http.ResponseWriter, r *http.Request) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
			close(dead)
			fake.Hang(w, r)
		}
		company.Inject(append(step.before, *step.at)...)
		b.Decide(card, "once")
		rig.Eventually(t, "the payment reaches the step", func() bool {
			select {
			case <-dead:
				return true
			default:
				return false
			}
		})
	} else if step.paid > 0 {
		b.Decide(card, "once")
		awaitEnd()
	}
	b.Kill(syscall.SIGKILL)
	b.Serve()

	awaitEnd()
	if status := b.Decide(card, "once"); status != http.StatusConflict {
		t.Errorf("killed %s, a second press gave status %d", step.name, status)
	}
	payments := company.Records("BillPayment")[earlier:]
	if len(payments) != step.paid || step.paid > 0 && !strings.Contains(now.Result, payments[0].Text("Id")) {
		t.Errorf("killed %s, there are %d payments, want %d; the card says %q", step.name, len(payments), step.paid, now.Result)
	}
}
