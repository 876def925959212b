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
	maxLines       = 100
	maxDescription = 4000
)

type lineArgs struct {
	Amount      string `json:"amount" jsonschema:"As printed. A discount is negative."`
	Category    string `json:"category,omitempty"`
	Description string `json:"description,omitempty"`
	TaxCode     string `json:"tax_code,omitempty"`
}

// line is one line of an expense or a bill.
type line struct {
	amount      money
	category    record
	description string
	code        taxCode // zero if it has none
}

// planLines puts the lines, and their tax, in the body of a record that comes to total.
func (b *books) planLines(ctx context.Context, p *plan, body object, args spending, accounts chart, total money) error {
	lines, err := b.readLines(ctx, p.Company, args, accounts, total)
	if err != nil {
		return err
	}
	p.showLines(lines, len(args.Lines) > 0)
	switch sum := sumOf(lines); {
	case slices.ContainsFunc(lines, line.taxed):
		if err := p.addTax(body, lines, total); err != nil {
			return err
		}
	case !sum.amount.Equal(total.amount):
		return fmt.Errorf("the lines come to %s and the amount is %s: add a line for what is missing, such as tax or a tip", sum, total)
	case p.Company.tracksPurchaseTax():
		body["GlobalTaxCalculation"] = "NotApplicable"
		p.show("Tax", "None is recorded", "")
	}
	bodies := make([]any, len(lines))
	for i, l := range lines {
		bodies[i] = l.body()
	}
	body["Line"] = bodies
	return nil
}

func (b *books) readLines(ctx context.Context, c company, args spending, accounts chart, total money) (lines []line, err error) {
	given := args.Lines
	if len(given) > maxLines {
		return nil, fmt.Errorf("a record takes %d lines at most: add up those of one category", maxLines)
	} else if len(given) == 0 {
		given = []lineArgs{{Amount: total.digits()}}
	}
	var codes []taxCode
	if args.TaxCode != "" || slices.ContainsFunc(given, func(l lineArgs) bool { return l.TaxCode != "" }) {
		if !c.tracksPurchaseTax() {
			return nil, errors.New("a US company has no tax codes for what it buys: give the sales tax as a line of its own")
		}
		if codes, err = b.taxCodes(ctx, c.Realm); err != nil {
			return nil, err
		}
	}
	for i, one := range given {
		one.Category, one.TaxCode = cmp.Or(one.Category, args.Category), cmp.Or(one.TaxCode, args.TaxCode)
		l, err := one.read(accounts, codes, total.currency)
		if err != nil && len(args.Lines) > 0 {
			err = fmt.Errorf("line %d: %w", i+1, err)
		}
		if err != nil {
			return nil, err
		}
		lines = append(lines, l)
	}
	return lines, nil
}

func (args lineArgs) read(accounts chart, codes []taxCode, currency string) (l line, err error) {
	if args.Category == "" {
		return line{}, errors.New("category is missing: give the account to book it under")
	}
	var errs [4]error
	l.amount, errs[0] = parseSignedAmount(args.Amount, currency)
	l.category, errs[1] = accounts.category(args.Category)
	l.description, errs[2] = args.Description, checkText("description", args.Description, maxDescription)
	if args.TaxCode != "" {
		l.code, errs[3] = chooseTaxCode(args.TaxCode, codes)
	}
	return l, errors.Join(errs[:]...)
}

func (l line) taxed() bool { return l.code.ID != "" }

func (l line) body() object {
	detail := object{"AccountRef": ref{Value: l.category.ID}}
	if l.taxed() {
		detail["TaxCodeRef"] = ref{Value: l.code.ID}
	}
	body := object{"Amount": l.amount, "DetailType": "AccountBasedExpenseLineDetail", "AccountBasedExpenseLineDetail": detail}
	if l.description != "" {
		body["Description"] = l.description
	}
	return body
}

func sumOf(lines []line) money {
	sum := money{currency: lines[0].amount.currency}
	for _, l := range lines {
		sum.amount = sum.amount.Add(l.amount.amount)
	}
	return sum
}

// showLines always shows "Category", so that a rule that reads it holds for itemised records too.
func (p *plan) showLines(lines []line, itemised bool) {
	if !itemised {
		p.show("Category", lines[0].category.accountName(), "category")
		p.show("Tax code", lines[0].code.Name, "tax_code")
		return
	}
	var names []string
	for _, l := range lines {
		names = append(names, l.category.accountName())
	}
	p.show("Category", distinct(names), "")
	for i, l := range lines {
		label, arg := fmt.Sprint("Line ", i+1), fmt.Sprintf("lines.%d.", i)
		p.show(label, l.description, arg+"description")
		p.show(label+" amount", l.amount.digits(), arg+"amount")
		p.show(label+" category", names[i], arg+"category")
		p.show(label+" tax code", l.code.Name, arg+"tax_code")
	}
}

func distinct(names []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", ")
}
