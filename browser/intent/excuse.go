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

// excuse says why a control with a final-looking label is not the final step.
func excuse(c *control.Facts, act words.Act, label string) string {
	switch {
	case act == words.Changes && filters(c):
		return "it applies a filter"
	case c.Submits:
		return ""
	case amongTitles(c, label), !leadsAway(c) && opensRecord(c, label):
		return "it is the title of the record that it opens"
	case leadsAway(c) && place(c) != words.Button && words.Length(label) > 1 && leadsToView(c):
		return "it is the title of the page that it shows"
	case leadsAway(c) && c.Attrs["onclick"] == "" && place(c) != words.Button:
		return linkExcuse(c, act, label)
	case act == words.Changes && opensSomething(c):
		return "it only opens a menu or a dialog"
	}
	return ""
}

// opensRecord reports whether a control that works by script is a row of data or its title, whose words are anybody's.
func opensRecord(c *control.Facts, label string) bool {
	return mayBeData(c, label) && (titled(c) || c.Role == "row" && words.Length(label) > 2)
}

// amongTitles reports whether other rows have other words in a control's place. A command reads the same in each, or has two states.
func amongTitles(c *control.Facts, label string) bool {
	others := slices.DeleteFunc(slices.Clone(c.Column), func(text string) bool { return !hasLetters(text) || text == label })
	slices.Sort(others)
	others = slices.Compact(others)
	return mayBeData(c, label) && len(others) > 1 && slices.ContainsFunc(others, func(text string) bool {
		return words.Label(text, c.Lang, words.Button) == words.None
	})
}

func mayBeData(c *control.Facts, label string) bool {
	return !oneOf(c.Role, "button", "menuitem") && !c.IsWithin("menu", "toolbar", "dialog") && words.Length(label) > 1 && !namesRecord(label, "all")
}

// titled reports whether a control, or what holds it, is marked as a title.
func titled(c *control.Facts) bool {
	marks := c.Attrs["class"]
	if len(c.Around) > 0 && c.IsWithin("row", "listitem") {
		marks += " " + c.Around[0]
	}
	return mentions(marks, "title", "subject", "headline")
}

// opensDialog reports whether a control's markup says that it opens a dialog.
func opensDialog(c *control.Facts) bool {
	return !c.Submits && !leadsAway(c) && !c.IsWithin("dialog") && (c.Attrs["aria-haspopup"] == "dialog" ||
		c.Attrs["data-toggle"]+c.Attrs["data-bs-toggle"] == "modal" || c.Attrs["data-modal"]+c.Attrs["data-modal-id"]+c.Attrs["data-modal-target"] != "")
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
	if words.Name(path.Base(to.Path)+" "+to.RawQuery).Verb == "add" && strings.ContainsAny(to.RawQuery, "0123456789") && (mentions(label, "to") || strings.Contains(to.RawQuery, "&")) {
		return "" // /cart/add?id=7 has all that it needs to act
	}
	if act == words.Changes && (c.Role == "tab" || path.Base(to.Path) == "new" || leadsToForm(c) && !strings.Contains(to.RawQuery, "&")) {
		return "it only leads to a form or another view"
	}
	if creates, surely := words.Creates(label); act == words.Changes && (creates && leadsToForm(c) || surely && to.RawQuery == "") {
		return "it only leads to the form for something new"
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
	spelled := (len(words.Split(last)) > 3 || words.Titled(last)) && slices.Equal(words.Split(last), words.Split(label))
	if spelled || (c.IsWithin("heading") || titled(c)) && words.Name(last).Act == words.None ||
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

// leadsToView reports whether a link's address says that it shows a record or its form, as /mail/view/7 and ?action=edit do.
func leadsToView(c *control.Facts) bool {
	to, err := url.Parse(c.Href)
	if err != nil || words.Name(to.Path).Final && !words.Name(to.Path).Noun {
		return false
	}
	shows := func(name string) bool {
		return oneOf(strings.ToLower(name), "show", "view", "display", "details", "edit")
	}
	actions := 0
	for key, values := range to.Query() {
		if mentions(key, "action", "do", "op", "cmd") {
			if actions++; len(values) > 1 || !shows(values[0]) {
				return false
			}
		}
	}
	folder, last := path.Split(strings.TrimSuffix(to.Path, "/"))
	script := words.Split(strings.TrimSuffix(last, path.Ext(last))) // show_bug.cgi
	return actions > 0 || shows(last) || path.Ext(last) != "" && len(script) > 0 && shows(script[0]) || shows(path.Base(folder))
}
