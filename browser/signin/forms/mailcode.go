package forms

import (
	"slices"
	"strings"

	"belay/internal/lazy"
)

const (
	longestMail = 64 << 10
	// codeReach is how many bytes may lie between a code and the word that names it.
	codeReach = 120
)

var (
	// notCode is what holds digits for another reason: addresses, dates, times, sums and telephone numbers.
	notCode   = lazy.Regexp(`\S+(://|@)\S+|\d+([./:]\d+){2,}|\d{4}-\d\d-\d\d|\d+[.,:]\d+|[$€£#©] ?\d+|\+\d[\d ()-]+|\d+([ -]\d{3,4}){2,}|(?i:(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\pL*\.? (\d\d?,? )?20\d\d\b)`)
	codeShape = lazy.Regexp(`\b(\d{3}[ -]\d{3}|\d{4}[ -]\d{4}|[A-Z0-9]{3,4}-[A-Z0-9]{3,4}|[A-Z0-9]{4,10})\b`)
	// namesIt is the end of a text that says that its code comes next.
	namesIt = lazy.Regexp(`(?i)([:：]|\b(code|is|ist|lautet|est|es|é|è|enter|use)|は|是|为)[\s"'*“「]*$`)
)

// CodeIn returns the one-time code in a mail's subject and text. It returns nothing if there is none, or if two fit equally well.
func CodeIn(mail string) string {
	mail = notCode().ReplaceAllString(strings.ReplaceAll(mail[:min(len(mail), longestMail)], "\u00a0", " "), "_")
	var best []string
	bestFit := 1
	for _, at := range codeShape().FindAllStringIndex(mail, -1) {
		code := mail[at[0]:at[1]]
		if !strings.ContainsAny(code, "0123456789") {
			continue
		}
		if digits := strings.NewReplacer(" ", "", "-", "").Replace(code); strings.Trim(digits, "0123456789") == "" {
			code = digits
		}
		switch fit := codeFit(mail[max(0, at[0]-codeReach):at[0]], mail[at[1]:min(len(mail), at[1]+codeReach)]); {
		case fit > bestFit:
			best, bestFit = []string{code}, fit
		case fit == bestFit && !slices.Contains(best, code):
			best = append(best, code)
		}
	}
	if len(best) != 1 {
		return ""
	}
	return best[0]
}

// codeFit says how strongly the text around a value calls it a code; 0 for not at all.
func codeFit(before, after string) int {
	speaksOfCode := func(text string) bool { return (anyCode.in(text) || oneTimeCode.in(text)) && !otherCode.in(text) }
	lineStart := before[strings.LastIndex(before, "\n")+1:]
	lineEnd, _, _ := strings.Cut(after, "\n")
	clause := lineStart[strings.LastIndexAny(lineStart, ".!?")+1:]
	rest, _, _ := strings.Cut(lineEnd, ".")
	switch alone := strings.Trim(lineStart+lineEnd, " \t\r*") == ""; {
	case alone && speaksOfCode(before), speaksOfCode(clause) && namesIt().MatchString(clause):
		return 2
	case strings.TrimSpace(clause) == "" && speaksOfCode(rest), namesIt().MatchString(clause) && speaksOfCode(rest), alone && speaksOfCode(after):
		return 1
	}
	return 0
}

// AsksForCode reports whether a brief page has a field that would take a code.
func (s Tab) AsksForCode() bool {
	step, _ := Recognise(s.Views, true)
	return step != nil && step.Code != nil && len(s.Views[0].Text) < briefPage && !s.OffersSignOut()
}
