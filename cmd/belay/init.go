package main

import (
	"github.com/spf13/cobra"

	"belay/daemon"
	"belay/inbox/people"
	"belay/internal/home"
)

func initCommand() *cobra.Command {
	var fromStdin bool
	cmd := &cobra.Command{
		Use: "init", Short: "Set up belay's home and the user owner", Args: cobra.NoArgs,
		RunE: inHome(func(cmd *cobra.Command, dir home.Dir, _ []string) error {
			setup, err := daemon.Init(cmd.Context(), dir, func() (string, error) { return newPassword(cmd, people.FirstOwner, fromStdin) })
			if err != nil {
				return err
			}
			return show(cmd, setup, func() { describeSetup(cmd, setup) })
		}),
	}
	cmd.Flags().BoolVar(&fromStdin, "password-stdin", false, "read the owner's password from standard input")
	return withJSON(cmd)
}

func describeSetup(cmd *cobra.Command, setup daemon.Setup) {
	if setup.CreatedOwner {
		say(cmd, "Created the user owner.")
	} else {
		say(cmd, "Kept the existing users and their passwords.")
	}
	if setup.WroteConfig {
		say(cmd, "Wrote %s.", setup.Home.Config())
	} else {
		say(cmd, "Kept %s.", setup.Home.Config())
	}
	say(cmd, "The vault's key is in %s.", setup.VaultKey)
	if setup.CreatedOwner {
		sayRecoveryCode(cmd, setup.RecoveryCode)
	}
	say(cmd, "\nNext, list your sites in belay.yaml and run belay setup to connect an agent.")
	say(cmd, "Once an agent connects, or after belay serve, the inbox is at %s", setup.Inbox)
}
