package fake

import (
	"slices"
	"strings"

	"github.com/shopspring/decimal"
)

// link applies a payment to its bills. What a bill does not owe stays unapplied.
func (b *books) link(payment Record) {
	for _, line := range payment.objects("Line") {
		bill := b.find("Bill", line.Text("LinkedTxn.TxnId"))
		line.setAmount("Amount", decimal.Min(line.amount("Amount"), bill.amount("Balance")))
		bill.setAmount("Balance", bill.amount("Balance").Sub(line.amount("Amount")))
		links, _ := bill["LinkedTxn"].([]any)
		bill["LinkedTxn"] = append(links, map[string]any{"TxnId": payment["Id"], "TxnType": "BillPaymentCheck"})
		bill.touch()
	}
}

// unlink gives a payment's amounts back to its bills.
func (b *books) unlink(payment Record) {
	for _, line := range payment.objects("Line") {
		bill := b.find("Bill", line.Text("LinkedTxn.TxnId"))
		bill.setAmount("Balance", bill.amount("Balance").Add(line.amount("Amount")))
		links, _ := bill["LinkedTxn"].([]any)
		bill["LinkedTxn"] = slices.DeleteFunc(links, func(link any) bool { return link.(map[string]any)["TxnId"] == payment["Id"] })
		bill.touch()
	}
}

// current returns the record that sent names, if it may be changed.
func (b *books) current(entity string, sent Record) (Record, *fault) {
	record, refused := b.get(entity, sent.Text("Id"))
	switch {
	case refused != nil:
		return nil, refused
	case sent["SyncToken"] != record["SyncToken"]:
		return nil, refuse("5010", "Stale Object Error : You and another user were working on this at the same time")
	case entity == "Attachable":
		return record, nil
	case !slices.Contains(transactions, entity):
		return nil, refuse("500", "Unsupported Operation")
	}
	return record, b.checkOpen(entity, record)
}

func (b *books) delete(entity string, sent Record) (Record, *fault) {
	record, refused := b.current(entity, sent)
	switch {
	case refused != nil:
		return nil, refused
	case len(record.objects("LinkedTxn")) > 0:
		return nil, refuse("6000", "Business Validation Error: unlink this bill's payments first")
	case entity == "Attachable" && string(encode(sent)) != string(encode(record)):
		return nil, refuse("2020", "Required parameter is missing: send the whole Attachable")
	case entity == "BillPayment":
		b.unlink(record)
	}
	b.records[entity] = slices.DeleteFunc(b.records[entity], func(other Record) bool { return other["Id"] == record["Id"] })
	return Record{"Id": record["Id"], "status": "Deleted", "domain": "QBO"}, nil
}

func (b *books) void(entity string, sent Record) (Record, *fault) {
	record, refused := b.current(entity, sent)
	switch {
	case refused != nil:
		return nil, refused
	case entity == "BillPayment":
		b.unlink(record)
	case entity != "Invoice" && !b.switches.VoidsBills:
		return nil, refuse("500", "Unsupported Operation")
	default:
		record.setAmount("Balance", decimal.Zero)
	}
	record.setAmount("TotalAmt", decimal.Zero)
	record["Line"] = []any{}
	record["PrivateNote"] = strings.TrimSuffix("Voided - "+record.Text("PrivateNote"), " - ")
	record.touch()
	return record, nil
}
