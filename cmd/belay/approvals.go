package main

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"belay/guard"
	"belay/inbox/client"
	"belay/internal/plain"
)

func approvalsCommand() *cobra.Command {
	cmd := listCardsCommand("approvals", "List, show and decide cards: the actions that wait for you")
	cmd.SuggestFor = []string{"approve", "reject", "cards", "pending"}
	cmd.AddCommand(listCardsCommand("list", "List the waiting cards"), showCardCommand(), decideCommand())
	return cmd
}

func listCardsCommand(name, short string) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs}
	state := cmd.Flags().String("state", "pending", "pending, done, failed, unknown, rejected, expired, withdrawn or all")
	room := cmd.Flags().String("room", "", "only this room's cards; - for those without one")
	return withJSON(asPerson(cmd, func(cmd *cobra.Command, api *client.Client, _ []string) error {
		query := url.Values{"room": {*room}}
		if *state != "all" {
			query.Set("state", *state)
		}
		var reply map[string][]guard.Card
		if err := api.Do(cmd.Context(), http.MethodGet, "/api/approvals?"+query.Encode(), nil, &reply); err != nil {
			return err
		}
		return show(cmd, reply, func() {
			printTable(cmd.OutOrStdout(), "ID\tSTATE\tROOM\tASKED\tWHAT", "There are no such cards.", reply["approvals"], func(card guard.Card) []string {
				return []string{card.ID, string(card.State), card.Room, localTime(card.Created), card.View.Title}
			})
		})
	}))
}

func showCardCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Show a card, with its raw request", Args: cobra.ExactArgs(1)}
	return withJSON(asPerson(cmd, func(cmd *cobra.Command, api *client.Client, args []string) error {
		card, err := api.Card(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return show(cmd, card, func() { client.PrintCard(cmd.OutOrStdout(), card) })
	}))
}

func decideCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "decide ID CHOICE", Short: "Answer a card", Args: cobra.ExactArgs(2),
		Long: "Answer a card with one of its choices: once, reject, run, always, add-site or only-reads.\n" +
			"Exits 1 if the card is no longer pending, or if its action was approved and did not succeed.",
		Example: "  belay approvals decide card_0mxk3f2a1qh7d2m4wz5 once --edit amount=40.00",
	}
	var decision guard.Decision
	edits := cmd.Flags().StringArray("edit", nil, "FIELD=VALUE: change a value before approving; may be repeated")
	cmd.Flags().StringVar(&decision.Note, "note", "", "with reject: a note to the agent")
	cmd.Flags().StringArrayVar(&decision.Parts, "part", nil, "approve only this one of the card's changes; may be repeated")
	cmd.Flags().StringVar(&decision.Digest, "digest", "", "refuse unless the card still has this digest")
	cmd.Flags().BoolVar(&decision.Jobs, "jobs", false, "with always: cover jobs too")
	return withJSON(asPerson(cmd, func(cmd *cobra.Command, api *client.Client, args []string) error {
		decision.Choice, decision.Edits = guard.Choice(args[1]), map[string]any{}
		for _, edit := range *edits {
			field, value, found := strings.Cut(edit, "=")
			if !found {
				return wrongCall(fmt.Errorf("write --edit as FIELD=VALUE, not %q", edit))
			}
			decision.Edits[field] = value
		}
		card, err := api.Decide(cmd.Context(), args[0], decision)
		if err != nil {
			return err
		}
		if err := show(cmd, card, func() { say(cmd, "%s: %s", card.State, plain.Line(card.View.Title)) }); err != nil {
			return err
		}
		if card.State == guard.StateFailed || card.State == guard.StateUnknown || card.State == guard.StateWithdrawn {
			return fmt.Errorf("the action did not succeed: %s", card.Result)
		}
		return nil
	}))
}
