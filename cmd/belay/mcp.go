package main

import (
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
			return daemon.Bridge(cmd.Context(), dir, flags, cmd.InOrStdin(), cmd.OutOrStdout(), func(text string) { notify(cmd, text) })
		},
	}
	addRunFlags(cmd, &flags)
	return cmd
}

func addRunFlags(cmd *cobra.Command, flags *daemon.RunFlags) {
	cmd.Flags().StringVar(&flags.Room, "room", "", "run in this room")
	cmd.Flags().BoolVar(&flags.ReadOnly, "read-only", false, "refuse every change")
	cmd.Flags().StringVar(&flags.Unattended, "unattended", "", "nobody can answer: deny, park or allow")
}
