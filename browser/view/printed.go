package view

import (
	"cmp"
	"slices"
	"strings"

	"belay/browser/control"
	"belay/browser/words"
	"belay/guard"
	"belay/internal/plain"
)

// Where a page labels nothing, a little of its plain text stands in.
const (
	unlabelled     = "On the page"
	mostUnlabelled = 3
)

// lines gives the text around a step's control. Its row is known even if no more was read.
func (s Step) lines() []control.Line {
	if s.Around != nil && len(s.Around.Lines) > 0 {
		return s.Around.Lines
	}
	if c := s.control(); c != nil && c.Row != "" {
		return []control.Line{{Text: c.Row, Own: true}}
	}
	return nil
}

// recordValues gives the row of a step's control, by its columns if it has any.
func (s Step) recordValues(label string) (all values) {
	var texts []string
	labelled := 0
	own := slices.DeleteFunc(slices.Clone(s.lines()), func(line control.Line) bool { return !line.Own })
	for _, line := range own {
		texts = append(texts, strings.TrimSpace(line.Label+" "+line.Text))
		if line.Label != "" && (!line.Guessed || isKey(line)) {
			labelled++
		}
	}
	if 2*labelled <= len(own) && !slices.ContainsFunc(own, isKey) {
		row := plain.Cut(strings.Join(texts, " · "), 300)
		if c := s.control(); c != nil {
			row = cmp.Or(c.Row, row)
		}
		if row == "" {
			return nil
		}
		return values{{Field: guard.Field{Label: label, Value: row}}}
	}
	for i, line := range own {
		folded := i >= mostUntouched && !isKey(line) && !namesSum(line.Label) && !hasSum(line.Text)
		all = append(all, value{Field: guard.Field{Label: cmp.Or(line.Label, label), Value: line.Text, Folded: folded, Leads: namesSum(line.Label)}})
	}
	return all
}

// pageValues gives what the page prints about a step: its record, its own sums, and the nearest labelled text.
// What only repeats one of the fields is left out.
func (s Step) pageValues(fields values, bill bill) values {
	all := s.recordValues("In the row")
	if s.Opener != nil && len(all) == 0 {
		all = s.Opener.asOpener(fields, bill)
	}
	hasRecord, question := len(all) > 0, s.question()
	add := func(label, text string, leads bool) {
		repeats := func(v value) bool { return v.Value == text && (v.Label == label || len(text) > 3) && !v.Hidden }
		asked := strings.Contains(question, text) && (label == "" || strings.Contains(text, "?"))
		if !slices.ContainsFunc(all, repeats) && !slices.ContainsFunc(fields, repeats) && !asked {
			all = append(all, value{Field: guard.Field{Label: cmp.Or(label, unlabelled), Value: text, Leads: leads}, source: fromPage})
		}
	}
	var loose []string
	for _, line := range s.lines() {
		switch sums, _ := sumsOf(line); {
		case line.Own:
		case slices.Contains(bill.lines, line):
			add(line.Label, line.Text, true)
		case len(sums) > 0 && !isKey(line), line.Listed && !s.confirms():
		case isKey(line), line.Label != "" && !line.Guessed && !hasRecord && len(all) < 2*mostPrinted:
			add(line.Label, line.Text, false)
		case len(line.Text) <= 160 && !s.isHeading(line.Text) && !s.isHeading(line.Label):
			loose = append(loose, strings.TrimSpace(line.Label+" "+line.Text))
		}
	}
	named := slices.Concat(all, fields).payee(guard.MovesMoney) != "" || slices.ContainsFunc(fields, func(v value) bool { return v.selects })
	if !hasRecord && !named && question == "" && (s.act() == words.Pays || s.act() == words.Sends && s.subject() == "") {
		for _, text := range loose[:min(len(loose), mostUnlabelled)] {
			add("", text, false)
		}
	}
	return all
}

// asOpener says which record a step opened a dialog or a menu for: by its row, or else by the selected rows,
// the labelled text and the first fields around it.
func (s Step) asOpener(shown values, bill bill) values {
	if row := s.recordValues("Opened from the row"); len(row) > 0 {
		return row
	}
	all := slices.DeleteFunc(s.pageValues(shown, bill), func(v value) bool { return !v.Leads && !isKey(control.Line{Label: v.Label, Text: v.Value}) })
	fields := slices.DeleteFunc(s.fieldValues(), func(v value) bool {
		return v.Hidden || v.Folded || v.pending || v.Value == "" || slices.ContainsFunc(shown, func(other value) bool { return other.key == v.key })
	})
	isSelected := func(v value) bool { return v.selects }
	if slices.ContainsFunc(slices.Concat(fields, shown), isSelected) {
		fields = slices.DeleteFunc(fields, func(v value) bool { return !v.selects })
	} else {
		fields = fields[:min(len(fields), mostNaming)]
	}
	for _, v := range fields {
		all = append(all, value{Field: guard.Field{Label: v.Label, Value: v.Value}})
	}
	return all
}

// isKey reports whether a line names a party, a record or an account.
func isKey(line control.Line) bool {
	return payeeRank(line.Label, line.Text) > 0 || isReference(line.Label)
}

func (s Step) isHeading(text string) bool {
	return s.Around != nil && slices.Contains(s.Around.Headings, text)
}

// confirms reports whether a step's control answers a question that its page asks.
func (s Step) confirms() bool {
	c := s.control()
	return c != nil && !c.Editable && (c.IsWithin("dialog") || words.Agrees(c.Name) || s.act() == words.Deletes && c.Submits)
}

// question gives what the page asks, where the control is an answer.
func (s Step) question() string {
	if !s.confirms() {
		return ""
	}
	var said []string
	lines := s.lines()
	for _, line := range lines {
		text := strings.TrimPrefix(line.Label+": "+line.Text, ": ")
		if line.Guessed {
			text = line.Label + " " + line.Text
		}
		asks := strings.ContainsAny(text, "?？؟")
		if !line.Own && !s.isHeading(text) && (asks && len(said) == 0 || s.control().IsWithin("dialog") && (line.Label == "" || line.Guessed)) {
			said = append(said, text)
		}
	}
	if s.Around == nil || len(s.Around.Headings)+len(lines) == 0 {
		return s.control().Prompt
	}
	return plain.Cut(strings.Join(said, "\n"), 500)
}

// dialogName gives the heading of the dialog that a step's control is in, or else its first line.
func (s Step) dialogName() string {
	switch {
	case !s.control().IsWithin("dialog") || s.Around == nil:
		return ""
	case len(s.Around.Headings) > 0:
		return s.Around.Headings[0]
	}
	first, _, _ := strings.Cut(s.question(), "\n")
	return first
}

// subject says what a step is about, in the words of the headings over it.
func (s Step) subject() string {
	if s.Around != nil && len(s.Around.Headings) > 0 {
		return strings.Join(slices.Compact(slices.Clone(s.Around.Headings)), " · ")
	}
	if s.Opener != nil {
		return s.Opener.subject()
	}
	return ""
}
