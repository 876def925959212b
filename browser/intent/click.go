package intent

import (
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"belay/browser/control"
	"belay/browser/words"
)

func (j judge) click(c *control.Facts) Finding {
	if j.declared(c.Name) {
		return declaredSafe(c.Name)
	}
	if c.Submits && searchForm(c.Form, c.Name, c) {
		return Finding{Reason: "it submits a search form", Search: c.Form}
	}
	if reason := passive(c); reason != "" {
		return free(reason)
	}
	act, label := commanded(c, place(c))
	if c.Prompt != "" && words.Agrees(c.Name) {
		if asked, _ := words.Question(question(c.Prompt), c.Lang); asked > act {
			return final(asked, question(c.Prompt), "Answer "+quote(c.Name)+" to "+quote(question(c.Prompt)), "Confirm")
		}
	}
	if act == words.None {
		return free("it does not look final")
	}
	if reason := excuse(c, act, label); reason != "" {
		return free(reason)
	}
	return final(act, label, "Click "+quote(label), buttonFor(label, "Click it"))
}

// question gives a dialog's text up to its question mark. A dialog that asks nothing is a form or a
// notice, whose many words say little about its OK button.
func question(prompt string) string {
	if end := strings.IndexAny(prompt, "?？؟"); end >= 0 {
		return prompt[:end] + "?"
	}
	if words.Length(prompt) <= 12 {
		return prompt
	}
	return ""
}

// passive says why a click on this kind of control commands nothing, whatever it is called.
func passive(c *control.Facts) string {
	switch {
	case c.Submits:
		return ""
	case c.Editable, c.Tag == "select", oneOf(c.Role, "textbox", "searchbox", "combobox", "slider", "spinbutton"):
		return "it only puts the focus in a field"
	case c.Tag == "input" && c.Type == "file":
		return "it only opens the file chooser"
	case c.Tag == "input" && oneOf(c.Type, "checkbox", "radio"), oneOf(c.Role, "checkbox", "radio"):
		return "ticking a box sends nothing by itself"
	case c.Type == "reset" && c.Form != nil && c.Attrs["onclick"] == "":
		return "it only resets a form"
	case !leadsAway(c) && c.Attrs["onclick"] == "" && (c.Tag == "summary" || oneOf(c.Role, "tab", "columnheader", "heading")):
		return "it only changes what is shown"
	}
	return ""
}

// commanded gives the act that a control commands, and the text that says so.
func commanded(c *control.Facts, at words.Place) (words.Act, string) {
	labels := []string{c.Name, c.Text}
	if !hasLetters(c.Name) || words.Length(c.Name) == 1 && len(c.Name) < 3 {
		labels = append(labels, c.Attrs["title"], c.Attrs["data-tooltip"], c.Attrs["data-tooltip-content"], c.Attrs["data-original-title"])
	}
	for _, label := range labels {
		if act := words.Label(label, c.Lang, at); act != words.None {
			return act, label
		}
	}
	return words.None, ""
}

// place says whether a control is offered as a way to somewhere or as a command.
func place(c *control.Facts) words.Place {
	switch {
	case c.Submits, c.Attrs["data-method"] != "", c.Attrs["data-turbo-method"] != "", c.Attrs["data-confirm"] != "":
		return words.Button
	case leadsAway(c) && !within(c, "navigation", "tablist", "banner", "contentinfo") && !leadsToForm(c):
		return words.BlindLink
	case leadsAway(c), oneOf(c.Role, "tab", "treeitem", "option", "row", "cell", "gridcell", "listitem", "heading", "columnheader"):
		return words.Link
	case c.Tag != "button" && c.Role != "button" && within(c, "navigation", "tree", "tablist") && !within(c, "menu", "toolbar"):
		return words.Link
	}
	return words.Button
}

// leadsAway reports whether a control is a link to another page, or to another view of this one.
func leadsAway(c *control.Facts) bool {
	address, fragment, marked := strings.Cut(c.Href, "#")
	page, _, _ := strings.Cut(c.Page, "#")
	return strings.HasPrefix(address, "http") && (!marked || address != page || strings.Contains(fragment, "/"))
}

// leadsToForm reports whether a link's address ends in the name of a form or a tab, as /customers/new does.
func leadsToForm(c *control.Facts) bool {
	to, err := url.Parse(c.Href)
	if err != nil {
		return false
	}
	end := path.Base(to.Path) + " " + to.RawQuery + " " + to.Fragment
	sense := words.Name(end)
	return (sense.Act == words.None || sense.Opens || sense.Noun) &&
		(sense.Opens || mentions(end, "new", "form", "settings", "preferences", "tab", "wizard", "join", "sign", "compose"))
}

// leadsToView reports whether a link's address says that it shows something, as /mail/view/7 and ?action=show do.
func leadsToView(c *control.Facts) bool {
	to, err := url.Parse(c.Href)
	if err != nil || words.Name(to.Path).Final && !words.Name(to.Path).Noun {
		return false
	}
	shows := func(name string) bool { return oneOf(strings.ToLower(name), "show", "view", "display", "details") }
	actions := 0
	for key, values := range to.Query() {
		if mentions(key, "action", "do", "op", "cmd") {
			if actions++; len(values) > 1 || !shows(values[0]) {
				return false
			}
		}
	}
	folder, last := path.Split(strings.TrimSuffix(to.Path, "/"))
	return actions > 0 || shows(last) || shows(path.Base(folder))
}

// excuse says why a control with a final-looking label is not the final step.
func excuse(c *control.Facts, act words.Act, label string) string {
	switch {
	case c.Submits:
		return ""
	case leadsAway(c) && place(c) != words.Button && words.Length(label) > 1 && leadsToView(c):
		return "it is the title of the page that it shows"
	case leadsAway(c) && c.Attrs["onclick"] == "" && place(c) != words.Button:
		return linkExcuse(c, act, label)
	case act == words.Changes && opensSomething(c):
		return "it only opens a menu or a dialog"
	}
	return ""
}

func opensSomething(c *control.Facts) bool {
	popup := c.Attrs["aria-haspopup"]
	return popup != "" && popup != "false" || c.Attrs["aria-expanded"] != "" ||
		oneOf(c.Attrs["data-toggle"]+c.Attrs["data-bs-toggle"], "modal", "dropdown", "collapse", "tab")
}

func linkExcuse(c *control.Facts, act words.Act, label string) string {
	to, err := url.Parse(c.Href)
	if err != nil {
		return ""
	}
	if act == words.Changes && (c.Role == "tab" || leadsToForm(c) && !strings.Contains(to.RawQuery, "&")) {
		return "it only leads to a form or another view"
	}
	if to.RawQuery != "" || words.Length(label) < 2 {
		return ""
	}
	folder, last := path.Split(strings.TrimSuffix(to.Path, "/"))
	if isCommit(path.Base(folder), last) {
		return "it is a commit's message, which is written as a command"
	}
	numbered := last != "" && !strings.ContainsFunc(last, func(r rune) bool { return !unicode.IsDigit(r) })
	if numbered && words.Name(path.Base(folder)).Act != words.None {
		return ""
	}
	titled := within(c, "heading") || mentions(c.Attrs["class"], "title", "subject", "headline")
	spelled := len(words.Split(last)) > 3 && slices.Equal(words.Split(last), words.Split(label))
	if spelled || titled && words.Name(last).Act == words.None ||
		numbered && strings.HasSuffix(folder, "s/") && words.Length(label) > 2 && !namesRecord(label, path.Base(folder)) {
		return "it is the title of the page that it leads to"
	}
	return ""
}

func isCommit(collection, id string) bool {
	return oneOf(collection, "commit", "commits", "changeset") && len(id) >= 40 && strings.Trim(id, "0123456789abcdef") == ""
}

// namesRecord reports whether a label is about the record that it leads to, as "Delete this bill" is about /bills/7.
func namesRecord(label, collection string) bool {
	return mentions(label, "this", "now", "selected", collection, strings.TrimSuffix(collection, "s"))
}

func oneOf(value string, options ...string) bool { return slices.Contains(options, value) }

func within(c *control.Facts, roles ...string) bool {
	return slices.ContainsFunc(c.Within, func(role string) bool { return oneOf(role, roles...) })
}

// mentions reports whether an id, class or field name has one of these words in it.
func mentions(name string, wanted ...string) bool {
	return slices.ContainsFunc(words.Split(name), func(word string) bool { return oneOf(word, wanted...) })
}

func hasLetters(text string) bool { return strings.ContainsFunc(text, unicode.IsLetter) }
