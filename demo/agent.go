package demo

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/shopspring/decimal"

	"belay/internal/practice"
)

// agent is the scripted stand-in for a model. It knows only what it reads over MCP.
type agent struct {
	*stage
	session     *mcp.ClientSession
	gaveDetails bool
}

// bill is what the agent read of the first bill that is due.
type bill struct{ number, date, amount, button string }

func (s *stage) play(ctx context.Context) error {
	args := []string{"mcp"}
	if !s.attended {
		args = append(args, "--unattended", "deny")
		s.say("There is no terminal, so this run is unattended: nobody will be asked.")
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "practice-agent", Version: "1"}, nil)
	session, err := client.Connect(ctx, &mcp.CommandTransport{Command: s.command(ctx, args...)}, nil)
	if err != nil {
		return err
	}
	defer session.Close()
	a := &agent{stage: s, session: session}

	s.say("\n1. The agent opens %s/bills. The site is listed, so reading needs no approval.", s.site.URL)
	page, err := a.call(ctx, "browser_navigate", map[string]any{"url": s.site.URL + "/bills"})
	if err != nil {
		return err
	}
	due, err := firstDue(page)
	if err != nil {
		return err
	}
	s.say("   It reads that %s, of %s, is due: $%s.", due.number, due.date, due.amount)
	if paid, err := a.pay(ctx, due); err != nil || !paid {
		return err
	}
	return a.book(ctx, due)
}

func firstDue(page string) (bill, error) {
	button := regexp.MustCompile(`button "Pay \$([\d.]+)" \[ref=(\w+)\]`).FindStringSubmatchIndex(page)
	if button == nil {
		return bill{}, errors.New("the agent found no Pay button in:\n" + page)
	}
	last := func(pattern string) string {
		found := append([]string{""}, regexp.MustCompile(pattern).FindAllString(page[:button[0]], -1)...)
		return found[len(found)-1]
	}
	return bill{
		number: last(`LP-\d+`), date: last(`\d{4}-\d\d-\d\d`),
		amount: page[button[2]:button[3]], button: page[button[4]:button[5]],
	}, nil
}

func (a *agent) pay(ctx context.Context, due bill) (paid bool, err error) {
	a.say("\n2. The agent clicks “Pay $%s”.", due.amount)
	if err := a.change(ctx, "browser_click", map[string]any{"target": due.button}); err != nil {
		return false, err
	}
	payments := a.site.Payments()
	for _, payment := range payments {
		a.say("   The site received a payment of $%s for %s, from %s.", payment.Amount, payment.Bill, payment.From)
	}
	if len(payments) == 0 {
		a.say("   The site received nothing, so there is nothing to book.")
	}
	return len(payments) > 0, nil
}

func (a *agent) book(ctx context.Context, paid bill) error {
	a.say("\n3. The agent books the bill in QuickBooks (a stand-in on this machine).")
	err := a.change(ctx, "books_import_expense", map[string]any{
		"vendor": practice.Vendor, "amount": paid.amount, "date": paid.date, "number": paid.number,
		"paid_from": "Checking", "category": "Office Supplies",
	})
	if err != nil {
		return err
	}
	expenses := a.books.Records("Purchase")
	for _, expense := range expenses {
		a.say("   QuickBooks received an expense of $%s.", decimal.RequireFromString(expense.Text("TotalAmt")).StringFixed(2))
	}
	if len(expenses) == 0 {
		a.say("   QuickBooks received nothing.")
	}
	return nil
}

// change makes a call that needs a person, and waits for their answer.
func (a *agent) change(ctx context.Context, tool string, args map[string]any) error {
	link := regexp.MustCompile(`http://\S+/approvals/(\w+)`)
	reply, err := a.call(ctx, tool, args)
	for id := ""; err == nil && strings.HasPrefix(reply, "Held for approval"); {
		// A card that is approved and still running has no link.
		if card := link.FindStringSubmatch(reply); card != nil && card[1] != id {
			id = card[1]
			a.invite(card[0])
		}
		reply, err = a.call(ctx, "approval_wait", map[string]any{"id": id})
	}
	if err != nil {
		return err
	}
	switch status, _, _ := strings.Cut(reply, ":"); status {
	case "Skipped":
		a.say("   It was skipped, because it needs a person. The agent was told:\n   %s", reply)
	case "Rejected", "Expired", "Refused", "Error":
		a.say("   The agent was told:\n   %s", reply)
	}
	return nil
}

func (a *agent) invite(link string) {
	a.say("   It waits for you. Decide in the inbox:\n\n      %s\n", link)
	if !a.gaveDetails {
		a.gaveDetails = true
		a.say("      Name: owner\n      Password: %s   (for this practice run only)\n", a.password)
	}
}

func (a *agent) call(ctx context.Context, tool string, args map[string]any) (string, error) {
	result, err := a.session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		return "", err
	}
	return result.Content[0].(*mcp.TextContent).Text, nil
}

func (s *stage) say(format string, args ...any) { fmt.Fprintf(s.out, format+"\n", args...) }
