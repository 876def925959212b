package inbox

import (
	"fmt"
	"slices"
	"strings"

	"belay/guard"
	"belay/guard/cards"
)

// What a person's answer made of a card: these never give the agent's original for what ran.

// approver is empty unless a person approved the card.
func approver(card guard.Card) string {
	if card.Choice == guard.Reject || card.DecidedBy == cards.Unattended {
		return ""
	}
	return card.DecidedBy
}

func leftOut(card guard.Card, part guard.Part) bool {
	return card.Parts != nil && !slices.Contains(card.Parts, part.ID)
}

func isPartial(card guard.Card) bool {
	return slices.ContainsFunc(card.View.Parts, func(part guard.Part) bool { return leftOut(card, part) })
}

// titleAsAnswered names only the accepted parts, where the card's own title counts them all.
func titleAsAnswered(card guard.Card) string {
	if !isPartial(card) {
		return card.View.Title
	}
	var labels []string
	for _, part := range card.View.Parts {
		if !leftOut(card, part) {
			labels = append(labels, part.Label)
		}
	}
	return fmt.Sprintf("%s: only %s (%d of %d)", card.View.Approve, strings.Join(labels, ", "), len(labels), len(card.View.Parts))
}

// valuesAsAnswered has a line for each value and accepted part. With a part left out, the card's totals no longer hold.
func valuesAsAnswered(card guard.Card) string {
	var lines []string
	for _, field := range withOriginals(card) {
		if field.Value != "" && !isPartial(card) {
			lines = append(lines, field.Label+": "+field.Value)
		}
	}
	for _, part := range card.View.Parts {
		if !leftOut(card, part) {
			lines = append(lines, part.Label+": "+part.After)
		}
	}
	return strings.Join(lines, "\n")
}

// withOriginals gives each of a card's values, hidden ones last, with what it was before an edit.
func withOriginals(card guard.Card) (fields []shownField) {
	var originals []guard.Field
	if card.Proposed != nil {
		originals = slices.Clone(card.Proposed.Fields)
	}
	for _, field := range card.View.Fields {
		shown := shownField{Field: field}
		if i := slices.IndexFunc(originals, func(f guard.Field) bool { return f.Label == field.Label }); i >= 0 {
			shown.Was = originals[i].Value
			originals = slices.Delete(originals, i, i+1)
		}
		shown.Edited = card.Proposed != nil && shown.Was != field.Value
		fields = append(fields, shown)
	}
	for _, gone := range originals {
		fields = append(fields, shownField{Field: guard.Field{Label: gone.Label, Hidden: gone.Hidden}, Was: gone.Value, Edited: true})
	}
	comesLast := func(f shownField) bool { return f.Hidden && !f.Leads }
	hidden := slices.DeleteFunc(slices.Clone(fields), func(f shownField) bool { return !comesLast(f) })
	return append(slices.DeleteFunc(fields, comesLast), hidden...)
}

// whyNot says why a card was withdrawn or went wrong, without the advice that the agent was given.
func whyNot(card guard.Card) string {
	first, _, _ := strings.Cut(card.Result, "\n")
	switch {
	case card.Erased || !slices.Contains([]guard.State{guard.StateWithdrawn, guard.StateFailed, guard.StateUnknown}, card.State):
		return ""
	case strings.HasPrefix(first, "Held for approval"):
		return "A detail changed while it waited, and a new card asks again."
	}
	for _, start := range []string{"Expired: the card was withdrawn. ", "Error: ", "Failed: ", "Unknown: "} {
		first = strings.TrimPrefix(first, start)
	}
	for _, advice := range []string{" Nothing was done. Check how", " Do not "} {
		first, _, _ = strings.Cut(first, advice)
	}
	return sentence(first)
}
