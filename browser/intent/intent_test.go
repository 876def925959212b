package intent

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"belay/browser/control"
)

const site = "https://shop.example"

type facts = control.Facts

func button(name string) *facts {
	return &facts{Page: site + "/", Tag: "button", Type: "button", Role: "button", Name: name}
}

func link(name, href string) *facts {
	return &facts{Page: site + "/", Tag: "a", Role: "link", Name: name, Href: site + href}
}

func field(name string) *facts {
	return &facts{Page: site + "/", Tag: "input", Type: "text", Role: "textbox", Name: name, Editable: true}
}

func form(method, button string, fields ...control.Field) *control.Form {
	return &control.Form{Action: site + "/r", Method: method, Button: button, Fields: fields}
}

func with(c *facts, change func(c *facts)) *facts {
	c.Attrs = map[string]string{}
	change(c)
	return c
}

func submit(name string, f *control.Form) *facts {
	return with(button(name), func(c *facts) { c.Type, c.Submits, c.Form = "submit", true, f })
}

func in(f *control.Form, c *facts) *facts { c.Form = f; return c }

func click(c *facts) control.Gesture { return control.Gesture{Verb: control.Click, Control: c} }

func input(verb control.Verb, text string, c *facts) control.Gesture {
	return control.Gesture{Verb: verb, Text: text, Control: c}
}

func dialog(kind, message, answer string) control.Gesture {
	return control.Gesture{Verb: control.Accept, Text: answer, Dialog: &control.Dialog{Type: kind, Message: message}}
}

func verdict(f Finding) string {
	switch {
	case f.Irreversible:
		return "irreversible"
	case f.Final:
		return "final"
	case f.Asks:
		return "asks"
	case f.Opens != "":
		return "opens"
	case f.Search != nil:
		return "search"
	}
	return "free"
}

func TestJudge(t *testing.T) {
	box := control.Field{Name: "q", Type: "search"}
	to := control.Field{Name: "to", Type: "text"}
	search := func() *facts { return with(field("Search invoices"), func(*facts) {}) }
	area := func() *facts { return with(field("Note"), func(c *facts) { c.Tag, c.Type = "textarea", "" }) }
	menu := func() *facts { return &facts{Tag: "select", Role: "combobox", Name: "Action"} }
	for name, c := range map[string]struct {
		gesture control.Gesture
		want    string
	}{
		"pay":                         {click(submit("Pay $40", form("POST", "Pay $40"))), "irreversible"},
		"save":                        {click(button("Save")), "final"},
		"neutral button":              {click(submit("Continue", form("POST", "Continue"))), "free"},
		"unnamed icon":                {click(button("▣")), "free"},
		"icon with a tooltip":         {click(with(button("✕"), func(c *facts) { c.Attrs["title"] = "Remove" })), "irreversible"},
		"harmless name, final text":   {click(with(button("Next"), func(c *facts) { c.Text = "Pay now" })), "irreversible"},
		"right click":                 {input(control.Click, "right", button("Delete")), "free"},
		"delete link":                 {click(link("Delete", "/bills/7")), "irreversible"},
		"title of a record":           {click(with(link("Delete old drafts", "/issues/3"), func(c *facts) { c.Attrs["class"] = "issue-title" })), "free"},
		"message of a commit":         {click(link("Remove the old prices", "/shop/commit/0123456789abcdef0123456789abcdef01234567")), "free"},
		"command behind a token":      {click(link("Remove the old prices", "/shop/go/0123456789abcdef0123456789abcdef01234567")), "irreversible"},
		"title that is its address":   {click(link("Send better invoices today", "/send-better-invoices-today")), "free"},
		"title class on a command":    {click(with(link("Delete old drafts", "/drafts/delete"), func(c *facts) { c.Attrs["class"] = "title" })), "irreversible"},
		"subject that is shown":       {click(with(link("Send me the figures", "/?_action=show&uid=5"), func(c *facts) { c.Attrs["onclick"] = "open()" })), "free"},
		"command on its record":       {click(link("Delete this bill", "/bills/7")), "irreversible"},
		"link to a form":              {click(link("Add customer", "/customers/add/")), "free"},
		"link that is a form":         {click(with(link("Archive", "/bills/7"), func(c *facts) { c.Attrs["data-method"] = "post" })), "final"},
		"link that fetches a form":    {click(with(link("Add", "/watchers/new?of=bill&id=7"), func(c *facts) { c.Attrs["data-method"] = "get" })), "free"},
		"link that goes nowhere":      {click(link("Archive", "/#")), "final"},
		"folder":                      {click(with(link("Archive", "/#"), func(c *facts) { c.Within = []string{"navigation"} })), "free"},
		"tab":                         {click(with(button("Send"), func(c *facts) { c.Role = "tab" })), "free"},
		"menu button":                 {click(with(button("Create"), func(c *facts) { c.Attrs["aria-haspopup"] = "menu" })), "free"},
		"declared dialog":             {click(with(button("Delete"), func(c *facts) { c.Attrs["data-bs-toggle"] = "modal" })), "opens"},
		"declared dialog that pays":   {click(with(button("Pay"), func(c *facts) { c.Attrs["aria-haspopup"] = "dialog" })), "irreversible"},
		"title of a form":             {click(link("Delete your cookies", "/post?post=5&action=edit")), "free"},
		"title of a wiki page":        {click(link("Delete policy", "/Delete_policy")), "free"},
		"command that is its address": {click(link("Delete account", "/delete-account")), "irreversible"},
		"title among others":          {click(with(link("Delete old files", "/t?id=2"), func(c *facts) { c.Column = []string{"Paint the hall", "New desks"} })), "free"},
		"command with two states":     {click(with(link("Send invoice", "/t?id=2"), func(c *facts) { c.Column = []string{"Invoice sent", "Invoice sent"} })), "irreversible"},
		"command in each row":         {click(with(link("Delete Alder", "/t?id=2"), func(c *facts) { c.Column = []string{"Delete Birch", "Delete Elm"} })), "irreversible"},
		"title shown by a script":     {click(link("Delete old files", "/show_bug.cgi?id=2")), "free"},
		"row of data":                 {click(&facts{Tag: "tr", Role: "row", Name: "7 Alder 40", Text: "Delete old drafts"}), "free"},
		"command in a row":            {click(&facts{Tag: "tr", Role: "row", Name: "7 Alder 40", Text: "Delete this bill"}), "irreversible"},
		"subject in a row":            {click(&facts{Tag: "span", Name: "Send figures", Around: []string{"subject"}, Within: []string{"row"}}), "free"},
		"title in a menu":             {click(with(&facts{Tag: "div", Name: "Delete project", Within: []string{"menu"}}, func(c *facts) { c.Attrs["class"] = "title" })), "irreversible"},
		"Apply among filters":         {click(with(button("Apply"), func(c *facts) { c.Around = []string{"buttons", "list-filters"} })), "free"},
		"Send among filters":          {click(with(button("Send"), func(c *facts) { c.Around = []string{"filters"} })), "irreversible"},
		"Apply on its own":            {click(button("Apply")), "final"},
		"tick box":                    {click(&facts{Tag: "input", Type: "checkbox", Role: "checkbox", Name: "Delete"}), "free"},
		"yes to a deletion":           {click(with(button("OK"), func(c *facts) { c.Prompt = "Remove this record? OK Cancel" })), "irreversible"},
		"vague yes to a deletion":     {click(with(button("Yes, all of them"), func(c *facts) { c.Prompt = "Remove these records?" })), "irreversible"},
		"no to a deletion":            {click(with(button("Cancel"), func(c *facts) { c.Prompt = "Remove this record? OK Cancel" })), "free"},

		"typing":                       {input(control.Type, "kim", field("To")), "asks"},
		"typing a search":              {input(control.Type, "delete", search()), "free"},
		"search box in German":         {input(control.Type, "x", field("Rechnungen durchsuchen")), "free"},
		"field that mentions finding":  {input(control.Type, "x", field("How did you find us?")), "asks"},
		"password called search":       {input(control.Type, "x", with(search(), func(c *facts) { c.Type = "password" })), "asks"},
		"weak name in a storing form":  {input(control.Type, "x", in(form("POST", "Save"), with(field(""), func(c *facts) { c.Attrs["name"] = "filter" }))), "asks"},
		"letter in a field":            {input(control.Press, "a", field("To")), "asks"},
		"paste in a field":             {input(control.Press, "Control+v", field("To")), "asks"},
		"backspace in a field":         {input(control.Press, "Backspace", field("To")), "asks"},
		"plus in a field":              {input(control.Press, "Shift++", field("To")), "asks"},
		"letter in a search box":       {input(control.Press, "v", search()), "free"},
		"arrow in a field":             {input(control.Press, "ArrowLeft", field("To")), "free"},
		"select all in a field":        {input(control.Press, "Control+a", field("To")), "free"},
		"Enter in a text area":         {input(control.Press, "Enter", area()), "asks"},
		"Control+Enter in a text area": {input(control.Press, "Control+Enter", area()), "irreversible"},
		"Control+s":                    {input(control.Press, "Control+s", nil), "final"},
		"Delete on a row":              {input(control.Press, "Delete", &facts{Tag: "tr", Role: "row"}), "irreversible"},
		"Space on a button":            {input(control.Press, "Space", button("Delete")), "irreversible"},
		"Enter on a link":              {input(control.Press, "Enter", link("Pay now", "/x")), "irreversible"},
		"Enter in a form":              {input(control.Press, "Enter", in(form("POST", "Send", to), field("To"))), "irreversible"},
		"Enter in a neutral form":      {input(control.Press, "Enter", in(form("POST", "Next", to), field("To"))), "free"},

		"editor in a search bar":         {input(control.Type, "x", &facts{Tag: "div", Role: "textbox", Editable: true, Around: []string{"editor", "search-bar wide"}}), "free"},
		"field among results":            {input(control.Type, "x", with(field("Total"), func(c *facts) { c.Around = []string{"search-results"} })), "asks"},
		"Apply to ticked rows":           {click(submit("Apply", form("GET", "Apply", box, control.Field{Name: "id", Type: "checkbox"}, control.Field{Name: "action", Type: "select", Value: "spam"}))), "final"},
		"Preview by its own name":        {click(submit("Show preview", form("POST", "Save", to, control.Field{Name: "btnPreview", Type: "submit"}))), "search"},
		"Preview with no name":           {click(submit("Preview", form("POST", "Save", to))), "free"},
		"Enter in a search form":         {input(control.Press, "Enter", in(form("POST", "", box), search())), "search"},
		"Submit on a search form":        {click(submit("Submit", form("GET", "Submit", box))), "search"},
		"Search on a form of dates":      {click(submit("Search", form("POST", "Search", to, to))), "search"},
		"Save on a search form":          {click(submit("Save search", form("POST", "Search", box))), "final"},
		"search box in a larger form":    {input(control.Press, "Enter", in(form("POST", "Submit", box, to), search())), "irreversible"},
		"search box above ticked rows":   {click(submit("Go", form("POST", "Go", box, control.Field{Name: "id", Type: "checkbox"}))), "free"},
		"search form with a password":    {click(submit("Search", form("POST", "Search", box, control.Field{Name: "p", Type: "password"}))), "free"},
		"search form that goes to a bin": {click(submit("Go", &control.Form{Action: site + "/delete", Method: "POST", Role: "search"})), "free"},

		"option before a button": {input(control.Select, "Delete selected", in(form("POST", "Go"), menu())), "free"},
		"option that acts":       {input(control.Select, "Delete selected", menu()), "irreversible"},
		"plain option":           {input(control.Select, "Paid", menu()), "free"},
		"drag to a column":       {input(control.Drag, "Card", &facts{Tag: "div", Name: "Doing"}), "free"},
		"drag to the bin":        {input(control.Drag, "Card", &facts{Tag: "div", Name: "Trash"}), "irreversible"},
		"dropped text":           {input(control.Drop, "words", &facts{Tag: "div"}), "asks"},
		"upload":                 {control.Gesture{Verb: control.Upload, Files: []control.File{{Path: "a/receipt.txt"}}}, "asks"},
		"cancelled chooser":      {control.Gesture{Verb: control.Upload}, "free"},
		"script":                 {input(control.Script, "() => 1", nil), "asks"},
		"unknown verb":           {input("wave", "", nil), "asks"},

		"confirm a deletion":  {dialog("confirm", "Erase all records?", ""), "irreversible"},
		"confirm the unknown": {dialog("confirm", "Are you sure?", ""), "final"},
		"confirm a look":      {dialog("confirm", "Show all rows?", ""), "free"},
		"alert":               {dialog("alert", "Deleted. Send another?", ""), "free"},
		"prompt":              {dialog("prompt", "New name", "kim"), "asks"},
		"prompt for a search": {dialog("prompt", "Search for", "kim"), "free"},
	} {
		f := Judge(c.gesture, nil)
		if got := verdict(f); got != c.want {
			t.Errorf("%s: %s (%s), want %s", name, got, f.Reason, c.want)
		}
		if f.Reason == "" || f.Asks && (f.Title == "" || f.Button == "") {
			t.Errorf("%s: a card could not be written from %+v", name, f)
		}
	}
}

func TestAReportsCriteriaAreASearch(t *testing.T) {
	dates := []control.Field{{Name: "datefrom", Type: "text"}, {Name: "dateto", Type: "text"}}
	for _, c := range []struct {
		page, button string
		fields       []control.Field
		search       bool
	}{
		{"/gl?action=search", "Continue", dates, true}, {"/sales/report.php", "OK", dates, true},
		{"/leave/new", "Continue", dates, false}, {"/report?action=edit", "Continue", dates, false}, {"/report", "Save", dates, false},
		{"/report", "Continue", []control.Field{{Name: "date", Type: "text"}}, false}, {"/report", "Continue", []control.Field{{Name: "from", Type: "text"}, {Name: "to", Type: "text"}}, false},
		{"/report", "Continue", append(dates[:2:2], control.Field{Name: "claim_id", Type: "hidden", Value: "7"}), false},
		{"/report", "Continue", append(dates[:2:2], control.Field{Name: "amount", Type: "text", Value: "40"}), false},
		{"/report", "Continue", append(dates[:2:2], control.Field{Name: "why", Type: "textarea", Value: "Flu"}), false},
	} {
		facts := submit(c.button, form("POST", c.button, c.fields...))
		if facts.Page = site + c.page; (Judge(click(facts), nil).Search != nil) != c.search {
			t.Errorf("%+v", c)
		}
	}
}

func TestWhatMayBeClickedBeforeItAsks(t *testing.T) {
	list := &facts{Tag: "select", Role: "combobox", Name: "Action"}
	for name, c := range map[string]struct {
		gesture control.Gesture
		probe   bool
	}{
		"Add New": {click(button("Add New")), true}, "Delete": {click(button("Delete")), true}, "an option": {input(control.Select, "Delete", list), true},
		"Pay": {click(button("Pay")), false}, "Send": {click(button("Send")), false}, "a link": {click(link("Delete", "/x")), false},
		"a form":          {click(submit("Save", form("POST", "Save"))), false},
		"OK to a payment": {click(with(button("OK"), func(c *facts) { c.Prompt = "Pay this bill?" })), false},
	} {
		if f := Judge(c.gesture, nil); f.Probe != c.probe || !f.Asks {
			t.Errorf("%s: %+v", name, f)
		}
	}
}

func TestSafeControlsNeedNoCard(t *testing.T) {
	safe := func(name string) bool { return name == "From date" || name == "Submit" }
	for _, g := range []control.Gesture{
		input(control.Type, "2024-01-01", field("From date")),
		click(button("Submit")),
		input(control.Press, "Enter", in(form("POST", "Submit"), field("To"))),
	} {
		if f := Judge(g, safe); f.Asks || f.Search != nil {
			t.Errorf("%+v: %+v", g, f)
		}
	}
	if !Judge(input(control.Press, "Enter", in(form("POST", "Pay"), field("From date"))), safe).Asks {
		t.Error("a safe field let Enter press its form's Pay button")
	}
}

func TestCardWords(t *testing.T) {
	if f := Judge(click(button("Pay  $40")), nil); f.Title != "Click “Pay $40”" || f.Button != "Pay $40" {
		t.Errorf("got %+v", f)
	}
	if f := Judge(click(button("Reject")), nil); f.Button == "Reject" {
		t.Error("the approving button reads like the refusing one")
	}
}

func TestTypedTextNeverDecidesOrShowsInATitle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := "¤" + rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"search", "delete"})).Draw(t, "text")
		if f := Judge(input(control.Type, text, field("Note")), nil); !f.Asks || strings.Contains(f.Title+f.Reason, "¤") {
			t.Fatalf("in a field: %+v", f)
		}
		if f := Judge(input(control.Type, text, field("Search")), nil); f.Asks {
			t.Fatalf("in a search box: %+v", f)
		}
	})
}
