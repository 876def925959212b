package inbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"

	"belay/guard"
	"belay/internal/money"
	"belay/internal/plain"
	"belay/jobs/schedule"
)

// wording is what templates can call to put a value in words, for a reader in a time zone.
func wording(zone *time.Location) template.FuncMap {
	return template.FuncMap{
		"date":     dateIn(zone),
		"when":     whenIn(zone),
		"title":    titleAsAnswered,
		"approver": approver,
		"amount":   func(c guard.Card) string { return money.Sum{Value: c.Amount, Currency: c.Currency}.String() },
		"place":    func(where string) place { p, _ := splitPlace(where); return p },
		"whyNot":   whyNot,
		"took":     duration,
		"count":    count,
		"clip":     func(limit int, text string) string { return plain.Cut(text, limit) },
		"sentence": func(v any) string { return sentence(fmt.Sprint(v)) },
		"headline": headline,
		"action":   actionInWords,
		"trouble":  trouble,
		"gist":     valuesInBrief,
		"schedule": schedule.InWords,
		"tone":     func(state any) string { return tones[strings.ToLower(fmt.Sprint(state))] },
		"json":     indentJSON,
		"host":     plain.Host,
		"path":     url.PathEscape,
		"join":     strings.Join,
	}
}

// tones gives each state of a card, call, run or connection the colour of its badge.
var tones = map[string]string{
	"done": "good", "connected": "good", "no approval": "good", "active": "good",
	"running": "busy", "executing": "busy", "queued": "busy", "simulated": "busy", "always allowed": "busy",
	"pending": "warn", "held": "warn", "parked": "warn", "skipped": "warn", "unknown": "warn", "interrupted": "warn", "recovered": "warn", "ask": "warn", "skip": "warn",
	"asks first": "warn", "asks every time": "warn",
	"failed": "bad", "refused": "bad", "rejected": "bad", "revoked": "bad", "failing": "bad", "refuse": "bad", "off": "bad",
}

func duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%d min %d s", d/time.Minute, d%time.Minute/time.Second)
	}
	return fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute)
}

func count(n int, noun string) string { return english.Plural(n, noun, "") }

func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 || strings.HasPrefix(text, "belay") {
		return text
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// indentJSON lays out a value for reading, with no HTML escapes: the template adds those.
func indentJSON(value any) (string, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(value)
	return strings.TrimSpace(out.String()), err
}
