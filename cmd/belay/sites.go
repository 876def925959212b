package main

import (
	"strings"

	"github.com/spf13/cobra"

	"belay/admin"
	"belay/checkup"
	"belay/internal/home"
)

func sitesCommand() *cobra.Command {
	var since string
	suggest := withJSON(&cobra.Command{
		Use: "suggest", Short: "Turn what recent runs had blocked or asked into entries for belay.yaml", Args: cobra.NoArgs,
		Long: "Turn what recent runs had blocked or asked into entries for belay.yaml, with counts. It changes nothing.",
		RunE: inHome(func(cmd *cobra.Command, dir home.Dir, _ []string) error {
			period, err := parseSince(since)
			if err != nil {
				return err
			}
			subject, err := admin.LoadSubject(dir, "")
			if err != nil {
				return err
			}
			suggestions, err := subject.Suggest(cmd.Context(), period)
			if err != nil {
				return err
			}
			return show(cmd, suggestions, func() {
				if len(suggestions) == 0 {
					say(cmd, "# Nothing to suggest from the last %s.", since)
					return
				}
				say(cmd, "# From the last %s. Pages and agents chose these, so add only what you know to be harmless.\n%s", since, strings.TrimSpace(checkup.Snippet(suggestions)))
			})
		}),
	})
	suggest.Flags().StringVar(&since, "since", "7d", "how far back to go")
	return withSubcommands("sites", "Get suggestions for the list of sites, which you edit in belay.yaml", suggest)
}
