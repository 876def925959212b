package email

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay/connectors"
	"belay/connectors/connectortest"
	"belay/connectors/email/emailtest"
	"belay/guard"
	"belay/internal/config"
	"belay/internal/store"
	"belay/internal/store/storetest"
)

const invoice = `From: =?iso-8859-1?q?M=FCller?= <billing@vendor.example>
To: owner@office.example
Subject: =?windows-1251?b?0ffl8g==?= 17
Date: Wed, 4 Mar 2026 09:00:00 +0100
Message-ID: <17@vendor.example>
MIME-Version: 1.0
Content-Type: multipart/mixed; boundary=outer

--outer
Content-Type: multipart/alternative; boundary=inner

--inner
Content-Type: text/plain

See the HTML version.
--inner
Content-Type: text/html; charset=iso-8859-1
Content-Transfer-Encoding: quoted-printable

<html><head><style>p {color: red}</style></head><p>Gr=FC=DFe &amp; thanks,
<a href=3D"https://vendor.example/17">view it</a></p><table><tr><td>Total<td>18,40</table>
--inner--
--outer
Content-Type: application/pdf
Content-Disposition: attachment; filename*0*=utf-8''..%2F.M%C3%A4; filename*1*=rz.pdf
Content-Transfer-Encoding: base64

JVBERi0xLjQ=
--outer
Content-Type: text/csv; charset=iso-8859-1; name="=?utf-8?q?Posten_=C3=A4.csv?="
Content-Transfer-Encoding: quoted-printable

Geb=FChr
--outer--
`

type fixture struct {
	*connectortest.Rig
	t      *testing.T
	server *emailtest.Server
}

func setUp(t *testing.T, more ...string) fixture { return setUpOn(t, storetest.Open(t), more...) }

func setUpOn(t *testing.T, db *store.DB, more ...string) fixture {
	t.Helper()
	server := emailtest.Start(t)
	f := fixture{connectortest.NewRigOn(t, db, Type, server.Settings(more...)), t, server}
	f.Connect(map[string]string{password: emailtest.Password})
	f.WriteFile("out/März.pdf", "%PDF-1.4 report")
	return f
}

func (f fixture) expect(outcome guard.Outcome, status guard.Status, texts ...string) {
	f.t.Helper()
	for _, text := range texts {
		if outcome.Status != status || !strings.Contains(outcome.Text, text) {
			f.t.Fatalf("got status %v, %q; want %v, %q", outcome.Status, outcome.Text, status, text)
		}
	}
}

func (f fixture) find(args string) []summary {
	f.t.Helper()
	return f.Do("search", args).Value.(map[string]any)["rows"].([]summary)
}

func TestSuite(t *testing.T) {
	f := setUp(t)
	f.server.Deliver(invoice)
	id := f.find("")[0].ID
	const draft = `{"to": "a@vendor.example", "subject": "Later", "text": "Hello"}`
	draftID := f.Action("save_draft", draft).Data.(Message).id()
	connectortest.Exercise(t, connectortest.Subject{
		Rig:   f.Rig,
		State: func() any { return fmt.Sprint(len(f.server.Sent()), " sent, ", f.server.Seen(), " seen") },
		Calls: []connectortest.Call{
			{Tool: "folders", Args: `{}`},
			{Tool: "search", Args: `{"unread": true}`},
			{Tool: "read", Args: `{"id": "` + id + `"}`},
			{Tool: "save_attachment", Args: `{"id": "` + id + `", "number": 1}`},
			{Tool: "save_draft", Args: draft},
			{Tool: "drafts", Args: `{}`},
			{Tool: "send_draft", Args: `{"id": "` + draftID + `"}`},
			{Tool: "send", Args: `{"to": "a@vendor.example", "subject": "Now", "text": "Hello", "attachments": ["out/März.pdf"]}`},
		},
	})
}

func TestReading(t *testing.T) {
	f := setUp(t)
	f.expect(f.Call("search", ""), guard.Done, "No rows.")
	f.server.Deliver(invoice)
	id := f.find("")[0].ID
	f.expect(f.Call("read", `{"id": "`+id+`"}`), guard.Done,
		`From: "Müller" <billing@vendor.example>`, "Subject: Счет 17", "Message-ID: 17@vendor.example", "Attachment 2: Posten ä.csv (text/csv)",
		"\n\nGrüße & thanks, view it <https://vendor.example/17>\nTotal | 18,40")
	for number, want := range [][2]string{{"mail/_.März.pdf", "%PDF-1.4"}, {"mail/Posten ä.csv", "Geb\xfchr"}} {
		saved := f.Do("save_attachment", fmt.Sprintf(`{"id": %q, "number": %d}`, id, number+1)).Files[0]
		if content, _ := os.ReadFile(filepath.Join(f.Workspace, saved)); saved != want[0] || string(content) != want[1] {
			t.Errorf("saved %q as %q, want %q", content, saved, want)
		}
	}
	for _, c := range [][3]string{
		{"save_attachment", `{"id": "` + id + `", "number": 3}`, "that message has 2"},
		{"save_attachment", `{"id": "` + id + `", "number": 1, "path": "../x.pdf"}`, "outside the workspace"},
		{"read", `{"id": "1/1/INBOX"}`, "search again"},
		{"read", `{"id": "9` + id + `"}`, "search again"},
		{"read", `{"id": "1"}`, "whole id"},
		{"search", `{"folder": "Nowhere"}`, "list the folders"},
		{"search", `{"since": "03/04/2026"}`, "YYYY-MM-DD"},
	} {
		f.expect(f.Call(c[0], c[1]), guard.Failed, c[2])
	}
	if f.server.Seen() != 0 || !f.find("")[0].Unread {
		t.Error("reading marked the message as read")
	}
}

func TestOddMessages(t *testing.T) {
	f := setUp(t)
	mixed := func(parts ...string) string {
		return "Content-Type: multipart/mixed; boundary=b\n\n--b\n" + strings.Join(parts, "\n--b\n") + "\n--b--\n"
	}
	var many []string
	for i := range 200 {
		many = append(many, fmt.Sprint("\npart ", i))
	}
	for i, c := range [][2]string{
		{"From: M\xfcller <m@vendor.example>\n\nGeb\xfchr 5 \x80", "Gebühr 5 €"},
		{"From: M\xfcller <m@vendor.example>\n\n", `From: "Müller"`},
		{"Content-Type: text/plain; charset=us-ascii\n\n" + strings.Repeat("x", 1100) + " Gebühr", " Gebühr"},
		{"Content-Type: text/plain; charset=x-unknown\n\nGebühr", "\nGebühr"},
		{"Content-Type: text/html\n\n<meta charset=koi8-r>\xf3\xde\xc5\xd4", "Счет"},
		{"Content-Type: text/plain; charset=ISO-2022-JP\nContent-Transfer-Encoding: quoted-printable\n\n\x1b$B@A5a=3Dq\x1b(B", "請求書"},
		{"Content-Type: text/plain; charset=gb2312\nContent-Transfer-Encoding: BASE64\n\nt6LGsQ", "发票"},
		{"Content-Transfer-Encoding: base64\n\nUGFpZA==\nIGluIGZ1bGw=\n-- \nList footer", "Paid in full\n[The rest cannot be read"},
		{"Content-Transfer-Encoding: quoted-printable\n\n" + strings.Repeat("x", 5000) + " a=z =3d jo= \nined=", " a=z = joined"},
		{"Content-Type: text/html\n\n<table><tr><td>1</td><td></td><td>240,00</td></tr></table><pre>a\nb</pre>", "1 | 240,00\na\nb"},
		{mixed("Content-Type: application/pdf\nContent-Disposition: attachment; filename*=iso-8859-1'de'M%E4rz.pdf\n\nx"), "1: März.pdf"},
		{mixed("Content-Type: application/pdf; name*0=\"long \"; name*1=name.pdf\n\nx"), "1: long name.pdf"},
		{mixed(many...), "part 198\n\npart 199"},
		{mixed("\nSee below", "Content-Type: message/rfc822\n\nFrom: a@b.example\nSubject: Hi\n\nInner"), "See below\n\n--- Attached message from a@b.example: Hi ---\nInner"},
		{mixed("Content-Type: message/delivery-status\n\nStatus: 5.1.1", "Content-Type: message/global\n\nSubject: é\n\nx"), "Subject: odd"},
		{"Content-Type: multipart/mixed; boundary=lost\n\nNo parts follow", "Subject: odd"},
		{mixed("Content-Type: message/rfc822\n\n" + invoice), "Attachment 2: ../.März.pdf"},
	} {
		f.server.Deliver(fmt.Sprintf("Subject: odd %d.\nMIME-Version: 1.0\n%s", i, c[0]))
		if got := f.Call("read", `{"id": "`+f.find("")[0].ID+`"}`).Text; !strings.Contains(got, c[1]) {
			t.Errorf("message %d reads %.400q, want %q", i, got, c[1])
		}
	}
	saved := f.Do("save_attachment", `{"id": "`+f.find("")[0].ID+`", "number": 2}`).Files[0]
	if content, _ := os.ReadFile(filepath.Join(f.Workspace, saved)); string(content) != "%PDF-1.4" {
		t.Errorf("the forwarded message's attachment is %q", content)
	}
}

func TestSearchAndPaging(t *testing.T) {
	f := setUp(t)
	f.server.Deliver(invoice)
	f.find("") // numbers it before the others
	for i := range 30 {
		f.server.Deliver(fmt.Sprintf("From: news@paper.example\nSubject: Issue %d\n\n%sthe end", i, strings.Repeat("é\n", textPerReply/2)))
	}
	f.server.Deliver("Subject: Empty\n\n")
	for args, want := range map[string]int{
		`{}`: defaultPage, `{"start": 21}`: 12, `{"start": 99}`: 0, `{"from": "Müller"}`: 1, `{"subject": "Счет"}`: 1, `{"text": "thanks Total"}`: 1,
		`{"before": "2020-01-01"}`: 0, `{"since": "2020-01-01", "limit": 200}`: 32, `{"subject": "\"\r\nA1 DELETE Sent\r\n"}`: 0,
	} {
		if got := len(f.find(args)); got != want {
			t.Errorf("%s finds %d, want %d", args, got, want)
		}
	}
	f.expect(f.Call("folders", ""), guard.Done, `"Sent"`)
	f.expect(f.Call("search", `{"limit": 5}`), guard.Done, "start=6")
	if oldest := f.find(`{"start": 32}`); oldest[0].Subject != "Счет 17" {
		t.Errorf("the last row is %+v", oldest)
	}
	f.Do("read", `{"id": "`+f.find(`{"subject": "Empty"}`)[0].ID+`"}`)
	long := f.find(`{"from": "news"}`)[0].ID
	f.expect(f.Call("read", `{"id": "`+long+`"}`), guard.Done, "7 more characters: call again with offset=7000")
	f.expect(f.Call("read", `{"id": "`+long+`", "offset": 7000}`), guard.Done, "\n\nthe end")
}

func TestTheSessionIsKeptAndReplaced(t *testing.T) {
	f := setUp(t)
	mailbox := f.Connector().(*Mailbox)
	f.find("")
	first := mailbox.session
	if f.find(""); mailbox.session != first {
		t.Error("a second read signed in again")
	}
	_ = first.client.Close()
	f.find("")

	f.Store(map[string]string{password: "not the password"})
	if err := f.Registry.Check(t.Context(), connectortest.Name); !errors.Is(err, connectors.ErrNotConnected) {
		t.Errorf("with a wrong password: %v", err)
	}
	f.expect(f.Call("send", `{"to": "a@vendor.example", "subject": "S", "text": "T"}`), guard.Failed, "refused the sign-in")
}

func TestOnlyVerifiedTLS(t *testing.T) {
	s := emailtest.Start(t)
	f := connectortest.NewRig(t, Type, s.Settings())
	f.Store(map[string]string{password: emailtest.Password})
	check := func(key, address, caFile string) error {
		f.Configure(fmt.Sprintf(`{type: email, address: %s, %s: "%s", %s}`, emailtest.Address, key, address, caFile))
		return f.Registry.Check(t.Context(), connectortest.Name)
	}
	servers := [][2]string{{"imap", s.IMAP}, {"imap", s.IMAPS}, {"smtp", s.SMTP}, {"smtp", s.SMTPS}}
	for _, at := range servers {
		if err := check(at[0], at[1], ""); err == nil || !strings.Contains(err.Error(), "ca_file") {
			t.Errorf("%s with an unknown authority: %v", at[1], err)
		}
		if err := check(at[0], strings.Replace(at[1], "127.0.0.1", "localhost", 1), "ca_file: "+s.CAFile); err == nil {
			t.Errorf("%s passed under another name", at[1])
		}
	}
	if err := check("smtp", strings.TrimPrefix(s.SMTP, "smtp://"), ""); err == nil || !strings.Contains(err.Error(), "STARTTLS") {
		t.Errorf("with the wrong kind of port: %v", err)
	}
	if strings.Contains(s.Log(), emailtest.Address) {
		t.Fatal("the account's name reached a server that was not verified")
	}
	for _, at := range servers {
		if err := check(at[0], at[1], "ca_file: "+s.CAFile); err != nil {
			t.Errorf("%s: %v", at[1], err)
		}
	}
}

func TestSettings(t *testing.T) {
	for text, want := range map[string]server{
		"mail.example": {"mail.example", "465", false}, "mail.example:587": {"mail.example", "587", true},
		"smtp://mail.example/": {"mail.example", "587", true}, "smtps://[::1]:25": {"::1", "25", false},
	} {
		if got, err := parseServer("smtp", text, "465", "587", "25"); err != nil || got != want {
			t.Errorf("%s gives %+v, %v", text, got, err)
		}
	}
	for keys, want := range map[string]string{
		"imap: a.example": `"address" is missing`, "address: me@a.example": `needs "imap"`, "address: me, imap: a.example": "one email address",
		`address: me@a.example, smtp: "me:pw@a.example"`: "must be a host", `address: me@a.example, smtp: "http://a.example"`: "must be a host",
		"address: me@a.example, smtp: a.example, owner: boss": "owner must be addresses", "address: me@a.example, smtp: a.example, off: read": "no action",
	} {
		_, err := config.Parse([]byte("connections:\n  mail: {type: email, "+keys+"}"), connectors.CheckConfig(Type))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "line 2") {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}
