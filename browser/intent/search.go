package intent

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"belay/browser/control"
	"belay/browser/protocol"
	"belay/browser/shapes"
	"belay/browser/words"
)

// searchBox reports whether typing into a control only searches or filters.
func searchBox(c *control.Facts) bool {
	marked := c.Type == "search" || c.Role == "searchbox" || c.Attrs["inputmode"] == "search"
	oneLine := c.Tag == "input" && oneOf(c.Type, "", "text", "search") || c.Role == "combobox" && c.Editable
	switch {
	case oneOf(c.Type, "password", "file", "checkbox", "radio", "submit", "button", "image", "reset"):
		return false
	case marked:
		return true
	case c.IsWithin("search") || c.Form != nil && c.Form.Role == "search":
		return c.Tag == "input" || oneLine
	case !oneLine && (c.Tag == "textarea" || c.Tag == "input" || !inSearchBar(c)):
		return false
	case saysSearch(c.Name) || saysSearch(c.Attrs["placeholder"]) || saysSearch(c.Attrs["title"]):
		return true
	case c.Form != nil && words.Label(c.Form.Button, c.Lang, words.Button) != words.None && !words.Proceeds(c.Form.Button):
		return false // the programmer's names below are too weak for a form that stores
	}
	return searchName(c.Attrs["name"]) || namesSearch(c.Attrs["id"]) || namesSearch(c.Attrs["class"]) || inSearchBar(c) ||
		c.Form != nil && typedFields(c.Form) == 1 && saysSearch(c.Form.Button)
}

// inSearchBar reports whether a field's wrapper is named as a search box, which is all that some search editors have.
func inSearchBar(c *control.Facts) bool {
	return c.Editable && slices.ContainsFunc(strings.Fields(strings.Join(c.Around[:min(len(c.Around), 4)], " ")), func(name string) bool {
		return oneOf(strings.Join(words.Split(name), ""), "searchbar", "searchbox", "searchfield", "searchinput", "quicksearch")
	})
}

// saysSearch reports whether text offers a search, unlike "Save search" or "How did you find us?".
func saysSearch(text string) bool {
	return words.Searches(text) && words.Label(text, "", words.Button) == words.None &&
		(words.Length(text) <= 3 || words.Searches(ends(text)))
}

// ends gives the first two words and the last word of text, where a language has its verb.
func ends(text string) string {
	fields := strings.Fields(text)
	if len(fields) <= 3 {
		return text
	}
	if strings.EqualFold(fields[0], "type") {
		return text // "Type / to search the docs"
	}
	return strings.Join([]string{fields[0], fields[1], fields[len(fields)-1]}, " ")
}

func searchName(name string) bool {
	return oneOf(strings.ToLower(strings.Trim(name, "_")), "q", "query", "keyword", "keywords") || namesSearch(name)
}

func namesSearch(name string) bool {
	return slices.ContainsFunc(words.Split(name), func(word string) bool {
		return word == "filter" || strings.Contains(word, "search") && !strings.Contains(word, "research")
	})
}

// searchForm reports whether sending the form with the named button only searches. A request that matches
// such a form passes without a card, so every sign of another purpose counts against it.
func searchForm(form *control.Form, button string, from *control.Facts) bool {
	if form == nil || actsOnRows(form) || has(form, "password", "file") {
		return false
	}
	if previews(form, button) {
		return true
	}
	action, err := url.Parse(form.Action)
	if err != nil {
		return false
	}
	target := words.Name(path.Base(action.Path))
	switch {
	case target.Final && !target.Noun:
		return false
	case picksCriteria(form, button, from):
		return true
	case slices.ContainsFunc(form.Fields, func(f control.Field) bool { return f.Type == "textarea" && !searchName(f.Name) }):
		return false
	case saysSearch(button):
		return true
	case from != nil && form.Method != http.MethodGet && from.Attrs["formaction"]+from.Attrs["formmethod"] != "":
		return false // the button takes the form from its own purpose
	case hasLetters(button) && !words.Proceeds(button):
		return false
	case form.Role == "search" || from.IsWithin("search") || target.Searches:
		return true
	}
	boxes := searchBox(from) || slices.ContainsFunc(form.Fields, func(f control.Field) bool {
		return f.Type == "search" || typed(f) && (searchName(f.Name) || saysSearch(f.Label))
	})
	if form.Method == http.MethodGet {
		return boxes || namesSearch(form.Attrs["id"]+" "+form.Attrs["class"]+" "+form.Attrs["name"])
	}
	// A list's one form often holds both its search box and its rows' tick boxes.
	return boxes && typedFields(form) == 1 && !has(form, "checkbox", "radio")
}

// picksCriteria reports whether a form only says what a report shows. That takes three signs at once:
// the site calls its page a search or a report, it asks for a range of dates, and it holds no record, prose or sum to store.
func picksCriteria(form *control.Form, button string, from *control.Facts) bool {
	page, err := url.Parse(from.Page)
	if err != nil || from.Prompt != "" || words.Label(button, from.Lang, words.Button) != words.None && !words.Proceeds(button) {
		return false
	}
	name := path.Base(strings.TrimSuffix(page.Path, path.Ext(page.Path)))
	for key, values := range page.Query() {
		if shapes.ActionKeys[words.Squeeze(key)] {
			name = values[0]
		}
	}
	holdsRecord := slices.ContainsFunc(form.Fields, func(f control.Field) bool {
		return f.Type == "textarea" && f.Value != "" || f.Type == "hidden" && !oneOf(f.Value, "", "0") && mentions(f.Name, "id", "ids", "uuid")
	})
	return oneOf(strings.ToLower(name), "search", "report") && slices.ContainsFunc(form.Fields, boundsDates) && !holdsRecord && len(protocol.SumsIn(form.Fields)) == 0
}

// boundsDates reports whether a field is one end of a range of dates, as datefrom and todate are.
func boundsDates(f control.Field) bool {
	before, after, found := strings.Cut(words.Squeeze(f.Name), "date")
	return found && typed(f) && (oneOf(before, "from", "to", "start", "end") || oneOf(after, "from", "to", "start", "end"))
}

func has(form *control.Form, types ...string) bool {
	return slices.ContainsFunc(form.Fields, func(f control.Field) bool { return oneOf(f.Type, types...) })
}

// actsOnRows reports whether a list's form has rows ticked and an action chosen for them, which any of its buttons may carry out.
func actsOnRows(form *control.Form) bool {
	return has(form, "checkbox") && slices.ContainsFunc(form.Fields, func(f control.Field) bool {
		return f.Type == "select" && mentions(f.Name+" "+f.Label, "action", "actions", "bulk", "operation", "selected") && !oneOf(f.Value, "", "0", "-1")
	})
}

// previews reports whether the button tells the server, by its own name, only to show what the form would store.
func previews(form *control.Form, button string) bool {
	return words.Label(button, "", words.Link) == words.None && slices.ContainsFunc(form.Fields, func(f control.Field) bool {
		sense := words.Name(f.Name)
		return f.Type == "submit" && sense.Reads && oneOf(sense.Verb, "preview", "diff")
	})
}

// filters reports whether a button such as Apply sits among the controls that choose what a list shows.
func filters(c *control.Facts) bool {
	around := strings.Join(c.Around, " ")
	if c.Form != nil {
		if c.Submits && c.Form.Method != http.MethodGet || actsOnRows(c.Form) {
			return false
		}
		around += " " + c.Form.Attrs["id"] + " " + c.Form.Attrs["class"]
	}
	panel := strings.Join(words.Split(around), " ")
	return words.Proceeds(c.Name) && (mentions(panel, "filter", "filters", "facet", "facets", "query", "scope", "daterangepicker") || strings.Contains(panel, "date range"))
}

func typed(f control.Field) bool {
	return !oneOf(f.Type, "hidden", "submit", "image", "button", "checkbox", "radio") && !strings.HasPrefix(f.Type, "select")
}

func typedFields(form *control.Form) int {
	count := 0
	for _, f := range form.Fields {
		if typed(f) {
			count++
		}
	}
	return count
}
