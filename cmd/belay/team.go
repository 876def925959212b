package main

import (
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"belay/admin"
	"belay/daemon"
	"belay/inbox/client"
	"belay/inbox/people"
)

func usersCommand() *cobra.Command {
	return withSubcommands("users", "Manage the people who can sign in",
		listCommand("List the team", "/api/users", "users", "NAME\tROLE\tADDED", "", func(user people.User) []string {
			return []string{user.Name, string(user.Role), localTime(user.Created)}
		}),
		addUserCommand(),
		asPerson(&cobra.Command{Use: "role NAME owner|lead|member", Short: "Change a person's role", Args: cobra.ExactArgs(2)},
			func(cmd *cobra.Command, api *client.Client, args []string) error {
				return change(cmd, api, http.MethodPut, userPath(args[0])+"/role", map[string]string{"role": args[1]}, "Changed the role of "+args[0]+".")
			}),
		asPerson(&cobra.Command{
			Use: "password NAME", Short: "Change a password, and sign that person out everywhere", Args: cobra.ExactArgs(1),
			Long: "Change your password or, as an owner, anybody's. With --password-stdin, the new one is the second line.",
		}, func(cmd *cobra.Command, api *client.Client, args []string) error {
			password, err := newPassword(cmd, args[0], usesStdin(cmd))
			if err != nil {
				return err
			}
			if err := api.SetPassword(cmd.Context(), args[0], password); err != nil {
				return err
			}
			return sayDone(cmd, "Changed the password.")
		}),
		asPerson(&cobra.Command{Use: "remove NAME", Short: "Remove a person", Args: cobra.ExactArgs(1)},
			func(cmd *cobra.Command, api *client.Client, args []string) error {
				return change(cmd, api, http.MethodDelete, userPath(args[0]), nil, "Removed "+args[0]+".")
			}),
		recoverCommand(),
	)
}

func userPath(name string) string { return "/api/users/" + url.PathEscape(name) }

func addUserCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add NAME", Short: "Add a person", Args: cobra.ExactArgs(1),
		Long: "Add a person. With --password-stdin, their first password is the second line.",
	}
	role := cmd.Flags().String("role", "member", "owner, lead or member")
	return asPerson(cmd, func(cmd *cobra.Command, api *client.Client, args []string) error {
		password, err := newPassword(cmd, args[0], usesStdin(cmd))
		if err != nil {
			return err
		}
		return change(cmd, api, http.MethodPost, "/api/users", map[string]string{"name": args[0], "role": *role, "password": password}, "Added "+args[0]+".")
	})
}

func recoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "recover", Short: "Replace the forgotten password of the user owner", Args: cobra.NoArgs,
		Long: "Replace the forgotten password of the user owner, with the recovery code that belay init printed.\n" +
			"Run it as the daemon's user. The code works once, and a new one is printed.",
	}
	fromStdin := cmd.Flags().Bool("password-stdin", false, "read the code and the new password from standard input, one a line")
	cmd.RunE = withStores(func(cmd *cobra.Command, stores *daemon.Stores, _ []string) error {
		code, err := readPassword(cmd, "Recovery code", *fromStdin)
		if err != nil {
			return err
		}
		next, err := admin.Recover(cmd.Context(), stores, code, func() (string, error) { return newPassword(cmd, people.FirstOwner, *fromStdin) })
		if err != nil {
			return err
		}
		return show(cmd, map[string]string{"recovery_code": next}, func() {
			say(cmd, "Replaced the password of owner, who is signed out everywhere. The old code no longer works.")
			sayRecoveryCode(cmd, next)
		})
	})
	return withJSON(cmd)
}

func sayRecoveryCode(cmd *cobra.Command, code string) {
	say(cmd, "\nThis recovery code replaces a forgotten password, and is not shown again:\n\n  %s\n", code)
	say(cmd, "Keep it where no agent can read it, such as a password manager, and then clear this terminal.")
}
