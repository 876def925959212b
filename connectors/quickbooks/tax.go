package quickbooks

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"belay/connectors"
	"belay/guard"
)

// tracksPurchaseTax is false for the US edition, where sales tax is just part of what a thing costs.
func (c company) tracksPurchaseTax() bool { return c.Country != "" && c.Country != "US" }

// taxCode is a code for purchases, with the rates that it adds up.
type taxCode struct {
	record
	rates []record
}

func (c taxCode) percent() (sum decimal.Decimal) {
	for _, rate := range c.rates {
		sum = sum.Add(rate.RateValue)
	}
	return sum
}

// taxCodes leaves out the codes for sales only, and those that tax a tax.
func (b *books) taxCodes(ctx context.Context, realm string) (codes []taxCode, err error) {
	rates, err := b.all(ctx, realm, "TaxRate")
	if err != nil {
		return nil, err
	}
	all, err := b.all(ctx, realm, "TaxCode")
	for _, r := range all {
		code, details := taxCode{record: r}, r.PurchaseTaxRateList.TaxRateDetail
		for _, detail := range details {
			at := slices.IndexFunc(rates, func(rate record) bool { return rate.ID == detail.TaxRateRef.Value })
			if at >= 0 && (detail.TaxTypeApplicable == "" || detail.TaxTypeApplicable == "TaxOnAmount") {
				code.rates = append(code.rates, rates[at])
			}
		}
		if len(details) > 0 && len(code.rates) == len(details) && !code.percent().IsNegative() {
			codes = append(codes, code)
		}
	}
	return codes, err
}

func (b *books) readTaxCodes(ctx context.Context, args paging) (guard.Outcome, error) {
	start, limit, err := args.bounds()
	if err != nil {
		return guard.Outcome{}, err
	}
	codes, err := b.taxCodes(ctx, connected)
	if err != nil {
		return guard.Outcome{}, err
	}
	var rows []row
	for _, code := range codes[min(start-1, len(codes)):] {
		rows = append(rows, row{ID: code.ID, Name: code.Name, Percent: code.percent().String()})
	}
	return connectors.Page(rows[:min(limit, len(rows))], start, len(rows) > limit)
}

func chooseTaxCode(nameOrID string, codes []taxCode) (taxCode, error) {
	records := make([]record, len(codes))
	for i, code := range codes {
		records[i] = code.record
	}
	chosen, err := choose("tax code for purchases", strings.TrimSpace(nameOrID), records, "list the tax codes")
	if err != nil {
		return taxCode{}, err
	}
	return codes[slices.IndexFunc(records, func(r record) bool { return r.ID == chosen.ID })], nil
}

// taxShare is the tax at one rate.
type taxShare struct {
	rate     record
	net, tax decimal.Decimal
}

// addTax leaves each line its amount without tax. The tax is sent rate by rate, since QuickBooks,
// left to work it out, may round another way than the document and miss its total by a cent.
func (p *plan) addTax(body object, lines []line, total money) error {
	if at := slices.IndexFunc(lines, func(l line) bool { return !l.taxed() }); at >= 0 {
		return fmt.Errorf("line %d has no tax_code: QuickBooks wants one on every line or on none", at+1)
	}
	places, printed, how := decimals(total.currency), sumOf(lines), "added to the lines"
	if printed.amount.Equal(total.amount) {
		how = "included"
		for i, l := range lines {
			lines[i].amount.amount = l.amount.amount.DivRound(l.code.percent().Shift(-2).Add(decimal.New(1, 0)), places)
		}
	}
	shares := sharesOf(lines, places)
	tax := total.amount.Sub(sumOf(lines).amount)
	rounding, largest := tax, &shares[0]
	for i, share := range shares {
		if rounding = rounding.Sub(share.tax); share.tax.GreaterThan(largest.tax) || largest.rate.RateValue.IsZero() {
			largest = &shares[i]
		}
	}
	if slack := decimal.New(int64(len(lines)+len(shares)), -places); rounding.Abs().GreaterThan(slack) || largest.rate.RateValue.IsZero() && !rounding.IsZero() {
		return fmt.Errorf("the lines come to %s, or to %s with their tax, and the amount is %s: check the amounts and tax codes",
			printed, money{total.amount.Sub(rounding), total.currency}, total)
	}
	largest.tax = largest.tax.Add(rounding)
	var taxLines []any
	for _, share := range shares {
		taxLines = append(taxLines, object{"Amount": money{share.tax, total.currency}, "DetailType": "TaxLineDetail", "TaxLineDetail": object{
			"TaxRateRef": ref{Value: share.rate.ID}, "NetAmountTaxable": money{share.net, total.currency},
			// These describe the rate, as in the records that QuickBooks returns. Amount is what is booked.
			"PercentBased": true, "TaxPercent": json.Number(share.rate.RateValue.String()),
		}})
	}
	body["GlobalTaxCalculation"], body["TxnTaxDetail"] = "TaxExcluded", object{"TaxLine": taxLines, "TotalTax": money{tax, total.currency}}
	p.show("Tax", money{tax, total.currency}.digits()+", "+how, "")
	return nil
}

func sharesOf(lines []line, places int32) (shares []taxShare) {
	for _, l := range lines {
		for _, rate := range l.code.rates {
			at := slices.IndexFunc(shares, func(s taxShare) bool { return s.rate.ID == rate.ID })
			if at < 0 {
				at, shares = len(shares), append(shares, taxShare{rate: rate})
			}
			shares[at].net = shares[at].net.Add(l.amount.amount)
			shares[at].tax = shares[at].net.Mul(rate.RateValue).Shift(-2).Round(places)
		}
	}
	return shares
}
