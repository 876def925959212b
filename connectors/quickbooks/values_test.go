package quickbooks

import (
	"fmt"
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"pgregory.net/rapid"
)

func TestParseAmount(t *testing.T) {
	for text, want := range map[string]string{
		"18.4": "18.40", " 18,40 ": "18.40", "$1,240.50": "1240.50", "US$ 7": "7.00", "1.240,50 usd": "1240.50", ".5": "0.50",
		"1\u00a0240,50": "1240.50", "1’240.50": "1240.50", "1,234,567": "1234567.00", "12,34,567.80": "1234567.80", "1 240": "1240.00",
		"99999999999.99": "99999999999.99",
	} {
		if got, err := parseAmount(text, "USD"); err != nil || got.digits() != want {
			t.Errorf("%q gives %v, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{
		"", "1,240", "1.240", "0.125", "18.405", "0", "-5", "(5)", "5-", "1e3", "NaN", "1,24.50", "1.2.3", "12 34", "1,240 50", "5k", "5 CR",
		"€5", "CA$5", "5 EUR", "٥", "1,234,56", "100000000000", "5.", "1.5 0", "0,240.50",
	} {
		if got, err := parseAmount(text, "USD"); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
	if got, err := parseAmount("¥1200", "JPY"); err != nil || got.String() != "1200 JPY" {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := parseAmount("12.50", "JPY"); err == nil {
		t.Error("half a yen was accepted")
	}
}

func TestAnAmountIsReadRightOrRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole, cents := rapid.Int64Range(1, 99_999_999_999).Draw(t, "whole"), rapid.Int64Range(0, 99).Draw(t, "cents")
		style := rapid.SampledFrom([][2]string{{"en", "."}, {"de", ","}, {"fr", ","}, {"de-CH", "."}, {"en-IN", "."}}).Draw(t, "style")
		text := message.NewPrinter(language.MustParse(style[0])).Sprint(whole)
		withCents := cents > 0 || rapid.Bool().Draw(t, "withCents")
		if withCents {
			text += fmt.Sprintf("%s%02d", style[1], cents)
		}
		got, err := parseAmount(text, "USD")
		if err != nil && (withCents || !strings.Contains(err.Error(), "ambiguous")) || err == nil && !got.amount.Equal(decimal.New(whole*100+cents, -2)) {
			t.Fatalf("%q gives %v, %v", text, got, err)
		}
	})
}

func TestParseDate(t *testing.T) {
	for _, text := range []string{"2026-09-23", "2026/9/23", "23/09/2026", "9/23/2026", "23.09.2026", "Sept. 23rd, 2026", "23 SEPTEMBER 2026", "23-Sep-2026", "Wed, 23 Sep 2026"} {
		if got, err := parseDate("date", text); err != nil || got != "2026-09-23" {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
	if got, err := parseDate("date", "05/05/2026"); err != nil || got != "2026-05-05" {
		t.Errorf("got %q, %v", got, err)
	}
	for _, text := range []string{"", "03/04/2026", "23/09/26", "2026-02-30", "today", "May 2026", "2026-09-23T23:30:00-08:00", "0026-09-23", "46288"} {
		if got, err := parseDate("date", text); err == nil {
			t.Errorf("%q was read as %s", text, got)
		}
	}
}
