package config

import (
	"time"

	"go.yaml.in/yaml/v3"
)

// Scheduling holds the top-level keys that concern jobs.
type Scheduling struct {
	Jobs   map[string]Job      `yaml:"jobs" doc:"Work that belay starts by itself, by name."`
	Models map[string]Model    `yaml:"models" doc:"OpenAI-compatible endpoints for prompt jobs, by name."`
	Notify map[string]Receiver `yaml:"notify" doc:"Who is told of waiting cards and failed runs, by name."`
}

// Job is work that belay starts by itself. It has one of Steps, Prompt and Command.
type Job struct {
	Schedule   Located       `yaml:"schedule" doc:"When it starts, in cron's five fields. Without one, it runs only on demand."`
	Timezone   Located       `yaml:"timezone" doc:"The schedule's zone, such as America/New_York. By default the daemon's."`
	Room       Located       `yaml:"room" doc:"The room that it runs in."`
	Unattended string        `yaml:"unattended" enum:"deny,park,allow" doc:"What it does when an action needs a person. By default as its room does."`
	Timeout    time.Duration `yaml:"timeout" default:"1h" config:"positive" doc:"How long a run may take, with its waits."`

	Steps []Step `yaml:"steps" doc:"Tool calls, in order."`

	Prompt    string  `yaml:"prompt" doc:"A task for a model, which gets the room's tools."`
	Model     Located `yaml:"model" doc:"The name of a prompt's model, if there is more than one."`
	MaxSteps  int     `yaml:"max_steps" default:"50" config:"positive" doc:"The most tool calls that a prompt's model may make."`
	MaxTokens int64   `yaml:"max_tokens" default:"1000000" config:"positive" doc:"The most tokens, in and out, that a prompt may use."`

	Command []string          `yaml:"command" doc:"Your own agent: a line for the shell, or a program and its arguments."`
	Env     map[string]string `yaml:"env" doc:"Variables for the command."`
	Secrets []string          `yaml:"secrets" doc:"Variables for the command whose values are in the vault."`
	Network bool              `yaml:"network" doc:"Let the command reach the hosts under programs.hosts, and ask for others."`
	Ports   []int             `yaml:"ports" config:"positive" doc:"Ports of this machine that the command may reach, such as a local model's."`
	Read    []string          `yaml:"read" config:"path" doc:"Folders that the command may read, beside the system's and the workspace."`

	Line int `yaml:"-"`
}

// Step is one tool call, one loop, one pause or one expression.
type Step struct {
	// Call holds the key that is none of the others: a tool's name, with its arguments.
	Call    yaml.Node `yaml:"-" config:"rest"`
	Approve Located   `yaml:"approve" doc:"Wait for a person to approve this text."`
	Expect  Located   `yaml:"expect" doc:"Fail the run unless this is true."`
	Compute Located   `yaml:"compute" doc:"An expression, whose value later steps use by the name in as."`
	Permit  int       `yaml:"permit" config:"positive" doc:"How many times in a run this step's change needs no card. It never covers paying, deleting or sending."`

	ForEach Located `yaml:"for_each" doc:"A list, such as a table's rows, for each of which the inner steps run."`
	OncePer Located `yaml:"once_per" doc:"What identifies a row, so that later runs leave out the rows that are done."`
	Steps   []Step  `yaml:"steps" doc:"The inner steps of for_each."`

	As    Located  `yaml:"as" doc:"The name by which later steps use this one's result, or inner steps the row."`
	If    Located  `yaml:"if" doc:"The step runs only when this is true."`
	Needs []string `yaml:"needs" doc:"The earlier steps that this one depends on, in place of those that belay assumes."`
	Save  Located  `yaml:"save" doc:"A new .csv or .json file in the workspace for the result."`

	Line int `yaml:"-"`
}

// Model is an endpoint that speaks OpenAI's chat completions. Its key is in the vault.
type Model struct {
	URL         Located        `yaml:"url" config:"required" doc:"The API's base address, such as http://localhost:11434/v1."`
	Model       string         `yaml:"model" config:"required" doc:"The model's name at that endpoint."`
	InputPrice  Located        `yaml:"input_price" doc:"The price of a million input tokens."`
	OutputPrice Located        `yaml:"output_price" doc:"The price of a million output tokens."`
	Request     map[string]any `yaml:"request" doc:"Further fields of each request, such as reasoning_effort."`
	Line        int            `yaml:"-"`
}

// Receiver is somewhere that notifications go. Its secret is in the vault.
type Receiver struct {
	Type       string   `yaml:"type" config:"required" enum:"email,webhook,slack,ntfy" doc:"How it is told."`
	On         []string `yaml:"on" default:"[card, failure]" enum:"card,failure" doc:"What it is told of."`
	URL        Located  `yaml:"url" doc:"A webhook's or an ntfy topic's address. Slack's is a secret, and goes in the vault."`
	Connection Located  `yaml:"connection" doc:"The email connection that sends the mail to its owner."`
	Line       int      `yaml:"-"`
}

// Located is a text that keeps its line, for the package that checks its meaning.
type Located struct {
	Text string
	Line int
}

// UnmarshalYAML reads any single value as text.
func (l *Located) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		return Errorf(node.Line, "this must be a single value; put it in quotes if it starts with a bracket")
	}
	*l = Located{node.Value, node.Line}
	return nil
}
