package fake

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"
)

// properties lists what a request may set, for the entities that belay creates.
var properties = map[string]string{
	"Purchase":    transactionProperties + " PaymentType AccountRef EntityRef Credit PrintStatus PaymentMethodRef GlobalTaxCalculation TxnTaxDetail",
	"Bill":        transactionProperties + " VendorRef APAccountRef SalesTermRef DueDate GlobalTaxCalculation TxnTaxDetail",
	"BillPayment": transactionProperties + " VendorRef APAccountRef PayType CheckPayment CreditCardPayment",
	"Vendor":      "DisplayName CompanyName GivenName FamilyName PrimaryEmailAddr PrimaryPhone BillAddr CurrencyRef Active",
	"Attachable":  "Note FileName ContentType Category AttachableRef",
}

const transactionProperties = "Line TxnDate DocNumber PrivateNote TotalAmt CurrencyRef ExchangeRate DepartmentRef"

var enumerations = map[string][]string{
	"PaymentType": {"Cash", "Check", "CreditCard"}, "PayType": {"Check", "CreditCard"},
	"GlobalTaxCalculation":     {"TaxExcluded", "TaxInclusive", "NotApplicable"},
	"CheckPayment.PrintStatus": {"NotSet", "NeedToPrint", "PrintComplete"},
}

// checkRequest holds the rules for a program that creates a record. A bookkeeper's screens meet them by themselves.
func (b *books) checkRequest(entity string, sent Record, mayRepeatNumber bool) *fault {
	refused := cmp.Or(checkShape(entity, sent), b.checkTax(sent))
	if refused != nil || mayRepeatNumber {
		return refused
	}
	// An expense's number is always checked, and that of another record if the company wants it.
	number, checked := sent.Text("DocNumber"), entity == "Purchase" || b.preference("OtherPrefs.WarnDuplicateNumber") == "true"
	if number != "" && checked && slices.ContainsFunc(b.records[entity], func(other Record) bool { return other["DocNumber"] == number }) {
		return refuse("6140", "Duplicate Document Number Error : You must specify a different number")
	}
	return nil
}

func checkShape(entity string, sent Record) *fault {
	for name := range sent {
		if known, listed := properties[entity]; listed && !slices.Contains(strings.Fields(known), name) {
			return refuse("2010", "Request has invalid or unsupported property %s", name)
		}
	}
	for name, values := range enumerations {
		if value := sent.Text(name); value != "" && !slices.Contains(values, value) {
			return refuse("2170", "Invalid Enumeration : %s", value)
		}
	}
	for _, name := range []string{"TxnDate", "DueDate"} {
		if _, err := time.Parse(time.DateOnly, sent.Text(name)); err != nil && sent[name] != nil {
			return refuse("2010", "Request has invalid or unsupported property %s", name)
		}
	}
	if sent["Credit"] == true && sent["PaymentType"] != "CreditCard" {
		return refuse("6000", "Business Validation Error: only a credit card purchase can be a credit")
	}
	for _, line := range append(sent.objects("Line"), sent.objects("TxnTaxDetail.TaxLine")...) {
		if entity != "BillPayment" && line[line.Text("DetailType")] == nil {
			return refuse("2020", "Required parameter Line.DetailType is missing in the request")
		}
	}
	return nil
}

// checkTax wants each rate once, from a code that a line has, and described as the percentage that it is.
func (b *books) checkTax(sent Record) *fault {
	unused := map[string]bool{}
	for _, code := range sent.objects("Line.AccountBasedExpenseLineDetail.TaxCodeRef") {
		for _, rate := range b.find("TaxCode", code.Text("value")).objects("PurchaseTaxRateList.TaxRateDetail.TaxRateRef") {
			unused[rate.Text("value")] = true
		}
	}
	for _, detail := range sent.objects("TxnTaxDetail.TaxLine.TaxLineDetail") {
		id := detail.Text("TaxRateRef.value")
		if !unused[id] || detail["PercentBased"] != true || !detail.amount("TaxPercent").Equal(b.find("TaxRate", id).amount("RateValue")) {
			return refuse("6000", "Business Validation Error: We're sorry, QuickBooks encountered an error while calculating tax")
		}
		delete(unused, id)
	}
	return nil
}

func attachable(name, contentType string) bool {
	extensions := strings.Fields(".ai .csv .doc .docx .eps .gif .jpeg .jpg .ods .pdf .png .rtf .tif .txt .xls .xlsx .xml")
	return slices.Contains(extensions, strings.ToLower(path.Ext(name))) && contentType != "" && contentType != "application/octet-stream"
}
