package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"belay/daemon"
	"belay/internal/clients"
	"belay/internal/home"
)

func setupCommand() *cobra.Command {
	var target clients.Target
	cmd := &cobra.Command{
		Use:   "setup [" + strings.Join(clients.Names(), "|") + "]",
		Short: "Print how to connect an agent to belay", ValidArgs: clients.Names(),
		Args: cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		RunE: inHome(func(cmd *cobra.Command, dir home.Dir, args []string) (err error) {
			if target.Binary, err = os.Executable(); err != nil {
				return err
			}
			if os.Getenv("BELAY_HOME") != "" {
				target.Home = string(dir)
			}
			target.URL = "http://127.0.0.1:7417/mcp"
			cfg, err := daemon.LoadConfig(dir)
			if err == nil {
				target.URL = cfg.InboxURL() + "/mcp"
				_, err = cfg.RoomNamed(target.Room)
			}
			if err != nil && !errors.Is(err, daemon.ErrNotSetUp) {
				return err
			}
			guides := clients.Guides(target, args...)
			return show(cmd, guides, func() { fmt.Fprint(cmd.OutOrStdout(), clients.Text(target, guides)) })
		}),
	}
	cmd.Flags().StringVar(&target.Room, "room", "", "connect the agent to this room")
	return withJSON(cmd)
}
