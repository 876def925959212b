package main

import (
	"strings"

	"github.com/spf13/cobra"

	"belay/admin"
	"belay/daemon"
	"belay/guard/policy"
	"belay/internal/plain"
)

func applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "apply", Short: "Show what belay.yaml widens, and accept it", Args: cobra.NoArgs,
		Long: "Show the changes to belay.yaml that may let agents do more, and accept them with an owner's password.\n" +
			"Until then they are not in force, whether or not the daemon restarts. The daemon need not be running.",
	}
	operator := asOperator(cmd)
	cmd.RunE = withStores(func(cmd *cobra.Command, stores *daemon.Stores, _ []string) error {
		if err := applyFor(cmd, stores, operator()); err != nil {
			return err
		}
		accepted := append([]policy.Difference{}, stores.Settings.Waiting...)
		return show(cmd, map[string]any{"accepted": accepted}, func() {
			file, before := stores.Settings.File, stores.Config
			switch {
			case len(accepted) == 0:
				say(cmd, "Nothing in belay.yaml waits for an owner.")
			case file.Listen != before.Listen || file.Inbox.TLSCert != before.Inbox.TLSCert || file.Inbox.TLSKey != before.Inbox.TLSKey:
				say(cmd, "Accepted. A running daemon takes the inbox's new address or certificate when it is restarted.")
			default:
				say(cmd, "Accepted. The changes are in force.")
			}
		})
	})
	return withJSON(cmd)
}

// applyFor shows what waits before it asks for the password. Under --json it shows that on standard error.
func applyFor(cmd *cobra.Command, stores *daemon.Stores, operator admin.Operator) error {
	tell := func(line string) { say(cmd, "%s", line) }
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		tell = operator.Tell
	}
	if waiting := stores.Settings.Waiting; len(waiting) > 0 {
		// The sentences come last, so that a long diff cannot push them off the screen.
		for line := range strings.Lines(stores.Settings.Diff()) {
			tell(plain.Visible(strings.TrimSuffix(line, "\n")))
		}
		tell("These changes to belay.yaml may let agents do more. If you did not make them, something else on this machine did.")
		for _, change := range waiting {
			tell("  " + plain.Visible(change.Label+": "+change.Value))
		}
	}
	return admin.Apply(cmd.Context(), stores, operator)
}
