package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"belay/allowlist"
	"belay/connectors"
	"belay/gateway"
	"belay/guard"
	"belay/internal/config"
	"belay/internal/plain"
	"belay/internal/sandbox"
)

const (
	maxOutput   = 8 << 20   // past which a command is stopped
	maxScript   = 100 << 10 // an argument holds no more
	usualTime   = 2 * time.Minute
	shownOfEnds = 4000 // of a long output, at its start and at its end
)

// how is what a command and Python code have in common.
type how struct {
	Args    []string `json:"args,omitempty" jsonschema:"Arguments, each passed as it is."`
	Folder  string   `json:"folder,omitempty" jsonschema:"Where it starts. By default the workspace."`
	Seconds int      `json:"timeout_seconds,omitempty" jsonschema:"By default 120."`
}

type commandArgs struct {
	Command string `json:"command" jsonschema:"A program, or a line for sh. Any args are added at its end."`
	how
}

type pythonArgs struct {
	Code string `json:"code"`
	how
}

func (w *workspace) runCommand(ctx context.Context, args commandArgs) (guard.Action, error) {
	script := strings.TrimSpace(args.Command)
	if len(args.Args) > 0 {
		script += ` "$@"`
	}
	view := guard.View{Title: "Run a command", Fields: []guard.Field{{Label: "Command", Value: args.Command, Arg: "command"}}}
	if line := strings.TrimSuffix(args.Command+" "+plain.Shell(args.Args...), " "); len(line) <= 80 && !strings.Contains(line, "\n") {
		view.Title = "Run " + line
	}
	return w.execution(ctx, view, args.how, "sh", "-c", script, "sh")
}

func (w *workspace) runPython(ctx context.Context, args pythonArgs) (guard.Action, error) {
	view := guard.View{Title: "Run Python code", Fields: []guard.Field{{Label: "Code", Value: args.Code, Arg: "code"}}}
	return w.execution(ctx, view, args.how, "python3", "-uc", args.Code)
}

// execution describes running a program whose script is the view's first field.
func (w *workspace) execution(ctx context.Context, view guard.View, h how, program ...string) (guard.Action, error) {
	script, argv := view.Fields[0], slices.Concat(program, h.Args)
	if all := strings.Join(argv, " "); strings.TrimSpace(script.Value) == "" || len(all) > maxScript || strings.Contains(all, "\x00") {
		return guard.Action{}, fmt.Errorf("argument %q must be text of up to %s: put a longer script in a file", script.Arg, connectors.Size(maxScript))
	}
	limit := min(usualTime, w.Timeout)
	if h.Seconds < 0 || h.Seconds > int(w.Timeout/time.Second) {
		return guard.Action{}, fmt.Errorf(`argument "timeout_seconds" is at most %d here`, w.Timeout/time.Second)
	} else if h.Seconds > 0 {
		limit = time.Duration(h.Seconds) * time.Second
	}
	spec, folder, err := w.confined(h.Folder, argv...)
	if err != nil {
		return guard.Action{}, err
	}
	if _, err := sandbox.Wrap(spec); err != nil {
		return guard.Action{View: view, Forbidden: err.Error()}, nil //nolint:nilerr // nobody is asked about what cannot run
	}
	hosts, rules := gateway.PortRules(w.Ports), []string{}
	if w.Network {
		hosts = append(hosts, w.ProgramHosts(ctx)...)
	}
	for _, host := range hosts {
		rules = append(rules, host.Rule)
	}
	if len(h.Args) > 0 {
		view.Fields = append(view.Fields, guard.Field{Label: "Arguments", Value: plain.Shell(h.Args...)})
	}
	view.Approve, view.Detail = "Run it", fmt.Sprintf("It can change any file in the workspace, for up to %.0f seconds. It has no network.", limit.Seconds())
	view.Fields = append(view.Fields, guard.Field{Label: "Folder", Value: folder, Arg: "folder"})
	if len(hosts) > 0 {
		view.Detail = strings.TrimSuffix(view.Detail, " It has no network.")
		view.Warnings = []string{"It can connect to " + strings.Join(rules, ", ") + ". Nothing that it sends there is judged."}
	} else if w.Network {
		view.Detail = strings.TrimSuffix(view.Detail, ".") + ", since programs.hosts lists no host."
	}
	return guard.Action{
		View: view,
		Data: map[string]any{script.Arg: script.Value, "args": append([]string{}, h.Args...), "folder": folder, "hosts": rules, "limit": limit.String()},
		Run: attempt(func(ctx context.Context, _ guard.Approval) (guard.Outcome, error) {
			return w.execute(ctx, spec, hosts, limit)
		}),
	}, nil
}

// confined returns a sandbox that starts in a folder of the workspace, and that folder's name.
func (w *workspace) confined(folder string, argv ...string) (sandbox.Spec, string, error) {
	p, err := w.locate(cmp.Or(folder, "."))
	if err != nil {
		return sandbox.Spec{}, "", err
	}
	defer p.close()
	if info, err := os.Stat(p.path()); err != nil || !info.IsDir() {
		return sandbox.Spec{}, "", fmt.Errorf("%s is not a folder in the workspace", p.rel)
	}
	return sandbox.Spec{
		Argv: argv, Dir: p.path(), Write: []string{p.dir.Path()}, Read: w.Folders, Hide: []string{string(w.Home)}, MaxOutput: maxOutput,
	}, p.rel, nil
}

var errOutOfTime = errors.New("it ran out of time")

func (w *workspace) execute(ctx context.Context, spec sandbox.Spec, hosts []config.Site, limit time.Duration) (guard.Outcome, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errOutOfTime)
	defer cancel()
	var printed strings.Builder
	var connections connectionLog
	if spec.Output = &printed; len(hosts) > 0 {
		list, err := allowlist.New(hosts)
		if err != nil {
			return guard.Outcome{}, err
		}
		way := gateway.Listed(ctx, w.Dialer, list, connections.note)
		defer way.Close()
		own := w.OwnPorts()
		ports := slices.DeleteFunc(gateway.LocalPorts(hosts), func(port int) bool { return slices.Contains(own, port) })
		spec.Network = &sandbox.Network{Ports: ports, Serve: way.Serve}
	}
	status, err := sandbox.Run(ctx, spec)
	output := w.Vault.Redact(validText(printed.String()))
	outcome := connectors.Result(cmp.Or(ends(output), "It printed nothing.")+connections.String(), map[string]any{"output": output, "status": status})
	switch {
	case errors.Is(err, errOutOfTime):
		err = fmt.Errorf("it was stopped at its time limit of %s", limit)
	case errors.Is(err, sandbox.ErrTooMuchOutput):
		err = fmt.Errorf("it was stopped after printing %s: send the output to a file", connectors.Size(maxOutput))
	case errors.Is(err, sandbox.ErrOverLimit):
	case err != nil:
		return guard.Outcome{}, err
	case status != 0:
		err = fmt.Errorf("it exited with status %d", status)
	default:
		return outcome, nil
	}
	return guard.Outcome{}, fmt.Errorf("%w.\n%s", err, outcome.Text)
}

// connectionLog counts a command's connections for its receipt.
type connectionLog struct {
	mu    sync.Mutex
	times map[string]int
}

func (c *connectionLog) note(hostPort string, err error) {
	line := "Connected to " + hostPort
	if err != nil {
		line = fmt.Sprintf("No connection to %s: %v", hostPort, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.times == nil {
		c.times = map[string]int{}
	}
	c.times[line]++
}

func (c *connectionLog) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var text strings.Builder
	for _, line := range slices.Sorted(maps.Keys(c.times)) {
		fmt.Fprintf(&text, "\n[%s, ×%d]", line, c.times[line])
	}
	return ends(text.String())
}

func ends(output string) string {
	left := len(output) - 2*shownOfEnds
	if left <= 0 {
		return output
	}
	return validText(fmt.Sprintf("%s\n… %s left out: send the output to a file to read it all …\n%s",
		output[:shownOfEnds], connectors.Size(int64(left)), output[shownOfEnds+left:]))
}
