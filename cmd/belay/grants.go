package main

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"belay/guard/policy"
	"belay/inbox/client"
)

func grantsCommand() *cobra.Command {
	return withSubcommands("grants", "List and revoke what people have allowed for good",
		listCommand("List standing approvals, added sites and only-reads marks", "/api/grants", "grants",
			"ID\tROOM\tGIVEN\tBY\tLAST USED\tALLOWS", "Nothing is allowed for good.", func(grant policy.Grant) []string {
				return []string{grant.ID, grant.Room, localTime(grant.Given), grant.By, localTime(grant.LastUsed), grant.String()}
			}),
		asPerson(&cobra.Command{Use: "revoke ID", Short: "Revoke a grant, from the next action on", Args: cobra.ExactArgs(1)},
			func(cmd *cobra.Command, api *client.Client, args []string) error {
				return change(cmd, api, http.MethodDelete, "/api/grants/"+url.PathEscape(args[0]), nil, "Revoked.")
			}),
	)
}

func rulesCommand() *cobra.Command {
	return withSubcommands("rules", "Manage the team's rules",
		listCommand("List the rules", "/api/rules", "rules", "ID\tNAME\tTHEN\tBY\tWHEN", "There are no rules.", func(rule policy.Rule) []string {
			return []string{rule.ID, rule.Name, rule.Then, cmp.Or(rule.By, fmt.Sprintf("belay.yaml:%d", rule.Line)), rule.When}
		}),
		addRuleCommand(),
		asPerson(&cobra.Command{Use: "delete ID", Short: "Delete a rule", Args: cobra.ExactArgs(1)},
			func(cmd *cobra.Command, api *client.Client, args []string) error {
				return change(cmd, api, http.MethodDelete, "/api/rules/"+url.PathEscape(args[0]), nil, "Deleted.")
			}),
	)
}

func addRuleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add NAME --when CONDITION --then ACTION", Short: "Add a rule", Args: cobra.ExactArgs(1),
		Example: `  belay rules add money --when 'effect == "moves-money"' --then owner`,
	}
	when := cmd.Flags().String("when", "", "the condition, in CEL")
	then := cmd.Flags().String("then", "", "block, advise, lead or owner")
	message := cmd.Flags().String("message", "", "what the agent is told")
	cobra.CheckErr(cmp.Or(cmd.MarkFlagRequired("when"), cmd.MarkFlagRequired("then")))
	return asPerson(cmd, func(cmd *cobra.Command, api *client.Client, args []string) error {
		rule := map[string]string{"name": args[0], "when": *when, "then": *then, "message": *message}
		return change(cmd, api, http.MethodPost, "/api/rules", rule, "Added the rule "+args[0]+".")
	})
}
