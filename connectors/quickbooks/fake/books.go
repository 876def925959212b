package fake

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/shopspring/decimal"
)

// The ids of the records that the company starts with.
const (
	Checking    = "11"
	CompanyCard = "12"
	Travel      = "72"
	LarchPaper  = "8"
)

const seed = `{
"CompanyInfo": [{"Id": "1", "CompanyName": "` + CompanyName + `", "Country": "US"}],
"Preferences": [{"Id": "1", "CurrencyPrefs": {"MultiCurrencyEnabled": false, "HomeCurrency": {"value": "USD"}}}],
"Account": [
  {"Id": "11", "Name": "Checking", "AccountType": "Bank", "Classification": "Asset", "CurrentBalance": 5200.5},
  {"Id": "12", "Name": "Company Card", "AccountType": "Credit Card", "Classification": "Liability", "CurrentBalance": 0},
  {"Id": "71", "Name": "Office Supplies", "AccountType": "Expense", "Classification": "Expense", "CurrentBalance": 0},
  {"Id": "72", "Name": "Travel", "AccountType": "Expense", "Classification": "Expense", "CurrentBalance": 0},
  {"Id": "73", "Name": "Utilities", "AccountType": "Expense", "Classification": "Expense", "CurrentBalance": 0}],
"ExchangeRate": [{"Id": "EUR", "SourceCurrencyCode": "EUR", "Rate": 1.0834}],
"Vendor": [{"Id": "8", "DisplayName": "Larch Paper", "Balance": 0}]}`

var (
	required = map[string][]string{
		"Account": {"Name", "AccountType"}, "Vendor": {"DisplayName"}, "Customer": {"DisplayName"}, "Employee": {"DisplayName"},
		"Attachable": {}, "TaxCode": {"Name"}, "TaxRate": {"Name"}, "Invoice": {"CustomerRef.value", "Line.Amount"},
		"Purchase":    {"PaymentType", "AccountRef.value", "Line.Amount", "Line.AccountBasedExpenseLineDetail.AccountRef.value"},
		"Bill":        {"VendorRef.value", "Line.Amount", "Line.AccountBasedExpenseLineDetail.AccountRef.value"},
		"BillPayment": {"VendorRef.value", "TotalAmt", "PayType", "Line.Amount", "Line.LinkedTxn.TxnId"},
	}
	lengths = map[string]int{"DisplayName": 500, "DocNumber": 21, "PrivateNote": 4000, "Note": 2000}
	// references gives the entity that each kind of reference names.
	references = map[string]string{
		"VendorRef": "Vendor", "EntityRef": "Vendor", "CustomerRef": "Customer", "AccountRef": "Account",
		"CheckPayment.BankAccountRef": "Account", "CreditCardPayment.CCAccountRef": "Account",
		"Line.AccountBasedExpenseLineDetail.AccountRef": "Account", "Line.AccountBasedExpenseLineDetail.TaxCodeRef": "TaxCode",
		"TxnTaxDetail.TaxLine.TaxLineDetail.TaxRateRef": "TaxRate",
	}
	named        = []string{"Vendor", "Customer", "Employee"}
	transactions = []string{"Purchase", "Bill", "BillPayment", "Invoice"}
)

// books is the company's data and the rules that changes to it must meet.
type books struct {
	switches *Switches
	records  map[string][]Record
	lastID   int
}

func newBooks(switches *Switches) books {
	b := books{switches: switches, records: map[string][]Record{}, lastID: 200}
	all := parseRecord([]byte(seed))
	for entity := range all {
		for _, record := range all.objects(entity) {
			b.store(entity, record)
		}
	}
	return b
}

func (b *books) store(entity string, record Record) {
	record["SyncToken"] = "0"
	if entity == "Account" && record["FullyQualifiedName"] == nil {
		record["FullyQualifiedName"] = record["Name"]
	}
	if entity == "Account" || slices.Contains(named, entity) {
		record["Active"] = record.active()
	}
	b.records[entity] = append(b.records[entity], record)
}

func (b *books) find(entity, id string) Record {
	for _, record := range b.records[entity] {
		if record["Id"] == id {
			return record
		}
	}
	return nil
}

func (b *books) get(entity, id string) (Record, *fault) {
	if record := b.find(entity, id); record != nil {
		return record, nil
	}
	return nil, refuse("610", "Object Not Found : Something you're trying to use has been made inactive or deleted")
}

func (b *books) preference(path string) string { return b.find("Preferences", "1").Text(path) }

func (b *books) create(entity string, record Record, now time.Time) (Record, *fault) {
	checks := []func(string, Record) *fault{b.checkFields, b.resolveReferences, b.checkName, b.settleCurrency}
	if slices.Contains(transactions, entity) {
		record["TxnDate"] = cmp.Or(record.Text("TxnDate"), now.Format(time.DateOnly))
		checks = append(checks, b.checkOpen, b.checkAccounts, b.total)
	}
	for _, check := range checks {
		if refused := check(entity, record); refused != nil {
			return nil, refused
		}
	}
	b.lastID++
	record["Id"] = strconv.Itoa(b.lastID)
	record["MetaData"] = map[string]any{"CreateTime": now.UTC().Format(time.RFC3339)}
	b.store(entity, record)
	if entity == "BillPayment" {
		b.link(record)
	}
	return record, nil
}

func (b *books) checkFields(entity string, record Record) *fault {
	needed, known := required[entity]
	if !known {
		return refuse("500", "Unsupported Operation")
	}
	if entity == "Bill" && b.find("CompanyInfo", "1").Text("Country") != "US" {
		needed = append(slices.Clone(needed), "GlobalTaxCalculation")
	}
	for _, path := range needed {
		if record.Text(path) == "" {
			return refuse("2020", "Required parameter %s is missing in the request", path)
		}
	}
	for field, most := range lengths {
		if utf8.RuneCountInString(record.Text(field)) > most {
			return refuse("2050", "String length of %s is longer than %d", field, most)
		}
	}
	return nil
}

// resolveReferences checks each reference and fills in its name.
func (b *books) resolveReferences(_ string, record Record) *fault {
	for path, entity := range references {
		for _, reference := range record.objects(path) {
			target := b.find(entity, reference.Text("value"))
			if target == nil || !target.active() {
				return refuse("2500", "Invalid Reference Id : %s %s is missing or inactive", entity, reference.Text("value"))
			}
			reference["name"] = cmp.Or(target.Text("DisplayName"), target.Text("FullyQualifiedName"))
		}
	}
	for _, parent := range record.objects("AttachableRef.EntityRef") {
		if _, refused := b.get(parent.Text("type"), parent.Text("value")); refused != nil {
			return refused
		}
	}
	for _, paid := range record.objects("Line.LinkedTxn") {
		if b.find(paid.Text("TxnType"), paid.Text("TxnId")).Text("VendorRef.value") != record.Text("VendorRef.value") {
			return refuse("610", "Object Not Found : this vendor has no bill %s", paid.Text("TxnId"))
		}
	}
	return nil
}

func (b *books) checkName(entity string, record Record) *fault {
	if !slices.Contains(named, entity) {
		return nil
	}
	name := record.Text("DisplayName")
	if strings.ContainsAny(name, ":\t\n") {
		return refuse("2040", "Element contains invalid characters")
	}
	for _, other := range slices.Concat(b.records["Vendor"], b.records["Customer"], b.records["Employee"]) {
		taken, _ := other["DisplayName"].(string)
		same := taken == name || !b.switches.NamesKeepCase && strings.EqualFold(taken, name)
		if same && (other.active() || !b.switches.InactiveNamesAreFree) {
			return refuse("6240", "The name supplied already exists. : Another customer, vendor or employee is already using this name")
		}
	}
	return nil
}

func (b *books) settleCurrency(entity string, record Record) *fault {
	if entity == "Attachable" {
		return nil
	}
	home, given := b.preference("CurrencyPrefs.HomeCurrency.value"), record.Text("CurrencyRef.value")
	switch multi := b.preference("CurrencyPrefs.MultiCurrencyEnabled") == "true"; {
	case multi && given == "" && slices.Contains(transactions, entity):
		return refuse("2020", "Required parameter CurrencyRef is missing in the request")
	case !multi && given != "" && given != home && !b.switches.IgnoresCurrency:
		return refuse("6000", "Business Validation Error: Multi Currency should be enabled to perform this operation")
	case !multi || given == "":
		record["CurrencyRef"] = map[string]any{"value": home}
	}
	return nil
}

func (b *books) checkOpen(_ string, record Record) *fault {
	if record.Text("TxnDate") <= b.preference("AccountingInfoPrefs.BookCloseDate") {
		return refuse("6200", "The account period has closed and the account books cannot be updated")
	}
	return nil
}

func (b *books) checkAccounts(entity string, record Record) *fault {
	path, kind := "AccountRef", "Bank"
	switch {
	case entity == "BillPayment" && record["PayType"] == "CreditCard":
		path, kind = "CreditCardPayment.CCAccountRef", "Credit Card"
	case entity == "BillPayment":
		path = "CheckPayment.BankAccountRef"
	case entity != "Purchase":
		return nil
	case record["PaymentType"] == "CreditCard":
		kind = "Credit Card"
	}
	if b.find("Account", record.Text(path+".value")).Text("AccountType") != kind {
		return refuse("6430", "Invalid account type used: this payment needs a %s account", kind)
	}
	return nil
}

func (b *books) total(entity string, record Record) *fault {
	var sum decimal.Decimal
	for _, line := range record.objects("Line") {
		amount := line.amount("Amount")
		if b.switches.RefusesSubCents && !amount.Equal(amount.Round(2)) {
			return refuse("2090", "Invalid Number : %s", amount)
		}
		line.setAmount("Amount", amount)
		sum = sum.Add(amount.Round(2))
	}
	if record["GlobalTaxCalculation"] == "TaxExcluded" {
		if len(record.objects("Line.AccountBasedExpenseLineDetail.TaxCodeRef")) != len(record.objects("Line")) {
			return refuse("6000", "Business Validation Error: Make sure all your transactions have a tax rate before you save")
		}
		for _, tax := range record.objects("TxnTaxDetail.TaxLine") {
			sum = sum.Add(tax.amount("Amount"))
		}
	}
	if record["ExchangeRate"] == nil {
		record["ExchangeRate"] = 1 // whatever the currency
	}
	if entity == "BillPayment" { // what is paid above the lines becomes a credit
		sum = decimal.Max(sum, record.amount("TotalAmt"))
	}
	record.setAmount("TotalAmt", sum)
	if entity == "Bill" || entity == "Invoice" {
		record.setAmount("Balance", sum)
	}
	return nil
}
