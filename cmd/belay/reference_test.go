package main

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"belay/agent"
	"belay/connectors"
	"belay/daemon"
	"belay/guard"
	"belay/internal/checkout"
	"belay/internal/config"
)

var rewrite = flag.Bool("rewrite", false, "write the generated pages of the manual")

func TestTheReferenceIsCurrent(t *testing.T) {
	for name, write := range map[string]func(*page){"commands.md": writeCommands, "keys.md": writeKeys, "tools.md": writeTools} {
		p := &page{t: t}
		p.line("<!-- \"make docs\" writes this page from the code. -->")
		write(p)
		path := filepath.Join(checkout.Root(), "docs", "reference", name)
		if *rewrite {
			p.must(os.WriteFile(path, []byte(p.String()), 0o600))
		}
		if stored, err := os.ReadFile(path); string(stored) != p.String() {
			t.Errorf("%s is out of date (%v): run go test ./cmd/belay -run Reference -rewrite", path, err)
		}
	}
}

// page is Markdown in the making.
type page struct {
	strings.Builder
	t *testing.T
}

func (p *page) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *page) line(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

func (p *page) table(columns ...string) {
	p.line("\n| %s |\n|%s", strings.Join(columns, " | "), strings.Repeat(" --- |", len(columns)))
}

func (p *page) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = strings.NewReplacer("|", `\|`, "\n", " ").Replace(cell)
	}
	p.line("| %s |", strings.Join(cells, " | "))
}

// prose keeps plain text from being read as markup.
var prose = strings.NewReplacer("*", `\*`, "<", `\<`).Replace

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func writeCommands(p *page) {
	p.line("# Commands\n\n`belay COMMAND --help` prints the same text. A command exits with 0 if it worked, 1 if it failed or the answer is no, " +
		"and 2 if the call or `belay.yaml` is wrong. An empty argument is refused, so an unset variable never means the default.")
	root := rootCommand()
	for _, group := range root.Groups() {
		p.line("\n## %s", group.ID)
		for _, command := range root.Commands() {
			if command.GroupID == group.ID {
				writeCommand(p, command)
			}
		}
	}
	p.line("\n## The rest")
	for _, command := range root.Commands() {
		if command.GroupID == "" && !command.Hidden {
			p.line("\n`%s`: %s.", command.CommandPath(), command.Short)
		}
	}
}

func writeCommand(p *page, command *cobra.Command) {
	p.line("\n### %s\n\n```text\n%s\n\n%s", command.CommandPath(), command.UseLine(), cmp.Or(command.Long, command.Short+"."))
	if command.Example != "" {
		p.line("\n%s", command.Example)
	}
	p.line("```")
	if flags := command.NonInheritedFlags(); flags.HasAvailableFlags() {
		p.table("flag", "meaning")
		flags.VisitAll(func(f *pflag.Flag) {
			value, usage := pflag.UnquoteUsage(f)
			if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, f.DefValue) {
				usage += " (by default " + f.DefValue + ")"
			}
			if !f.Hidden {
				p.row(code(strings.TrimSpace("--"+f.Name+" "+value)), prose(usage))
			}
		})
	}
	for _, inner := range command.Commands() {
		if !inner.Hidden {
			writeCommand(p, inner)
		}
	}
}

func writeKeys(p *page) {
	p.line("# The keys of belay.yaml\n\n[Configuration](../configuration.md) says where the file is, and when a change holds. " +
		"In a heading, `NAME` is a name that you choose, and `[]` is each entry of a list.")
	written := map[reflect.Type]bool{reflect.TypeFor[config.Located](): true}
	writeMapping(p, "The top level", "", reflect.TypeFor[config.Config](), written)
	for _, kind := range daemon.ConnectorTypes() {
		writeMapping(p, "A connection of type "+kind.Name, "connections.NAME.", reflect.TypeOf(kind.Settings), written)
	}
}

// writeMapping writes a struct's keys, and then the mappings below it that are not written yet.
func writeMapping(p *page, title, prefix string, t reflect.Type, written map[reflect.Type]bool) {
	written[t] = true
	p.line("\n## %s", title)
	p.table("key", "default", "meaning")
	for _, key := range config.Keys(t) {
		meaning, preset := prose(key.Tag.Get("doc")), code(key.Tag.Get("default"))
		if meaning == "" {
			p.t.Errorf("%s%s has no doc tag", prefix, key.Name)
		}
		if choices := key.Tag.Get("enum"); choices != "" {
			meaning += " It takes " + strings.ReplaceAll(code(choices), ",", "`, `") + "."
		}
		switch {
		case strings.Contains(key.Tag.Get("config"), "required"):
			preset = "required"
		case t == reflect.TypeFor[config.Room]():
			preset = "the top level's"
		case key.Type.Kind() == reflect.Bool:
			preset = cmp.Or(preset, "`false`")
		}
		p.row(code(key.Name), preset, meaning)
	}
	for _, key := range config.Keys(t) {
		path, inner := prefix+key.Name, key.Type
		if suffix, many := map[reflect.Kind]string{reflect.Map: ".NAME", reflect.Slice: "[]"}[inner.Kind()]; many {
			path, inner = path+suffix, inner.Elem()
		}
		if inner.Kind() == reflect.Struct && !written[inner] {
			writeMapping(p, code(path), path+".", inner, written)
		}
	}
}

func writeTools(p *page) {
	p.line("# Tools\n\nAn agent calls these over MCP, and a job names them as steps. Each is described here as it is to the agent. " +
		"Arguments in brackets are optional. A connection's tools start with the name that you gave it.")
	cfg, err := config.Parse([]byte(`connections:
  books: {type: quickbooks, client_id: ABC}
  mail: {type: email, address: me@office.example, imap: imap.office.example, smtp: smtp.office.example}
  work: {type: workspace, repositories: {site: "https://github.com/acme/site"}}`))
	p.must(err)
	tools, err := connectors.StaticTools(cfg, daemon.ConnectorTypes()...)
	p.must(err)
	writeToolTable(p, "In every run", agent.Tools())
	for _, name := range slices.Sorted(maps.Keys(cfg.Connections)) {
		writeToolTable(p, fmt.Sprintf("A connection of type %s, named %s", cfg.Connections[name].Type, name), tools[name])
	}
}

func writeToolTable(p *page, title string, tools []guard.Tool) {
	p.line("\n## %s", title)
	p.table("tool", "arguments", "does")
	for _, tool := range tools {
		var schema struct {
			Properties map[string]any
			Required   []string
		}
		p.must(json.Unmarshal(tool.Schema, &schema))
		var required, optional []string
		for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
			if slices.Contains(schema.Required, name) {
				required = append(required, code(name))
			} else {
				optional = append(optional, "["+code(name)+"]")
			}
		}
		p.row(code(tool.Name), strings.Join(slices.Concat(required, optional), " "), prose(tool.Description))
	}
}
