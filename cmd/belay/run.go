package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"belay/daemon"
	"belay/internal/home"
	"belay/internal/plain"
)

func runCommand() *cobra.Command {
	var flags daemon.RunFlags
	var signIns []string
	cmd := &cobra.Command{
		Use: "run [flags] -- COMMAND [ARG...]", Short: "Run a Playwright, Puppeteer or rod script in a guarded browser", Args: cobra.MinimumNArgs(1),
		Long: "Run a command with a guarded browser at BELAY_CDP_URL and the run's tools at BELAY_MCP_URL.\n" +
			"Its output and exit status are passed on. The browser is closed when it ends.",
		Example:     "  belay run -- node bills.mjs\n  belay run --room payables --sign-in vendor -- python bills.py",
		Annotations: map[string]string{passesArguments: "yes"},
		RunE: inHome(func(cmd *cobra.Command, dir home.Dir, args []string) error {
			if _, err := exec.LookPath(args[0]); err != nil {
				return wrongCall(err)
			}
			command := exec.Command(args[0], args[1:]...)
			command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
			status, err := daemon.RunScript(cmd.Context(), dir, flags, signIns, command, func(text string) {
				for line := range strings.SplitSeq(text, "\n") {
					fmt.Fprintln(cmd.ErrOrStderr(), "belay:", plain.Visible(line))
				}
			})
			if err == nil && status != 0 {
				return exit(status)
			}
			return err
		}),
	}
	cmd.Flags().SetInterspersed(false) // flags after the command's name are its own
	addRunFlags(cmd, &flags)
	cmd.Flags().StringArrayVar(&signIns, "sign-in", nil, "first sign in with a saved sign-in: `NAME`, or NAME=URL to give its page")
	return cmd
}
