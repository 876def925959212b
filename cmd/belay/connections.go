package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"belay/connectors"
	"belay/connectors/email"
	"belay/inbox"
	"belay/inbox/client"
	"belay/internal/plain"
)

const consentPoll = 500 * time.Millisecond

func connectionsCommand() *cobra.Command {
	return withSubcommands("connections", "Connect outside accounts, and see what they can do",
		listCommand("List connections", "/api/connections", "connections", "NAME\tTYPE\tSTATE\tLAST TRIED",
			"belay.yaml names no connections.", connectionRow),
		withJSON(onConnection("show NAME", "Show a connection's state, actions and history", showConnection)),
		onConnection("connect NAME", "Save a connection's secrets, and give consent where it takes that", connect),
		onConnection("check NAME", "Try a connection against its service", checkConnection),
		disconnectCommand(),
		onConnection("mark NAME ACTION MARK", "Mark a tool of an MCP server: read, change, send, delete, money, delegate or none", markAction),
		withJSON(onConnection("drafts NAME", "Show the drafts that an email connection keeps", showDrafts)),
		sendDraftCommand(),
		onConnection("discard NAME DRAFT", "Discard a draft", func(c connectionCall) error {
			return change(c.cmd, c.api, http.MethodDelete, c.path("drafts", c.args[1]), nil, "Discarded.")
		}),
	)
}

func connectionRow(c connectors.Status) []string {
	var tried string
	if c.Contact != nil {
		tried = localTime(c.Contact.At)
	}
	return []string{c.Name, c.Type, c.State, tried}
}

// connectionCall is a signed-in command whose first argument names a connection.
type connectionCall struct {
	cmd  *cobra.Command
	api  *client.Client
	args []string
}

func onConnection(use, short string, run func(connectionCall) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(strings.Count(use, " "))}
	return asPerson(cmd, func(cmd *cobra.Command, api *client.Client, args []string) error {
		return run(connectionCall{cmd, api, args})
	})
}

func (c connectionCall) path(below ...string) string {
	parts := []string{"/api/connections", url.PathEscape(c.args[0])}
	for _, part := range below {
		parts = append(parts, url.PathEscape(part))
	}
	return strings.Join(parts, "/")
}

func (c connectionCall) get(into any, below ...string) error {
	return c.api.Do(c.cmd.Context(), http.MethodGet, c.path(below...), nil, into)
}

func showConnection(c connectionCall) error {
	var shown struct {
		connectors.Status
		Actions []inbox.ConnectionAction `json:"actions"`
		Problem string                   `json:"problem,omitempty"`
	}
	if err := c.get(&shown); err != nil {
		return err
	}
	if err := c.get(&shown, "actions"); err != nil {
		shown.Problem = err.Error()
	}
	return show(c.cmd, shown, func() {
		out := c.cmd.OutOrStdout()
		fmt.Fprintf(out, "%s (%s): %s\n", shown.Name, shown.Title, shown.State)
		if last := shown.Contact; last != nil {
			fmt.Fprintf(out, "Last tried %s: %s\n", localTime(last.At), plain.Line(cmp.Or(last.Problem, "it worked")))
		}
		if !shown.Ends.IsZero() {
			fmt.Fprintf(out, "Its consent ends %s\n", localTime(shown.Ends))
		}
		fmt.Fprintln(out)
		printTable(out, "ACTION\tDOES\tTREATED\tSERVER SUGGESTS", plain.Line(cmp.Or(shown.Problem, "It has no actions.")), shown.Actions,
			func(a inbox.ConnectionAction) []string {
				return []string{a.Name, a.Does, a.Treatment, string(a.Suggested)}
			})
		fmt.Fprintln(out)
		printTable(out, "WHEN\tEVENT\tBY\tDETAIL", "", shown.History,
			func(e connectors.Event) []string { return []string{localTime(e.At), e.Event, e.Actor, e.Detail} })
	})
}

func checkConnection(c connectionCall) error {
	return change(c.cmd, c.api, http.MethodPost, c.path("check"), nil, c.args[0]+" works.")
}

func connect(c connectionCall) error {
	var status connectors.Status
	if err := c.get(&status); err != nil {
		return err
	}
	values := map[string]string{}
	for _, secret := range status.Secrets {
		if secret.Issued {
			continue
		}
		prompt := secret.Label + " of " + status.Name
		if secret.Saved {
			prompt += " (empty keeps the saved one)"
		} else if secret.Optional {
			prompt += " (empty if the app has none)"
		}
		value, err := readPassword(c.cmd, prompt, usesStdin(c.cmd))
		if err != nil {
			return err
		}
		if value != "" || !secret.Saved && !secret.Optional {
			values[secret.Name] = value
		}
	}
	if len(values) > 0 {
		if err := c.api.Do(c.cmd.Context(), http.MethodPut, c.path("secret"), values, nil); err != nil {
			return err
		}
	}
	if status.Redirect != "" {
		if err := giveConsent(c); err != nil {
			return err
		}
	}
	return checkConnection(c)
}

// giveConsent ends when the person pastes where the service sent them, or when that reaches the inbox.
func giveConsent(c connectionCall) error {
	var before connectors.Status
	var consent struct{ Redirect string }
	if err := cmp.Or(c.get(&before), c.api.Do(c.cmd.Context(), http.MethodPost, c.path("consent"), nil, &consent)); err != nil {
		return err
	}
	if !before.Registers {
		say(c.cmd, "The app's redirect addresses must include %s", before.Redirect)
	}
	say(c.cmd, "Open this page and agree:\n\n  %s\n", plain.Line(consent.Redirect))
	waiting, stop := context.WithTimeout(c.cmd.Context(), connectors.ConsentLife)
	asker := &cobra.Command{}
	asker.SetContext(waiting)
	asker.SetIn(c.cmd.InOrStdin())
	pasted := make(chan string, 1)
	go func() {
		defer close(pasted)
		if address, err := readPassword(asker, "If that does not bring you to the inbox, paste the address where you end up", usesStdin(c.cmd)); err == nil {
			pasted <- address
		}
	}()
	defer func() { stop(); <-pasted }() // the prompt gives the terminal back first
	return awaitConsent(waiting, c, before.History[0], pasted)
}

func awaitConsent(ctx context.Context, c connectionCall, last connectors.Event, pasted <-chan string) error {
	for {
		select {
		case <-ctx.Done():
			return fmt.Errorf("%s was not connected: %w", c.args[0], ctx.Err())
		case address := <-pasted:
			if pasted = nil; address != "" {
				return c.api.Do(ctx, http.MethodPut, c.path("consent"), map[string]string{"address": address}, nil)
			}
		case <-time.After(consentPoll):
			var now connectors.Status
			if err := c.get(&now); err != nil {
				return err
			}
			switch latest := now.History[0]; {
			case !latest.At.After(last.At):
			case latest.Event == connectors.Failed:
				return fmt.Errorf("%s: connect again", plain.Line(latest.Detail))
			case latest.Event == connectors.Connected || latest.Event == connectors.Updated:
				return nil
			}
		}
	}
}

func disconnectCommand() *cobra.Command {
	var force bool
	cmd := onConnection("disconnect NAME", "Revoke belay's access at the service, and delete the secrets", func(c connectionCall) error {
		return change(c.cmd, c.api, http.MethodDelete, c.path("secret"), map[string]bool{"force": force}, "Disconnected "+c.args[0]+".")
	})
	cmd.Flags().BoolVar(&force, "force", false, "delete the secrets even if the service does not revoke them")
	return cmd
}

func markAction(c connectionCall) error {
	var reply struct{ Actions []inbox.ConnectionAction }
	if err := c.get(&reply, "actions"); err != nil {
		return err
	}
	at := slices.IndexFunc(reply.Actions, func(a inbox.ConnectionAction) bool { return c.args[1] == a.Name || c.args[1] == c.args[0]+"_"+a.Name })
	if at < 0 {
		return wrongCall(fmt.Errorf("%s has no action %q: `belay connections show %[1]s` lists them", c.args[0], c.args[1]))
	}
	action, body := reply.Actions[at], map[string]string{"version": reply.Actions[at].Version}
	if c.args[2] != "none" {
		body["mark"] = c.args[2]
	}
	return change(c.cmd, c.api, http.MethodPut, c.path("marks", action.Name), body, fmt.Sprintf("Marked %s as %s.", action.Name, c.args[2]))
}

type draftList struct {
	Drafts []email.Draft `json:"drafts"`
}

func showDrafts(c connectionCall) error {
	var reply draftList
	if err := c.get(&reply, "drafts"); err != nil {
		return err
	}
	return show(c.cmd, reply, func() {
		if len(reply.Drafts) == 0 {
			say(c.cmd, "There are no drafts.")
		}
		for _, draft := range reply.Drafts {
			say(c.cmd, "%s  %s  %s", draft.ID, localTime(draft.Updated), plain.Line(draft.Note))
			for _, field := range draft.Message.Fields() {
				say(c.cmd, "  %s: %s", field.Label, strings.ReplaceAll(plain.Visible(field.Value), "\n", "\n    | "))
			}
		}
	})
}

func sendDraftCommand() *cobra.Command {
	var again bool
	cmd := onConnection("send NAME DRAFT", "Send a draft", func(c connectionCall) error {
		var reply draftList
		if err := c.get(&reply, "drafts"); err != nil {
			return err
		}
		var tries int64
		if at := slices.IndexFunc(reply.Drafts, func(d email.Draft) bool { return d.ID == c.args[1] }); at >= 0 {
			tries = reply.Drafts[at].Tries
		}
		if tries > 0 && !again {
			return wrongCall(errors.New("this message has been sent before, or may have been: add --again to send it all the same"))
		}
		return change(c.cmd, c.api, http.MethodPost, c.path("drafts", c.args[1], "send"), map[string]int64{"tries": tries}, "Sent.")
	})
	cmd.Flags().BoolVar(&again, "again", false, "send it even if it may have been sent before")
	return cmd
}
