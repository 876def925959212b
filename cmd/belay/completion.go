package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"belay/internal/config"
	"belay/internal/home"
)

// words lists what a shell can complete. It never asks for a password or starts the daemon.
type words func() []string

func fixed(list string) words { return func() []string { return strings.Fields(list) } }

func namesIn[T any](part func(*config.Config) map[string]T) words {
	return func() []string {
		dir, err := home.Locate()
		if err != nil {
			return nil
		}
		cfg, err := config.Load(dir.Config())
		if err != nil {
			return nil
		}
		return slices.Sorted(maps.Keys(part(cfg)))
	}
}

// completions is keyed by a flag, or by an argument as a command's usage line writes it,
// which may follow the name of the command's parent.
func completions() map[string]words {
	rooms := namesIn(func(c *config.Config) map[string]config.Room { return c.Rooms })
	jobs := namesIn(func(c *config.Config) map[string]config.Job { return c.Jobs })
	roles := fixed("owner lead member")
	return map[string]words{
		"--room": rooms, "[ROOM]": rooms, "--job": jobs, "jobs NAME": jobs, "--role": roles, "owner|lead|member": roles,
		"connections NAME": namesIn(func(c *config.Config) map[string]config.Connection { return c.Connections }),
		"RECEIVER":         namesIn(func(c *config.Config) map[string]config.Receiver { return c.Notify }),
		"--unattended":     fixed("deny park allow"),
		"--state":          fixed("pending done failed unknown rejected expired withdrawn all"),
		"--then":           fixed("block advise lead owner"),
		"--to":             fixed("keychain file"),
		"CHOICE":           fixed("once reject run always add-site only-reads"),
		"MARK":             fixed("read change send delete money delegate none"),
		"RUN":              fixed("last"),
	}
}

// complete teaches the shell the flags and arguments of every command below parent.
func complete(parent *cobra.Command, known map[string]words) {
	for _, command := range parent.Commands() {
		complete(command, known)
		for key, list := range known {
			if name, isFlag := strings.CutPrefix(key, "--"); isFlag && command.Flags().Lookup(name) != nil {
				_ = command.RegisterFlagCompletionFunc(name, func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
					return list(), cobra.ShellCompDirectiveNoFileComp
				})
			}
		}
		if command.ValidArgs != nil || strings.Contains(command.Use, "FILE") || strings.Contains(command.Use, "DIR") || command.Annotations[passesArguments] != "" {
			continue
		}
		command.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) (list []string, _ cobra.ShellCompDirective) {
			if usage := strings.Fields(command.Use)[1:]; len(args) < len(usage) {
				for _, key := range []string{usage[len(args)], parent.Name() + " " + usage[len(args)]} {
					if known[key] != nil {
						list = known[key]()
					}
				}
			}
			return list, cobra.ShellCompDirectiveNoFileComp
		}
	}
}
