package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// freeText are the flags that may be empty. Any other empty value is most likely an unset shell
// variable, and must not mean the default: --room "$ROOM" would leave the room.
var freeText = []string{"username", "note", "message"}

// runError is an error from a command's own work. Any other comes from how it was called.
type runError struct{ error }

func (e runError) Unwrap() error { return e.error }

// checkCalls makes every command below parent refuse a wrong call in the same way.
func checkCalls(parent *cobra.Command) {
	for _, command := range parent.Commands() {
		checkCalls(command)
		run, check := command.RunE, command.Args
		if run == nil {
			// Cobra would answer a misspelt subcommand with help and exit 0.
			run, check = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }, cobra.NoArgs
		}
		command.Args = func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(checkArguments(cmd, check, args), checkFlags(cmd)); err != nil {
				return withUsage(cmd, err)
			}
			return nil
		}
		command.RunE = func(cmd *cobra.Command, args []string) error {
			if err := run(cmd, args); err != nil {
				return runError{err}
			}
			return nil
		}
	}
}

func checkArguments(cmd *cobra.Command, check cobra.PositionalArgs, args []string) error {
	own := args
	if cmd.Annotations[passesArguments] != "" {
		own = args[:min(len(args), 1)]
	}
	if slices.Contains(own, "") {
		return errors.New("an argument is empty")
	}
	switch {
	case check == nil || check(cmd, args) == nil:
		return nil
	case cmd.HasSubCommands():
		return fmt.Errorf("unknown command %q", args[0])
	case len(args) > 0 && (check(cmd, args[:len(args)-1]) == nil):
		return fmt.Errorf("unexpected argument %q", args[len(args)-1])
	case missing(cmd, args) != "":
		return fmt.Errorf("%s is missing", missing(cmd, args))
	}
	return errors.New("the number of arguments is wrong")
}

// missing names the next argument that a command's usage line requires, if there is one.
func missing(cmd *cobra.Command, args []string) string {
	required := slices.DeleteFunc(strings.Fields(cmd.Use)[1:], func(word string) bool { return word[0] == '[' || word[0] == '-' })
	if len(args) >= len(required) {
		return ""
	}
	return strings.TrimPrefix(required[len(args)], "{")
}

func explainFlagError(cmd *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok { // in place of the words of Go's parser
		err = fmt.Errorf("--%s cannot be %q", invalid.GetFlag().Name, invalid.GetValue())
	}
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

// passesArguments annotates a command whose arguments after the first are another program's.
const passesArguments = "passes arguments"

func checkFlags(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.String() == "" && !slices.Contains(freeText, flag.Name) {
			err = fmt.Errorf("--%s is empty: give it a value, or leave it out", flag.Name)
		}
	})
	return cmp.Or(err, cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

func withUsage(cmd *cobra.Command, err error) error {
	usage := cmd.UseLine()
	if cmd.HasAvailableSubCommands() {
		var names []string
		for _, below := range cmd.Commands() {
			names = append(names, below.Name())
		}
		usage = cmd.CommandPath() + " " + strings.Join(names, "|")
	}
	return fmt.Errorf("%w; see %s --help\nUsage: %s", err, cmd.CommandPath(), usage)
}

// helpCommand replaces Cobra's, which exits 0 for a command that does not exist.
func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use: "help [COMMAND]", Short: "Show a command's help",
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, err := cmd.Root().Find(args)
			if err != nil || len(rest) > 0 {
				return wrongCall(fmt.Errorf("there is no command %q; see belay --help", strings.Join(args, " ")))
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
	}
}
