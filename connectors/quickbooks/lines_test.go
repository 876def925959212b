package quickbooks

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"pgregory.net/rapid"

	"belay/guard"
)

// booked gives each line's amount, and then each rate's tax, as QuickBooks received them.
func (f fixture) booked(args string) string {
	f.t.Helper()
	f.Do("import_expense", `{"date": "2026-03-04", "paid_from": "Checking", "category": "Travel", `+args+`}`)
	var sent struct {
		Line         []struct{ Amount json.Number }
		TxnTaxDetail struct {
			TaxLine []struct{ Amount json.Number }
		}
	}
	requests := f.server.Requests("POST purchase")
	if err := json.Unmarshal(requests[len(requests)-1].Body, &sent); err != nil {
		f.t.Fatal(err)
	}
	return fmt.Sprint(sent.Line, sent.TxnTaxDetail.TaxLine)
}

func TestLines(t *testing.T) {
	f := setUp(t)
	const receipt = `"amount": 41.65, "lines": [{"amount": "$40", "description": "Toner", "category": "Office Supplies"},
		{"amount": "(5.00)"}, {"amount": "-$1.50"}, {"amount": 8.15, "description": "Sales tax"}]`
	if got := f.booked(receipt); got != "[{40.00} {-5.00} {-1.50} {8.15}] []" {
		t.Errorf("got %s", got)
	}
	f.expectFields(f.only("Purchase"), map[string]string{
		"TotalAmt": "41.65", "Line.Description": "Toner", "Line.AccountBasedExpenseLineDetail.AccountRef.name": "Office Supplies",
	})
	details := f.Action("import_expense", expense+", "+receipt+"}").Data.(*plan).Details
	if details["Category"] != "Office Supplies, Travel" || details["Line 2 amount"] != "-5.00" || details["Line 4"] != "Sales tax" {
		t.Errorf("the card shows %v", details)
	}
}

func TestTax(t *testing.T) {
	f := setUp(t)
	f.server.Edit("CompanyInfo", "1", `{"Country": "CA"}`)
	for name, percents := range map[string][]string{"VAT": {"20"}, "Zero": {"0"}, "GST/QST": {"5", "9.975"}, "Reverse": {"20", "-20"}, "Sales": {}} {
		var details []object
		for _, percent := range percents {
			details = append(details, object{"TaxRateRef": ref{Value: f.server.Add("TaxRate", `{"Name": "Rate", "RateValue": `+percent+`}`)}})
		}
		code, _ := json.Marshal(object{"Name": name, "PurchaseTaxRateList": object{"TaxRateDetail": details}})
		f.server.Add("TaxCode", string(code))
	}
	f.expect(f.Call("tax_codes", ""), guard.Done, `"name":"GST/QST","percent":"14.975"`)
	for args, want := range map[string]string{
		`"amount": "12"`:                            "[{12.00}] []",
		`"amount": "12", "tax_code": "vat"`:         "[{10.00}] [{2.00}]",
		`"amount": "9.99", "tax_code": "VAT"`:       "[{8.33}] [{1.66}]",
		`"amount": "50", "tax_code": "Reverse"`:     "[{50.00}] [{10.00} {-10.00}]",
		`"amount": "114.98", "tax_code": "GST/QST"`: "[{100.00}] [{5.00} {9.98}]",
		`"amount": "15", "tax_code": "VAT", "lines": [{"amount": "12"}, {"amount": "3", "tax_code": "Zero"}]`:    "[{10.00} {3.00}] [{2.00} {0.00}]",
		`"amount": "15.01", "tax_code": "VAT", "lines": [{"amount": "10"}, {"amount": "3", "tax_code": "Zero"}]`: "[{10.00} {3.00}] [{2.01} {0.00}]",
	} {
		if got := f.booked(args); got != want {
			t.Errorf("%s books %s, want %s", args, got, want)
		}
	}
	for args, want := range map[string]string{
		`"amount": "13", "tax_code": "VAT", "lines": [{"amount": "10"}]`:                "or to 12.00 USD with their tax",
		`"amount": "10.01", "tax_code": "Zero", "lines": [{"amount": "10"}]`:            "or to 10.00 USD with their tax",
		`"amount": "3", "lines": [{"amount": "1", "tax_code": "VAT"}, {"amount": "2"}]`: "line 2 has no tax_code",
		`"tax_code": "Sales"`: "no tax code for purchases",
	} {
		f.expect(f.Call("import_expense", expense+", "+args+"}"), guard.Failed, want)
	}
}

func TestLinesAndTaxComeToTheTotal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var lines []line
		for _, cents := range rapid.SliceOfN(rapid.Int64Range(1, 10_000_000), 1, 20).Draw(t, "cents") {
			code := taxCode{record: record{ID: "1"}}
			for _, percent := range rapid.SampledFrom([][]string{{"0"}, {"20"}, {"7.7"}, {"5", "9.975"}}).Draw(t, "rates") {
				code.rates = append(code.rates, record{ID: percent, RateValue: decimal.RequireFromString(percent)})
			}
			lines = append(lines, line{amount: money{decimal.New(cents, -2), "EUR"}, code: code})
		}
		total, body := sumOf(lines), object{}
		if err := new(plan).addTax(body, lines, total); err != nil {
			t.Fatal(err)
		}
		sum := sumOf(lines).amount
		for _, tax := range body["TxnTaxDetail"].(object)["TaxLine"].([]any) {
			sum = sum.Add(tax.(object)["Amount"].(money).amount)
		}
		if !sum.Equal(total.amount) {
			t.Fatalf("%s is booked for %s", sum, total)
		}
	})
}

func TestTwoExpensesMayHaveOneNumber(t *testing.T) {
	f := setUp(t)
	f.Do("import_expense", expense+`, "number": "1001"}`)
	again := f.Action("import_expense", expense+`, "number": "1001"}`)
	if warnings := fmt.Sprint(again.View.Warnings); !strings.Contains(warnings, "number 1001") {
		t.Errorf("the card warns of %s", warnings)
	}
	f.expect(f.Press(again), guard.Done, "Created expense 202")
}

func TestAReceiptsTypeIsCheckedBeforeTheCard(t *testing.T) {
	f := setUp(t)
	for name, want := range map[string]string{"scan.PDF": "application/pdf", "a.docx": "wordprocessingml", "photo.heic": "", "mail.eml": "", "receipt": ""} {
		f.WriteFile(name, receipt)
		action, err := f.Describe("import_expense", expense+`, "receipt": "`+name+`"}`)
		if want == "" {
			if err == nil || !strings.Contains(err.Error(), "save it as one of") {
				t.Errorf("%s gives %v", name, err)
			}
			continue
		}
		f.expect(f.Press(action), guard.Done, "")
		if all := f.server.Records("Attachable"); !strings.Contains(all[len(all)-1].Text("ContentType"), want) {
			t.Errorf("%s arrived as %v", name, all[len(all)-1])
		}
	}
}

func TestListsGoByCreationTime(t *testing.T) {
	f := setUp(t)
	newest := f.addBill()
	f.server.Edit("Bill", f.addBill(), `{"MetaData": {"CreateTime": "2020-01-01T00:00:00Z"}}`)
	f.expect(f.Call("bills", `{"limit": 1}`), guard.Done, `"id":"`+newest+`"`)
}
