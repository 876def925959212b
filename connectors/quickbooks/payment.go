package quickbooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
)

type payArgs struct {
	Bill     string `json:"bill" jsonschema:"The bill's id."`
	PaidFrom string `json:"paid_from" jsonschema:"The name or id of the bank or card account."`
	Amount   string `json:"amount,omitempty" jsonschema:"Such as 1240.50. All that is still owed, unless given."`
	booking
}

func (b *books) payBill(ctx context.Context, p *plan, args payArgs) error {
	bill, _, err := b.existing(ctx, p, "Bill", args.Bill)
	if err != nil {
		return err
	}
	accounts, err := b.chart(ctx, p.Company.Realm)
	if err != nil {
		return err
	}
	source, sourceErr := accounts.source(args.PaidFrom)
	owed := money{bill.Balance, p.Company.totalOf(bill).currency}
	paid, amountErr := amountToPay(args.Amount, owed)
	if err := errors.Join(sourceErr, amountErr); err != nil {
		return err
	}
	if own := cmp.Or(source.CurrencyRef.Value, p.Company.HomeCurrency); own != owed.currency && own != p.Company.HomeCurrency {
		return fmt.Errorf("%s is kept in %s and the bill is in %s: choose another account", source.accountName(), own, owed.currency)
	}
	payee := cmp.Or(bill.VendorRef.Name, "vendor "+bill.VendorRef.Value)
	p.show("Payee", payee, "")
	if _, err := b.planTransaction(ctx, p, "BillPayment", paymentBody(bill, source, paid), paid, args.booking); err != nil {
		return err
	}
	p.show("Paid from", source.accountName(), "paid_from")
	p.show("For", p.Company.summary("Bill", bill), "")
	p.show("Owed before this payment", owed.String(), "")
	if earlier := bill.linked("BillPayment"); earlier != "" {
		p.warn("Possible duplicate: part of this bill is already paid, by payment %s.", earlier)
	}
	p.same = digest(p.Company.Realm, bill.ID, paid.String())
	p.view.Title, p.view.Approve = fmt.Sprintf("Pay %s to %s", paid, payee), "Pay "+paid.String()
	p.view.Detail = "This records the payment in the books. QuickBooks transfers no money."
	return p.addMemo(args.Memo)
}

// amountToPay refuses more than is owed, which QuickBooks would quietly turn into a credit.
func amountToPay(text string, owed money) (money, error) {
	if !owed.amount.IsPositive() {
		return money{}, errors.New("that bill is already paid in full")
	}
	if text == "" {
		return owed, nil
	}
	paid, err := parseAmount(text, owed.currency)
	if err == nil && paid.amount.GreaterThan(owed.amount) {
		return money{}, fmt.Errorf("only %s is owed on that bill: pay that or less", owed)
	}
	return paid, err
}

func paymentBody(bill, source record, paid money) object {
	body := object{
		"VendorRef": ref{Value: bill.VendorRef.Value},
		"TotalAmt":  paid,
		"Line":      []any{object{"Amount": paid, "LinkedTxn": []linkedTxn{{ID: bill.ID, Type: "Bill"}}}},
	}
	if source.AccountType == cardAccount {
		body["PayType"], body["CreditCardPayment"] = "CreditCard", object{"CCAccountRef": ref{Value: source.ID}}
	} else {
		body["PayType"], body["CheckPayment"] = "Check", object{
			"BankAccountRef": ref{Value: source.ID},
			"PrintStatus":    "NotSet", // it is paid already, so no cheque may be queued for printing
		}
	}
	return body
}
