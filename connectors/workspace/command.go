package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"belay/connectors"
	"belay/guard"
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

func (w *workspace) runCommand(_ context.Context, args commandArgs) (guard.Action, error) {
	script := strings.TrimSpace(args.Command)
	if len(args.Args) > 0 {
		script += ` "$@"`
	}
	view := guard.View{Title: "Run a command", Fields: []guard.Field{{Label: "Command", Value: args.Command, Arg: "command"}}}
	if line := strings.TrimSuffix(args.Command+" "+plain.Shell(args.Args...), " "); len(line) <= 80 && !strings.Contains(line, "\n") {
		view.Title = "Run " + line
	}
	return w.execution(view, args.how, "sh", "-c", script, "sh")
}

func (w *workspace) runPython(_ context.Context, args pythonArgs) (guard.Action, error) {
	view := guard.View{Title: "Run Python code", Fields: []guard.Field{{Label: "Code", Value: args.Code, Arg: "code"}}}
	return w.execution(view, args.how, "python3", "-uc", args.Code)
}

// execution describes running a program whose script is the view's first field.
func (w *workspace) execution(view guard.View, h how, program ...string) (guard.Action, error) {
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
	spec.Network, spec.Ports = w.Network, w.Ports
	if len(h.Args) > 0 {
		view.Fields = append(view.Fields, guard.Field{Label: "Arguments", Value: plain.Shell(h.Args...)})
	}
	view.Approve, view.Detail = "Run it", fmt.Sprintf("It can change any file in the workspace, for up to %.0f seconds. It has no network.", limit.Seconds())
	view.Fields = append(view.Fields, guard.Field{Label: "Folder", Value: folder, Arg: "folder"})
	if w.Network || len(w.Ports) > 0 {
		view.Detail = strings.TrimSuffix(view.Detail, " It has no network.")
		view.Warnings = []string{"It can use the network, where the list of sites does not apply."}
	}
	return guard.Action{
		View: view,
		Data: map[string]any{script.Arg: script.Value, "args": append([]string{}, h.Args...), "folder": folder, "network": w.Network, "ports": w.Ports, "limit": limit.String()},
		Run:  attempt(func(ctx context.Context, _ guard.Approval) (guard.Outcome, error) { return w.execute(ctx, spec, limit) }),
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

func (w *workspace) execute(ctx context.Context, spec sandbox.Spec, limit time.Duration) (guard.Outcome, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errOutOfTime)
	defer cancel()
	var printed strings.Builder
	own := w.OwnPorts()
	spec.Output, spec.Ports = &printed, slices.DeleteFunc(slices.Clone(spec.Ports), func(port int) bool { return slices.Contains(own, port) })
	status, err := sandbox.Run(ctx, spec)
	output := w.Vault.Redact(validText(printed.String()))
	outcome := connectors.Result(cmp.Or(ends(output), "It printed nothing."), map[string]any{"output": output, "status": status})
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

func ends(output string) string {
	left := len(output) - 2*shownOfEnds
	if left <= 0 {
		return output
	}
	return validText(fmt.Sprintf("%s\n… %s left out: send the output to a file to read it all …\n%s",
		output[:shownOfEnds], connectors.Size(int64(left)), output[shownOfEnds+left:]))
}
