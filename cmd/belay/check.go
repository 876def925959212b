package main

import (
	"github.com/spf13/cobra"

	"belay/admin"
	"belay/guard/policy"
	"belay/internal/config"
	"belay/internal/home"
	"belay/internal/plain"
)

func checkCommand() *cobra.Command {
	var room string
	cmd := withJSON(&cobra.Command{
		Use: "check URL", Short: "Say which rule allows an address, or why none does", Args: cobra.ExactArgs(1),
		Long: "Say which rule allows an address, or why none does. It exits 0 if the address is allowed and 1 if not.\n" +
			"It counts the sites that cards added, and needs neither a browser nor the daemon.",
		RunE: inHome(func(cmd *cobra.Command, dir home.Dir, args []string) error {
			check, err := admin.CheckSite(cmd.Context(), dir, room, args[0])
			if err != nil {
				return err
			}
			if err := show(cmd, check, func() { sayCheck(cmd, check) }); err != nil || check.Allowed {
				return err
			}
			return exit(1)
		}),
	})
	cmd.Flags().StringVar(&room, "room", "", "use this room's sites")
	return cmd
}

func sayCheck(cmd *cobra.Command, check policy.SiteCheck) {
	switch reason := plain.Visible(check.Reason); {
	case check.Added:
		say(cmd, "allowed: %s (added from a card)", reason)
	case check.Allowed:
		say(cmd, "allowed: %s", reason)
	case check.Add != "":
		say(cmd, "not allowed: %s\nTo allow it, add %s to sites.", reason, check.Add)
	default:
		say(cmd, "not allowed: %s", reason)
	}
}

func schemaCommand() *cobra.Command {
	return withJSON(&cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of belay.yaml, for editors", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			schema, err := config.Schema()
			if err == nil {
				say(cmd, "%s", schema)
			}
			return err
		},
	})
}
