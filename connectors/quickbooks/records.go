package quickbooks

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/shopspring/decimal"
)

const (
	largestPage = 1000
	mostPages   = 100
)

// The entities that the tools name, by the words that people use for them.
var entities = map[string]string{
	"expense": "Purchase", "bill": "Bill", "payment": "BillPayment", "invoice": "Invoice", "vendor": "Vendor", "attachment": "Attachable",
}

func nounOf(entity string) string {
	for noun, known := range entities {
		if known == entity {
			return noun
		}
	}
	return entity
}

type ref struct {
	Value string `json:"value"`
	Name  string `json:"name,omitempty"`
	Type  string `json:"type,omitempty"`
}

type linkedTxn struct {
	ID   string `json:"TxnId"`
	Type string `json:"TxnType"`
}

// record holds what belay reads of any entity. QuickBooks leaves out the fields that are not set.
type record struct {
	ID        string `json:"Id"`
	SyncToken string
	Active    *bool

	Name, FullyQualifiedName, AccountType string
	DisplayName                           string
	PrimaryEmailAddr                      struct{ Address string }

	TxnDate, DueDate, DocNumber, PrivateNote       string
	TotalAmt, Balance, CurrentBalance              decimal.Decimal
	Credit                                         bool
	CurrencyRef, VendorRef, EntityRef, CustomerRef ref
	AccountRef                                     ref
	CheckPayment                                   struct{ BankAccountRef ref }
	CreditCardPayment                              struct{ CCAccountRef ref }
	LinkedTxn                                      []linkedTxn
	Line                                           []struct {
		Amount                        decimal.Decimal
		LinkedTxn                     []linkedTxn
		AccountBasedExpenseLineDetail struct{ AccountRef ref }
	}

	RateValue           decimal.Decimal
	PurchaseTaxRateList struct {
		TaxRateDetail []struct {
			TaxRateRef        ref
			TaxTypeApplicable string
		}
	}

	Note, FileName string
	AttachableRef  []struct{ EntityRef ref }
}

func (r record) active() bool { return r.Active == nil || *r.Active }

func (r record) party() ref { return cmp.Or(r.VendorRef, r.EntityRef, r.CustomerRef) }

func (r record) paidFrom() ref {
	return cmp.Or(r.AccountRef, r.CheckPayment.BankAccountRef, r.CreditCardPayment.CCAccountRef)
}

func (r record) accountName() string { return cmp.Or(r.FullyQualifiedName, r.Name) }

func (r record) total() money { return money{r.TotalAmt, r.CurrencyRef.Value} }

func (r record) balance() money { return money{r.Balance, r.CurrencyRef.Value} }

func (r record) voided() bool {
	return r.TotalAmt.IsZero() && strings.HasPrefix(r.PrivateNote, "Voided")
}

func (r record) categories() string {
	var names []string
	for _, line := range r.Line {
		if name := line.AccountBasedExpenseLineDetail.AccountRef.Name; name != "" {
			names = append(names, name)
		}
	}
	return distinct(names)
}

// linked lists the records that a payment pays, or that pay a bill.
func (r record) linked(kind string) string {
	links := r.LinkedTxn
	for _, line := range r.Line {
		links = append(links[:len(links):len(links)], line.LinkedTxn...)
	}
	var ids []string
	for _, link := range links {
		if link.Type == kind || kind == "BillPayment" && strings.HasPrefix(link.Type, kind) { // BillPaymentCheck
			ids = append(ids, link.ID)
		}
	}
	return strings.Join(ids, ", ")
}

// unwrap reads the value under one key of a reply, such as {"Bill": {…}, "time": "…"}.
func unwrap[T any](body []byte, key string) (value T, err error) {
	var reply map[string]json.RawMessage
	if json.Unmarshal(body, &reply) != nil || json.Unmarshal(reply[key], &value) != nil {
		return value, fmt.Errorf("%w: its reply has no readable %s", errLost, key)
	}
	return value, nil
}

func fetch[T any](ctx context.Context, b *books, realm, entity, id string) (T, error) {
	path := strings.ToLower(entity)
	if id != "" {
		path += "/" + url.PathEscape(id)
	}
	return get[T](ctx, b, apiCall{realm: realm, path: path}, entity)
}

// page runs a statement for up to limit rows. It also gives the count that COUNT(*) asks for.
func page[T any](ctx context.Context, b *books, realm, statement string, start, limit int) (rows []T, count json.Number, err error) {
	if limit > 0 {
		statement += fmt.Sprintf(" STARTPOSITION %d MAXRESULTS %d", start, limit)
	}
	call := apiCall{realm: realm, path: "query", query: url.Values{"query": {statement}}}
	reply, err := get[map[string]json.RawMessage](ctx, b, call, "QueryResponse")
	for _, value := range reply {
		if value[0] == '[' && json.Unmarshal(value, &rows) != nil { // the one list is under the entity's name
			return nil, "", fmt.Errorf("%w: the rows of its reply cannot be read", errLost)
		}
	}
	return rows, json.Number(reply["totalCount"]), err
}

// all returns every record of an entity that meets the conditions.
func (b *books) all(ctx context.Context, realm, entity string, conditions ...string) ([]record, error) {
	var all []record
	for range mostPages {
		rows, _, err := page[record](ctx, b, realm, selectFrom(entity, conditions)+oldestFirst, len(all)+1, largestPage)
		if all = append(all, rows...); err != nil || len(rows) < largestPage {
			return all, err
		}
	}
	return nil, fmt.Errorf("there are more than %d %s records to look through", len(all), entity)
}

func selectFrom(entity string, conditions []string) string {
	if len(conditions) == 0 {
		return "SELECT * FROM " + entity
	}
	return "SELECT * FROM " + entity + " WHERE " + strings.Join(conditions, " AND ")
}

// filterable reports whether a value can go in a query. Intuit documents no escape for these two.
func filterable(value string) bool { return !strings.ContainsAny(value, `\%`) }

// quote writes a filterable value as a literal.
func quote(value string) string { return "'" + strings.ReplaceAll(value, "'", `\'`) + "'" }

// oldestFirst orders a query. An id is text, and QuickBooks does not promise to sort by it.
const oldestFirst = " ORDERBY MetaData.CreateTime"

const withInactive = "Active IN (true, false)"
