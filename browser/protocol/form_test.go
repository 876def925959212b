package protocol

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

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

func TestIsExactly(t *testing.T) {
	fields := []control.Field{{Name: "sum", Value: "40"}, {Name: "tag", Value: "a\nb"}, {Name: "tag", Value: ""}}
	const same = "sum=40&tag=a%0D%0Ab&tag="
	for line, want := range map[string]bool{
		"post /pay " + same: true,
		"get /pay?" + same:  true,
		"post /pay " + parts(`name="sum"; filename="40": content`, "name=\"tag\": a\r\nb", `name="tag": `): true,

		"post /pay " + same + "&csrf=t":                false,
		"post /pay " + same + "&go.x=3":                false,
		"post /pay " + same + "&fee=":                  false,
		"post /pay " + same + "&sum=40":                false,
		"post /pay sum=40&tag=a%0Ab":                   false,
		"post /pay sum=40&tag=&tag=a%0Ab":              false,
		"post /pay sum=40.0&tag=a%0Ab&tag=":            false,
		"post /pay?" + same:                            false,
		"get /pay?" + same + "&to=two":                 false,
		`post /pay {"sum":"40","tag":"a\nb","tag":""}`: false,
		"post /pay " + parts(`name="sum": 40`)[:30]:    false,
	} {
		if got := IsExactly(&control.Form{Fields: fields}, request(line)); got != want {
			t.Errorf("%q: got %v", line, got)
		}
	}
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

func TestAMaskMayPunctuateButNotChangeAValue(t *testing.T) {
	for _, c := range []struct {
		name, shown, sent string
		same              bool
	}{
		{"phone", "5550102030", "(555) 010-2030", true}, {"phone", "555.010.2030", "5550102030", true}, {"phone", "555 010 2030", "555-010-2030", true},
		{"iban", "xx11bank0007", "XX11 BANK 0007", true}, {"day", "01022027", "01/02/2027", true},
		{"amount", "1500", "1,500.00", true}, {"amount", "$1,500.00", "1500", true}, {"amount", "1.500,50", "1500.5", true},

		{"amount", "1500", "15.00", false}, {"n", "1500", "15,00", false}, {"n", "1500", "1.500", false}, {"n", "1.5", "1,500", false},
		{"n", "40", "-40", false}, {"amount", "40", "(40)", false}, {"n", "40", "(40)", false}, {"n", "1500", "15.00-", false}, {"n", "$40", "€40", false},
		{"account", "007", "7", false}, {"day", "1/12/27", "11/2/27", false}, {"to", "a.b1@x.example", "ab1@x.example", false}, {"to", "the rapist", "therapist", false},
	} {
		form := &control.Form{Action: site + "/r", Method: "POST", Fields: []control.Field{{Name: c.name, Value: c.shown, Type: "text"}}}
		if got := Differs(Approved{Form: form}, request("post /r "+c.name+"="+url.QueryEscape(c.sent))); c.same != (got == "") {
			t.Errorf("%+v: %q", c, got)
		}
	}
}

func TestAFormIsComparedInItsCharacterSet(t *testing.T) {
	for _, c := range []struct{ charset, name, shown, sent, other string }{
		{"Shift_JIS", "名", "ソ表é", "%96%BC=%83%5C%95%5C%26%23233%3B", "%96%BC=%83%5C%94%5C%26%23233%3B"},
		{"ISO-2022-JP", "a", "表", "a=%1B%24BI%3D%1B%28B", "a=%1B%24BI%3E%1B%28B"},
		{"windows-1251", "a", "Да", "a=%C4%E0", "a=%C4%EE"},
		{"UTF-16LE", "a", "é", "a=%C3%A9", "a=%C3%A8"},
	} {
		form := &control.Form{Action: site + "/r", Method: "POST", Charset: c.charset, Fields: []control.Field{{Name: c.name, Value: c.shown, Type: "text"}}}
		if got := Differs(Approved{Form: form}, request("post /r "+c.sent)); got != "" || !IsExactly(form, request("post /r "+c.sent)) {
			t.Errorf("%s: %q", c.charset, got)
		}
		if Differs(Approved{Form: form}, request("post /r "+c.other)) == "" {
			t.Errorf("%s: another letter passed", c.charset)
		}
	}
}
