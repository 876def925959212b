package main

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"belay/agent"
	"belay/inbox/client"
)

func tokensCommand() *cobra.Command {
	create := &cobra.Command{Use: "create NAME", Short: "Make a token for an agent, and print it once", Args: cobra.ExactArgs(1)}
	room := create.Flags().String("room", "", "the room that the token fixes")
	metrics := &cobra.Command{Use: "metrics", Short: "Make the token that reads only /metrics, in place of any earlier one", Args: cobra.NoArgs}
	revokeMetrics := metrics.Flags().Bool("revoke", false, "revoke it and make no other")
	return withSubcommands("tokens", "Manage the tokens that let agents use MCP over HTTP",
		withJSON(asPerson(create, func(cmd *cobra.Command, api *client.Client, args []string) error {
			return printNewToken(cmd, api, "/api/tokens", map[string]string{"name": args[0], "room": *room})
		})),
		listCommand("List the agents' tokens", "/api/tokens", "tokens", "NAME\tROOM\tMADE\tBY\tLAST USED", "There are no tokens.",
			func(token agent.Token) []string {
				return []string{token.Name, token.Room, localTime(token.Created), token.CreatedBy, localTime(token.LastUsed)}
			}),
		asPerson(&cobra.Command{Use: "revoke NAME", Short: "Revoke a token and end its runs", Args: cobra.ExactArgs(1)},
			func(cmd *cobra.Command, api *client.Client, args []string) error {
				return change(cmd, api, http.MethodDelete, "/api/tokens/"+url.PathEscape(args[0]), nil, "Revoked "+args[0]+".")
			}),
		withJSON(asPerson(metrics, func(cmd *cobra.Command, api *client.Client, _ []string) error {
			if *revokeMetrics {
				return change(cmd, api, http.MethodDelete, "/api/metrics-token", nil, "Revoked the metrics token.")
			}
			return printNewToken(cmd, api, "/api/metrics-token", nil)
		})),
	)
}

// printNewToken leaves the token alone on standard output, so that a script can take it.
func printNewToken(cmd *cobra.Command, api *client.Client, path string, body any) error {
	var reply map[string]string
	if err := api.Do(cmd.Context(), http.MethodPost, path, body, &reply); err != nil {
		return err
	}
	return show(cmd, reply, func() {
		fmt.Fprintln(cmd.ErrOrStderr(), "Copy this token now. It is not shown again.")
		say(cmd, "%s", reply["token"])
	})
}
