package main

import (
	"slices"

	"github.com/spf13/cobra"

	"belay/admin"
	"belay/checkup"
	"belay/internal/home"
)

func doctorCommand() *cobra.Command {
	return withJSON(&cobra.Command{
		Use: "doctor", Short: "Check this installation, and say how to fix what is wrong", Args: cobra.NoArgs,
		SuggestFor: []string{"status", "health"},
		Long: "Check the configuration, file permissions, the browser, the sandbox, the database, the vault and each connection.\n" +
			"It exits 1 if any is broken.",
		RunE: quietlyInHome(func(cmd *cobra.Command, dir home.Dir, _ []string) error {
			var found []checkup.Diagnosis
			admin.Examine(cmd.Context(), dir, sayAndKeep(cmd, &found))
			err := show(cmd, found, func() {})
			if err == nil && slices.ContainsFunc(found, func(d checkup.Diagnosis) bool { return d.State == checkup.Broken }) {
				return exit(1)
			}
			return err
		}),
	})
}
