package protocol

import (
	"net/http"
	"testing"
)

func TestEnding(t *testing.T) {
	const (
		signIn  = `<form method=post><input name=u><input name=p type=password><button>Sign in</button></form>`
		article = `<h1>Bill 7</h1><p>The bill of Alder Bakery was stored, and will be paid on the first of next month from the usual account.</p>`
		bill    = "post /bills payee=Alder&sum=x"
		invalid = `<html><form><input name=payee value=Alder><ul class=errorlist><li>Enter a number.</ul><input name=sum value=x></form>`
	)
	for name, c := range map[string]struct {
		change           string
		redirect, status int
		at, body         string
		want             End
	}{
		"a page":                {bill, 0, 200, "/bills", article, End{State: Taken}},
		"no content":            {bill, 0, 204, "/bills", "", End{State: Taken}},
		"declined":              {bill, 0, 402, "/bills", "Payment declined", End{TurnedDown, "Payment declined"}},
		"declined in silence":   {bill, 0, 403, "/bills", "", End{TurnedDown, "403 Forbidden"}},
		"declined in JSON":      {bill, 0, 422, "/bills", `{"errors":{"sum":["is no number"]}}`, End{TurnedDown, "is no number"}},
		"a server error":        {bill, 0, 500, "/bills", "<html><h1>Oops</h1>", End{Unknown, "Oops"}},
		"a JSON server error":   {bill, 0, 500, "/bills", `{"error":"timeout"}`, End{Unknown, "timeout"}},
		"a time-out":            {bill, 0, 408, "/bills", "", End{Unknown, "408 Request Timeout"}},
		"no answer":             {bill, 0, 0, "", "", End{}},
		"on to a lost page":     {bill, 303, 404, "/bills/7", "", End{State: Taken}},
		"on to a broken page":   {bill, 302, 500, "/bills/7", "", End{Unknown, "500 Internal Server Error"}},
		"on to a closed page":   {bill, 302, 403, "/bills/7", "", End{Unknown, "403 Forbidden"}},
		"sent again, not found": {bill, 307, 404, "/b", "", End{TurnedDown, "404 Not Found"}},

		"the sign-in page":          {bill, 302, 200, "/login?expired=1", signIn, End{TurnedDown, "The site asks to sign in again."}},
		"signing in, in place":      {bill, 0, 200, "/bills", signIn, End{TurnedDown, "The site asks to sign in again."}},
		"signing in, by its title":  {bill, 0, 200, "/bills", "<title>Anmelden</title>" + article + signIn, End{TurnedDown, "The site asks to sign in again."}},
		"an unread sign-in page":    {bill, 302, 200, "/users/sign_in", "", End{Unknown, "The site led to what may be its sign-in page."}},
		"a sign-in box at the side": {bill, 302, 200, "/bills/7", article + signIn, End{State: Taken}},
		"a password among settings": {bill, 0, 200, "/mail", `<form><input name=smtp type=password><button>Save</button></form>`, End{State: Taken}},
		"signing out":               {"post /logout a=1", 302, 200, "/login", signIn, End{State: Taken}},
		"a new password":            {"post /me new_password=a", 302, 200, "/login", signIn, End{State: Taken}},

		"a name, then the password":   {`POST /db/ {"method":"db.login","params":["kim",{}]}`, 0, 200, "", `{"error":["LoginException",["password"]]}`, End{State: Taken}},
		"a password, then a code":     {`POST /login {"password":"a"}`, 0, 401, "", `{"error":"mfa_required"}`, End{State: Taken}},
		"a wrong password":            {`POST /login {"password":"a"}`, 0, 401, "", `{"error":"Wrong password"}`, End{TurnedDown, "Wrong password"}},
		"a payment that wants a code": {`POST /pay {"sum":4}`, 0, 401, "", `{"error":"mfa_required"}`, End{TurnedDown, "mfa_required"}},

		"invalid fields":        {bill, 0, 200, "/bills", invalid, End{TurnedDown, "Enter a number."}},
		"back to the same form": {bill, 302, 200, "/bills/new", invalid, End{TurnedDown, "Enter a number."}},
		"a fresh form":          {bill, 302, 200, "/bills/new", `<html><form><input name=payee aria-invalid=true><input name=sum></form>`, End{State: Taken}},
		"hidden messages":       {bill, 0, 200, "/bills", `<html><form><input name=payee value=Alder><p class=errornote hidden>Wrong</p><ul class=errorlist></ul></form>`, End{State: Taken}},
		"another form's errors": {bill, 0, 200, "/bills", `<html><form><input name=q aria-invalid=true></form>`, End{State: Taken}},

		"GraphQL error":        {bill, 0, 200, "", `{"errors":[{"message":"No funds"}],"data":{"pay":null}}`, End{TurnedDown, "No funds"}},
		"GraphQL, in part":     {bill, 0, 200, "", `{"errors":[{"message":"No logo"}],"data":{"pay":{"id":7}}}`, End{Unknown, "No logo"}},
		"GraphQL user errors":  {bill, 0, 200, "", `{"data":{"pay":{"bill":null,"userErrors":[{"message":"Too much"}]}}}`, End{TurnedDown, "Too much"}},
		"GraphQL, no errors":   {bill, 0, 200, "", `{"data":{"pay":{"userErrors":[]}}}`, End{State: Taken}},
		"JSON-RPC error":       {bill, 0, 200, "", `{"jsonrpc":"2.0","id":1,"error":{"code":-1,"message":"Locked"}}`, End{TurnedDown, "Locked"}},
		"JSON-RPC null result": {bill, 0, 200, "", `{"id":1,"result":null,"error":null}`, End{State: Taken}},
		"half a batch":         {bill, 0, 200, "", `[{"id":1,"result":7},{"id":2,"error":"Locked"}]`, End{Unknown, "Locked"}},
		"no success":           {bill, 0, 200, "", `{"success":false,"message":"Closed period"}`, End{TurnedDown, "Closed period"}},
		"an error status":      {bill, 0, 200, "", `{"status":"error","msg":"No"}`, End{TurnedDown, "No"}},
		"no error":             {bill, 0, 200, "", `{"error":0,"errors":[]}`, End{State: Taken}},
		"success with a note":  {bill, 0, 200, "", `{"success":true,"error":"Mail was not sent"}`, End{State: Taken}},
		"a record of an error": {bill, 0, 201, "", `{"id":7,"status":"error"}`, End{State: Unknown}},
		"a list of records":    {bill, 0, 200, "", `[{"job":1,"error":"x"}]`, End{State: Taken}},
		"XML-RPC fault":        {bill, 0, 200, "", `<methodResponse><fault><value><struct><member><name>faultString</name><value><string>No</string></value></member></struct></value></fault></methodResponse>`, End{TurnedDown, "No"}},
		"SOAP's client fault":  {bill, 0, 500, "", `<s:Envelope xmlns:s="x"><s:Body><s:Fault><faultcode>s:Client</faultcode><faultstring>No</faultstring></s:Fault></s:Body></s:Envelope>`, End{TurnedDown, "No"}},
		"SOAP's server fault":  {bill, 0, 500, "", `<s:Envelope xmlns:s="x"><s:Body><s:Fault><faultcode>s:Server</faultcode><faultstring>Oops</faultstring></s:Fault></s:Body></s:Envelope>`, End{Unknown, "Oops"}},
	} {
		answer := Answer{Status: c.status, Redirect: c.redirect, Header: http.Header{}, Body: []byte(c.body)}
		if c.body != "" && c.body[0] == '<' && c.at != "" {
			answer.Header.Set("Content-Type", "text/html; charset=utf-8")
		}
		if got := Ending(request(c.change), answer, site+c.at); got != c.want {
			t.Errorf("%s: %+v, want %+v", name, got, c.want)
		}
	}
}

func TestMessageEnding(t *testing.T) {
	const noAnswer State = -1
	sent := Request{Body: []byte(`{"id":"7","method":"send","params":["Hello"]}`)}
	for said, want := range map[string]State{
		``: Taken, `ok`: Taken, `{"id":"7","result":true}`: Taken, `42["message",{"id":9,"text":"An error"}]`: Taken, `{"id":"7","error":null}`: Taken,
		`2`: noAnswer, `h`: noAnswer, `pong`: noAnswer, `{"type":"ping","message":1798894800}`: noAnswer, "{\"type\":6}\x1e": noAnswer, `{"msg":"ping"}`: noAnswer,
		`{"jsonrpc":"2.0","id":"7","error":{"code":1,"message":"No"}}`:                    TurnedDown,
		`{"type":"error","id":"7","payload":[{"message":"No"}]}`:                          TurnedDown,
		`{"type":"next","id":"7","payload":{"data":null,"errors":[{"message":"No"}]}}`:    TurnedDown,
		`{"type":"next","id":"7","payload":{"data":{"a":1},"errors":[{"message":"No"}]}}`: Unknown,
		`{"id":"8","error":"No"}`: Unknown, `431[{"error":"No"}]`: Unknown, `["1","2","room","phx_reply",{"status":"error","response":{}}]`: Unknown,
	} {
		end, answers := MessageEnding(sent, []byte(said))
		if !answers {
			end.State = noAnswer
		}
		if end.State != want {
			t.Errorf("%s gives %v, want %v", said, end, want)
		}
	}
}
