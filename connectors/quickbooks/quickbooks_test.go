package quickbooks

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"belay/connectors"
	"belay/connectors/connectortest"
	"belay/connectors/quickbooks/fake"
	"belay/guard"
	"belay/internal/config"
	"belay/internal/store"
	"belay/internal/store/storetest"
)

func TestMain(m *testing.M) {
	slog.SetLogLoggerLevel(slog.LevelWarn)
	os.Exit(m.Run())
}

// brisk retries at once and for as long as a test may need.
var brisk = pace{request: time.Minute, backoff: time.Millisecond, throttled: 20 * time.Millisecond, resend: time.Minute, search: time.Hour}

type fixture struct {
	*connectortest.Rig
	t      testing.TB
	server *fake.Server
}

func setUp(t testing.TB) fixture { return setUpOn(t, storetest.Open(t), brisk) }

func setUpOn(t testing.TB, db *store.DB, p pace) fixture {
	t.Helper()
	server, err := fake.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	f := fixture{connectortest.NewRigOn(t, db, newType(p), server.Settings()), t, server}
	f.Connect(server.Secrets())
	f.WriteFile("in/taxi.pdf", receipt)
	return f
}

const (
	receipt = "%PDF-1.4 taxi"
	expense = `{"vendor": "larch paper", "amount": "$1,240.5", "date": "4 March 2026", "paid_from": "Company Card", "category": "Travel"`
	payment = `{"bill": "201", "paid_from": "Checking", "date": "2026-03-05"`
)

// addBill adds an unpaid bill of 18.40. The first record that a test adds has the id 201.
func (f fixture) addBill() string {
	return f.server.Add("Bill", `{"VendorRef": {"value": "8"}, "TxnDate": "2026-01-10", "DocNumber": "INV-7",
		"Line": [{"Amount": 18.40, "AccountBasedExpenseLineDetail": {"AccountRef": {"value": "71"}}}]}`)
}

func (f fixture) state() any {
	all := map[string][]fake.Record{}
	for _, entity := range entities {
		all[entity] = f.server.Records(entity)
	}
	return all
}

func (f fixture) only(entity string) fake.Record {
	f.t.Helper()
	records := f.server.Records(entity)
	if len(records) != 1 {
		f.t.Fatalf("QuickBooks has %d of %s, want 1: %v", len(records), entity, records)
	}
	return records[0]
}

func (f fixture) expect(outcome guard.Outcome, status guard.Status, text string) {
	f.t.Helper()
	if outcome.Status != status || !strings.Contains(outcome.Text, text) {
		f.t.Fatalf("got status %v, %q; want %v, %q", outcome.Status, outcome.Text, status, text)
	}
}

func (f fixture) expectFields(record fake.Record, want map[string]string) {
	f.t.Helper()
	for path, value := range want {
		if got := record.Text(path); got != value {
			f.t.Errorf("%s is %q, want %q", path, got, value)
		}
	}
}

func TestSuite(t *testing.T) {
	f := setUp(t)
	f.addBill()
	connectortest.Exercise(t, connectortest.Subject{Rig: f.Rig, State: f.state, Calls: []connectortest.Call{
		{Tool: "pay_bill", Args: payment + `}`},
		{Tool: "import_expense", Args: expense + `, "receipt": "in/taxi.pdf"}`},
		{Tool: "create_vendor", Args: `{"name": "O'Neil Paper", "email": "ap@oneil.example"}`},
		{Tool: "create_bill", Args: `{"vendor": "O'Neil Paper", "amount": "7", "date": "2026-03-01", "category": "71"}`},
		{Tool: "attach_receipt", Args: `{"kind": "bill", "id": "201", "path": "in/taxi.pdf"}`},
		{Tool: "attach_note", Args: `{"kind": "bill", "id": "201", "note": "Checked"}`},
		{Tool: "company", Args: `{}`},
		{Tool: "accounts", Args: `{}`},
		{Tool: "tax_codes", Args: `{}`},
		{Tool: "vendors", Args: `{"name": "o'neil"}`},
		{Tool: "bills", Args: `{"vendor": "8", "unpaid": true}`},
		{Tool: "expenses", Args: `{"from": "2026-03-01"}`},
		{Tool: "payments", Args: `{}`},
		{Tool: "query", Args: `{"query": "select * from Bill"}`},
		{Tool: "void", Args: `{"kind": "payment", "id": "202"}`},
		{Tool: "delete", Args: `{"kind": "attachment", "id": "204"}`},
		{Tool: "delete", Args: `{"kind": "bill", "id": "201"}`},
	}})
	for _, tool := range tools.List() {
		if tool.AlwaysAsks == (tool.Effect == guard.Reads) {
			t.Errorf("%s: every change, and no read, always asks", tool.Name)
		}
	}
}

func TestExpenseWithReceipt(t *testing.T) {
	f := setUp(t)
	action := f.Action("import_expense", expense+`, "memo": "To the fair", "receipt": "in/taxi.pdf"}`)
	want := []guard.Field{
		{Label: "Company", Value: "Practice Company"},
		{Label: "Payee", Value: "Larch Paper", Arg: "vendor"},
		{Label: "Amount", Value: "1240.50", Arg: "amount"},
		{Label: "Currency", Value: "USD"},
		{Label: "Date", Value: "2026-03-04", Arg: "date"},
		{Label: "Category", Value: "Travel", Arg: "category"},
		{Label: "Paid from", Value: "Company Card", Arg: "paid_from"},
		{Label: "Memo", Value: "To the fair", Arg: "memo"},
		{Label: "Receipt", Value: "in/taxi.pdf (13 B)", File: guard.File{Path: "in/taxi.pdf", SHA256: action.View.Fields[8].File.SHA256}},
	}
	if got := action.View.Fields; !slices.Equal(got, want) || action.AlwaysAsks == "" || !action.Durable || action.View.Warnings != nil {
		t.Errorf("the card shows %v\n%+v", got, action)
	}
	if raw, _ := json.Marshal(action.Data); !strings.Contains(string(raw), `"Amount":"1240.50"`) {
		t.Errorf("the card's money is not text: %s", raw)
	}
	outcome := f.Press(action)
	f.expect(outcome, guard.Done, "Created expense 201 in QuickBooks. Uploaded attachment 202")
	f.expectFields(f.only("Purchase"), map[string]string{
		"TotalAmt": "1240.5", "TxnDate": "2026-03-04", "PaymentType": "CreditCard", "AccountRef.value": fake.CompanyCard,
		"EntityRef.value": fake.LarchPaper, "Line.AccountBasedExpenseLineDetail.AccountRef.value": fake.Travel,
		"PrivateNote": "To the fair [belay " + outcome.Card + "-1]",
	})
	f.expectFields(f.only("Attachable"), map[string]string{
		"FileName": "taxi.pdf", "ContentType": "application/pdf", "SHA256": fmt.Sprintf("%x", sha256.Sum256([]byte(receipt))),
		"AttachableRef.EntityRef.type": "Purchase", "AttachableRef.EntityRef.value": "201",
	})
}

func TestEditableFieldsRoundTrip(t *testing.T) {
	f := setUp(t)
	f.addBill()
	for tool, args := range map[string]string{"import_expense": expense + `, "number": "A1"}`, "pay_bill": payment + `}`} {
		action, edited := f.Action(tool, args), decodeExact([]byte(args)).(object)
		for _, field := range action.View.Fields {
			if field.Arg != "" {
				edited[field.Arg] = field.Value
			}
		}
		raw, _ := json.Marshal(edited)
		if again := f.Action(tool, string(raw)); digest(again.Data) != digest(action.Data) {
			t.Errorf("%s means something else than %s", raw, args)
		}
	}
}

func TestPayVoidAndDelete(t *testing.T) {
	f := setUp(t)
	f.addBill()
	part := f.Action("pay_bill", payment+`, "amount": "8.30"}`)
	f.Do("pay_bill", payment+`, "amount": "8.30"}`)
	again, other := f.Action("pay_bill", payment+`, "amount": "$8.3", "memo": "again"}`), f.Action("pay_bill", payment+`, "amount": "1"}`)
	if part.Amount.String() != "8.3" || part.Currency != "USD" || again.Same != part.Same || other.Same == part.Same {
		t.Errorf("it pays %v %s, and the fingerprints are %q, %q and %q", part.Amount, part.Currency, part.Same, again.Same, other.Same)
	}
	f.expect(f.Call("pay_bill", payment+`, "amount": "10.11"}`), guard.Failed, "only 10.10 USD is owed")
	rest := f.Action("pay_bill", `{"bill": "201", "paid_from": "company card", "date": "2026-03-05"}`)
	if rest.View.Approve != "Pay 10.10 USD" || rest.Effect != guard.MovesMoney || len(rest.View.Warnings) != 1 {
		t.Errorf("the card for the rest is %+v", rest.View)
	}
	f.expect(f.Press(rest), guard.Done, "payment 203")
	f.expectFields(f.only("Bill"), map[string]string{"Balance": "0"})
	f.expect(f.Call("pay_bill", payment+`}`), guard.Failed, "already paid in full")
	f.expect(f.Call("delete", `{"kind": "bill", "id": "201"}`), guard.Failed, "paid by payment 202, 203")

	void := f.Action("void", `{"kind": "payment", "id": "202"}`)
	if !void.View.Irreversible || void.View.Title != "Void payment 202 (Larch Paper, 8.30 USD, 2026-03-05)" {
		t.Errorf("the card is %+v", void.View)
	}
	f.expect(f.Press(void), guard.Done, "Voided payment 202")
	f.expect(f.Call("void", `{"kind": "payment", "id": "202"}`), guard.Failed, "already void")
	f.Do("delete", `{"kind": "payment", "id": "203"}`)
	f.expectFields(f.only("Bill"), map[string]string{"Balance": "18.4"})
	for _, request := range f.server.Requests("POST billpayment") {
		if strings.Contains(string(request.Body), "ProcessBillPayment") {
			t.Errorf("a real transfer was asked for: %s", request.Body)
		}
	}

	customer := f.server.Add("Customer", `{"DisplayName": "Fir Cafe"}`)
	invoice := f.server.Add("Invoice", `{"CustomerRef": {"value": "`+customer+`"}, "Line": [{"Amount": 5}]}`)
	f.Do("void", `{"kind": "invoice", "id": "`+invoice+`"}`)
	f.expectFields(f.only("Invoice"), map[string]string{"TotalAmt": "0", "PrivateNote": "Voided"})
}

func TestWarnsOfDuplicates(t *testing.T) {
	f := setUp(t)
	f.addBill()
	f.server.Add("Vendor", `{"DisplayName": "Oak Ink"}`)
	f.Do("attach_receipt", `{"kind": "bill", "id": "201", "path": "in/taxi.pdf"}`)
	f.Do("attach_note", `{"kind": "bill", "id": "201", "note": "Checked"}`)
	spent := func(vendor, amount, date, number string) string {
		return fmt.Sprintf(`{"vendor": %q, "amount": %q, "date": %q, "number": %q, "paid_from": "11", "category": "71"}`, vendor, amount, date, number)
	}
	for _, c := range []struct{ tool, args, want string }{
		{"import_expense", spent("Larch Paper", "18.40", "2026-01-13", ""), "bill 201 (Larch Paper, 18.40 USD, 2026-01-10, number INV-7)"},
		{"import_expense", spent("", "18.40", "2026-01-10", ""), "bill 201"},
		{"import_expense", spent("Larch Paper", "99", "2026-06-01", "inv-7"), "bill 201"},
		{"import_expense", spent("Larch Paper", "18.40", "2026-01-17", ""), ""},
		{"import_expense", spent("Larch Paper", "18.40", "2026-01-10", "INV-8"), ""},
		{"import_expense", spent("Larch Paper", "18.41", "2026-01-10", ""), ""},
		{"import_expense", spent("Oak Ink", "18.40", "2026-01-10", "INV-7"), ""},
		{"create_vendor", `{"name": "The Larch Paper Co."}`, "vendor 8 (Larch Paper)"},
		{"create_vendor", `{"name": "Birch Paper"}`, ""},
		{"attach_receipt", `{"kind": "bill", "id": "201", "path": "in/taxi.pdf"}`, "attachment 203 (taxi.pdf)"},
		{"attach_note", `{"kind": "bill", "id": "201", "note": "Checked"}`, "attachment 204"},
	} {
		warnings := f.Action(c.tool, c.args).View.Warnings
		if c.want == "" && warnings != nil || c.want != "" && (len(warnings) != 1 || !strings.Contains(warnings[0], c.want)) {
			t.Errorf("%s %s warns %q, want %q", c.tool, c.args, warnings, c.want)
		}
	}
}

func TestAsksAgainWhenADetailChanges(t *testing.T) {
	spend := expense + `, "receipt": "in/taxi.pdf"}`
	for name, c := range map[string]struct {
		tool, args string
		meanwhile  func(fixture)
	}{
		"payee renamed":   {"import_expense", spend, func(f fixture) { f.server.Edit("Vendor", "8", `{"DisplayName": "LARCH PAPER"}`) }},
		"account retired": {"import_expense", spend, func(f fixture) { f.server.Edit("Account", "72", `{"Active": false}`) }},
		"receipt swapped": {"import_expense", spend, func(f fixture) { f.WriteFile("in/taxi.pdf", "%PDF-1.4 limo") }},
		"already entered": {"import_expense", spend, func(f fixture) { f.Do("import_expense", spend) }},
		"company renamed": {"import_expense", spend, func(f fixture) { f.server.Edit("CompanyInfo", "1", `{"CompanyName": "Other"}`) }},
		"balance moved":   {"pay_bill", payment + `, "amount": "5"}`, func(f fixture) { f.server.Edit("Bill", "201", `{"Balance": 9}`) }},
		"record edited":   {"delete", `{"kind": "bill", "id": "201"}`, func(f fixture) { f.server.Edit("Bill", "201", `{}`) }},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			f.addBill()
			action := f.Action(c.tool, c.args)
			c.meanwhile(f)
			before := fmt.Sprint(f.state())
			f.expect(f.Press(action), guard.Withdrawn, "")
			// A change between the press and its turn to run is caught too.
			if late := action.Run(t.Context(), guard.Approval{ID: "late"}); late.Status != guard.Withdrawn {
				f.expect(late, guard.Failed, "The change was not sent")
			}
			if after := fmt.Sprint(f.state()); after != before {
				t.Errorf("the books changed: %s", after)
			}
		})
	}
}

func TestRefusesBadChanges(t *testing.T) {
	f := setUp(t)
	f.server.Set(fake.Switches{IgnoresCurrency: true, NamesKeepCase: true, InactiveNamesAreFree: true})
	f.server.Edit("Preferences", "1", `{"AccountingInfoPrefs": {"BookCloseDate": "2025-12-31"}}`)
	f.server.Add("Vendor", `{"DisplayName": "Gone Ltd", "Active": false}`)
	f.server.Add("Account", `{"Name": "Fuel", "FullyQualifiedName": "Van:Fuel", "AccountType": "Expense"}`)
	f.server.Add("Account", `{"Name": "Fuel", "FullyQualifiedName": "Boat:Fuel", "AccountType": "Expense"}`)
	f.WriteFile("empty.pdf", "")
	for override, want := range map[string]string{
		`"amount": "1,240"`:                   "ambiguous",
		`"amount": 0.30000000000000004`:       "more than two decimals",
		`"tax_code": "VAT"`:                   "a line of its own",
		`"lines": [{"amount": "1200"}]`:       "come to 1200.00 USD and the amount is 1240.50 USD",
		`"lines": [{"amount": "1,240"}]`:      "line 1: the amount",
		`"category": null`:                    "category is missing",
		`"exchange_rate": "1.1"`:              "leave exchange_rate out",
		`"amount": "€12"`:                     "not marked as USD",
		`"currency": "EUR"`:                   "USD",
		`"date": "03/04/2026"`:                "write 2026-03-04 or 2026-04-03",
		`"date": "2025-12-31"`:                "closed through 2025-12-31",
		`"vendor": "Lurch Paper"`:             `the nearest is "Larch Paper"`,
		`"vendor": "Gone Ltd"`:                "inactive",
		`"category": "Fuel"`:                  `could be "Boat:Fuel" (id 203) or "Van:Fuel" (id 202)`,
		`"paid_from": "Travel"`:               "no bank or card account",
		`"paid_from": "11", "refund": true`:   "only on a card",
		`"number": "0123456789012345678901"`:  "21 characters",
		`"memo": "see [belay card_1-1]"`:      "belay adds itself",
		`"receipt": "missing.pdf"`:            "does not exist",
		`"receipt": "empty.pdf"`:              "is empty",
		`"receipt": "../../../../etc/passwd"`: "Refused",
	} {
		if outcome := f.Call("import_expense", expense+", "+override+"}"); !outcome.IsError() || !strings.Contains(outcome.Text, want) {
			t.Errorf("%s: got %q, want %q", override, outcome.Text, want)
		}
	}
	for args, want := range map[string]string{
		`{"name": "LARCH  paper"}`: "already exists, with id 8", `{"name": "gone ltd"}`: "inactive", `{"name": "a:b"}`: "no colon",
		`{"name": " "}`: "needs a name", `{"name": "X", "currency": "EUR"}`: "USD only", `{"name": "X", "email": "a@b, c@d"}`: "one plain address",
	} {
		f.expect(f.Call("create_vendor", args), guard.Failed, want)
	}
	f.expect(f.Call("delete", `{"kind": "bill", "id": "../vendor/8"}`), guard.Failed, "not a QuickBooks id")
	f.expect(f.Call("delete", `{"kind": "bill", "id": "999"}`), guard.Failed, "no bill with id 999")
	for _, request := range f.server.Requests("") {
		if strings.HasPrefix(request.Route, "POST") && request.Route != "POST token" {
			t.Errorf("%s was sent", request.Route)
		}
	}
}

func TestNamesThatAQueryCannotHold(t *testing.T) {
	for _, switches := range []fake.Switches{{}, {EscapesBackslash: true}} {
		f := setUp(t)
		f.server.Set(switches)
		for _, name := range []string{`100% Oak`, `A\' OR 1=1`, `%`, `Žluťoučký kůň`} {
			f.server.Inject(fake.Mishap{Route: "POST vendor", Committed: true, Reply: fake.Disconnect})
			quoted, _ := json.Marshal(name)
			id := f.Do("create_vendor", `{"name": `+string(quoted)+`}`).Value.(map[string]string)["id"]
			f.Do("import_expense", expense+`, "vendor": `+string(quoted)+`}`)
			all := f.server.Records("Purchase")
			f.expectFields(all[len(all)-1], map[string]string{"EntityRef.value": id, "EntityRef.name": name})
		}
		f.expect(f.Call("vendors", `{"name": "100%"}`), guard.Failed, "cannot search")
	}
}

func TestNamesAsPeopleTypeThem(t *testing.T) {
	f := setUp(t)
	id := f.server.Add("Vendor", `{"DisplayName": "O'Neil Café"}`)
	f.server.Add("Vendor", `{"DisplayName": "Muller Druck"}`)
	for _, name := range []string{"O’Neil Café", "o'neil\u00a0 cafe\u0301"} {
		f.expect(f.Call("vendors", `{"name": "`+name+`"}`), guard.Done, `"id":"`+id+`"`)
		f.expect(f.Call("create_vendor", `{"name": "`+name+`"}`), guard.Failed, "already exists, with id "+id)
		if payee := f.Action("import_expense", expense+`, "vendor": "`+name+`"}`).Data.(*plan).Details["Payee"]; payee != "O'Neil Café" {
			t.Errorf("%s is taken for %q", name, payee)
		}
	}
	if warnings := f.Action("create_vendor", `{"name": "Müller Druck GmbH"}`).View.Warnings; len(warnings) != 1 {
		t.Errorf("the card warns %q", warnings)
	}
}

func TestCurrencies(t *testing.T) {
	f := setUp(t)
	f.server.Edit("Preferences", "1", `{"CurrencyPrefs": {"MultiCurrencyEnabled": true, "HomeCurrency": {"value": "GBP"}}}`)
	f.server.Edit("CompanyInfo", "1", `{"Country": "GB"}`)
	f.Do("create_vendor", `{"name": "Tanne", "currency": "eur"}`)
	bill := `{"vendor": "Tanne", "date": "2026-03-01", "category": "Travel", "due_date": "31.03.2026", "amount": `
	f.expect(f.Call("create_bill", bill+`"5", "currency": "GBP"}`), guard.Failed, "Tanne is kept in EUR")
	f.Do("create_bill", bill+`"1.240,50 €"}`)
	f.expectFields(f.only("Bill"), map[string]string{"CurrencyRef.value": "EUR", "TotalAmt": "1240.5", "DueDate": "2026-03-31", "ExchangeRate": "1.0834"})
	f.Do("pay_bill", `{"bill": "202", "paid_from": "Checking", "date": "2026-03-02", "exchange_rate": 0.85}`)
	f.expectFields(f.only("BillPayment"), map[string]string{"CurrencyRef.value": "EUR", "TotalAmt": "1240.5", "ExchangeRate": "0.85"})

	f.server.Edit("Account", fake.CompanyCard, `{"CurrencyRef": {"value": "GBP"}}`)
	abroad := `{"amount": "10", "date": "2026-03-02", "category": "Travel", "paid_from": "Company Card", "currency": `
	if worth := f.Action("import_expense", abroad+`"EUR"}`).Data.(*plan).Details["Worth"]; worth != "10.83 GBP" {
		t.Errorf("the card says that it is worth %q", worth)
	}
	f.expect(f.Call("import_expense", abroad+`"CHF"}`), guard.Failed, "no rate of CHF for 2026-03-02: give exchange_rate")
}

func TestSettings(t *testing.T) {
	parse := func(keys string) (s settings, err error) {
		cfg, err := config.Parse([]byte("connections:\n  books: {type: quickbooks, "+keys+"}"), connectors.CheckConfig(Type))
		if err != nil {
			return s, err
		}
		connection := cfg.Connections["books"]
		return s, config.Decode(&connection.Settings, &s)
	}
	for keys, want := range map[string]string{
		"": `line 2: the key "client_id" is missing`, "client_id: A, environment: test": "sandbox",
		"client_id: A, api_url: http://books.example": "must use https", "client_id: A, client_secret: x": "unknown key",
	} {
		if _, err := parse(keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
	if s, err := parse("client_id: A, environment: sandbox"); err != nil || !strings.HasPrefix(s.APIURL, "https://sandbox-") {
		t.Errorf("got %+v, %v", s, err)
	}
	if s, err := parse(`client_id: A, token_url: "http://localhost:9/t"`); err != nil || strings.Contains(s.RevokeURL+s.ConsentURL, "intuit") {
		t.Errorf("another server's tokens would go to Intuit: %+v, %v", s, err)
	}
}
