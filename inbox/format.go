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

	"belay/internal/plain"
	"belay/jobs/schedule"
)

// templateFuncs is everything that templates can call.
func templateFuncs() template.FuncMap {
	return template.FuncMap{
		"ago":      func(t time.Time) string { return relative(time.Until(t)) },
		"took":     duration,
		"count":    count,
		"clip":     func(limit int, text string) string { return plain.Cut(text, limit) },
		"sentence": func(v any) string { return sentence(fmt.Sprint(v)) },
		"words":    strings.NewReplacer(".", " ", "-", " ", "_", " ").Replace,
		"headline": headline,
		"action":   actionInWords,
		"trouble":  trouble,
		"gist":     gist,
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
	"done": "good", "connected": "good", "allow": "good", "no approval": "good", "active": "good",
	"running": "busy", "executing": "busy", "queued": "busy", "simulated": "busy", "always allowed": "busy",
	"pending": "warn", "held": "warn", "parked": "warn", "skipped": "warn", "unknown": "warn", "interrupted": "warn", "recovered": "warn", "ask": "warn", "skip": "warn",
	"asks first": "warn", "asks every time": "warn",
	"failed": "bad", "refused": "bad", "rejected": "bad", "revoked": "bad", "refuse": "bad", "off": "bad",
}

// relative words a time by its distance from now: "5 minutes ago", "in 2 days".
func relative(ahead time.Duration) string {
	const day = 24 * time.Hour
	var amount string
	switch distance := ahead.Abs(); {
	case distance < time.Minute && ahead > 0:
		return "in under a minute"
	case distance < time.Minute:
		return "just now"
	case distance < 90*time.Minute:
		amount = count(int(distance.Round(time.Minute)/time.Minute), "minute")
	case distance < 2*day:
		amount = count(int(distance.Round(time.Hour)/time.Hour), "hour")
	default:
		amount = count(int(distance.Round(day)/day), "day")
	}
	if ahead > 0 {
		return "in " + amount
	}
	return amount + " ago"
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
	if size == 0 {
		return ""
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
