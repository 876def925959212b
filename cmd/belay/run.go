package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"belay/daemon"
	"belay/internal/home"
	"belay/internal/plain"
)

func runCommand() *cobra.Command {
	var script daemon.Script
	cmd := &cobra.Command{
		Use: "run [flags] -- COMMAND [ARG...]", Short: "Run an agent or a script in a sandbox, with a guarded browser", Args: cobra.MinimumNArgs(1),
		Long: "Run a command where it cannot see belay's home or your keys, changes only the current folder and the workspace,\n" +
			"and connects only to programs.hosts. It has a guarded browser at BELAY_CDP_URL, and belay mcp inside it joins its run.\n" +
			"Its terminal, signals and exit status are passed on. The browser is closed when it ends.",
		Example:     "  belay run -- claude\n  belay run -- node bills.mjs\n  belay run --room payables --sign-in vendor -- python bills.py",
		Annotations: map[string]string{passesArguments: "yes"},
		RunE: quietlyInHome(func(cmd *cobra.Command, dir home.Dir, args []string) error {
			if _, err := exec.LookPath(args[0]); err != nil {
				return wrongCall(err)
			}
			lineEnd := "\n"
			if term.IsTerminal(int(os.Stderr.Fd())) {
				lineEnd = "\r\n" // while the command has the terminal, that adds no return of its own
			}
			script.Argv, script.Tell = args, func(text string) {
				for line := range strings.SplitSeq(text, "\n") {
					fmt.Fprint(cmd.ErrOrStderr(), "belay: ", plain.Visible(line), lineEnd)
				}
			}
			status, err := script.Run(cmd.Context(), dir)
			if err == nil && status != 0 {
				return exit(status)
			}
			return err
		}),
	}
	cmd.Flags().SetInterspersed(false) // flags after the command's name are its own
	addRunFlags(cmd, &script.RunFlags)
	cmd.Flags().BoolVar(&script.NoSandbox, "no-sandbox", false, "run the command outside the sandbox, with all of your access")
	cmd.Flags().StringArrayVar(&script.SignIns, "sign-in", nil, "first sign in with a saved sign-in: `NAME`, or NAME=URL to give its page")
	return cmd
}
