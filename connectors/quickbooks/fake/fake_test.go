package fake

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"net/url"
	"strings"
	"testing"
	"time"
)

// client speaks to the fake directly, so that a fault in the connector cannot hide one here.
type client struct {
	*Server
	t                     *testing.T
	realm, access, oldest string
}

func start(t *testing.T, switches Switches) *client {
	server, err := Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	server.Set(switches)
	c := &client{Server: server, t: t, realm: Realm, oldest: server.Secrets()["refresh_token"]}
	c.access = parseRecord([]byte(c.refresh(c.oldest)[4:])).Text("access_token")
	return c
}

// do returns the status and the body, with a space between.
func (c *client) do(method, path, contentType, body string) string {
	request, _ := http.NewRequestWithContext(c.t.Context(), method, c.URL+path, strings.NewReader(body))
	request.Header = http.Header{"Accept": {"application/json"}, "Content-Type": {contentType}, "Authorization": {"Bearer " + c.access}}
	if strings.Contains(path, "oauth2") {
		request.SetBasicAuth(ClientID, ClientSecret)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return "no reply"
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	return response.Status[:4] + string(reply) + response.Header.Get("Retry-After")
}

func (c *client) refresh(token string) string {
	return c.do("POST", "/oauth2/v1/tokens/bearer", "application/x-www-form-urlencoded", "grant_type=refresh_token&refresh_token="+token)
}

func (c *client) address(entity, query string) string {
	return "/v3/company/" + c.realm + "/" + entity + "?minorversion=75&" + query
}

func (c *client) post(entity, query, body string) string {
	return c.do("POST", c.address(entity, query), "application/json", body)
}

func (c *client) query(statement string) string {
	return c.do("GET", c.address("query", "query="+url.QueryEscape(statement)), "", "")
}

func (c *client) upload() string {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for field, content := range map[string]string{"file_metadata_01": `{"FileName": "a.txt", "ContentType": "application/json"}`, "file_content_01": "{}"} {
		part, _ := form.CreatePart(textproto.MIMEHeader{
			"Content-Disposition": {multipart.FileContentDisposition(field, "a.json")}, "Content-Type": {"application/json"},
		})
		_, _ = io.WriteString(part, content)
	}
	_ = form.Close()
	return c.do("POST", c.address("upload", "requestid=u"), form.FormDataContentType(), body.String())
}

func bill(amount, more string) string {
	return `{"VendorRef": {"value": "8"}, "Line": [{"Amount": ` + amount + `, "DetailType": "AccountBasedExpenseLineDetail", "AccountBasedExpenseLineDetail": {"AccountRef": {"value": "71"}}}]` + more + `}`
}

func vendor(name string) string { return `{"DisplayName": "` + name + `"}` }

func TestSwitches(t *testing.T) {
	for _, c := range []struct {
		on        Switches
		try       func(*client) string
		off, with string
	}{
		{Switches{OldRefreshTokenLives: true}, func(c *client) string { return c.refresh(c.oldest) }, `400 {"error":"invalid_grant"}`, "access_token"},
		{Switches{ForgetsRequestIDs: true}, func(c *client) string {
			c.post("vendor", "requestid=a", vendor("First"))
			return c.post("vendor", "requestid=a", vendor("Second"))
		}, "First", "Second"},
		{Switches{ReplaysFailures: true}, func(c *client) string {
			c.post("vendor", "requestid=a", `{}`)
			return c.post("vendor", "requestid=a", vendor("Second"))
		}, "Second", "2020"},
		{Switches{WaitsForFirstRequest: true}, func(c *client) string {
			commit := make(chan struct{})
			c.Inject(Mishap{Route: "POST vendor", Until: commit, Reply: Disconnect})
			c.post("vendor", "requestid=a", vendor("First"))
			if c.switches.WaitsForFirstRequest {
				time.AfterFunc(10*time.Millisecond, func() { close(commit) })
			}
			return c.post("vendor", "requestid=a", vendor("Second"))
		}, `"600"`, "First"},
		{Switches{UploadsOnce: true}, func(c *client) string { c.upload(); return c.upload() }, `"Id":"202"`, `"Id":"201"`},
		{Switches{SendsRetryAfter: true}, func(c *client) string {
			c.Inject(Mishap{Route: "GET query"})
			return c.query("SELECT * FROM Bill") + "|"
		}, "</IntuitResponse>|", "</IntuitResponse>1|"},
		{Switches{FaultsUnder200: true}, func(c *client) string { return c.query("SELECT") }, `400 {"Fault"`, `200 {"QueryResponse":{"Fault"`},
		{Switches{RefusesSubCents: true}, func(c *client) string { return c.post("bill", "", bill("1.005", "")) }, `"TotalAmt":1.01`, "2090"},
		{Switches{IgnoresCurrency: true}, func(c *client) string {
			return c.post("bill", "", bill("1", `, "CurrencyRef": {"value": "EUR"}`))
		}, "6000", `"CurrencyRef":{"value":"USD"}`},
		{Switches{NamesKeepCase: true}, func(c *client) string { return c.post("vendor", "", vendor("LARCH PAPER")) }, "6240", `"Id":"201"`},
		{Switches{InactiveNamesAreFree: true}, func(c *client) string {
			c.Edit("Vendor", LarchPaper, `{"Active": false}`)
			return c.post("vendor", "", vendor("Larch Paper"))
		}, "6240", `"Id":"201"`},
		{Switches{VoidsBills: true}, func(c *client) string {
			return c.post("bill", "operation=void", `{"Id": "`+c.Add("Bill", bill("1", ""))+`", "SyncToken": "0"}`)
		}, "Unsupported", "Voided"},
		{Switches{EscapesBackslash: true}, func(c *client) string {
			c.Add("Vendor", vendor(`a\\b`))
			return c.query(`SELECT * FROM Vendor WHERE DisplayName = 'a\\b'`)
		}, `"QueryResponse":{}`, `"Id":"201"`},
	} {
		if got := c.try(start(t, Switches{})); !strings.Contains(got, c.off) {
			t.Errorf("without %+v: got %s, want %s", c.on, got, c.off)
		}
		if got := c.try(start(t, c.on)); !strings.Contains(got, c.with) {
			t.Errorf("with %+v: got %s, want %s", c.on, got, c.with)
		}
	}
}

func TestRules(t *testing.T) {
	c := start(t, Switches{})
	c.Edit("Preferences", "1", `{"AccountingInfoPrefs": {"BookCloseDate": "2020-12-31"}, "OtherPrefs": {"WarnDuplicateNumber": true}}`)
	overpay := `{"VendorRef": {"value": "8"}, "TotalAmt": 30, "PayType": "Check", "CheckPayment": {"BankAccountRef": {"value": "11"}},
		"Line": [{"Amount": 30, "LinkedTxn": [{"TxnId": "201", "TxnType": "Bill"}]}]}`
	purchase := strings.Replace(bill("1", `, "PaymentType": "Cash", "AccountRef": {"value": "11"}, "DocNumber": "7"`), "VendorRef", "EntityRef", 1)
	for i, step := range [][2]string{
		{c.post("bill", "", bill("18.40", `, "DocNumber": "7"`)), `"Balance":18.4`},
		{c.post("bill", "", bill("1", `, "DocNumber": "7"`)), "6140"},
		{c.post("bill", "", bill("1", `, "TxnDate": "2020-12-31"`)), "6200"},
		{c.post("bill", "", bill("1", `, "VendorRef": {"value": "99"}`)), "2500"},
		{c.post("bill", "requestid="+strings.Repeat("x", 51), bill("1", "")), "6000"},
		{c.post("billpayment", "", overpay), `"TotalAmt":30`},
		{c.query("SELECT * FROM Bill WHERE Balance > '0'"), `{"QueryResponse":{},`},
		{c.post("bill", "operation=delete", `{"Id": "201", "SyncToken": "0"}`), "5010"},
		{c.post("bill", "operation=delete", `{"Id": "201", "SyncToken": "1"}`), "unlink"},
		{c.post("billpayment", "operation=delete", `{"Id": "202", "SyncToken": "0"}`), `"status":"Deleted"`},
		{c.query("SELECT * FROM Bill WHERE Balance > '0'"), `"Balance":18.4`},
		{c.post("purchase", "", purchase), `"Id":"203"`},
		{c.post("purchase", "", purchase), "6140"},
		{c.post("purchase", "&include=allowduplicatedocnum", purchase), `"Id":"204"`},
		{c.post("bill", "", bill("1", `, "Memo": "x"`)), "2010"},
		{c.post("bill", "", bill("1", `, "TxnTaxDetail": {"TaxLine": [{"DetailType": "TaxLineDetail", "TaxLineDetail": {"PercentBased": false}}]}`)), "calculating tax"},
		{c.query("SELECT * FROM Bill ORDERBY Id"), "4001"},
		{c.query("SELECT * FROM Account ORDERBY Name DESC STARTPOSITION 2 MAXRESULTS 1"), `"Name":"Travel"`},
		{c.query("SELECT * FROM Vendor WHERE Id = '8' OR Id = '9'"), "4001"},
		{c.query("SELECT * FROM Vendor MAXRESULTS 1001"), "4001"},
	} {
		if !strings.Contains(step[0], step[1]) {
			t.Errorf("step %d: got %s, want %s", i+1, step[0], step[1])
		}
	}
	c.realm = "1"
	if got := c.query("SELECT * FROM Bill"); !strings.Contains(got, `code="100"`) {
		t.Errorf("another company gives %s", got)
	}
	c.realm = Realm
	c.Advance(time.Hour)
	if got := c.query("SELECT * FROM Bill"); !strings.HasPrefix(got, `401 {"fault"`) {
		t.Errorf("an expired token gives %s", got)
	}
}
