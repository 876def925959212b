// Package workspace gives an agent files, commands and git checkpoints in the workspace. It changes
// nothing outside that folder and never reads belay's home. Whatever the agent wrote, git's hooks
// and settings included, runs only in the sandbox.
package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"time"

	"belay/connectors"
	"belay/guard"
	"belay/internal/config"
	"belay/internal/sandbox"
)

// Type is "type: workspace".
var Type = connectors.Type{Name: "workspace", Title: "Workspace", Settings: settings{}, Parse: func(c config.Connection) (connectors.Setup, error) {
	var s settings
	err := config.Decode(&c.Settings, &s)
	setup := connectors.Setup{
		Tools: s.tools().List(),
		Open: func(link connectors.Link) (connectors.Connector, error) {
			return &workspace{Link: link, settings: s}, nil
		},
	}
	if len(s.Repositories) > 0 {
		setup.Secrets = []connectors.Secret{{Name: tokenName, Label: "Access token for pushing"}}
	}
	return setup, err
}}

type settings struct {
	Read         string            `yaml:"read" enum:"workspace,disk" default:"workspace" doc:"With disk, the reading tools see all that the daemon's user can, except belay's home."`
	Timeout      time.Duration     `yaml:"timeout" default:"10m" config:"positive" doc:"The longest that a command may ask for. One that asks for nothing gets two minutes."`
	Network      bool              `yaml:"network" doc:"Let commands reach the hosts under programs.hosts."`
	Ports        []int             `yaml:"ports" config:"positive" doc:"Ports of this machine that commands may reach."`
	Folders      []string          `yaml:"folders" config:"path" doc:"Further folders that commands may read, such as ~/.pyenv."`
	Repositories map[string]remote `yaml:"repositories" doc:"Where each repository is pushed, by its folder in the workspace."`
}

// Validate checks the ports, and that the one token cannot go to two servers.
func (s *settings) Validate() error {
	if slices.ContainsFunc(s.Ports, func(port int) bool { return port < 1024 || port > 65535 }) {
		return errors.New(`"ports" holds numbers from 1024 to 65535`)
	}
	servers, cleaned := map[string]bool{}, map[string]remote{}
	for folder, r := range s.Repositories {
		if !filepath.IsLocal(folder) {
			return fmt.Errorf("the repository %q must be a folder inside the workspace, such as site, or . for the workspace itself", folder)
		}
		servers[r.server], cleaned[filepath.Clean(folder)] = true, r
	}
	if s.Repositories = cleaned; len(servers) > 1 {
		return fmt.Errorf("a connection has one token, so its repositories must be on one server: add a second connection for %s",
			slices.Sorted(maps.Keys(servers))[1])
	}
	return nil
}

func tool[A any](name string, effect guard.Effect, description string, describe func(*workspace, context.Context, A) (guard.Action, error)) connectors.Tool[*workspace] {
	listing := guard.Tool{Name: name, Effect: effect, Description: description, MayOverwrite: name == "write_file"}
	if effect == guard.Reads {
		return connectors.NewTool(listing, describe)
	}
	// A change is void once describing it again gives other data.
	return connectors.NewTool(listing, func(w *workspace, ctx context.Context, args A) (guard.Action, error) {
		action, err := describe(w, ctx, args)
		action.Durable, action.Account = true, w.Config().Workspace
		action.Recheck = func(ctx context.Context) error {
			now, err := describe(w, ctx, args)
			if err == nil && (!reflect.DeepEqual(now.Data, action.Data) || w.Config().Workspace != action.Account) {
				err = errors.New("its files or commits changed while it waited")
			}
			return err
		}
		return action, err
	})
}

var localTools = connectors.Toolset[*workspace]{
	tool("read_file", guard.Reads, "Read a text file, or look at an image.", (*workspace).readFile),
	tool("list_files", guard.Reads, "List a folder.", (*workspace).listFiles),
	tool("search_files", guard.Reads, "Find the lines of text files that hold some text.", (*workspace).searchFiles),
	tool("write_file", guard.Changes, "Create a text file in the workspace, or replace one.", (*workspace).writeFile),
	tool("edit_file", guard.Overwrites, "Replace pieces of a text file. Put all of a file's edits in one call: they share one card.", (*workspace).editFile),
	tool("delete_files", guard.Deletes, "Delete files, or folders with all that is in them.", (*workspace).deleteFiles),
	tool("run_command", guard.RunsCommand, "Run a shell command in a sandbox that can change only the workspace. "+
		"Its home folder is not kept, so set git's user.name and user.email in the repository.", (*workspace).runCommand),
	tool("run_python", guard.RunsCommand, "Run Python code in a sandbox that can change only the workspace.", (*workspace).runPython),
	tool("merge", guard.Checkpoint, "Bring one branch's commits into another, in a git repository of the workspace.", (*workspace).merge),
}

var remoteTools = connectors.Toolset[*workspace]{
	tool("push", guard.Checkpoint, "Push a branch to its repository's server. It never forces.", (*workspace).push),
	tool("open_pull_request", guard.Checkpoint, "Push a branch and open a draft pull request for it.", (*workspace).openPullRequest),
}

func (s *settings) tools() connectors.Toolset[*workspace] {
	if len(s.Repositories) == 0 {
		return localTools
	}
	return slices.Concat(localTools, remoteTools)
}

type workspace struct {
	connectors.Link
	settings
	mirrors mirrors
	saving  sync.Mutex // between the last look at a file and its replacement
}

func (w *workspace) Tools(context.Context) ([]guard.Tool, error) { return w.tools().List(), nil }

func (w *workspace) Describe(ctx context.Context, name string, args json.RawMessage) (guard.Action, error) {
	return w.tools().Describe(ctx, w, name, args)
}

func (w *workspace) Check(ctx context.Context) error {
	dir, err := w.Workspace()
	if err != nil {
		return err
	}
	err = errors.Join(dir.Close(), sandbox.Check(ctx))
	for _, r := range w.Repositories {
		err = errors.Join(err, w.ask(ctx, r, "GET", "", nil, nil))
	}
	return err
}

func (w *workspace) Close() error { return w.mirrors.remove() }

// attempt turns a function that may fail into an action's Run.
func attempt(run func(ctx context.Context, approval guard.Approval) (guard.Outcome, error)) func(context.Context, guard.Approval) guard.Outcome {
	return func(ctx context.Context, approval guard.Approval) guard.Outcome {
		outcome, err := run(ctx, approval)
		if err != nil {
			return guard.Failure(err)
		}
		return outcome
	}
}

// shorten cuts text after masking its secrets: half a secret would no longer be recognised.
func (w *workspace) shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	text = w.Vault.Redact(text)
	return validText(text[:min(limit, len(text))]) + "…"
}

func count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
