package jobs

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"belay/agent"
	"belay/connectors"
	"belay/guard"
	"belay/internal/config"
	"belay/jobs/notify"
	"belay/jobs/prompt"
	"belay/jobs/schedule"
	"belay/jobs/steps"
)

// The kinds of job.
const (
	kindSteps   = "steps"
	kindPrompt  = "prompt"
	kindCommand = "command"
)

const nameRule = "must be at most 64 letters, digits, dots, dashes and underscores"

// isName accepts what can stand in an address and on a command line.
func isName(name string) bool {
	for i, r := range name {
		if !unicode.In(r, unicode.Letter, unicode.Number) && (i == 0 || !unicode.IsMark(r) && !strings.ContainsRune("_.-", r)) {
			return false
		}
	}
	return name != "" && utf8.RuneCountInString(name) <= 64
}

// CheckConfig checks jobs, models and notifications, with no connection open.
func CheckConfig(types ...connectors.Type) config.Check {
	return func(c *config.Config) error {
		return cmp.Or(
			checkEach("model", c.Models, func(m config.Model) (int, error) { _, err := prompt.NewModel(m); return m.Line, err }),
			checkEach("notification", c.Notify, func(r config.Receiver) (int, error) { return r.Line, notify.Check(r, c.Connections) }),
			checkJobs(c, types),
		)
	}
}

func checkEach[T any](kind string, entries map[string]T, check func(T) (line int, err error)) error {
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		line, err := check(entries[name])
		if !isName(name) {
			return config.Errorf(line, "the name of the %s %q %s", kind, name, nameRule)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func checkJobs(c *config.Config, types []connectors.Type) error {
	if len(c.Jobs) == 0 {
		return nil // and no command pays for listing the tools
	}
	p, err := newPlanner(c, types)
	if err != nil {
		return err
	}
	return checkEach("job", c.Jobs, func(job config.Job) (int, error) { _, err := p.plan(job); return job.Line, err })
}

// plan is a checked job.
type plan struct {
	config.Job
	program  *steps.Program
	model    prompt.Model
	modelKey Secret
}

type planner struct {
	config   *config.Config
	tools    map[string][]guard.Tool // by connection
	catalogs map[string]steps.Catalog
}

func newPlanner(c *config.Config, types []connectors.Type) (*planner, error) {
	tools, err := connectors.StaticTools(c, types...)
	return &planner{c, tools, map[string]steps.Catalog{}}, err
}

func kindsOf(job config.Job) (kinds []string) {
	if len(job.Steps) > 0 {
		kinds = append(kinds, kindSteps)
	}
	if strings.TrimSpace(job.Prompt) != "" {
		kinds = append(kinds, kindPrompt)
	}
	if len(job.Command) > 0 {
		kinds = append(kinds, kindCommand)
	}
	return kinds
}

// plan fills in what the job leaves to its room or to the only model.
func (p *planner) plan(job config.Job) (*plan, error) {
	room, err := p.config.RoomNamed(job.Room.Text)
	if err != nil {
		return nil, config.Errorf(job.Room.Line, "there is no room %q%s", job.Room.Text, config.Suggest(job.Room.Text, slices.Sorted(maps.Keys(p.config.Rooms))))
	}
	planned := &plan{Job: job}
	if _, err = schedule.Of(job); err != nil {
		return nil, err
	}
	switch kinds := kindsOf(job); {
	case len(kinds) != 1:
		err = config.Errorf(job.Line, `a job needs exactly one of "steps", "prompt" and "command"`)
	case kinds[0] != kindPrompt && job.Model.Line != 0:
		err = config.Errorf(job.Model.Line, `"model" goes only with "prompt"`)
	case kinds[0] != kindCommand && (job.Network || len(job.Env)+len(job.Secrets)+len(job.Read)+len(job.Ports) > 0):
		err = config.Errorf(job.Line, `"env", "secrets", "network", "ports" and "read" go only with "command"`)
	case kinds[0] == kindSteps:
		planned.program, err = steps.Compile(job.Steps, p.catalog(job.Room.Text, room))
	case kinds[0] == kindPrompt:
		err = p.chooseModel(planned)
	default:
		err = checkVariables(job)
	}
	if job.Unattended == "" {
		planned.Unattended = room.Unattended
		if err == nil && planned.program != nil && planned.program.Pauses {
			planned.Unattended = "park" // a pause that was always skipped would be of no use
		}
	}
	return planned, err
}

func (p *planner) catalog(name string, room config.Room) steps.Catalog {
	catalog, known := p.catalogs[name]
	if known {
		return catalog
	}
	tools := agent.Tools()
	for _, connection := range room.Uses {
		if tools = append(tools, p.tools[connection]...); p.tools[connection] == nil {
			catalog.Unlisted = append(catalog.Unlisted, connection)
		}
	}
	catalog.Tools = map[string]guard.Tool{}
	for _, tool := range tools {
		catalog.Tools[tool.Name] = tool
	}
	p.catalogs[name] = catalog
	return catalog
}

func (p *planner) chooseModel(planned *plan) (err error) {
	names := slices.Sorted(maps.Keys(p.config.Models))
	if planned.Model.Line == 0 {
		if len(names) != 1 {
			return config.Errorf(planned.Line, `a prompt needs "model", naming an entry of the top level's "models"`)
		}
		planned.Model.Text = names[0]
	}
	entry, ok := p.config.Models[planned.Model.Text]
	if !ok {
		return config.Errorf(planned.Model.Line, `there is no model %q under "models"%s`, planned.Model.Text, config.Suggest(planned.Model.Text, names))
	}
	planned.modelKey = modelSecret(planned.Model.Text, entry)
	planned.model, err = prompt.NewModel(entry)
	return err
}

func checkVariables(job config.Job) error {
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(job.Env)), job.Secrets) {
		if !steps.IsIdentifier(name) || strings.HasPrefix(name, "BELAY_") {
			return config.Errorf(job.Line, "a variable's name must be letters, digits and _, and cannot start with BELAY_; a secret's value goes in the vault")
		}
	}
	return nil
}
