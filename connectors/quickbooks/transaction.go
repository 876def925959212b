package quickbooks

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/shopspring/decimal"
)

const maxMemo = 4000 - markRoom

// booking is what an expense, a bill and a payment have in common.
type booking struct {
	Date         string `json:"date" jsonschema:"As YYYY-MM-DD."`
	Memo         string `json:"memo,omitempty"`
	ExchangeRate string `json:"exchange_rate,omitempty" jsonschema:"For a foreign currency: the worth of one unit in the company's. QuickBooks' rate of the day, unless given."`
}

// planTransaction adds the request that makes a record of total, and returns its date.
func (b *books) planTransaction(ctx context.Context, p *plan, entity string, body object, total money, args booking) (date string, err error) {
	if date, err = p.Company.openDate(args.Date); err != nil {
		return "", err
	}
	body["TxnDate"] = date
	if p.Company.Multicurrency {
		body["CurrencyRef"] = ref{Value: total.currency}
	}
	p.Requests = append(p.Requests, request{Operation: creating, Entity: entity, Body: body, total: total})
	p.sum = total
	p.show("Amount", total.digits(), "amount")
	p.show("Currency", total.currency, "")
	p.show("Date", date, "date")
	if total.currency == p.Company.HomeCurrency {
		if args.ExchangeRate != "" {
			return "", fmt.Errorf("the record is in %s, the company's own currency: leave exchange_rate out", total.currency)
		}
		return date, nil
	}
	rate, err := b.exchangeRate(ctx, p.Company.Realm, total.currency, date, args.ExchangeRate)
	body["ExchangeRate"] = json.Number(rate.String()) // without one, QuickBooks books one for one
	p.warn("It is in %s, and the books are kept in %s.", total.currency, p.Company.HomeCurrency)
	p.show("Exchange rate", rate.String(), "exchange_rate")
	p.show("Worth", money{total.amount.Mul(rate).Round(decimals(p.Company.HomeCurrency)), p.Company.HomeCurrency}.String(), "")
	return date, err
}

func (b *books) exchangeRate(ctx context.Context, realm, code, date, given string) (decimal.Decimal, error) {
	if given = strings.TrimSpace(given); given != "" {
		rate, err := decimal.NewFromString(given)
		if err != nil || strings.Trim(given, "0123456789.") != "" || !rate.IsPositive() {
			return decimal.Zero, fmt.Errorf("exchange_rate %.40q is not a number above zero: write it like 1.0834", given)
		}
		return rate, nil
	}
	call := apiCall{realm: realm, path: "exchangerate", query: url.Values{"sourcecurrencycode": {code}, "asofdate": {date}}}
	found, err := get[struct{ Rate decimal.Decimal }](ctx, b, call, "ExchangeRate")
	if mayPass(err) {
		return decimal.Zero, fmt.Errorf("get the rate of %s, or give exchange_rate: %w", code, err)
	} else if err != nil || !found.Rate.IsPositive() {
		return decimal.Zero, fmt.Errorf("QuickBooks has no rate of %s for %s: give exchange_rate", code, date)
	}
	return found.Rate, nil
}

func (p *plan) addMemo(memo string) error {
	if memo != "" {
		p.Requests[0].Body["PrivateNote"] = memo
	}
	p.show("Memo", memo, "memo")
	return checkText("memo", memo, maxMemo)
}
