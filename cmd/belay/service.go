package main

import (
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"belay/daemon"
	"belay/internal/home"
	"belay/internal/service"
)

func serviceCommand() *cobra.Command {
	install := &cobra.Command{Use: "install", Short: "Write a systemd or launchd service for this home", Args: cobra.NoArgs}
	user := install.Flags().String("user", "", "make a system service that runs as this user, and not one of your own")
	printOnly := install.Flags().Bool("print", false, "print the file and write nothing")
	install.RunE = inHome(func(cmd *cobra.Command, dir home.Dir, _ []string) error {
		program, err := os.Executable()
		if err != nil {
			return err
		}
		if _, err := os.Stat(dir.Config()); err != nil {
			return fmt.Errorf("%s %w", dir, daemon.ErrNotSetUp)
		}
		file, err := service.Define(service.Spec{OS: runtime.GOOS, Program: program, Home: string(dir), User: *user, Env: service.Inherited(*user == "")})
		if err != nil {
			return wrongCall(err)
		}
		if *printOnly {
			return show(cmd, file, func() { say(cmd, "%s", file.Content) })
		}
		if *user != "" {
			if err := service.CheckProgram(program); err != nil {
				return wrongCall(err)
			}
		}
		if err := file.Write(); err != nil {
			return err
		}
		return show(cmd, file, func() {
			say(cmd, "Wrote %s. To start it now and from now on:\n\n  belay stop", file.Path)
			for _, line := range file.Start {
				say(cmd, "  %s", line)
			}
		})
	})
	return withSubcommands("service", "Have the system keep the daemon running", withJSON(install))
}
