package main

import (
	"os"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"belay/daemon"
	"belay/internal/home"
	"belay/internal/sandbox"
)

func mcpCommand() *cobra.Command {
	var flags daemon.RunFlags
	cmd := &cobra.Command{
		Use: "mcp", Short: "Serve MCP on standard input and output, starting the daemon if need be", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := home.Locate()
			if err != nil && sandbox.Surrounding() == "" {
				return wrongCall(err)
			}
			in, out, restore := polledStdio()
			defer restore()
			return daemon.Bridge(cmd.Context(), dir, flags, in, out, func(text string) { notify(cmd, text) })
		},
	}
	addRunFlags(cmd, &flags)
	return cmd
}

// polledStdio gives standard input and output to Go's poller, unless the input is a terminal or a file. While a thread
// blocks in a read, Go checks on it hundreds of times a call, which takes the processor from the browser.
func polledStdio() (in, out *os.File, restore func()) {
	info, err := os.Stdin.Stat()
	pollable := os.ModeSocket
	if runtime.GOOS == "linux" { // macOS's poller does not report the end of a named pipe
		pollable |= os.ModeNamedPipe
	}
	if err != nil || info.Mode()&pollable == 0 || syscall.SetNonblock(syscall.Stdin, true) != nil {
		return os.Stdin, os.Stdout, func() {}
	}
	// The output may be the same socket, which now no longer blocks.
	in, out = os.NewFile(uintptr(syscall.Stdin), os.Stdin.Name()), os.NewFile(uintptr(syscall.Stdout), os.Stdout.Name())
	return in, out, func() { _ = syscall.SetNonblock(syscall.Stdin, false) }
}

func addRunFlags(cmd *cobra.Command, flags *daemon.RunFlags) {
	cmd.Flags().StringVar(&flags.Room, "room", "", "run in this room")
	cmd.Flags().BoolVar(&flags.ReadOnly, "read-only", false, "refuse every change")
	cmd.Flags().StringVar(&flags.Unattended, "unattended", "", "nobody can answer: deny, park or allow")
}
