package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"belay/credentials"
	"belay/inbox/client"
	"belay/internal/plain"
)

func credentialsCommand() *cobra.Command {
	return withSubcommands("credentials", "Save the sign-ins that agents may use",
		listCommand("List sign-ins and where each may go", "/api/credentials", "credentials",
			"NAME\tUSER\tMAY GO TO (LAST USED)\tNOTES", "No sign-in is saved. Add one with: belay credentials add", signInRow),
		saveSignInCommand(true), saveSignInCommand(false),
		signInChange("delete NAME", "Delete a sign-in", http.MethodDelete, "", "Deleted."),
		signInChange("allow NAME ADDRESS", "Let a sign-in go to one more site", http.MethodPost, "/destinations", "Added."),
		signInChange("take-back NAME ADDRESS", "Take a destination back", http.MethodDelete, "/destinations", "Taken back."),
		signInChange("retry NAME", "Let belay try a refused password again", http.MethodPost, "/retry", "belay will try it again."),
		importSignInsCommand(), cookiesCommand())
}

func signInRow(saved credentials.SignIn) []string {
	var places, notes []string
	for _, destination := range saved.Destinations {
		places = append(places, fmt.Sprintf("%s (%s)", destination.Origin, localTime(destination.LastUsed)))
	}
	if saved.HasTOTP {
		notes = append(notes, "one-time codes")
	}
	if saved.CodeMail != nil {
		notes = append(notes, "codes from "+saved.CodeMail.From+" at "+saved.CodeMail.Connection)
	}
	if saved.Weak {
		notes = append(notes, "weak password")
	}
	if saved.Refused != nil {
		notes = append(notes, saved.Refused.What()+" refused by "+saved.Refused.Origin)
	}
	return []string{saved.Name, saved.Username, strings.Join(places, ", "), strings.Join(notes, ", ")}
}

func signInPath(name string) string { return "/api/credentials/" + url.PathEscape(name) }

func signInChange(use, short, method, suffix, done string) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(strings.Count(use, " "))}
	return asPerson(cmd, func(cmd *cobra.Command, api *client.Client, args []string) error {
		body := map[string]string{}
		if len(args) > 1 {
			body["origin"] = args[1]
		}
		return change(cmd, api, method, signInPath(args[0])+suffix, body, done)
	})
}

// saveSignInCommand is "add" or "change". No flag takes a secret, because other users can see arguments.
func saveSignInCommand(adds bool) *cobra.Command {
	cmd := &cobra.Command{Use: "change NAME", Short: "Change a sign-in", Args: cobra.ExactArgs(1)}
	cmd.Long = "Secrets are asked for. With --password-stdin they are lines of standard input: your own password,\n" +
		"then the site's if one is wanted, then the key for one-time codes if --totp is given."
	flags := cmd.Flags()
	username := flags.String("username", "", "the user name at the site")
	destinations := flags.StringArray("destination", nil, "a site that it may go to, such as https://bank.example (repeat for more)")
	codes := flags.Bool("totp", false, "ask for a key or otpauth: link for one-time codes; an empty answer removes it")
	codeFrom := flags.String("code-from", "", "take one-time codes from mail by this sender, or by @DOMAIN; empty stops that")
	codeMailbox := flags.String("code-mailbox", "", "the mail connection at which they arrive")
	password := &adds
	if adds {
		cmd.Use, cmd.Short = "add NAME", "Save a sign-in"
		cmd.Example = "  belay credentials add bank --username kim --destination https://bank.example"
		_ = cmd.MarkFlagRequired("destination") // declared above
	} else {
		password = flags.Bool("new-password", false, "ask for a new password")
		cmd.MarkFlagsOneRequired("username", "destination", "totp", "new-password", "code-from")
	}
	return asPerson(cmd, func(cmd *cobra.Command, api *client.Client, args []string) (err error) {
		if !adds {
			if err := mustBeSaved(cmd, api, args[0]); err != nil {
				return err
			}
		}
		body := map[string]any{"new": adds, "destinations": *destinations}
		if flags.Changed("username") {
			body["username"] = *username
		}
		if flags.Changed("code-from") || flags.Changed("code-mailbox") {
			if *codeFrom == "" && *codeMailbox != "" {
				return wrongCall(errors.New("--code-mailbox needs --code-from, the sender of the codes"))
			}
			body["code_mail"] = credentials.CodeMail{Connection: *codeMailbox, From: *codeFrom}
		}
		if *password {
			body["password"], err = readPassword(cmd, "The site's password", usesStdin(cmd))
		}
		if err == nil && *codes {
			body["totp"], err = readPassword(cmd, "Key or link for one-time codes", usesStdin(cmd))
		}
		if err != nil {
			return err
		}
		var reply struct{ Warning string }
		if err := api.Do(cmd.Context(), http.MethodPut, signInPath(args[0]), body, &reply); err != nil {
			return err
		}
		if reply.Warning != "" {
			cmd.PrintErrln(reply.Warning)
		}
		return sayDone(cmd, "Saved "+args[0]+".")
	})
}

// mustBeSaved keeps a misspelt name from making a second sign-in.
func mustBeSaved(cmd *cobra.Command, api *client.Client, name string) error {
	var reply struct{ Credentials []credentials.SignIn }
	if err := api.Do(cmd.Context(), http.MethodGet, "/api/credentials", nil, &reply); err != nil {
		return err
	}
	if !slices.ContainsFunc(reply.Credentials, func(saved credentials.SignIn) bool { return saved.Name == name }) {
		return wrongCall(fmt.Errorf("no sign-in is saved as %q: belay credentials list shows those that are", name))
	}
	return nil
}

func importSignInsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "import FILE", Short: "Import a CSV export of Chrome, Bitwarden or 1Password", Args: cobra.ExactArgs(1)}
	return withJSON(asPerson(cmd, func(cmd *cobra.Command, api *client.Client, args []string) error {
		file, err := os.Open(args[0])
		if err != nil {
			return wrongCall(err)
		}
		export, err := io.ReadAll(io.LimitReader(file, credentials.MaxExport+1))
		if err := errors.Join(err, file.Close()); err != nil {
			return wrongCall(err)
		}
		var report credentials.Report
		if err := api.Do(cmd.Context(), http.MethodPost, "/api/vault/import", map[string][]byte{"file": export}, &report); err != nil {
			return err
		}
		return show(cmd, report, func() {
			for _, line := range report.Lines() {
				say(cmd, "%s", plain.Line(line))
			}
			cmd.PrintErrln("The file still holds the passwords in the clear. Delete it.")
		})
	}))
}

func cookiesCommand() *cobra.Command {
	forget := &cobra.Command{Use: "clear [ROOM]", Short: "Clear what a room keeps, or what runs without a room do", Args: cobra.MaximumNArgs(1)}
	return withSubcommands("cookies", "See and clear the cookies and storage that rooms keep",
		listCommand("List the rooms that have cookies kept", "/api/cookies", "rooms", "ROOM\tSAVED", "No room has cookies kept.",
			func(kept credentials.KeptRoom) []string { return []string{kept.Room, localTime(kept.Saved)} }),
		asPerson(forget, func(cmd *cobra.Command, api *client.Client, args []string) error {
			return change(cmd, api, http.MethodDelete, "/api/cookies", map[string]string{"room": strings.Join(args, "")}, "Cleared.")
		}))
}
