package main

import (
	"cmp"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"belay/admin"
	"belay/daemon"
	"belay/inbox/people"
	"belay/internal/home"
)

// asOperator gives a command the flags with which an owner confirms it. It needs no daemon.
func asOperator(cmd *cobra.Command) func() admin.Operator {
	user := cmd.Flags().String("user", cmp.Or(os.Getenv("BELAY_USER"), people.FirstOwner), "the owner who confirms it (or set BELAY_USER)")
	fromStdin := cmd.Flags().Bool("password-stdin", false, "read passwords from standard input, one a line")
	return func() admin.Operator {
		return admin.Operator{
			Name:     *user,
			Password: func(prompt string) (string, error) { return readPassword(cmd, prompt, *fromStdin) },
			Tell:     func(progress string) { cmd.PrintErrln(progress) },
		}
	}
}

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "backup FILE", Short: "Save the database, belay.yaml and the vault's key to one file", Args: cobra.ExactArgs(1),
		Long: "Save the database, belay.yaml and the vault's key to a new zip file. The daemon can be running.\n" +
			"The key is encrypted with your password, which a restore on another machine asks for.",
	}
	operator := asOperator(cmd)
	withoutKey := cmd.Flags().Bool("without-key", false, "leave the key out and ask for no password; only the key in use now will open the backup")
	cmd.RunE = withStores(func(cmd *cobra.Command, stores *daemon.Stores, args []string) error {
		if err := admin.Backup(cmd.Context(), stores, operator(), args[0], !*withoutKey); err != nil {
			return err
		}
		return sayDone(cmd, "Wrote "+args[0]+". It holds the recordings of runs, so keep it private.")
	})
	return withJSON(cmd)
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restore FILE", Short: "Bring a backup back", Args: cobra.ExactArgs(1),
		Long: "Bring a backup back, into an empty home or over this one, whose contents are saved first.\n" +
			"A running daemon ends its runs and starts again by itself.",
	}
	operator := asOperator(cmd)
	cmd.RunE = quietlyInHome(func(cmd *cobra.Command, dir home.Dir, args []string) error {
		if _, err := os.Stat(args[0]); err != nil {
			return wrongCall(err)
		}
		restored, err := admin.Restore(cmd.Context(), dir, operator(), args[0])
		if err != nil {
			return err
		}
		return show(cmd, restored, func() {
			say(cmd, "Restored the backup of %s. Its waiting cards are withdrawn.", localTime(restored.Made))
			say(cmd, "Passwords, tokens and standing approvals are as they were then: revoke again what you have revoked since.")
			if restored.Before != "" {
				say(cmd, "What the home held before is in %s.", restored.Before)
			}
			if restored.OtherConfig != "" {
				say(cmd, "belay.yaml is unchanged. The backup's differs, and is in %s.", restored.OtherConfig)
			}
		})
	})
	return withJSON(cmd)
}

func databaseCommand() *cobra.Command {
	move := &cobra.Command{
		Use: "move POSTGRES-URL", Short: "Move this home from SQLite to an empty Postgres database", Args: cobra.ExactArgs(1),
		Long: "Move this home from SQLite to an empty Postgres database. A running daemon ends its runs and follows.\n" +
			"The database's password belongs in ~/.pgpass or PGPASSWORD, for the daemon too.",
	}
	operator := asOperator(move)
	move.RunE = withStores(func(cmd *cobra.Command, stores *daemon.Stores, args []string) error {
		err := admin.MoveToPostgres(cmd.Context(), stores, operator(), args[0])
		if errors.Is(err, admin.ErrNotPostgres) {
			return wrongCall(err)
		} else if err == nil {
			say(cmd, "This home now uses Postgres. To add daemons, give each the vault's key, and belay.yaml with this line:\n\n  database: %q", args[0])
		}
		return err
	})
	return withSubcommands("database", "Move the database to Postgres", move)
}
