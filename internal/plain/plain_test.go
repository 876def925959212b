package plain

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"
)

func TestVisible(t *testing.T) {
	for text, want := range map[string]string{
		"Pay \u202E04$":         "Pay ⟨U+202E⟩04$",
		"a\u200Bb\u200Dc":       "a⟨U+200B⟩b⟨U+200D⟩c",
		"\x1b[2Jgone\u009B":     "⟨U+001B⟩[2Jgone⟨U+009B⟩",
		"paid\rnot":             "paid⟨U+000D⟩not",
		"one\r\ntwo\tthree":     "one\ntwo\tthree",
		"\u3164\u2800\u2028":    "⟨U+3164⟩⟨U+2800⟩⟨U+2028⟩",
		"hi\U000E0041\uFE01":    "hi⟨U+E0041⟩⟨U+FE01⟩",
		"bad\x9b":               "bad\uFFFD",
		"❤\uFE0F\uFE0F":         "❤\uFE0F⟨U+FE0F⟩",
		"👩\u200D💻 1\u00A0000":   "👩\u200D💻 1\u00A0000",
		"می\u200Cخواهم שלום 支払": "می\u200Cخواهم שלום 支払",
	} {
		if got := Visible(text); got != want {
			t.Errorf("Visible(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestLineLeavesNothingThatActsOnATerminal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		got := Line(text)
		if strings.ContainsFunc(got, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) }) {
			t.Fatalf("Line(%q) = %q", text, got)
		}
	})
}

func TestJSONKeepsTheValueAndHidesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + "\u202E\u009B\x7f\U000E0041"
		data, _ := json.Marshal(text)
		var read string
		if escaped := JSON(data); json.Unmarshal(escaped, &read) != nil || read != text || Visible(string(escaped)) != string(escaped) {
			t.Fatalf("JSON(%q) = %q", data, escaped)
		}
	})
}

func TestCell(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "Paper": "Paper", "-12.50": "-12.50", "-$1,200": "-$1,200", "a=b": "a=b",
		"=1+1": "'=1+1", "\t@SUM(A1)": "'\t@SUM(A1)", "-2+3": "'-2+3", "+cmd|x": "'+cmd|x", "\uFEFF＝1": "'\uFEFF＝1",
	} {
		if got := Cell(text); got != want {
			t.Errorf("Cell(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestHost(t *testing.T) {
	for host, want := range map[string]string{
		"Bank.example":     "bank.example",
		"аpple.com":        "xn--pple-43d.com (drawn as “аpple.com”)",
		"xn--pple-43d.com": "xn--pple-43d.com (drawn as “аpple.com”)",
	} {
		if got := Host(host); got != want {
			t.Errorf("Host(%q) = %q, want %q", host, got, want)
		}
	}
}

func TestImitates(t *testing.T) {
	for host, want := range map[string]bool{
		"mail.example": false, "www.mail.example": false, "gmail.example": false, "other.example": false,
		"mai1.example": true, "rnail.example": true, "mаil.example": true, "www.máil.example": true,
		"mail.example.other.test": true, "mail-example.test": true,
	} {
		if got := Imitates(host, "mail.example"); got != want {
			t.Errorf("Imitates(%q) = %v", host, got)
		}
	}
}

func TestClipLeavesNoHalfCharacter(t *testing.T) {
	if cut, whole := Clip("März", 2), Clip("März", 5); cut != "M…" || whole != "März" {
		t.Errorf("got %q and %q", cut, whole)
	}
}

func TestCutCountsCharacters(t *testing.T) {
	for limit, want := range map[int]string{1: "…", 3: "Mä…", 4: "Mär🧾", 5: "Mär🧾"} {
		if got := Cut("Mär🧾", limit); got != want {
			t.Errorf("%d: got %q, want %q", limit, got, want)
		}
	}
}
