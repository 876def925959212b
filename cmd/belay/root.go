package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"belay/daemon"
	"belay/internal/home"
	"belay/internal/plain"
	"belay/internal/version"
)

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "belay",
		Short: "A safety sandbox for AI agents that use a browser and outside accounts",
		Long: "belay lets an agent read the sites that you list, and asks you before it submits, sends, pays or deletes.\n" +
			"Start with: belay init, then belay setup.",
		Version: version.String(), SilenceErrors: true, SilenceUsage: true,
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Setting up", demoCommand(), initCommand(), setupCommand(), serveCommand(), stopCommand(), serviceCommand(), checkCommand(), schemaCommand())
	group("Running agents", mcpCommand(), runCommand())
	group("Deciding", approvalsCommand(), explainCommand(), grantsCommand(), rulesCommand(), usersCommand(), tokensCommand())
	group("Accounts", credentialsCommand(), vaultCommand(), connectionsCommand())
	group("Checking", testCommand(), sitesCommand(), doctorCommand())
	group("Jobs and records", jobsCommand(), auditCommand(), backupCommand(), restoreCommand(), databaseCommand())
	root.AddCommand(versionCommand())
	root.SetFlagErrorFunc(explainFlagError)
	root.SetHelpCommand(helpCommand())
	root.InitDefaultCompletionCmd()
	checkCalls(root)
	complete(root, completions())
	return root
}

// inHome makes a command's work out of a function that needs the home.
func inHome(run func(cmd *cobra.Command, dir home.Dir, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		dir, err := home.Locate()
		if err != nil {
			return wrongCall(err)
		}
		return run(cmd, dir, args)
	}
}

// withStores makes a command's work out of a function that needs the home's database.
func withStores(run func(cmd *cobra.Command, stores *daemon.Stores, args []string) error) func(*cobra.Command, []string) error {
	return inHome(func(cmd *cobra.Command, dir home.Dir, args []string) error {
		stores, err := daemon.Open(cmd.Context(), dir)
		if err != nil {
			return err
		}
		return errors.Join(run(cmd, stores, args), stores.Close())
	})
}

// withJSON gives a command that prints data its --json flag.
func withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

// show prints data as JSON under --json, and otherwise calls inWords.
func show(cmd *cobra.Command, data any, inWords func()) error {
	if asJSON, _ := cmd.Flags().GetBool("json"); !asJSON {
		inWords()
		return nil
	}
	text, err := json.MarshalIndent(data, "", "  ")
	if err != nil {
		return err
	}
	_, err = cmd.OutOrStdout().Write(append(plain.JSON(text), '\n'))
	return err
}

// say prints a line on standard output, where Cobra's own Printf does not.
func say(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintf(cmd.OutOrStdout(), format+"\n", args...)
}

// sayDone reports that a command made its change.
func sayDone(cmd *cobra.Command, done string) error {
	return show(cmd, map[string]string{"done": done}, func() { say(cmd, "%s", plain.Line(done)) })
}

func versionCommand() *cobra.Command {
	return withJSON(&cobra.Command{
		Use: "version", Short: "Print belay's version", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			data := map[string]string{"version": version.String(), "go": runtime.Version(), "platform": platform}
			return show(cmd, data, func() { say(cmd, "belay %s, %s, %s", version.String(), runtime.Version(), platform) })
		},
	})
}
