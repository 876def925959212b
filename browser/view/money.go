package view

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"belay/browser/control"
	"belay/browser/gate"
	"belay/browser/words"
	"belay/guard"
	"belay/internal/lazy"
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

// bill is what an action pays or books. Where its page leaves a doubt, it is the higher reading or none.
type bill struct {
	sums       []money.Sum    // the largest counts
	extras     []money.Sum    // fees and tips, which come on top
	whole      bool           // one of the sums is called the total, so it has the extras in it
	unreadable bool           // a sum that counts cannot be read
	lines      []control.Line // the text that they are in
}

func (b bill) total() (_ money.Sum, known bool) {
	total := money.Largest(b.sums)
	for _, extra := range b.extras {
		if !b.whole {
			total.Value = total.Value.Add(extra.Value.Abs())
		}
	}
	for _, sum := range slices.Concat(b.sums, b.extras) {
		total.Currency = cmp.Or(total.Currency, sum.Currency)
	}
	return total, len(b.sums) > 0 && !b.unreadable
}

// addNumber counts a number that no person sees as it is written, unless it is one of the sums in cents.
func (b *bill) addNumber(number decimal.Decimal) {
	total, _ := b.total()
	if !slices.ContainsFunc(append(b.sums, total), func(sum money.Sum) bool { return gate.IsSameSum(sum.Value, number) }) {
		b.sums = append(b.sums, money.Sum{Value: number})
	}
}

// setMoney gives rules an action's sum, and has the guard look for the same payment among earlier ones.
func setMoney(action *guard.Action, b bill) {
	if action.Effect == guard.Deletes || action.Effect == guard.Sends {
		return
	}
	total, known := b.total()
	if known {
		action.Amount, action.Currency = total.Value, total.Currency
	}
	if action.Effect == guard.MovesMoney {
		same, _ := json.Marshal(action.Essence) // it holds only text
		action.AmountUnknown, action.Same = !known, string(same)
	}
}

// Sums returns the numbers that approving a step's card agrees to: those on the card, and the parts of its sum on the page.
func Sums(step Step, action guard.Action) (all []decimal.Decimal) {
	sums := money.Find(action.View.Title + "\n" + action.View.Detail)
	for _, field := range action.View.Fields {
		if sum, ok := readSum(field.Value); ok {
			sums = append(sums, sum)
		}
		sums = append(sums, money.Find(field.Value)...)
	}
	for _, line := range step.lines() {
		parts, _ := sumsOf(line)
		sums = append(sums, slices.DeleteFunc(parts, func(part money.Sum) bool { return part.Value.Abs().GreaterThan(action.Amount) })...)
	}
	for _, sum := range append(sums, step.billed().sums...) {
		all = append(all, sum.Value)
	}
	return append(all, action.Amount)
}

// readSum reads a value that is one sum. 1,500 with no currency is fifteen hundred, the higher of its two readings.
func readSum(text string) (_ money.Sum, ok bool) {
	sum, err := money.Parse(text)
	if errors.Is(err, money.ErrAmbiguous) {
		sum, err = money.Parse(strings.NewReplacer(",", "", ".", "").Replace(text))
	}
	return sum, err == nil
}

// bareSum is a number with cents at the end of a text.
var bareSum = lazy.Regexp(`(?:^|\s)((?:\d{1,3}(?: \d{3})+|\d[\d.,']*)[.,]\d\d)$`)

// sumsOf finds the sums in a line. A number with no currency is one only where its label or its cents say so.
func sumsOf(line control.Line) (sums []money.Sum, all bool) {
	if !strings.ContainsAny(line.Text, "0123456789") {
		return nil, true
	}
	if sum, ok := readSum(line.Text); ok && (sum.Currency != "" || namesSum(line.Label)) {
		return []money.Sum{sum}, true
	}
	if sums, all = money.Scan(line.Label + " " + line.Text); len(sums) > 0 || !all || !line.Own && !isDue(line) {
		return sums, all
	}
	for cell := range strings.SplitSeq(line.Text, " · ") {
		if match := bareSum().FindStringSubmatch(cell); match != nil {
			if sum, ok := readSum(match[1]); ok {
				sums = append(sums, sum)
			}
		}
	}
	return sums, true
}

func isTotal(line control.Line) bool { return totalWords().MatchString(line.Label + " " + line.Text) }

// isDue reports whether a line says that its sum is the one to pay.
func isDue(line control.Line) bool {
	return isTotal(line) || !line.Listed && dueWords().MatchString(cmp.Or(line.Label, line.Text)) && !isExtra(line) && !isBalance(line)
}

func isExtra(line control.Line) bool {
	return line.Label != "" && extraWords().MatchString(line.Label) && !isTotal(line) || line.Label == "" && startsWith(extraWords(), line.Text)
}

func isBalance(line control.Line) bool {
	text := cmp.Or(line.Label, line.Text)
	return balanceWords().MatchString(text) && !dueWords().MatchString(strings.ReplaceAll(strings.ToLower(text), "amount", "")) && len(money.Find(line.Text)) < 2
}

func startsWith(pattern *regexp.Regexp, text string) bool {
	at := pattern.FindStringIndex(text)
	return at != nil && at[0] == 0 && len(money.Find(text)) == 1
}

// billed gives the sum that a step's page asks for: in the control's label or the dialog's question, or else in the text around it.
func (s Step) billed() bill {
	if len(s.Gestures) == 0 {
		return bill{}
	}
	var label string
	if last := s.Gestures[len(s.Gestures)-1]; last.Dialog != nil {
		label = last.Dialog.Message
	} else if last.Control != nil {
		label = last.Control.Name + "\n" + last.Control.Text
		if last.Verb == control.Press && last.Control.Form != nil {
			label = last.Control.Form.Button
		}
	}
	if sums, all := money.Scan(label); len(sums) > 0 || !all {
		return bill{sums: sums, whole: true, unreadable: !all}
	}
	b := billIn(s.lines(), paysAllWords().MatchString(label))
	if len(b.lines) == 0 && s.Opener != nil {
		return s.Opener.billed()
	}
	return b
}

// billIn picks a control's own sums from the text around it. Several of which none is called the one to pay give no sum.
func billIn(lines []control.Line, paysAll bool) (b bill) {
	lines = ownLines(slices.DeleteFunc(slices.Clone(lines), func(line control.Line) bool {
		sums, all := sumsOf(line)
		return len(sums) == 0 && all
	}), paysAll)
	unclear, due := false, map[string]string{}
	for _, line := range lines {
		sums, all := sumsOf(line)
		if b.unreadable = b.unreadable || !all; isExtra(line) {
			b.extras = append(b.extras, sums...)
			continue
		}
		b.sums, b.whole = append(b.sums, sums...), b.whole || isTotal(line)
		if isDue(line) { // the same label twice is a list
			label := withoutDigits(cmp.Or(line.Label, line.Text))
			unclear, due[label] = unclear || due[label] != "" && due[label] != line.Text, line.Text
		}
	}
	isOwn := len(lines) > 0 && lines[0].Own
	several := slices.ContainsFunc(b.sums, func(sum money.Sum) bool { return !sum.Value.Equal(b.sums[0].Value) }) ||
		len(lines) > 1 && !slices.ContainsFunc(lines, func(line control.Line) bool { return !line.Listed })
	if !isOwn && !b.whole && (unclear || len(due) == 0 && several) {
		return bill{}
	}
	b.lines = lines
	return b
}

// ownLines keeps those of a page's lines with sums that are about a control: its row, or else the nearest, out to the first that is due.
func ownLines(lines []control.Line, paysAll bool) []control.Line {
	keep := func(wanted func(control.Line) bool) {
		lines = slices.DeleteFunc(lines, func(line control.Line) bool { return !wanted(line) })
	}
	if len(lines) > 0 && lines[0].Own {
		keep(func(line control.Line) bool { return line.Own })
	}
	if i := slices.IndexFunc(lines, isDue); i >= 0 {
		level := lines[i].Level
		if total := slices.IndexFunc(lines, func(line control.Line) bool { return isTotal(line) && !line.Listed }); total >= 0 {
			level = lines[total].Level
		}
		keep(func(line control.Line) bool {
			return line.Level <= level && (isDue(line) || !line.Listed && (paysAll || !isBalance(line)))
		})
	} else if i := slices.IndexFunc(lines, func(line control.Line) bool { return !isExtra(line) }); i >= 0 {
		level := lines[i].Level
		keep(func(line control.Line) bool { return line.Level <= level })
	}
	return lines
}

// withFields adds to a bill the sums in fields. A payment adds up its selected rows, and fields that differ only by a number.
func (b bill) withFields(fields values, pays bool) bill {
	if slices.ContainsFunc(fields, func(v value) bool { return v.isSum() && !v.Hidden }) && !slices.ContainsFunc(b.lines, isDue) {
		b.sums = slices.DeleteFunc(slices.Clone(b.sums), b.isOnlyBalance)
	}
	b.sums, b.extras = slices.Clone(b.sums), slices.Clone(b.extras)
	inRow := len(b.lines) > 0 && b.lines[0].Own
	added := map[string]decimal.Decimal{}
	count := func(group string, sum money.Sum) {
		if pays {
			sum.Value = sum.Value.Abs().Add(added[group])
			added[group] = sum.Value
		}
		b.sums = append(b.sums, sum)
	}
	var unseen []decimal.Decimal
	for _, v := range fields {
		sum, readable := readSum(v.Value)
		named := namesSum(v.Label) || namesSum(v.name)
		switch {
		case v.selects && pays && !inRow:
			sums, all := sumsOf(control.Line{Text: v.Value, Own: true})
			if b.unreadable = b.unreadable || !all; len(sums) > 0 {
				count("selected", money.Largest(sums))
			}
		case readable && (sum.Value.IsZero() || !named && sum.Currency == ""):
		case readable && v.Hidden:
			unseen = append(unseen, sum.Value)
		case readable && pays && extraWords().MatchString(v.Label):
			b.extras = append(b.extras, sum)
		case readable:
			count(withoutDigits(cmp.Or(v.name, v.Label)), sum)
		case pays && named && !v.Hidden && strings.ContainsAny(v.Value, "0123456789"):
			sums, all := money.Scan(v.Value) // an option such as "Minimum: $25.00"
			b.sums, b.unreadable = append(b.sums, sums...), b.unreadable || !all || len(sums) == 0
		}
	}
	for _, number := range unseen {
		b.addNumber(number)
	}
	return b
}

// isOnlyBalance reports whether a sum is that of a line about a balance.
func (b bill) isOnlyBalance(sum money.Sum) bool {
	return slices.ContainsFunc(b.lines, func(line control.Line) bool {
		sums, _ := sumsOf(line)
		return isBalance(line) && len(sums) == 1 && sums[0].Value.Equal(sum.Value)
	})
}
