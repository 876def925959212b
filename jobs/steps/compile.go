// Package steps checks and runs the steps of a job. It acts only through its Caller, decides no
// approval, and never lets text from a page become a selector, a script or a sign-in's placeholder.
package steps

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"belay/guard"
	"belay/internal/config"
	"belay/internal/lazy"
)

// Catalog is what a job's room can call.
type Catalog struct {
	Tools map[string]guard.Tool
	// Unlisted names the connections whose tools only their servers know.
	Unlisted []string
}

// Program is a job's checked steps.
type Program struct {
	steps []*step
	// Pauses says that one of the steps waits for an approval.
	Pauses  bool
	Permits []Permit
}

// Permit is an owner's word that a step's change needs no card.
type Permit struct {
	Name   string // changes when the step does
	Tool   guard.Tool
	Target string
	Limit  int
}

type step struct {
	line  int
	id    string // stays the same while other steps are edited
	label string // its tool, or the key that says what else it is
	as    string

	tool     guard.Tool
	args     value // of a tool call
	question value // of a pause
	formula  value // of "expect" or "compute"
	rows     value // of a loop
	rowKey   value
	inner    []*step

	condition value
	saveTo    value
	uses      []string // the names that its expressions and "needs" refer to
	ownNeeds  bool     // "needs" is given, so it depends on nothing else

	permit      int
	permitName  string
	targetLine  int
	opensPage   bool // it needs no earlier page
	signsIn     bool
	leadsIn     bool // it is on the way to a sign-in, which every new browser needs
	browserDone bool // no later step uses the browser
	namesake    bool // an earlier loop's rows have the same name
}

var (
	identifier = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_]*$`)
	stepKeys   = []string{"approve", "expect", "compute", "permit", "for_each", "once_per", "steps", "as", "if", "needs", "save"}
)

// IsIdentifier reports whether a name can be a variable's.
func IsIdentifier(name string) bool { return identifier().MatchString(name) }

// Compile checks steps against the tools that they can call. Its errors carry their line.
func Compile(steps []config.Step, catalog Catalog) (*Program, error) {
	c := compiler{catalog: catalog, program: &Program{}, seen: map[string]int{}}
	var err error
	c.program.steps, err = c.list(steps, scope{})
	markBrowserDone(c.program.steps)
	return c.program, err
}

func markBrowserDone(steps []*step) {
	for _, s := range slices.Backward(steps) {
		if s.usesBrowser() {
			return
		}
		s.browserDone = true
		markBrowserDone(s.inner)
	}
}

type compiler struct {
	catalog Catalog
	program *Program
	seen    map[string]int // how many steps have had each text
}

func (c compiler) list(sources []config.Step, names scope) ([]*step, error) {
	var list []*step
	for _, source := range sources {
		s, err := c.step(source, names)
		if err != nil {
			return nil, err
		}
		if list = append(list, s); s.as != "" && s.rows == nil {
			names = names.with(s.as)
		}
	}
	markSignIns(list)
	return list, nil
}

// markSignIns adds to each sign-in the steps that open its page, and the click that follows a typed one.
func markSignIns(steps []*step) {
	for i, s := range slices.Backward(steps) {
		if !s.signsIn {
			continue
		}
		if s.label != signIn && i+1 < len(steps) && steps[i+1].inBrowser() {
			steps[i+1].leadsIn = true
		}
		for _, earlier := range slices.Backward(steps[:i+1]) {
			if earlier.leadsIn = earlier.inBrowser(); earlier.opensPage {
				break
			}
		}
	}
}

// identify names a step by what it says, so that its outcomes in earlier runs are found after an edit elsewhere.
func (c compiler) identify(s *step, text string) {
	text = s.label + " " + text
	c.seen[text]++
	s.id = digest(fmt.Sprint(text, " ", c.seen[text]))[:16]
}

// textOf is a node's values, whatever its layout.
func textOf(node *yaml.Node) string {
	parts := []string{node.Value}
	for _, child := range node.Content {
		parts = append(parts, textOf(child))
	}
	return strings.TrimSpace(strings.Join(parts, " "))
}

func (c compiler) step(source config.Step, names scope) (*step, error) {
	s := &step{line: source.Line, as: source.As.Text, ownNeeds: source.Needs != nil}
	names.used = &s.uses
	if err := checkShape(source, names); err != nil {
		return nil, err
	}
	s.uses = slices.Clone(source.Needs)
	var err error
	switch {
	case source.ForEach.Line != 0:
		err = c.loop(s, source, names)
	case source.Approve.Line != 0:
		s.label, c.program.Pauses = "approve", true
		c.identify(s, source.Approve.Text)
		s.question, err = names.text(source.Approve, verbatim)
	case source.Expect.Line != 0:
		s.label = "expect"
		c.identify(s, source.Expect.Text)
		s.formula, err = names.expectation(source.Expect)
	case source.Compute.Line != 0:
		s.label = "compute"
		c.identify(s, source.Compute.Text)
		s.formula, err = names.expression(source.Compute)
	default:
		err = c.call(s, source, names)
	}
	if err == nil && source.If.Line != 0 {
		s.condition, err = names.expression(source.If)
	}
	if err == nil && source.Save.Line != 0 {
		s.saveTo, err = names.text(source.Save, fileNamePart)
	}
	return s, err
}

// checkShape refuses keys that do not belong together, and names that cannot be used.
func checkShape(source config.Step, names scope) error {
	isLoop, kinds := source.ForEach.Line != 0, len(source.Call.Content)/2
	for _, given := range []bool{isLoop, source.Approve.Line != 0, source.Expect.Line != 0, source.Compute.Line != 0} {
		if given {
			kinds++
		}
	}
	ext := strings.ToLower(path.Ext(source.Save.Text))
	switch as := source.As; {
	case kinds == 0:
		return config.Errorf(source.Line, `a step needs a tool's name with its arguments, or one of "approve", "expect", "compute" and "for_each"`)
	case len(source.Call.Content) > 2 && source.Call.Content[1].ShortTag() == "!!null":
		tool, extra := source.Call.Content[0], source.Call.Content[2]
		return config.Errorf(extra.Line, "unknown key %q: if it is an argument of %s, indent it further", extra.Value, tool.Value)
	case kinds > 1 && len(source.Call.Content) > 0:
		extra := source.Call.Content[len(source.Call.Content)-2]
		return config.Errorf(extra.Line, "unknown key %q: a step does one thing, and a tool's arguments go under its name%s",
			extra.Value, config.Suggest(extra.Value, stepKeys))
	case kinds > 1:
		return config.Errorf(source.Line, `"approve", "expect", "compute" and "for_each" must be separate steps`)
	case source.Permit != 0 && len(source.Call.Content) == 0:
		return config.Errorf(source.Line, `"permit" goes with a tool call`)
	case source.Compute.Line != 0 && as.Line == 0:
		return config.Errorf(source.Line, `"compute" needs "as", the name of its value`)
	case isLoop != (len(source.Steps) > 0) || !isLoop && source.OncePer.Line != 0:
		return config.Errorf(source.Line, `"for_each" needs "steps", and "steps" and "once_per" go only with it`)
	case as.Line != 0 && !IsIdentifier(as.Text):
		return config.Errorf(as.Line, "the name %q must be letters, digits and _, and start with a letter", as.Text)
	case slices.Contains(names.names, as.Text):
		return config.Errorf(as.Line, "the name %q is taken: choose another", as.Text)
	case source.Save.Line != 0 && (len(source.Call.Content) == 0 || ext != ".csv" && ext != ".json"):
		return config.Errorf(source.Save.Line, `"save" goes with a tool call, and names a .csv or .json file`)
	}
	for _, name := range source.Needs {
		if !slices.Contains(names.names, name) {
			return config.Errorf(source.Line, `no earlier step has "as: %s"%s`, name, config.Suggest(name, names.names))
		}
	}
	return nil
}

func (c compiler) loop(s *step, source config.Step, names scope) (err error) {
	if s.label = "for_each"; s.as == "" {
		s.as = "row"
	}
	c.identify(s, fmt.Sprint(s.as, source.OncePer.Line != 0))
	s.namesake = c.seen[fmt.Sprint(s.label, " ", s.as, true)] > 1
	if s.rows, err = names.expression(source.ForEach); err != nil {
		return err
	}
	if slices.Contains(names.names, s.as) {
		return config.Errorf(s.line, `the name %q is taken: give this loop's row another with "as"`, s.as)
	}
	names = names.with(s.as)
	if source.OncePer.Line != 0 {
		if s.rowKey, err = names.expression(source.OncePer); err != nil {
			return err
		}
		s.uses = slices.DeleteFunc(s.uses, func(name string) bool { return name == s.as })
	}
	s.inner, err = c.list(source.Steps, names)
	return err
}

func (c compiler) call(s *step, source config.Step, names scope) (err error) {
	key, args := source.Call.Content[0], source.Call.Content[1]
	s.label = key.Value
	if s.tool, err = c.catalog.find(key.Value); err != nil {
		return config.Errorf(key.Line, "%v", err)
	}
	text, target := textOf(args), ""
	c.identify(s, text)
	s.signsIn = s.label == signIn || s.inBrowser() && placeholders(strings.ReplaceAll(text, opening, "")) > 0
	for pair := range slices.Chunk(args.Content, 2) {
		s.opensPage = s.opensPage || pair[0].Value == "url" && (s.label == navigate || s.label == signIn)
		if args.Kind == yaml.MappingNode && slices.Contains(targetArgs, pair[0].Value) {
			s.targetLine, target = pair[0].Line, targetText(pair[1])
		}
	}
	if s.permit = source.Permit; s.permit != 0 {
		s.permitName = fmt.Sprint(s.id, " ", s.permit)
		c.program.Permits = append(c.program.Permits, Permit{s.permitName, s.tool, target, s.permit})
	}
	s.args, err = compileArgs(s.tool, args, key.Line, names)
	return err
}

// targetText is a target's name, or else its selector.
func targetText(node *yaml.Node) string {
	var t target
	_ = config.Decode(node, &t) // compiling the arguments reports what is wrong
	return cmp.Or(t.Name.Text, t.Role, node.Value)
}

func (c Catalog) find(name string) (guard.Tool, error) {
	if tool, ok := c.Tools[name]; ok {
		return tool, nil
	}
	for _, connection := range c.Unlisted {
		if strings.HasPrefix(name, connection+"_") {
			return guard.Tool{Connection: connection, Name: name}, nil
		}
	}
	known := append(slices.Sorted(maps.Keys(c.Tools)), stepKeys...)
	return guard.Tool{}, fmt.Errorf("this job's room has no tool %q%s", name, config.Suggest(name, known))
}
