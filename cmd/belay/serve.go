package main

import (
	"errors"

	"github.com/spf13/cobra"

	"belay/daemon"
	"belay/internal/home"
	"belay/internal/local"
)

func serveCommand() *cobra.Command {
	var unlessRunning bool
	cmd := &cobra.Command{
		Use: "serve", Short: "Run the daemon: browsers, inbox, API, MCP over HTTP and jobs", Args: cobra.NoArgs,
		SuggestFor: []string{"start", "up", "daemon", "inbox", "open"},
		RunE: quietlyInHome(func(cmd *cobra.Command, dir home.Dir, _ []string) error {
			err := daemon.Serve(cmd.Context(), dir, func(inbox string) { say(cmd, "The inbox is at %s", inbox) })
			if unlessRunning && errors.Is(err, local.ErrRunning) {
				return nil
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&unlessRunning, "unless-running", false, "exit 0 if this home already has a daemon")
	return cmd
}

func stopCommand() *cobra.Command {
	return &cobra.Command{
		Use: "stop", Short: "Stop the daemon, which ends its runs", Args: cobra.NoArgs,
		RunE: quietlyInHome(func(cmd *cobra.Command, dir home.Dir, _ []string) error {
			wasRunning, err := daemon.Stop(cmd.Context(), dir)
			switch {
			case err != nil:
			case wasRunning:
				say(cmd, "The daemon has stopped.")
			default:
				say(cmd, "No daemon is running for %s.", dir)
			}
			return err
		}),
	}
}
