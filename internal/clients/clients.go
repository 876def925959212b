// Package clients writes the set-up that connects each well-known MCP client to belay.
// It only returns text, and never touches a client's files.
package clients

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"belay/internal/plain"
)

// Target is the belay that a client is to reach.
type Target struct {
	Binary string
	Home   string // empty for the default
	Room   string
	URL    string // of MCP over HTTP
}

// Guide is the set-up of one client.
type Guide struct {
	Name  string `json:"name"`
	Title string `json:"title"`
	Where string `json:"where"`
	Stdio string `json:"stdio"`
	// Confined is for a client that runs in a terminal.
	Confined *Confined `json:"confined,omitempty"`
	// HTTP is for a client that has a shell, which should not run as the daemon's user.
	HTTP string `json:"http,omitempty"`
}

// otherUser takes the program and the token's further flags. The token is made
// through the inbox, because a command in the service's home could start a daemon ahead of the service.
const otherUser = `belay stop
sudo install %s /usr/local/bin/belay
sudo useradd --system --create-home --home-dir /var/lib/belay belay
sudo -iu belay belay init
sudo BELAY_HOME=/var/lib/belay/.config/belay /usr/local/bin/belay service install --user belay
sudo systemctl daemon-reload && sudo systemctl enable --now belay
belay tokens create my-agent --inbox http://127.0.0.1:7417%s`

// codexAsksNothing leaves the asking to belay. Codex would ask before each call that is not read-only,
// and "codex exec", which cannot ask, would refuse it.
const codexAsksNothing = "\ndefault_tools_approval_mode = \"approve\""

type object = map[string]any

func all(t Target) []Guide {
	args := []string{"mcp"}
	if t.Room != "" {
		args = append(args, "--room", t.Room)
	}
	stdio := object{"command": t.Binary, "args": args}
	shell, toml := "claude mcp add --scope user belay", fmt.Sprintf("[mcp_servers.belay]\ncommand = %s\nargs = %s", inline(t.Binary), inline(args))
	if t.Home != "" {
		stdio["env"] = object{"BELAY_HOME": t.Home}
		shell += " --env " + plain.Shell("BELAY_HOME="+t.Home)
		toml += "\nenv = { BELAY_HOME = " + inline(t.Home) + " }"
	}
	shell += " -- " + plain.Shell(append([]string{t.Binary}, args...)...)
	typed := maps.Clone(stdio)
	typed["type"] = "stdio"
	headers := object{"Authorization": "Bearer ${env:BELAY_TOKEN}"}
	return []Guide{
		{
			Name: "claude-code", Title: "Claude Code", Where: "Run", Stdio: shell,
			Confined: t.confine([]string{"claude"}, []string{"api.anthropic.com", "claude.ai", "platform.claude.com"}, "~/.claude", "~/.claude.json"),
			HTTP:     "claude mcp add --scope user --transport http belay " + plain.Shell(t.URL) + ` --header "Authorization: Bearer $BELAY_TOKEN"`,
		},
		{
			Name: "claude-desktop", Title: "Claude Desktop", Where: "Add to claude_desktop_config.json (Settings, Developer, Edit Config)",
			Stdio: block("mcpServers", stdio),
		},
		{
			Name: "codex", Title: "Codex", Where: "Add to ~/.codex/config.toml", Stdio: toml + codexAsksNothing,
			// Its own sandbox cannot start inside belay's.
			Confined: t.confine([]string{"codex", "--sandbox", "danger-full-access"}, []string{"api.openai.com", "auth.openai.com", "*.chatgpt.com"}, "~/.codex"),
			HTTP:     fmt.Sprintf("[mcp_servers.belay]\nurl = %s\nbearer_token_env_var = \"BELAY_TOKEN\"", inline(t.URL)) + codexAsksNothing,
		},
		{
			Name: "cursor", Title: "Cursor", Where: "Add to ~/.cursor/mcp.json", Stdio: block("mcpServers", stdio),
			Confined: t.confine([]string{"cursor-agent"}, []string{"*.cursor.sh", "cursor.com"}, "~/.cursor"),
			HTTP:     block("mcpServers", object{"url": t.URL, "headers": headers}),
		},
		{
			Name: "vscode", Title: "VS Code", Where: "Run “MCP: Open User Configuration”, and add", Stdio: block("servers", typed),
			HTTP: block("servers", object{"type": "http", "url": t.URL, "headers": headers}),
		},
	}
}

// Names lists the clients.
func Names() []string {
	var names []string
	for _, guide := range all(Target{}) {
		names = append(names, guide.Name)
	}
	return names
}

// Guides returns the set-up of the named clients, or of all.
func Guides(t Target, names ...string) []Guide {
	return slices.DeleteFunc(all(t), func(g Guide) bool { return len(names) > 0 && !slices.Contains(names, g.Name) })
}

// Text lays guides out for a terminal.
func Text(t Target, guides []Guide) string {
	var text strings.Builder
	indent := func(lines string) string { return "    " + strings.ReplaceAll(lines, "\n", "\n    ") }
	hasShell := false
	for _, guide := range guides {
		if c := guide.Confined; c != nil {
			fmt.Fprintf(&text, "%s. Start it in belay's sandbox, in the folder that it is to work on:\n\n%s\n\n", guide.Title, indent(c.Command))
			fmt.Fprintf(&text, "  It needs this in belay.yaml%s, which belay apply then accepts:\n\n%s\n\n", t.underRoom(), indent(c.Settings))
			fmt.Fprintf(&text, "  It also needs belay's tools, once. %s:\n\n%s\n\n", guide.Where, indent(guide.Stdio))
		} else {
			fmt.Fprintf(&text, "%s. %s:\n\n%s\n\n", guide.Title, guide.Where, indent(guide.Stdio))
		}
		if guide.HTTP != "" {
			hasShell = true
			fmt.Fprintf(&text, "  Outside the sandbox its shell is safer with the daemon under another user (see below):\n\n%s\n\n", indent(guide.HTTP))
		}
	}
	if hasShell {
		var room string
		if t.Room != "" {
			room = " --room " + plain.Shell(t.Room)
		}
		fmt.Fprintf(&text, "Outside the sandbox, an agent whose shell runs as the daemon's user can tamper with belay's files. To rule that out, on Linux:\n\n%s\n\n%s\n",
			indent(fmt.Sprintf(otherUser, plain.Shell(t.Binary), room)),
			"That daemon's settings are in /var/lib/belay/.config/belay/belay.yaml. Give the agent the token as BELAY_TOKEN.")
	}
	return text.String()
}

func block(key string, server object) string {
	text, _ := json.MarshalIndent(object{key: object{"belay": server}}, "", "  ") // strings always marshal
	return string(text)
}

// inline writes a string or a list of them as JSON, which TOML reads alike.
func inline(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}
