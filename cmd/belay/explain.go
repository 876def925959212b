package main

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"belay/admin"
	"belay/daemon"
	"belay/guard/policy"
	"belay/internal/plain"
)

func explainCommand() *cobra.Command {
	var (
		flags daemon.RunFlags
		job   string
	)
	cmd := withJSON(&cobra.Command{
		Use: "explain {TOOL [ARGUMENTS] | ID}", Short: "Say whether an action would run, ask or be refused, and why", Args: cobra.RangeArgs(1, 2),
		Long: "Say whether an action would run, ask or be refused, and why. Nothing is run.\n" +
			"A “row” in the answer is one of the table in docs/approvals.md.\n" +
			"Give a tool with its arguments as JSON, or the id of a card or a receipt.",
		Example: `  belay explain work_write_file '{"path": "a.txt", "content": "hi"}' --room payables`,
		RunE: withStores(func(cmd *cobra.Command, stores *daemon.Stores, args []string) (err error) {
			subject, arguments := args[0], strings.Join(args[1:], "")
			if arguments != "" && !json.Valid([]byte(arguments)) {
				return wrongCall(errors.New(`the arguments must be JSON, such as '{"path": "a.txt"}'`))
			}
			all := make([]admin.Explanation, 1)
			if admin.IsRecorded(subject) {
				all, err = admin.ExplainRecorded(cmd.Context(), stores, subject)
			} else {
				in := policy.Situation{Room: flags.Room, ReadOnly: flags.ReadOnly, Unattended: flags.Unattended, Job: job}
				all[0], err = admin.ExplainCall(cmd.Context(), stores, in, subject, arguments)
			}
			if errors.Is(err, admin.ErrUnexplained) {
				return wrongCall(err)
			} else if err != nil {
				return err
			}
			return show(cmd, map[string]any{"actions": all}, func() { sayExplanations(cmd, all) })
		}),
	})
	addRunFlags(cmd, &flags)
	cmd.Flags().StringVar(&job, "job", "", "judge it as a step of this job")
	cmd.MarkFlagsMutuallyExclusive("job", "room")
	cmd.MarkFlagsMutuallyExclusive("job", "unattended")
	return cmd
}

func sayExplanations(cmd *cobra.Command, all []admin.Explanation) {
	if len(all) == 0 {
		say(cmd, "That call had no action to judge.")
	}
	for _, e := range all {
		say(cmd, "%s", plain.Line(strings.TrimSuffix(e.Tool+": "+e.Title, ": ")))
		say(cmd, "  %s", plain.Line(e.Verdict.String()))
		for _, advice := range e.Verdict.Advice {
			say(cmd, "  %s", plain.Line(advice))
		}
		if e.Then != nil && e.Then.String() != e.Verdict.String() {
			say(cmd, "  At the time: %s", plain.Line(e.Then.String()))
		}
		if e.Usual {
			say(cmd, "  That is its usual call. Rules, the arguments and a page can each change it.")
		}
	}
}
