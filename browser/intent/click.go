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
	f := clicked(c)
	if j.declared(c.Name) {
		return Finding{Reason: declaredSafe(c.Name).Reason, Act: f.Act}
	}
	if c.Submits || leadsAway(c) {
		return f
	}
	return probed(f)
}

// probed lets an input that only a script answers be given before it asks, unless it pays or sends.
// Many only open a form or a question, and for the rest the card can show the real request.
func probed(f Finding) Finding {
	f.Probe = f.Final && (f.Act == words.Changes || f.Act == words.Deletes)
	return f
}

func clicked(c *control.Facts) Finding {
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
	if act != words.Pays && opensDialog(c) {
		return Finding{Reason: "it only opens a dialog", Opens: label, Act: act}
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
	for _, label := range slices.Compact(labels) {
		if act := words.Label(label, c.Lang, at); act != words.None {
			return act, label
		}
	}
	return words.None, ""
}

// place says whether a control is offered as a way to somewhere or as a command.
func place(c *control.Facts) words.Place {
	switch {
	case c.Submits, !oneOf(strings.ToLower(c.Attrs["data-method"]), "", "get"), c.Attrs["data-turbo-method"] != "", c.Attrs["data-confirm"] != "":
		return words.Button
	case leadsAway(c) && !c.IsWithin("navigation", "tablist", "banner", "contentinfo") && !leadsToForm(c):
		return words.BlindLink
	case leadsAway(c), oneOf(c.Role, "tab", "treeitem", "option", "row", "cell", "gridcell", "listitem", "heading", "columnheader"):
		return words.Link
	case c.Tag != "button" && c.Role != "button" && c.IsWithin("navigation", "tree", "tablist") && !c.IsWithin("menu", "toolbar"):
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

func oneOf(value string, options ...string) bool { return slices.Contains(options, value) }

// mentions reports whether an id, class or field name has one of these words in it.
func mentions(name string, wanted ...string) bool {
	return slices.ContainsFunc(words.Split(name), func(word string) bool { return oneOf(word, wanted...) })
}

func hasLetters(text string) bool { return strings.ContainsFunc(text, unicode.IsLetter) }
