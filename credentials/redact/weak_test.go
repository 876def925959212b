package redact

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestAWeakSecretIsMaskedOnlyWhereItCouldBeOne(t *testing.T) {
	m := Doubting(map[Doubt][]string{Alone: {"1500", "summer", "long-enough-7"}})
	for text, want := range map[string]string{
		"Wire 215000 for LP1500, $1500, 1500.00, 3.1500 or 1500 EUR": "", `amount=1500 {"total": 1500}`: "", "midsummer summers": "",
		"You typed 1500.": "You typed [redacted].", "u=kim&p=1500&x": "u=kim&p=[redacted]&x", "a%201500%26": "a%20[redacted]%26",
		`"a\nsummer"`: `"a\n[redacted]"`, "Basic a2ltOjE1MDA=": "Basic a2ltO[redacted]", "xlong-enough-77": "x[redacted]7",
	} {
		if got := m.Replace(text); got != want && (want != "" || got != text) {
			t.Errorf("%s: got %s", text, got)
		}
	}
	if !New("1500").Contains("215000") {
		t.Error("with no doubt, it is found anywhere")
	}
}

func TestWeak(t *testing.T) {
	for secret, want := range map[string]bool{
		"1500": true, "12.03.1984": true, "Password": true, "invoice": true, "a1-b": true, "hunter2": false, "xKfqPzLmRt": false, "one for both 7": false,
	} {
		if Weak(secret) != want {
			t.Errorf("Weak(%q) is not %v", secret, want)
		}
	}
}

func TestNoPINChangesALongerFigure(t *testing.T) {
	random := rand.New(rand.NewPCG(13, 17))
	for range 200 {
		pin := strconv.Itoa(1000 + random.IntN(99_999_000))
		m := Doubting(map[Doubt][]string{Alone: {pin}})
		longer := fmt.Sprintf("Wire %d%s, %[2]s%[1]d or %[2]s.%02[1]d", random.IntN(100), pin)
		if m.Replace(longer) != longer || m.Replace("p="+pin) != "p="+Mask {
			t.Fatalf("%s: %s, %s", pin, m.Replace(longer), m.Replace("p="+pin))
		}
	}
}
