package view

import (
	"encoding/json"
	"slices"

	"github.com/shopspring/decimal"

	"belay/browser/control"
	"belay/browser/gate"
	"belay/browser/protocol"
	"belay/browser/words"
	"belay/guard"
	"belay/internal/money"
)

// EffectOf gives the effect of a change that looks like an act.
func EffectOf(act words.Act) guard.Effect {
	switch act {
	case words.Pays:
		return guard.MovesMoney
	case words.Deletes:
		return guard.Deletes
	case words.Sends:
		return guard.Sends
	default:
		return guard.Changes
	}
}

// setMoney gives rules the largest of an action's sums, and has the guard look for the same payment among earlier ones.
func setMoney(action *guard.Action, sums []money.Sum) {
	if action.Effect == guard.Deletes || action.Effect == guard.Sends {
		return
	}
	largest := money.Largest(sums)
	action.Amount, action.Currency = largest.Value, largest.Currency
	if action.Effect == guard.MovesMoney {
		same, _ := json.Marshal(action.Essence) // it holds only text
		action.AmountUnknown, action.Same = len(sums) == 0, string(same)
	}
}

// Sums returns every number that a step's card shows as a sum or as a value.
func Sums(step Step) (all []decimal.Decimal) {
	shown := Input(step).View
	texts := []string{shown.Title, shown.Detail}
	for _, field := range shown.Fields {
		texts = append(texts, field.Value)
		if sum, err := money.Parse(field.Value); err == nil {
			all = append(all, sum.Value)
		}
	}
	for _, sum := range slices.Concat(findSums(texts...), step.sumsNamed()) {
		all = append(all, sum.Value)
	}
	return all
}

func findSums(texts ...string) (sums []money.Sum) {
	for _, text := range texts {
		sums = append(sums, money.Find(text)...)
	}
	return sums
}

// sumsNamed gives the sums in a control's label or a dialog's question, or else those beside the control.
func (s Step) sumsNamed() []money.Sum {
	if len(s.Gestures) == 0 {
		return nil
	}
	last := s.Gestures[len(s.Gestures)-1]
	if last.Dialog != nil {
		return findSums(last.Dialog.Message)
	}
	if last.Control == nil {
		return nil
	}
	if sums := findSums(last.Control.Name, last.Control.Text); len(sums) > 0 {
		return sums
	}
	return findSums(last.Control.Amounts...)
}

// sumsPaid gives the sums that a step pays or books: those that its page names, if it pays, and those in its fields.
func (s Step) sumsPaid() []money.Sum {
	form := formShown(s.Gestures, s.Findings)
	fields := s.beside(form)
	if form != nil {
		fields = append(fields, form.Fields...)
	}
	for _, gesture := range s.Gestures {
		if c := gesture.Control; c != nil && gesture.Verb == control.Type {
			fields = slices.DeleteFunc(fields, func(field control.Field) bool { return field.Node == c.Node })
			fields = append(fields, control.Field{Name: c.Attrs["name"], Label: c.Name, Value: gesture.Text})
		}
	}
	var named []money.Sum
	if s.Findings[weightiest(s.Findings)].Act == words.Pays {
		named = s.sumsNamed()
	}
	return append(named, unnamed(protocol.SumsIn(fields), named)...)
}

// sumsSent gives the sums in requests. A number counts as written, unless it is a sum of their cause's page in cents.
func sumsSent(cause Cause, requests []*gate.Request) (sums []money.Sum) {
	named := cause.Step.sumsNamed()
	if cause.Act == words.Pays {
		sums = named
	}
	for _, r := range requests {
		sums = append(sums, unnamed(r.Finding.Sums, sums)...)
	}
	return sums
}

func unnamed(numbers []decimal.Decimal, named []money.Sum) (sums []money.Sum) {
	currency := money.Largest(named).Currency
	for _, number := range numbers {
		if !slices.ContainsFunc(named, func(sum money.Sum) bool { return gate.IsSameSum(sum.Value, number) }) {
			sums = append(sums, money.Sum{Value: number, Currency: currency})
		}
	}
	return sums
}
