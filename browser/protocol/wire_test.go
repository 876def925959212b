package protocol

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"belay/browser/control"
)

const site = "https://books.example"

// request reads "METHOD /path body". A method in lower case is a navigation.
func request(line string) Request {
	method, rest, _ := strings.Cut(line, " ")
	path, content, _ := strings.Cut(rest, " ")
	r := Request{Method: strings.ToUpper(method), URL: site + path, Type: "Fetch", Header: http.Header{}, Body: []byte(content)}
	if method != r.Method {
		r.Type = "Document"
	}
	if strings.HasPrefix(content, "--b") {
		r.Header.Set("Content-Type", "multipart/form-data; boundary=b")
	} else if content != "" && !strings.ContainsAny(content[:1], "{[<\x00") {
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	return r
}

func parts(headers ...string) string {
	var body strings.Builder
	for _, header := range headers {
		disposition, content, _ := strings.Cut(header, ": ")
		fmt.Fprintf(&body, "--b\r\nContent-Disposition: form-data; %s\r\n\r\n%s\r\n", disposition, content)
	}
	return body.String() + "--b--\r\n"
}

// The verdicts: "markable" asks and offers only-reads; "asks" does not offer it.
func verdict(f Finding) string {
	switch {
	case f.Class == Read:
		return "read"
	case f.Class == Telemetry:
		return "telemetry"
	case f.Final && f.Operations == nil:
		return "final"
	case f.Operations != nil && !f.Final:
		return "markable"
	case f.Operations == nil:
		return "asks"
	}
	return "final and markable"
}

var requests = map[string][]string{
	"read": {
		"get /bills?page=2&state=closed", "get /search?q=delete", "get /search/delete", "get /users/2/change/", "get /customers/add/",
		"get /blog/how-to-delete-an-account", "get /bills/deleted", "GET /icons/delete.png", "get /orders/7", "get /wiki.php?id=fax&do=edit",
		"get /archive", "get /list?sectok=", "get /list?type=order&sort=update_time", "get /authorize?client_id=a&nonce=b", "get /a%zz",
		"get /list?delete=0", "get /?_task=mail&_action=list&_unlock=loading17", "POST /?_task=mail&_action=check-recent _list=1", "OPTIONS /bills/7/delete", "PROPFIND /dav/", "GET /graphql?query=%7Bbills%7Bid%7D%7D",
		`GET /graphql?operationName=Bills&extensions={"persistedQuery":{"sha256Hash":"ab"}}`,
		`POST /api/search {"q":"delete"}`, `POST /bills/list {"page":2}`, `POST /ajax.php call=qsearch&q=tea`, `POST /r action=list`, `POST /db/bus {"last_message":null,"channels":["a"]}`, "POST /ajax.php call=medialist&do=media",
		`POST /api/bills {"action":"list","page":2}`, "POST /api/getOrder ", "post /search q=tea", "POST /data draw=1&start=0&length=10",
		"POST /ajax.php " + parts(`name="action": get_bills`),
		`POST /r {"query":"query { bills { id } }"}`, `POST /graphql {"query":"# mutation\n{ a(s:\"mutation { b }\") }"}`,
		`POST /graphql {"query":"query A { a } mutation B { b(x:1) }","operationName":"A"}`, `POST /graphql [{"query":"{a}"},{"query":"{b}"}]`,
		`POST /db/ {"id":1,"method":"model.account.move.search","params":[]}`, `POST /db/ {"id":1,"method":"model.party.read","params":[[1]]}`,
		`POST /rpc [{"jsonrpc":"2.0","method":"getA"},{"jsonrpc":"2.0","method":"user.list"}]`,
		`POST /web/call {"jsonrpc":"2.0","method":"call","params":{"model":"sale.order","method":"search_read"}}`,
		`POST /xmlrpc <methodCall><methodName>blog.getPosts</methodName></methodCall>`,
		`POST /soap <s:Envelope xmlns:s="x"><s:Body><GetBillRequest/></s:Body></s:Envelope>`,
		`POST /socket.io/?EIO=4&transport=polling 40`, "POST /hub/negotiate?negotiateVersion=1 ",
		`POST /bills {"page":2,"pageSize":25,"filter":{"state":"open"},"payee":""}`, "POST /grid _search=false&rows=10&page=1&sidx=name", `POST /customers/list {"name":"Kim","page":1}`,
		"POST /ajax action=shop_get_cart", "POST /ajax action=ajax_load_more", "POST /backend op=feeds&method=getCounters", "POST /api action=parse&text=a",
		`POST /db/ {"id":1,"method":"model.party.resources","params":[1]}`, `POST /api/realtime {"clientId":"a","subscriptions":["bills/*"]}`,
		"POST /?route=/sql sql_query=SELECT+*+FROM+bills&pos=25", "POST /ajax action=heartbeat&data[lock][id]=7", "get /docs?q=drop+table+bills",
		"GET /bills/context_menu?authenticity_token=a&ids[]=4", "GET /ajax?action=get_bills&_nonce=a", "get /page?action=edit&token=a", "get /report?token=a", "get /?sql=select+1",
		`POST /user-list {"sort":"name"}`, `POST /product-search {"name":"tea"}`, "post /bills.aspx __EVENTTARGET=grid&__EVENTARGUMENT=Page$2&total=4",
		`POST /rpc {"jsonrpc":"2.0","method":"server.status","params":{}}`, "POST /app?action=menu.popup hostid=7", "get /index.php/Delete_policy",
		"get /shop?action=order_history&page=2", "POST /ajax action=mail_search", "get /resume", "get /folders/spam", "POST /ajax action=get_bookmark",
	},
	"final": {
		"get /jobs/7/pause", "get /menu?action=moveup&id=7", "POST /ajax action=drop_index",
		"get /Delete_user.php", "get /ticket?id=2;action=delete",
		"get /?route=/sql&sql_query=TRUNCATE+notes", "get /?sql=update+bills+b+set+total=1", `POST /api/query {"sql":"call close_year()"}`, "POST /sql sql=select+1;+vacuum+bills",
		"POST /ajax action=heartbeat&data[wp_autosave][title]=a", `POST /api/poll {"delete":[7]}`, "POST /ajax action=pay_get_receipt", "POST /ajax op=delete&method=list",
		"get /bills?action=delete&id=7", "get /bills/7/delete", "GET /deleteUser.php?id=7", "get /bills?delete=7", "get /users?unlock=7", "get /files?delete=report2.txt", "get /issues/3/close", "get /x?do[save]=1",
		"get /index.php?r=user/delete&id=1", "GET /bills/7?_method=DELETE", "GET /graphql?query=mutation%7BpayBill(id:1)%7D", "get /b?action=list&action=delete",
		"get /bills/7/%64elete", "get /konto?action=loeschen", "DELETE /bills/7", "post /bills/7 _method=delete", "POST /api/getOrCreate {}",
		"POST /search action=delete", "POST /list action=list&_save=Save", "post /list op=Löschen", `POST /bills/transfer {"action":"list"}`,
		`POST /api {"action":"list","Action":"delete"}`, `POST /api/query {"sql":"select 1; DROP TABLE bills"}`,
		`POST /api/list {"requests":[{"method":"DELETE"}]}`, `POST /api/list data={"action":"delete"}`,
		`POST /graphql {"query":"mutation getBills { deleteBill(id:1) }"}`, `POST /graphql [{"query":"{a}"},{"query":"mutation{payBill(id:1)}"}]`,
		`POST /graphql {"query":"query A { a } mutation B { saveB(x:1) }"}`, `POST /graphql {"query":"{a}","query":"mutation{saveB(x:1)}"}`,
		`POST /graphql?operationName=B {"query":"query A { a } mutation B { saveB(x:1) }","operationName":"A"}`,
		`POST /rpc [{"jsonrpc":"2.0","method":"getA"},{"jsonrpc":"2.0","method":"user.delete"}]`,
		`POST /rpc {"method":"system.multicall","params":[[{"methodName":"getA"},{"methodName":"removeA"}]]}`,
		`POST /xmlrpc <methodCall><methodName>system.multicall</methodName><member><name>methodName</name><value><string>deletePost</string></value></member></methodCall>`,
		`POST /socket.io/?EIO=4&transport=polling 42["deleteBill",7]`,
	},
	"markable": {
		`POST /rpc {"jsonrpc":"2.0","method":"bill.status","params":{"id":7}}`, "POST /app?action=menu id=7&parent=2",
		`POST /shopping-list {"sku":7}`, `POST /saved-search {"q":"tea"}`, `POST /bill-filter {"name":"Mine","q":"tea"}`, "POST /get-started plan=a", "POST /get-quote email=a",
		"post /bills.aspx __EVENTTARGET=grid&__EVENTARGUMENT=Frob$2",
		`POST /api/list {"name":"Groceries"}`, "POST /account/details phone=555", "post /users?action=list ids=4&paid=1", "POST /bills page=2&limit=10&star_id=0&paid=7",
		`POST /users/7 {"page":1,"limit":5}`, `POST /progress {"page":12}`, `POST /api/resources {}`, `POST /clients {"clientId":7,"subscriptions":["gold"]}`, "POST /x action=ajax_read",
		"POST /sql sql=frob+bills", "POST /x action=frob&method=get", "get /page?action=up&token=a", "GET /bills/7/status?csrf=a", "get /menu?csrf=a", "get /x?task=y&0123456789abcdef0123456789abcdef=1",
		"get /export?id=7&csrf_token=abc", "POST /reports/run ", "POST /x/a a=1", "post /bills/list total=4", "POST /messages/7/read ", "PUT /search {}",
		`POST /rules {"action":"search","name":"n"}`, `POST /hooks {"method":"GET","url":"x"}`, `POST /notes {"type":"list"}`, "POST /invoices/7/collect {}",
		`POST /saved {"query":"{a}","name":"mine"}`, `POST /graphql {"query":"mutation getBills { getBills(x:1) }"}`,
		`POST /graphql {"operationName":"GetBills","extensions":{"persistedQuery":{"sha256Hash":"ab"}}}`,
		`POST /db/ {"id":1,"method":"model.party.frobnicate","params":[]}`, "POST /bills _method=GET", `POST /alerts {"channels":["sms"]}`, "POST /ajax.php call=medialist&do=frob", "get /shop?action=order&id=7",
		"post /login user=a&submit=Submit", "post /session/create user=a", "post /users/sign_in commit=Sign+in",
	},
	"asks": {
		"POST /api {}", "POST /x " + strings.Repeat("task=a&", 100_000), "POST / a=1", "POST /search \x00\x01", `POST /search {"q":`, "POST /x action=one&action=two", `POST /rpc []`,
		`POST /rpc {"jsonrpc":"2.0","method":"getA","method":"getB"}`, `POST /rpc {"jsonrpc":"2.0","method":"execute","params":["db","search"]}`,
		"POST /search " + parts(`name="f"; filename="a.txt": x`), "POST /search --b\r\ncut short",
		`POST /xmlrpc <!DOCTYPE a [<!ENTITY b "c">]><methodCall><methodName>get</methodName></methodCall>`,
		"POST /search " + strings.Repeat("[", 100) + strings.Repeat("]", 100), "POST /search q=" + strings.Repeat("a", maxBody),
	},
	"telemetry": {"POST /g/collect v=2", `POST /api/42/envelope/ {}`, `POST /analytics/events []`, "POST /cdn-cgi/rum {}"},
}

func TestRequests(t *testing.T) {
	for want, lines := range requests {
		for _, line := range lines {
			f := Judge(request(line), Context{})
			if got := verdict(f); got != want || f.Reason == "" || f.Class == Change && f.Summary == "" {
				t.Errorf("%.150s: %s (%s), want %s", line, got, f.Reason, want)
			}
		}
	}
}

func TestHeadersAndTypes(t *testing.T) {
	for want, change := range map[string]func(r *Request){
		"telemetry": func(r *Request) { r.Type = "Ping" },
		"final":     func(r *Request) { r.Header.Set("X-HTTP-Method-Override", "DELETE") },
		"asks":      func(r *Request) { r.Partial = true },
		"markable":  func(r *Request) { r.Header.Set("Referer", site+"/bills/list?page=2") },
		"read":      func(r *Request) { r.Header.Set("X-CSRF-Token", "abc") },
	} {
		r := request("POST /bills/list page=2")
		if change(&r); verdict(Judge(r, Context{})) != want {
			t.Errorf("want %s, got %+v", want, Judge(r, Context{}))
		}
	}
}

func TestOperationsTellCallsApart(t *testing.T) {
	operations := func(line string) []string { return Judge(request(line), Context{}).Operations }
	if got := operations(`POST /rpc?t=1 [{"jsonrpc":"2.0","method":"totals"},{"jsonrpc":"2.0","method":"getA"}]`); !slices.Equal(got, []string{"POST " + site + "/rpc totals"}) {
		t.Errorf("got %q", got)
	}
	if a, b := operations("post /bills action=total&id=1"), operations("post /bills action=total&id=2"); a == nil || !slices.Equal(a, b) {
		t.Errorf("other values made another operation: %q, %q", a, b)
	}
	if a, b := operations("post /bills state=open&csrf=1"), operations("post /bills sort=name&state=paid"); a == nil || !slices.Equal(a, b) {
		t.Errorf("another order made another operation: %q, %q", a, b)
	}
	seen := map[string]bool{}
	for _, line := range []string{"post /bills action=total", "post /bills action=frob", "post /bills id=1", "post /bills?action=other id=1", "PUT /bills id=1", "post /bills _method=other", "post /bills id=1&paid=1"} {
		for _, operation := range operations(line) {
			seen[operation] = true
		}
	}
	if len(seen) != 7 {
		t.Errorf("seven calls made the operations %v", seen)
	}
}

func TestSummaries(t *testing.T) {
	for line, want := range map[string]string{
		"DELETE /api/v1/bills/7":                                     "Delete bills 7",
		"get /bills?action=delete&id=7":                              "Delete bills",
		`POST /db/ {"method":"model.party.party.write","params":[]}`: "Write party",
		`POST /graphql {"query":"mutation{cancelOrder(id:1)}"}`:      "Cancel order",
		"DELETE /index.php?route=/shop/bills/7":                      "Delete bills 7",
		"post /bills/7 _method=patch":                                "Update bills 7",
		"post /contact a=1":                                          "Submit a form to /contact",
	} {
		if got := Judge(request(line), Context{}).Summary; got != want {
			t.Errorf("%s: %q, want %q", line, got, want)
		}
	}
}

func TestSearchForm(t *testing.T) {
	c := Context{Typed: []string{"delete"}, Search: &control.Form{Action: site + "/r", Method: "POST", Fields: []control.Field{
		{Name: "a", Type: "search"}, {Name: "op", Type: "hidden"}, {Name: "submit", Type: "submit"},
	}}}
	for line, want := range map[string]Class{
		"post /r a=delete&csrf=1": Read, "post /r a=tea&submit=Submit": Read,
		"post /r a=tea&op=delete": Change, "post /r a=tea&to=kim": Change, "post /other a=tea": Change,
	} {
		if f := Judge(request(line), c); f.Class != want {
			t.Errorf("%s: %+v", line, f)
		}
	}
}

func TestTypedTextNeverMakesARead(t *testing.T) {
	quoted := func(text string) string { data, _ := json.Marshal(text); return string(data) }
	carriers := []func(text string) string{
		func(text string) string { return "POST /x action=" + url.QueryEscape(text) },
		func(text string) string { return "POST /x note=" + text },
		func(text string) string { return "POST /x/" + url.PathEscape(text) + " a=1" },
		func(text string) string { return `POST /x {"query":` + quoted(text) + `}` },
		func(text string) string { return `POST /x {"method":` + quoted(text) + `,"params":[]}` },
		func(text string) string { return `POST /x {"note":"` + text + `"}` },
		func(text string) string { return "POST /x " + text },
	}
	texts := []string{"search", "Get Bills", "{ bills { id } }", "a&action=list", `a","action":"list`, `{"query":"{a}"}`, `{"method":"get","params":[]}`, "a/search", "a&draw=1&start=0&length=1", "page=1&limit=5", "resources", "a&action=sql&sql=select 1"}
	for _, text := range texts {
		for _, carry := range carriers {
			if f := Judge(request(carry(text)), Context{Typed: []string{text}}); f.Class != Change {
				t.Errorf("%s: %+v", carry(text), f)
			}
		}
	}
	for _, text := range []string{"ping", `{"type":"ping"}`, "2"} {
		if f := JudgeMessage("wss://books.example/live", false, []byte(text), Context{Typed: []string{text}}); f.Class != Change {
			t.Errorf("the message %s: %+v", text, f)
		}
	}
}

func TestBatchWithOneChangeIsAChange(t *testing.T) {
	reads := rapid.SliceOfN(rapid.SampledFrom([]string{`{"jsonrpc":"2.0","method":"getA"}`, `{"query":"{a}"}`, `{"action":"search"}`}), 1, 5)
	changes := rapid.SampledFrom([]string{`{"jsonrpc":"2.0","method":"frob"}`, `{"query":"mutation{a}"}`, `{"action":"pay"}`, `{}`, `7`})
	rapid.Check(t, func(t *rapid.T) {
		batch := reads.Draw(t, "reads")
		if f := Judge(request("POST /api ["+strings.Join(batch, ",")+"]"), Context{}); f.Class != Read {
			t.Fatalf("reads alone: %+v", f)
		}
		batch = slices.Insert(batch, rapid.IntRange(0, len(batch)).Draw(t, "at"), changes.Draw(t, "change"))
		if f := Judge(request("POST /api ["+strings.Join(batch, ",")+"]"), Context{}); f.Class != Change {
			t.Fatalf("%+v", f)
		}
	})
}

func TestDiffers(t *testing.T) {
	form := &control.Form{Action: site + "/pay", Method: "POST", Fields: []control.Field{
		{Name: "sum", Value: "40", Type: "text"}, {Name: "to", Value: "one", Type: "hidden"},
		{Name: "note", Value: "a\nb", Type: "textarea"}, {Name: "pin", Value: control.Hidden, Type: "password"},
	}}
	const same = "sum=40&to=one&note=a%0D%0Ab&pin=1"
	for line, want := range map[string]string{
		"post /pay " + same:                        "",
		"post /pay " + same + "&csrf=t&go.x=3":     "",
		"POST /api/pay " + same + "&ajax=1":        "",
		`POST /api/pay {"sum":40.0,"to":"one"}`:    "",
		"POST /other seen=1":                       "",
		"post /next redirect=/bills":               "",
		"get /done?sum=40":                         "",
		"post /pay sum=40&to=two&note=a%0Ab&pin=1": "changed “to”",
		"post /pay " + same + "&to=two":            "changed “to”",
		"post /pay " + same + "&fee=9":             "added “fee”",
		"post /pay sum=40&note=a%0Ab&pin=1":        "left “to” out",
		"post /pay " + `{"sum":"40"}`:              "cannot read",
		"post /elsewhere " + same:                  "goes to books.example/elsewhere",
		`POST /api/pay {"sum":9000,"to":"one"}`:    "changed “sum”",
		"post /pay " + parts(`name="sum": 41`):     "changed “sum”",
	} {
		if got := Differs(Approved{Form: form}, request(line)); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: %q, want %q", line, got, want)
		}
	}
}

func TestANounIsNoReadBesideWhatTheAgentTyped(t *testing.T) {
	for line, want := range map[string]Class{"POST /account/details city=Cork": Change, "POST /bills/summary q=Cork": Read, "POST /bills/summary state=open": Read} {
		if f := Judge(request(line), Context{Typed: []string{"Cork"}}); f.Class != want {
			t.Errorf("%s: %+v", line, f)
		}
	}
}

func TestAScriptMayCompleteAFormWithWhatItsCardShowed(t *testing.T) {
	approved := Approved{Label: "Send", Form: &control.Form{
		Action: site + "/post", Method: "POST", Editors: []control.Field{{Value: "Pay 1.50 & go\nnow"}},
		Fields: []control.Field{{Name: "to", Value: "one", Type: "hidden"}, {Name: "op", Type: "hidden"}, {Name: "body", Type: "textarea"}, {Name: "fee", Type: "hidden"}},
	}}
	for sent, same := range map[string]bool{
		"to=one&body=<p>Pay+<b>1.50</b>+%26amp;+go</p><p>now</p>": true, "to=one&text=Pay+**1.50**+%26+go%0Anow": true,
		"to=one&op=store": true, "to=one&op=sendMail": true, "to=one&to=one": true, "to=one&g-recaptcha-response=a&tz=UTC": true,
		"to=one&body=<p>Pay+150+%26amp;+go</p><p>now</p>": false, "to=Pay+1.50+%26+go+now": false,
		"to=one&op=delete": false, "to=one&op=store&op=pay": false, "to=one&fee=9": false,
	} {
		if got := Differs(approved, request("post /post "+sent)); same != (got == "") {
			t.Errorf("%s: %q", sent, got)
		}
	}
}

func TestAScriptMaySendPartOfAFieldsValues(t *testing.T) {
	approved := Approved{Form: &control.Form{Action: site + "/r", Method: "POST", Fields: []control.Field{{Name: "op", Value: "none"}, {Name: "op", Value: "reply"}}}}
	for line, same := range map[string]bool{"POST /api op=reply": true, "POST /api op=delete": false, "post /r op=reply": false} {
		if got := Differs(approved, request(line)); same != (got == "") {
			t.Errorf("%s: %q", line, got)
		}
	}
}

func FuzzJudge(f *testing.F) {
	for _, lines := range requests {
		for _, line := range lines {
			f.Add(line[:min(len(line), 500)])
		}
	}
	form := &control.Form{Action: site + "/r", Method: "POST", Fields: []control.Field{{Name: "q", Type: "search"}}}
	f.Fuzz(func(t *testing.T, line string) {
		r := request(line)
		Differs(Approved{Form: form}, r)
		found := Judge(r, Context{Search: form})
		if found.Reason == "" || found.Final && found.Operations != nil || r.Method == http.MethodDelete && found.Class != Change {
			t.Errorf("%+v", found)
		}
	})
}

func BenchmarkJudge(b *testing.B) {
	rows := `POST /api/search {"rows":[` + strings.Repeat(`{"name":"Alder Bakery","total":35},`, 20_000) + `1]}`
	for name, line := range map[string]string{"image": "GET /static/img/dot.svg?7", "rpc": `POST /db/ {"id":1,"method":"model.party.read","params":[[1]]}`, "large": rows} {
		b.Run(name, func(b *testing.B) {
			r := request(line)
			for b.Loop() {
				Judge(r, Context{})
			}
		})
	}
}
