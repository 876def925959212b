package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"belay/daemon"
	"belay/guard/settings"
	"belay/internal/home"
	"belay/internal/plain"
	"belay/internal/sandbox"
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
	group("Setting up", demoCommand(), initCommand(), applyCommand(), setupCommand(), serveCommand(), stopCommand(), serviceCommand(), checkCommand(), schemaCommand())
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

type work = func(*cobra.Command, []string) error

// inHome makes a command's work out of a function that needs the home. It first says if a change to belay.yaml waits.
func inHome(run func(cmd *cobra.Command, dir home.Dir, args []string) error) work {
	return quietlyInHome(func(cmd *cobra.Command, dir home.Dir, args []string) error {
		brief, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
		defer cancel()
		standing, _ := daemon.LoadSettings(brief, dir) // a command that needs them reports the error
		sayIfWaiting(cmd, standing)
		return run(cmd, dir, args)
	})
}

// quietlyInHome is inHome for a command that finds out for itself how belay.yaml stands, or does not read it.
func quietlyInHome(run func(cmd *cobra.Command, dir home.Dir, args []string) error) work {
	return func(cmd *cobra.Command, args []string) error {
		dir, err := home.Locate()
		if err != nil {
			return wrongCall(err)
		}
		if _, err := os.Stat(dir.Config()); err != nil && sandbox.Surrounding() != "" && cmd.Name() != "init" {
			return wrongCall(errors.New("this is inside the sandbox of belay run, which hides belay's home. Here belay mcp works, and a script needs no belay run; run other commands outside"))
		}
		return run(cmd, dir, args)
	}
}

// withStores makes a command's work out of a function that needs the home's database.
func withStores(run func(cmd *cobra.Command, stores *daemon.Stores, args []string) error) work {
	return quietlyInHome(func(cmd *cobra.Command, dir home.Dir, args []string) error {
		stores, err := daemon.Open(cmd.Context(), dir)
		if err != nil {
			return err
		}
		if cmd.Name() != "apply" {
			sayIfWaiting(cmd, stores.Settings)
		}
		return errors.Join(run(cmd, stores, args), stores.Close())
	})
}

func sayIfWaiting(cmd *cobra.Command, standing settings.Standing) {
	if len(standing.Waiting) > 0 {
		notify(cmd, settings.WaitingNotice)
	}
}

// notify tells the user something beside a command's output.
func notify(cmd *cobra.Command, text string) { cmd.PrintErrln("belay:", plain.Visible(text)) }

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
