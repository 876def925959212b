// Package intent judges an input by the element that is about to get it: its name, role, form and destination.
// It does no I/O and decides no policy. What it lets pass is still judged by the requests that follow.
package intent

import (
	"fmt"
	"path"
	"strings"

	"belay/allowlist"
	"belay/browser/control"
	"belay/browser/words"
	"belay/internal/plain"
)

// Finding is what an input looks like it will do.
type Finding struct {
	Asks         bool
	Final        bool // it looks like the step that stores, sends, pays or deletes
	Irreversible bool
	Act          words.Act // what its label commands, also when a person has listed the control as safe
	// Probe says that it may be clicked with no card if all the requests that follow are held, GETs too.
	// It looks final, works by script, and neither pays nor sends. Asks is set all the same.
	Probe  bool
	Reason string
	Title  string        // for the card, if it asks
	Button string        // what the card's approving button says
	Search *control.Form // the search form that this submits, or the form that it previews
	Opens  string        // a final-looking label that is free only because its control says that it opens a dialog
}

// Judge judges any gesture but a navigation. safe, which may be nil, reports whether a person has
// declared the control with that name harmless.
func Judge(g control.Gesture, safe func(name string) bool) Finding {
	j := judge{safe: safe}
	c := g.Control
	if c == nil {
		c = &control.Facts{}
	}
	switch g.Verb {
	case control.Click:
		if g.Text == "right" {
			return free("a right click only opens a menu")
		}
		return j.click(c)
	case control.Type:
		return j.typing(c, typingTitle(c, g.Text))
	case control.Press:
		return j.press(c, g.Text)
	case control.Select:
		return j.choose(c, g.Text)
	case control.Check:
		return free("setting a control sends nothing by itself")
	case control.Drag:
		return j.drag(c, g.Text)
	case control.Drop:
		if len(g.Files) > 0 {
			return upload(g.Files)
		}
		return j.typing(c, "Drop text on "+called(c, "the page"))
	case control.Upload:
		return upload(g.Files)
	case control.Accept:
		return j.accept(g.Dialog, g.Text)
	case control.Script:
		return Finding{Asks: true, Reason: "the agent's own script can do anything that the page can", Title: "Run the agent's script in the page", Button: "Run script"}
	default:
		return Finding{Asks: true, Reason: "belay cannot tell what this input does", Title: "Act on " + called(c, "the page"), Button: "Allow"}
	}
}

type judge struct{ safe func(name string) bool }

// declared reports whether a person has listed this name as safe.
func (j judge) declared(name string) bool { return name != "" && j.safe != nil && j.safe(name) }

func free(reason string) Finding { return Finding{Reason: reason} }

func declaredSafe(name string) Finding { return free(quote(name) + " is listed as safe for this site") }

var effects = map[words.Act]string{
	words.Changes: "makes a change",
	words.Sends:   "sends something",
	words.Deletes: "deletes something",
	words.Pays:    "spends or moves money",
}

// final is the finding for an input that commands act, going by the text in evidence.
func final(act words.Act, evidence, title, button string) Finding {
	return Finding{
		Asks: true, Final: true, Irreversible: act.Irreversible(), Act: act,
		Reason: quote(evidence) + " looks like it " + effects[act], Title: title, Button: button,
	}
}

func (j judge) typing(c *control.Facts, title string) Finding {
	switch {
	case j.declared(fieldName(c)):
		return declaredSafe(fieldName(c))
	case searchBox(c):
		return free("it is a search box")
	}
	return Finding{Asks: true, Reason: "a page can save or send what is typed outside a search box", Title: title, Button: "Type it"}
}

// typingTitle leaves the text out, because titles reach places that values may not.
func typingTitle(c *control.Facts, text string) string {
	if text == "" {
		return "Empty " + called(c, "a field")
	}
	return "Type into " + called(c, "a field")
}

// choose judges picking an option, which is itself the act only where no button follows it.
func (j judge) choose(c *control.Facts, option string) Finding {
	if j.declared(c.Name) {
		return declaredSafe(c.Name)
	}
	act := words.Label(option, c.Lang, words.Link)
	if act == words.None || c.Form != nil && c.Form.Button != "" || words.Searches(c.Name) {
		return free("choosing an option sends nothing by itself")
	}
	return probed(final(act, option, "Choose "+quote(option), buttonFor(option, "Choose it")))
}

func (j judge) drag(target *control.Facts, dragged string) Finding {
	title := "Drag " + quote(dragged) + " to " + called(target, "another place")
	if target.Editable {
		return j.typing(target, title)
	}
	if j.declared(target.Name) {
		return declaredSafe(target.Name)
	}
	if act, label := commanded(target, words.Button); act != words.None {
		return final(act, label, title, "Drop it")
	}
	return free("the place where it is dropped does not look final")
}

func upload(files []control.File) Finding {
	if len(files) == 0 {
		return free("no file is chosen")
	}
	what := fmt.Sprintf("%d files", len(files))
	if len(files) == 1 {
		what = quote(path.Base(files[0].Path))
	}
	return Finding{Asks: true, Reason: "the page can read and send a file as soon as it is chosen", Title: "Upload " + what, Button: "Upload"}
}

// accept judges saying yes to a dialog. Pages confirm what matters, so only a plainly harmless question is free.
func (j judge) accept(d *control.Dialog, answer string) Finding {
	if d == nil {
		d = &control.Dialog{}
	}
	if d.Type == "alert" || d.Type == "beforeunload" {
		return free("closing this dialog decides nothing")
	}
	if j.declared(d.Message) {
		return declaredSafe(d.Message)
	}
	act, looks := words.Question(d.Message, "")
	title := "Answer yes to " + quote(d.Message)
	if d.Type == "prompt" {
		title = "Answer " + quote(d.Message)
	}
	switch {
	case act != words.None:
		return final(act, d.Message, title, "Confirm")
	case d.Type == "prompt" && words.Searches(d.Message):
		return free("it asks what to search for")
	case d.Type == "prompt" && answer != "":
		return Finding{Asks: true, Reason: "a page can save or send the answer", Title: title, Button: "Answer"}
	case looks:
		return free("it asks only about showing or leaving a page")
	}
	return Finding{Asks: true, Final: true, Reason: "the page asks for confirmation", Title: title, Button: "Confirm"}
}

// called names a control for a person.
func called(c *control.Facts, otherwise string) string {
	if name := fieldName(c); name != "" {
		return quote(name)
	}
	return otherwise
}

func fieldName(c *control.Facts) string {
	for _, name := range []string{c.Name, c.Attrs["placeholder"], c.Attrs["title"], c.Attrs["name"]} {
		if strings.TrimSpace(name) != "" {
			return name
		}
	}
	return ""
}

func quote(text string) string {
	return "“" + plain.Cut(strings.Join(strings.Fields(text), " "), 80) + "”"
}

// buttonFor puts the control's own label on the card's button, unless it is long or could be taken for a refusal.
func buttonFor(label, otherwise string) string {
	label = strings.Join(strings.Fields(label), " ")
	switch words.Name(label).Verb {
	case "reject", "cancel", "decline", "deny", "discard", "dismiss", "close":
		return otherwise
	}
	if len([]rune(label)) > 28 {
		return otherwise
	}
	return label
}

// SafeOn returns the test for the controls that a person listed as needing no card on a page.
func SafeOn(page string, sites *allowlist.List) func(name string) bool {
	return func(name string) bool {
		address, err := allowlist.ParseURL(page)
		return err == nil && sites != nil && sites.Safe(address, name)
	}
}
