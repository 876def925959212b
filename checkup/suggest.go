package checkup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"belay/allowlist"
	"belay/audit/recording"
	"belay/browser/classify"
	"belay/browser/control"
	"belay/guard"
	"belay/guard/policy"
	"belay/internal/config"
)

// Suggestion is one entry that would have saved a card or let an asset load.
type Suggestion struct {
	Room     string `json:"room,omitempty"`
	Site     string `json:"site"`
	Key      string `json:"key"` // site, assets, reads or safe
	Value    string `json:"value,omitempty"`
	Count    int    `json:"count"`
	Rejected int    `json:"rejected"` // how many of those a person said no to
}

var suggestionKeys = []string{"site", "assets", "reads", "safe"}

// Suggest turns what recent runs had blocked or asked into entries for belay.yaml. What the rulebook
// already allows is left out, and so is whatever looked final.
func Suggest(ctx context.Context, history History, blocked []guard.BlockedHost, book *policy.Rulebook) ([]Suggestion, error) {
	tally := map[Suggestion]*Suggestion{}
	count := func(s Suggestion, times, rejected int) {
		if tally[s] == nil {
			tally[s] = new(s)
		}
		tally[s].Count += times
		tally[s].Rejected += rejected
	}
	for _, asset := range blocked {
		switch {
		case asset.Dismissed || asset.Tracker || !asset.Last.After(history.Since):
		case asset.Access == guard.AsSite:
			count(Suggestion{Room: asset.Room, Site: asset.Asset, Key: "site"}, asset.Count, 0)
		default:
			count(Suggestion{Room: asset.Room, Site: asset.Site, Key: "assets", Value: asset.Asset}, asset.Count, 0)
		}
	}
	err := history.each(ctx, func(receipt recording.Receipt, trace guard.Trace) {
		rejected := 0
		if receipt.Status == guard.Rejected.String() {
			rejected = 1
		}
		for _, judged := range trace.Actions {
			if judged.Verdict.Ruling != policy.Ask && judged.Verdict.Ruling != policy.Skip {
				continue
			}
			for _, s := range wouldFree(judged, book, receipt.Room) {
				if s.Room = receipt.Room; s.valid() {
					count(s, 1, rejected)
				}
			}
		}
	})
	suggestions := []Suggestion{}
	for s := range maps.Values(tally) {
		suggestions = append(suggestions, *s)
	}
	slices.SortFunc(suggestions, func(a, b Suggestion) int {
		return cmp.Or(cmp.Compare(a.Room, b.Room), cmp.Compare(a.Site, b.Site),
			slices.Index(suggestionKeys, a.Key)-slices.Index(suggestionKeys, b.Key), b.Count-a.Count, cmp.Compare(a.Value, b.Value))
	})
	return suggestions, err
}

// wouldFree gives the entries that would have let an action pass.
func wouldFree(judged guard.Judged, book *policy.Rulebook, room string) []Suggestion {
	sites := book.Sites(room)
	site, err := allowlist.ParseURL(judged.Facts.Account)
	match := sites.Match(site)
	switch {
	case err != nil || judged.Facts.Connection != policy.BrowserConnection:
		return nil
	case !match.Allowed && judged.Facts.Site != "":
		return []Suggestion{{Site: judged.Facts.Site, Key: "site"}}
	case !match.Allowed:
		return nil
	}
	var found []Suggestion
	for _, operation := range judged.Facts.Operations {
		// reads cannot see a body, so it would also free the other operations at an address that has several.
		fields := strings.Fields(classify.WithoutFields(operation))
		if len(fields) != 2 || book.OnlyReads(room, operation) {
			continue
		}
		if a, err := allowlist.ParseURL(fields[1]); err == nil && fields[0] == "POST" && sites.Match(a).Allowed && !sites.Reads(fields[0], a) && !strings.Contains(a.Path, "*") {
			found = append(found, Suggestion{Site: sites.Match(a).Rule, Key: "reads", Value: fields[0] + " " + a.Path})
		}
	}
	for _, gesture := range evidenceIn(judged.Evidence).Gestures {
		c := gesture.Control
		if gesture.Verb == control.Type && judged.Facts.Kind == guard.KindType && c != nil && c.Name != "" && c.Type != "password" && !sites.Safe(site, c.Name) {
			found = append(found, Suggestion{Site: match.Rule, Key: "safe", Value: c.Name})
		}
	}
	return found
}

// valid reports whether belay.yaml would take the entry.
func (s Suggestion) valid() bool {
	site := config.Site{Rule: s.Site}
	switch s.Key {
	case "reads":
		site.Reads = []string{s.Value}
	case "safe":
		site.Safe = []string{s.Value}
	}
	_, err := allowlist.New([]config.Site{site})
	return err == nil
}

// Snippet writes sorted suggestions as a part of belay.yaml. What a person only ever rejected is commented out.
func Snippet(suggestions []Suggestion) string {
	var out strings.Builder
	var last Suggestion
	var declined []string
	started := false
	for _, s := range suggestions {
		if s.Rejected == s.Count {
			declined = append(declined, fmt.Sprintf("#   %s  (%s)\n", strings.TrimSpace(scalar(s.Site)+" "+s.entry()), s.note()))
			continue
		}
		indent := ""
		if s.Room != "" {
			indent = "    "
		}
		if !started || s.Room != last.Room {
			if s.Room != "" && last.Room == "" {
				out.WriteString("rooms:\n")
			}
			if s.Room != "" {
				fmt.Fprintf(&out, "  %s:\n", scalar(s.Room))
			}
			out.WriteString(indent + "sites:\n")
			last = Suggestion{}
		}
		switch {
		case s.Key == "site":
			fmt.Fprintf(&out, "%s  - site: %s  # %s\n", indent, scalar(s.Site), s.note())
		case s.Site != last.Site:
			fmt.Fprintf(&out, "%s  - site: %s\n", indent, scalar(s.Site))
		}
		if s.Key != "site" {
			if s.Key != last.Key || s.Site != last.Site {
				fmt.Fprintf(&out, "%s    %s:\n", indent, s.Key)
			}
			fmt.Fprintf(&out, "%s      - %s  # %s\n", indent, scalar(s.Value), s.note())
		}
		last, started = s, true
	}
	if len(declined) > 0 {
		out.WriteString("# Left out, because a person always said no:\n" + strings.Join(declined, ""))
	}
	return out.String()
}

func (s Suggestion) entry() string {
	if s.Value == "" {
		return ""
	}
	return s.Key + ": " + scalar(s.Value)
}

func (s Suggestion) note() string {
	switch {
	case s.Key == "assets":
		return "blocked in " + english.Plural(s.Count, "run", "")
	case s.Rejected > 0:
		return fmt.Sprintf("asked %s, rejected %d", english.Plural(s.Count, "time", ""), s.Rejected)
	}
	return "asked " + english.Plural(s.Count, "time", "")
}

// scalar quotes text from a page, with anything invisible spelled out. YAML reads Go's escapes.
func scalar(text string) string { return strconv.Quote(strings.ToValidUTF8(text, "")) }
