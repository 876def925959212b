package view

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"belay/browser/control"
	"belay/browser/words"
	"belay/guard"
	"belay/internal/lazy"
	"belay/internal/plain"
)

// How many values that nobody entered a card shows unfolded, besides those that say who and how much.
const (
	mostPrinted   = 5
	mostUntouched = 6
	mostRequested = 8
	enoughToGoBy  = 2 // values that the page shows, beside which hidden ones fold
)

// layOut puts values on a card: who and how much, then what was changed, then the rest, most of it folded.
func layOut(card *guard.View, all values, effect guard.Effect) {
	card.Payee = all.payee(effect)
	leaves := effect == guard.MovesMoney || effect == guard.Sends
	changed := slices.ContainsFunc(all, func(v value) bool { return v.source == fromInput && !v.selects })
	room := map[source]int{fromPage: mostPrinted, fromUntouched: mostUntouched, fromRequest: mostRequested}
	if changed && !leaves {
		room[fromPage], room[fromUntouched], room[fromRequest] = 0, 0, mostRequested/2
	}
	all = slices.Clone(all)
	for i := range all {
		v := &all[i]
		v.Leads = v.Leads || !v.Folded && !isBlank(v.Value) && (v.Value == card.Payee || v.isSum())
		v.Folded = v.Folded || isBlank(v.Value) && v.Before == "" && !v.pending
	}
	slices.SortStableFunc(all, func(a, b value) int { return cmp.Compare(a.place(card.Payee, leaves), b.place(card.Payee, leaves)) })
	leading, shown := 0, 0
	for _, v := range all {
		if v.Leads && v.source > fromPage {
			if leading++; leading > mostUntouched {
				v.Leads = false
			}
		}
		v.Folded = v.Folded || v.Hidden && !v.Leads && shown >= enoughToGoBy
		if left, limited := room[v.source]; limited && !v.Leads && !v.Folded && !v.identifies() {
			room[v.source], v.Folded = left-1, left <= 0
		}
		if card.Fields = append(card.Fields, v.Field); !v.Folded && !v.Hidden {
			shown++
		}
	}
}

func (v value) place(payee string, leaves bool) int {
	switch {
	case v.Leads && leaves && v.Value == payee:
		return -2
	case v.Leads && leaves:
		return -1
	case v.Hidden:
		return int(fromRequest) + 1
	}
	return int(v.source)
}

func (v value) identifies() bool { return isReference(v.Label) && v.source != fromRequest && !v.Hidden }

func (v value) isSum() bool {
	if v.source == fromPage || v.source == fromRecord || !namesSum(v.Label) && !namesSum(v.name) {
		return false
	}
	sum, ok := readSum(v.Value)
	return ok && !sum.Value.IsZero()
}

func isBlank(text string) bool {
	return slices.Contains([]string{"", "null", "[]", "{}"}, strings.TrimSpace(text))
}

// payee gives who is paid or written to: from a field before the page's text, and nobody if they name several.
func (all values) payee(effect guard.Effect) string {
	best, names := 0, []string{}
	for _, v := range all {
		rank := max(payeeRank(v.Label, v.Value), payeeRank(lastName(v.name), v.Value))
		isAddress := sameWords(v.Label, "to") || sameWords(v.Label, "an")
		unseen := v.Hidden || v.source == fromRequest // there, client or customer is an id
		if rank == 0 || rank == 1 && unseen && !isAddress || effect == guard.Deletes || v.Folded || v.Value == control.Hidden || isAddress && effect != guard.MovesMoney && effect != guard.Sends {
			continue
		}
		if rank *= 2; !unseen && v.source != fromPage {
			rank += 3
		} else if v.source == fromPage {
			rank++
		}
		if rank > best {
			best, names = rank, nil
		}
		if rank == best && !slices.Contains(names, v.Value) {
			names = append(names, v.Value)
		}
	}
	if len(names) != 1 {
		return ""
	}
	return names[0]
}

var paidTo = lazy.Regexp(`(?i:\b(?:pay|send|transfer|wire)\b)[^?]*? to (\p{Lu}[^?]{1,80}?)(?: (?:for|from|on|now)\b|\?|\.?$)`)

// payeeIn finds who is paid in a sentence such as "Pay $40 to Acme Paper?".
func payeeIn(texts ...string) string {
	for _, text := range texts {
		if match := paidTo().FindStringSubmatch(text); match != nil {
			return plain.Cut(match[1], 80)
		}
	}
	return ""
}

func sameWords(a, b string) bool { return slices.Equal(words.Split(a), words.Split(b)) }

func sameText(a, b string) bool {
	return strings.TrimSpace(strings.ReplaceAll(a, "\r\n", "\n")) == strings.TrimSpace(strings.ReplaceAll(b, "\r\n", "\n"))
}

func namesFile(text, path string) bool { return strings.Contains(text, filepath.Base(path)) }
