package sandbox

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

const remedy = "sandbox-exec comes with macOS, and cannot run inside another sandbox"

var systemFolders = seatbeltFolders

func wrap(spec Spec) ([]string, error) {
	program, err := find("/usr/bin/sandbox-exec")
	if err != nil {
		return nil, err
	}
	return slices.Concat([]string{program}, seatbelt(spec), []string{"--"}, spec.Argv), nil
}

func confine(ctx context.Context, spec Spec, g *gateway) (cmd *exec.Cmd, started func() error, cleanUp func(), err error) {
	proxyPort := 0
	if spec.Network {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, nil, nil, err
		}
		g.proxy(listener)
		proxyPort = listener.Addr().(*net.TCPAddr).Port
		spec.Ports = append(slices.Clip(spec.Ports), proxyPort)
	}
	temp, err := os.MkdirTemp("", "belay-sandbox-")
	if err != nil {
		return nil, nil, nil, err
	}
	cleanUp = func() { _ = os.RemoveAll(temp) }
	scratch, err := filepath.EvalSymlinks(temp)
	var line []string
	if err == nil {
		spec.Write = append(spec.Write, scratch)
		line, err = wrap(spec)
	}
	if err != nil {
		cleanUp()
		return nil, nil, nil, err
	}
	cmd = exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Dir, cmd.Env = spec.Dir, spec.environment(scratch, proxyPort)
	return cmd, func() error { return nil }, cleanUp, nil
}
