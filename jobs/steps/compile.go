// Package steps checks and runs the steps of a job. It acts only through its Caller, decides no
// approval, and never lets text from a page become a selector, a script or a sign-in's placeholder.
package steps

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"belay/guard"
	"belay/internal/config"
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
	Pauses bool
}

type step struct {
	line  int
	label string // its tool, "approve" or "for_each"
	as    string

	tool     guard.Tool
	args     value // of a tool call
	question value // of a pause
	rows     value // of a loop
	rowKey   value
	inner    []*step

	condition value
	saveTo    value
	uses      []string // the names that its expressions and "needs" refer to
	ownNeeds  bool     // "needs" is given, so it depends on nothing else
}

var (
	identifier = pattern(`^[A-Za-z_][A-Za-z0-9_]*$`)
	stepKeys   = []string{"approve", "for_each", "once_per", "steps", "as", "if", "needs", "save"}
)

// pattern compiles at first use, so that no command pays for it at its start.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// IsIdentifier reports whether a name can be a variable's.
func IsIdentifier(name string) bool { return identifier().MatchString(name) }

// Compile checks steps against the tools that they can call. Its errors carry their line.
func Compile(steps []config.Step, catalog Catalog) (*Program, error) {
	c := compiler{catalog: catalog, program: &Program{}}
	var err error
	c.program.steps, err = c.list(steps, scope{})
	return c.program, err
}

type compiler struct {
	catalog Catalog
	program *Program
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
	return list, nil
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
		s.question, err = names.text(source.Approve, verbatim)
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
	for _, given := range []bool{isLoop, source.Approve.Line != 0} {
		if given {
			kinds++
		}
	}
	ext := strings.ToLower(path.Ext(source.Save.Text))
	switch as := source.As; {
	case kinds == 0:
		return config.Errorf(source.Line, `a step needs a tool's name with its arguments, "approve" or "for_each"`)
	case len(source.Call.Content) > 2 && source.Call.Content[1].ShortTag() == "!!null":
		tool, extra := source.Call.Content[0], source.Call.Content[2]
		return config.Errorf(extra.Line, "unknown key %q: if it is an argument of %s, indent it further", extra.Value, tool.Value)
	case kinds > 1 && len(source.Call.Content) > 0:
		extra := source.Call.Content[len(source.Call.Content)-2]
		return config.Errorf(extra.Line, "unknown key %q: a step does one thing, and a tool's arguments go under its name%s",
			extra.Value, config.Suggest(extra.Value, stepKeys))
	case kinds > 1:
		return config.Errorf(source.Line, `"approve" and "for_each" must be separate steps`)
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
	s.args, err = compileArgs(s.tool, args, key.Line, names)
	return err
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
