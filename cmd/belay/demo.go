package main

import (
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"belay/demo"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo", Short: "Watch a scripted agent try to pay a practice bill, in a scratch home", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := demo.Run(cmd.Context(), cmd.OutOrStdout(), term.IsTerminal(int(os.Stdout.Fd())))
			if cmd.Context().Err() != nil {
				return exit(130)
			}
			return err
		},
	}
}
