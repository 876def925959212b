package quickbooks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"belay/connectors"
	"belay/guard"
)

const defaultPage = 100

// read makes a tool whose description contacts nobody, so that a read costs one request.
func read[A any](name, description string, do func(*books, context.Context, A) (guard.Outcome, error)) connectors.Tool[*books] {
	tool := guard.Tool{Name: name, Description: description, Effect: guard.Reads}
	return connectors.NewTool(tool, func(b *books, _ context.Context, args A) (guard.Action, error) {
		return connectors.Simple("Read QuickBooks: "+name, func(ctx context.Context) (guard.Outcome, error) {
			return do(b, ctx, args)
		}), nil
	})
}

type paging struct {
	Start int `json:"start,omitempty" jsonschema:"The position of the first row, from 1."`
	Limit int `json:"limit,omitempty" jsonschema:"The most rows to get: 100 unless given, up to 1000."`
}

func (p paging) bounds() (start, limit int, err error) {
	if p.Start < 0 || p.Limit < 0 || p.Limit > largestPage {
		return 0, 0, fmt.Errorf("start must be 1 or more, and limit from 1 to %d", largestPage)
	}
	return cmp.Or(p.Start, 1), cmp.Or(p.Limit, defaultPage), nil
}

type period struct {
	From string `json:"from,omitempty" jsonschema:"The first date, as YYYY-MM-DD."`
	To   string `json:"to,omitempty" jsonschema:"The last date, as YYYY-MM-DD."`
	paging
}

// row is a record as the agent sees it.
type row struct {
	ID       string `json:"id"`
	Name     string `json:"name,omitempty"`
	Type     string `json:"type,omitempty"`
	Percent  string `json:"percent,omitempty"`
	Email    string `json:"email,omitempty"`
	Date     string `json:"date,omitempty"`
	DueDate  string `json:"due_date,omitempty"`
	Vendor   string `json:"vendor,omitempty"`
	Amount   string `json:"amount,omitempty"`
	Balance  string `json:"balance,omitempty"`
	Currency string `json:"currency,omitempty"`
	Number   string `json:"number,omitempty"`
	Category string `json:"category,omitempty"`
	PaidFrom string `json:"paid_from,omitempty"`
	Bills    string `json:"bills,omitempty"`
	Payments string `json:"payments,omitempty"`
	Memo     string `json:"memo,omitempty"`
	Refund   bool   `json:"refund,omitempty"`
	Inactive bool   `json:"inactive,omitempty"`
}

func (b *books) list(ctx context.Context, statement string, p paging, show func(record) row) (guard.Outcome, error) {
	start, limit, err := p.bounds()
	if err != nil {
		return guard.Outcome{}, err
	}
	records, _, err := page[record](ctx, b, connected, statement, start, limit)
	if err != nil {
		return guard.Outcome{}, err
	}
	rows := make([]row, len(records))
	for i, r := range records {
		rows[i] = show(r)
		rows[i].ID, rows[i].Currency = r.ID, r.CurrencyRef.Value
	}
	return connectors.Page(rows, start, len(rows) >= limit)
}

func (b *books) listTransactions(ctx context.Context, entity string, p period, conditions []string, show func(record) row) (guard.Outcome, error) {
	for _, end := range []struct{ arg, text, operator string }{{"from", p.From, ">="}, {"to", p.To, "<="}} {
		if end.text == "" {
			continue
		}
		date, err := parseDate(end.arg, end.text)
		if err != nil {
			return guard.Outcome{}, err
		}
		conditions = append(conditions, "TxnDate "+end.operator+" "+quote(date))
	}
	return b.list(ctx, selectFrom(entity, conditions)+oldestFirst+" DESC", p.paging, func(r record) row {
		shown := show(r)
		shown.Date, shown.Vendor, shown.Amount = r.TxnDate, r.party().Name, r.total().digits()
		shown.Number, shown.Memo, shown.Category, shown.PaidFrom = r.DocNumber, r.PrivateNote, r.categories(), r.paidFrom().Name
		return shown
	})
}

func (b *books) readCompany(ctx context.Context, _ struct{}) (guard.Outcome, error) {
	c, err := b.company(ctx)
	if err != nil {
		return guard.Outcome{}, err
	}
	text, err := json.Marshal(c)
	return connectors.Result(string(text), c), err
}

func (b *books) readAccounts(ctx context.Context, args paging) (guard.Outcome, error) {
	return b.list(ctx, "SELECT * FROM Account"+oldestFirst, args, func(r record) row {
		return row{Name: r.accountName(), Type: r.AccountType, Balance: money{r.CurrentBalance, r.CurrencyRef.Value}.digits()}
	})
}

type vendorsArgs struct {
	Name     string `json:"name,omitempty" jsonschema:"Part of the name."`
	Inactive bool   `json:"inactive,omitempty" jsonschema:"Include inactive vendors."`
	paging
}

func (b *books) readVendors(ctx context.Context, args vendorsArgs) (guard.Outcome, error) {
	var conditions []string
	if !filterable(args.Name) {
		return guard.Outcome{}, errors.New(`QuickBooks cannot search for % or \: give another part of the name`)
	}
	if args.Name != "" {
		conditions = append(conditions, "DisplayName LIKE "+quote("%"+namePattern(args.Name)+"%"))
	}
	if args.Inactive {
		conditions = append(conditions, withInactive)
	}
	return b.list(ctx, selectFrom("Vendor", conditions)+" ORDERBY DisplayName", args.paging, func(r record) row {
		return row{Name: r.DisplayName, Email: r.PrimaryEmailAddr.Address, Balance: r.balance().digits(), Inactive: !r.active()}
	})
}

type billsArgs struct {
	Vendor string `json:"vendor,omitempty" jsonschema:"The vendor's name or id."`
	Unpaid bool   `json:"unpaid,omitempty" jsonschema:"Only bills with something left to pay."`
	period
}

func (b *books) readBills(ctx context.Context, args billsArgs) (guard.Outcome, error) {
	var conditions []string
	if args.Vendor != "" {
		vendor, err := b.vendor(ctx, connected, args.Vendor)
		if err != nil {
			return guard.Outcome{}, err
		}
		conditions = append(conditions, "VendorRef = "+quote(vendor.ID))
	}
	if args.Unpaid {
		conditions = append(conditions, "Balance > '0'")
	}
	return b.listTransactions(ctx, "Bill", args.period, conditions, func(r record) row {
		return row{DueDate: r.DueDate, Balance: r.balance().digits(), Payments: r.linked("BillPayment")}
	})
}

func (b *books) readExpenses(ctx context.Context, args period) (guard.Outcome, error) {
	return b.listTransactions(ctx, "Purchase", args, nil, func(r record) row { return row{Refund: r.Credit} })
}

func (b *books) readPayments(ctx context.Context, args period) (guard.Outcome, error) {
	return b.listTransactions(ctx, "BillPayment", args, nil, func(r record) row { return row{Bills: r.linked("Bill")} })
}
