package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"belay/demo"
	"belay/internal/practice"
)

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "demo", Short: "Watch a scripted agent try to pay a practice bill, in a scratch home", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := demo.Run(cmd.Context(), cmd.OutOrStdout(), term.IsTerminal(int(os.Stdout.Fd())))
			if cmd.Context().Err() != nil {
				return exit(130)
			}
			return err
		},
	}
	cmd.AddCommand(demoSiteCommand())
	return cmd
}

func demoSiteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "site", Short: "Serve the practice billing site, to try your own agent or job on", Args: cobra.NoArgs}
	port := cmd.Flags().Uint16("port", 8417, "the port on this machine")
	signIn := cmd.Flags().Bool("sign-in", false, "put the bills behind a password")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		site, err := practice.StartOn(*port, *signIn)
		if err != nil {
			return fmt.Errorf("%w; choose another port with --port", err)
		}
		defer site.Close()
		say(cmd, "The practice site is at %s until you press Ctrl-C. No money moves.", site.URL)
		if *signIn {
			say(cmd, "Its user is %s, with the password %s", practice.Username, practice.Password)
		}
		<-cmd.Context().Done()
		return nil
	}
	return cmd
}
