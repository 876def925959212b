package jobs

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"belay/audit/recording"
	"belay/gateway"
	"belay/guard"
	"belay/internal/sandbox"
)

const (
	keptOutput = 60 << 10 // the end of a command's output that its log shows
	lastWords  = 500      // and that its summary does
)

func (e *execution) runCommand(ctx context.Context) (string, error) {
	spec, err := e.sandboxSpec(ctx)
	if err != nil {
		return "", err
	}
	way, err := e.gateway(&spec)
	if err != nil {
		return "", err
	}
	defer way.Close()
	var printed tail
	spec.Output = &printed
	started := time.Now()
	status, err := sandbox.Run(ctx, spec)
	output := lastPart(e.s.Vault.Redact(string(printed)), keptOutput)
	words := strings.TrimSpace(lastPart(output, lastWords))
	if err == nil && status != 0 {
		err = fmt.Errorf("the command exited with status %d\n%s", status, words)
	}
	receipt := recording.Receipt{Tool: "command", Status: guard.Done.String(), Text: output, Took: time.Since(started)}
	if err != nil {
		receipt.Status = guard.Failed.String()
	}
	e.note(receipt)
	return words, cmp.Or(err, e.countCalls(ctx))
}

func (e *execution) sandboxSpec(ctx context.Context) (sandbox.Spec, error) {
	job, workspace := e.plan.Job, e.s.Guard.Config().Workspace
	spec := sandbox.Spec{
		Argv: job.Command, Dir: workspace, Write: []string{workspace}, Read: job.Read, Hide: []string{string(e.s.Home)},
	}
	if len(job.Command) == 1 {
		spec.Argv = []string{"sh", "-c", job.Command[0]}
	}
	for _, port := range job.Ports {
		if slices.Contains(e.s.OwnPorts(), port) {
			return spec, fmt.Errorf(`port %d is one of belay's own: take it out of "ports"`, port)
		}
	}
	address, err := e.run.MCPURL()
	if err != nil {
		return spec, err
	}
	spec.Env = []string{"BELAY_MCP_URL=" + address}
	for name, value := range job.Env {
		spec.Env = append(spec.Env, name+"="+value)
	}
	for _, name := range job.Secrets {
		secret := variableSecret(e.record.Job, name)
		value, err := e.s.useSecret(ctx, secret, e.record.Recording)
		if err != nil {
			return spec, err
		}
		if value.IsZero() {
			return spec, fmt.Errorf("%s has no value yet: save one with `belay jobs secret %s`", name, secret.Name)
		}
		spec.Env = append(spec.Env, name+"="+value.Reveal())
	}
	return spec, nil
}

// gateway gives the command its run's port and the job's, and with "network" the hosts of its room.
func (e *execution) gateway(spec *sandbox.Spec) (*gateway.Gateway, error) {
	job, run := e.plan.Job, e.run.Guard()
	options := gateway.Options{Dialer: e.s.Dialer, Run: run, RunPorts: []int{e.run.MCPPort()}, Also: gateway.PortRules(job.Ports)}
	ports := slices.Concat(options.RunPorts, job.Ports)
	if job.Network {
		ports = append(ports, gateway.LocalPorts(e.s.Guard.Rulebook().HostRules(run.Room()))...)
	} else {
		options.OnlyAlso = "the job has no network: give it network: true, and list the host under programs.hosts"
	}
	way, err := gateway.ForRun(options)
	spec.Network = &sandbox.Network{Ports: ports, Serve: func(listeners []net.Listener) error {
		e.s.Recorder.MarkConfined(run.ID())
		return way.Serve(listeners)
	}}
	return way, err
}

// countCalls tallies a command's calls from their receipts, since they came over MCP and not through Call.
func (e *execution) countCalls(ctx context.Context) error {
	steps, err := e.s.Recorder.Steps(context.WithoutCancel(ctx), e.record.Recording)
	for _, step := range steps {
		if step.Connection == connectionJob || isBackground(step.Receipt) || step.Tool == gateway.Tool && step.Status != guard.Skipped.String() {
			continue
		}
		for status := guard.Refused; status <= guard.Simulated; status++ {
			if status.String() == step.Status {
				e.tally.Count(e.withLiveCard(guard.Outcome{Status: status, Card: step.Card}))
			}
		}
	}
	return err
}

// isBackground reports whether a receipt is for something that a page did by itself, and not for a call.
func isBackground(receipt recording.Receipt) bool {
	actions := guard.ParseTrace(receipt.Actions).Actions
	return len(actions) > 0 && actions[0].Facts.Background
}

// tail keeps the end of what it is given: far more than is shown, so that a secret is whole when it is redacted.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	if *t = append(*t, data...); len(*t) > 32*keptOutput {
		*t = slices.Delete(*t, 0, len(*t)-16*keptOutput)
	}
	return len(data), nil
}

func lastPart(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return "…" + strings.ToValidUTF8(text[len(text)-size:], "")
}
