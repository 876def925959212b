package protocol

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"slices"
	"strings"
	"testing"

	"belay/browser/control"
)

func parsed(t testing.TB, media, body string) *Parsed {
	r := request("POST /r " + body)
	r.Header.Set("Content-Type", media)
	p, err := Parse(r)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func packed(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	w.Close()
	return out.String()
}

var shownBodies = []struct{ media, body, want string }{
	{"application/x-protobuf", "\x0a\x0c\x0a\x04name\x12\x04Till\x10\xe8\x20\x1a\x02\xff\xfe", "1.1=name 1.2=Till 2=4200 3=2 bytes"},
	{"application/grpc-web-text", "AAAAAAIIBw==", "1=7"},
	{"application/msgpack", "\x82\xa5payee\xa5Alder\xa5lines\x91\x28", "payee=Alder lines.0=40"},
	{gwtMedia, `7|0|6|https://a/|A1|com.books.BillService|pay|java.lang.String/2004016611|Alder \! Sons|1|2|3|4|1|5|6|`,
		"service=com.books.BillService method=pay arguments.0=Alder | Sons arguments.1=1 5 6"},
	{"application/x-www-form-urlencoded", `bad=a:9:{}`, `bad=a:9:{}`},
	{"application/x-www-form-urlencoded", `items=a:2:{i:0;s:2:"é";s:3:"sum"%3Bd:1.5;}`, "items.0=é items.sum=1.5"},
	{"application/x-www-form-urlencoded", `data={"bill":"{\"payee\":\"Alder\"}"}`, "data.bill.payee=Alder"},
	{"application/json", `{"session":"Morning","access_token":"0123456789abcdef","key":"eyJhbGciOi.eyJzdWIi.c2ln"}`, "session=Morning access_token=[redacted] key=[redacted]"},
	{"application/json", packed(`{"payee":"Alder"}`), "payee=Alder"},
	{"application/octet-stream", "\xff\x00Alder Bakery\x00\x01ab", "text 1=Alder Bakery"},
	{"text/plain", "Dear Kim, hello", "message=Dear Kim, hello"},
}

func TestFieldsShowWhatCanBeRead(t *testing.T) {
	for _, c := range shownBodies {
		var got []string
		for _, f := range parsed(t, c.media, c.body).Fields() {
			got = append(got, f.Name+"="+f.Value)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%q: %q, want %q", c.body, got, c.want)
		}
	}
}

func TestSums(t *testing.T) {
	for body, want := range map[string]string{
		`{"amount":4000,"iban":"XX11","amount_id":7,"fee":0,"count":3}`:  "[4000]",
		`{"lines":[{"unitPrice":"1,234.50"}],"amount":{"value":"7.25"}}`: "[1234.5 7.25]",
		`total=1.234,50&memo=%2440&data={"sum":9}&page_total_rows=5`:     "[1234.5 40 9]",
		`{"amount":7.3e3}`: "[7300]",
	} {
		if got := fmt.Sprint(parsed(t, "", body).Content.Sums()); got != want {
			t.Errorf("%s: %s, want %s", body, got, want)
		}
	}
}

func TestSumsInAForm(t *testing.T) {
	fields := []control.Field{{Name: "f1", Label: "Amount ($)", Value: "1,200.50"}, {Name: "fee", Label: "Extra", Value: "2"}, {Name: "bill", Value: "7"}}
	if got := fmt.Sprint(SumsIn(fields)); got != "[1200.5 2]" {
		t.Error(got)
	}
}

func TestEssenceIsTheSameOnlyForTheSameChange(t *testing.T) {
	const first = "post /pay?_=1798890326682 sum=40&to=1798890326&csrf=a&__VIEWSTATE=a&ts=1798890326"
	for line, same := range map[string]bool{
		"post /pay?_=1798899999999 csrf=b&__VIEWSTATE=b&ts=1798899999&to=1798890326&sum=40": true,
		"post /pay " + parts(`name="sum": 40`, `name="to": 1798890326`):                     true,
		"post /pay sum=41&to=1798890326":                                                    false,
		"post /pay sum=40&to=1798890327":                                                    false,
		"post /pay?all=1 sum=40&to=1798890326":                                              false,
		"post /other sum=40&to=1798890326":                                                  false,
	} {
		if slices.Equal(Essence(request(first)), Essence(request(line))) != same {
			t.Errorf("%s: %v", line, Essence(request(line)))
		}
	}
	form := &control.Form{Action: site + "/pay", Method: "POST", Fields: []control.Field{{Name: "to", Value: "1798890326"}, {Name: "sum", Value: "40"}, {Name: "csrf", Value: "c"}}}
	if got := FormEssence(form); !slices.Equal(got, Essence(request(first))) {
		t.Errorf("the form: %v", got)
	}
	if slices.Equal(Essence(request("POST /r \x00\xff")), Essence(request("POST /r \x00\xfe"))) {
		t.Error("two unreadable bodies are the same")
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range shownBodies {
		f.Add(c.media, c.body)
	}
	f.Fuzz(func(t *testing.T, media, body string) {
		p := parsed(t, media, body)
		if p.Content.Sums(); len(p.Operations) == 0 || len(p.Fields()) > maxFields || len(Essence(p.Request)) == 0 {
			t.Errorf("%+v", p)
		}
		Ending(p.Request, Answer{Status: 200, Body: p.Body}, site)
	})
}
