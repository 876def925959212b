package quickbooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	maxNumber = 21
	// duplicateDays is less than a week, so that a weekly charge is not its own duplicate.
	duplicateDays = 5
	mostWarnings  = 3
)

// spending is what an expense and a bill have in common.
type spending struct {
	Amount   string     `json:"amount" jsonschema:"The total with any tax, such as 1240.50."`
	Category string     `json:"category,omitempty" jsonschema:"The name or id of the account to book it under, such as Office Supplies. Needed unless each line has one."`
	Lines    []lineArgs `json:"lines,omitempty" jsonschema:"To split it. They add up to amount, or do so with the tax of their codes."`
	TaxCode  string     `json:"tax_code,omitempty" jsonschema:"Outside the US: the name or id of the code for its VAT or GST."`
	Currency string     `json:"currency,omitempty" jsonschema:"Such as USD, if the document names one."`
	Number   string     `json:"number,omitempty" jsonschema:"The invoice or receipt number."`
	Receipt  string     `json:"receipt,omitempty" jsonschema:"A workspace file to attach."`
	booking
}

type expenseArgs struct {
	Vendor   string `json:"vendor,omitempty" jsonschema:"The payee: an existing vendor's name or id."`
	PaidFrom string `json:"paid_from" jsonschema:"The name or id of the bank or card account."`
	Refund   bool   `json:"refund,omitempty" jsonschema:"It is money given back to a card."`
	spending
}

func (b *books) importExpense(ctx context.Context, p *plan, args expenseArgs) error {
	accounts, err := b.chart(ctx, p.Company.Realm)
	if err != nil {
		return err
	}
	source, err := accounts.source(args.PaidFrom)
	if err != nil {
		return err
	}
	body, noun := object{"PaymentType": "Cash", "AccountRef": ref{Value: source.ID}}, "expense"
	if source.AccountType == cardAccount {
		body["PaymentType"] = "CreditCard"
	} else if args.Refund {
		return errors.New("QuickBooks takes a refund only on a card account")
	}
	if args.Refund {
		body["Credit"], noun = true, "refund"
	}
	var vendor record
	if args.Vendor != "" {
		if vendor, err = b.vendor(ctx, p.Company.Realm, args.Vendor); err != nil {
			return err
		}
		body["EntityRef"] = ref{Type: "Vendor", Value: vendor.ID}
	}
	total, err := b.planSpending(ctx, p, "Purchase", body, args.spending, accounts, vendor, source)
	if err != nil {
		return err
	}
	p.show("Paid from", source.accountName(), "paid_from")
	p.view.Title = fmt.Sprintf("Record the %s of %s", noun, total)
	if vendor.ID != "" {
		p.view.Title += " with " + vendor.DisplayName
	}
	p.view.Approve = "Record " + noun
	return b.planExtras(p, args.spending)
}

type billArgs struct {
	Vendor  string `json:"vendor" jsonschema:"An existing vendor's name or id."`
	DueDate string `json:"due_date,omitempty" jsonschema:"As YYYY-MM-DD."`
	spending
}

func (b *books) createBill(ctx context.Context, p *plan, args billArgs) error {
	accounts, err := b.chart(ctx, p.Company.Realm)
	if err != nil {
		return err
	}
	vendor, err := b.vendor(ctx, p.Company.Realm, args.Vendor)
	if err != nil {
		return err
	}
	body := object{"VendorRef": ref{Value: vendor.ID}}
	total, err := b.planSpending(ctx, p, "Bill", body, args.spending, accounts, vendor, record{})
	if err != nil {
		return err
	}
	if args.DueDate != "" {
		due, err := parseDate("due_date", args.DueDate)
		if err != nil {
			return err
		}
		body["DueDate"] = due
		p.show("Due", due, "due_date")
	}
	p.view.Title, p.view.Approve = fmt.Sprintf("Record the bill of %s from %s", total, vendor.DisplayName), "Record bill"
	return b.planExtras(p, args.spending)
}

// planSpending adds the request for an expense or a bill. The vendor and source may be empty.
func (b *books) planSpending(ctx context.Context, p *plan, entity string, body object, args spending, accounts chart, vendor, source record) (money, error) {
	if args.Currency != "" && source.CurrencyRef.Value == p.Company.HomeCurrency {
		source = record{} // an account in the company's own currency can pay in any
	}
	code, err := p.Company.currency(args.Currency, vendor, source)
	if err != nil {
		return money{}, err
	}
	total, err := parseAmount(args.Amount, code)
	number := strings.TrimSpace(args.Number)
	if err = errors.Join(err, checkText("number", number, maxNumber)); err != nil {
		return money{}, err
	}
	if number != "" {
		body["DocNumber"] = number
	}
	p.show("Payee", vendor.DisplayName, "vendor")
	date, err := b.planTransaction(ctx, p, entity, body, total, args.booking)
	if err = errors.Join(err, b.planLines(ctx, p, body, args, accounts, total)); err != nil {
		return money{}, err
	}
	p.show("Number", number, "number")
	like := record{VendorRef: ref{Value: vendor.ID}, TotalAmt: total.amount, TxnDate: date, DocNumber: number, Credit: body["Credit"] == true}
	return total, b.warnOfDuplicates(ctx, p, like)
}

func (b *books) planExtras(p *plan, args spending) error {
	if err := p.addMemo(args.Memo); err != nil || args.Receipt == "" {
		return err
	}
	return b.planUpload(p, args.Receipt, ref{Type: p.Requests[0].Entity})
}

// warnOfDuplicates looks among both expenses and bills, since one charge is often entered as each.
func (b *books) warnOfDuplicates(ctx context.Context, p *plan, like record) error {
	near := []string{"TxnDate >= " + quote(shiftDate(like.TxnDate, -duplicateDays)), "TxnDate <= " + quote(shiftDate(like.TxnDate, duplicateDays))}
	searches := [][]string{near}
	if like.DocNumber != "" && filterable(like.DocNumber) {
		searches = append(searches, []string{"DocNumber = " + quote(like.DocNumber)})
	}
	seen := map[string]bool{}
	for _, entity := range []string{"Purchase", "Bill"} {
		for _, conditions := range searches {
			others, err := b.all(ctx, p.Company.Realm, entity, conditions...)
			if err != nil {
				return err
			}
			for _, other := range others {
				if resembles(like, other) && !seen[entity+other.ID] && len(seen) < mostWarnings {
					seen[entity+other.ID] = true
					p.warn("Likely duplicate: %s is already in the books.", p.Company.summary(entity, other))
				}
			}
		}
	}
	return nil
}

func resembles(a, b record) bool {
	sameParty := a.party().Value == b.party().Value || a.party().Value == "" || b.party().Value == ""
	sameCharge := a.TotalAmt.Equal(b.TotalAmt)
	if a.DocNumber != "" && b.DocNumber != "" { // two invoices may well be for the same amount
		sameCharge = strings.EqualFold(a.DocNumber, b.DocNumber)
	}
	return sameParty && sameCharge && a.Credit == b.Credit
}

func (c company) totalOf(r record) money {
	return money{r.TotalAmt, cmp.Or(r.CurrencyRef.Value, c.HomeCurrency)}
}

// summary names a record for people: bill 204 (Larch Paper, 18.40 USD, 2026-03-04).
func (c company) summary(entity string, r record) string {
	facts := []string{r.DisplayName, r.FileName, r.party().Name}
	if r.TxnDate != "" {
		facts = append(facts, c.totalOf(r).String(), r.TxnDate)
	}
	if r.DocNumber != "" {
		facts = append(facts, "number "+r.DocNumber)
	}
	facts = slices.DeleteFunc(facts, func(fact string) bool { return fact == "" })
	return strings.TrimSuffix(fmt.Sprintf("%s %s (%s)", nounOf(entity), r.ID, strings.Join(facts, ", ")), " ()")
}
