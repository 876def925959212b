package main

import (
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"belay/admin"
	"belay/daemon"
	"belay/inbox/people"
	"belay/internal/home"
)

func initCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "init", Short: "Set up belay's home and the user owner, and accept belay.yaml", Args: cobra.NoArgs}
	operator := asOperator(cmd)
	cmd.RunE = quietlyInHome(func(cmd *cobra.Command, dir home.Dir, args []string) error {
		setup, err := admin.Init(cmd.Context(), dir, func() (string, error) { return newPassword(cmd, people.FirstOwner, usesStdin(cmd)) })
		if err == nil && !setup.CreatedOwner {
			// Otherwise running it again would be a way around the password.
			err = withStores(func(cmd *cobra.Command, stores *daemon.Stores, _ []string) error {
				if usesStdin(cmd) || term.IsTerminal(int(os.Stdin.Fd())) {
					if err := applyFor(cmd, stores, operator()); err != nil {
						notify(cmd, "They were not accepted: "+err.Error())
					}
				}
				return cmd.Context().Err()
			})(cmd, args)
		}
		if err != nil {
			return err
		}
		return show(cmd, setup, func() { describeSetup(cmd, setup) })
	})
	return withJSON(cmd)
}

func describeSetup(cmd *cobra.Command, setup admin.Setup) {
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
	say(cmd, "\nNext, list your sites in belay.yaml, accept them with belay apply, and run belay setup to connect an agent.")
	say(cmd, "Once an agent connects, or after belay serve, the inbox is at %s", setup.Inbox)
}
