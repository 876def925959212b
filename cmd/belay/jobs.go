package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"belay/daemon"
	"belay/inbox/client"
	"belay/internal/home"
	"belay/internal/plain"
	"belay/jobs"
)

const exitSkipped = 3

func jobsCommand() *cobra.Command {
	return withSubcommands("jobs", "Run, list and steer scheduled jobs",
		runJobCommand(), nextStartsCommand(), listJobsCommand(), jobHistoryCommand(), fromRunCommand(),
		steerJobCommand("pause", "Pause a job's schedule", "Paused %s."),
		steerJobCommand("resume", "Resume a job's schedule", "Resumed %s."),
		steerJobCommand("stop", "Stop a job's run", "Stopped %s."),
		forgetRowsCommand(), jobSecretCommand(), testNotificationCommand())
}

func runJobCommand() *cobra.Command {
	return withJSON(&cobra.Command{
		Use: "run NAME", Short: "Run a job now and wait", Args: cobra.ExactArgs(1),
		Long: "Run a job now and wait. Exits 0 when it is done, 1 when it failed or a step was rejected,\n" +
			"and 3 when a step was skipped for want of a person.",
		RunE: quietlyInHome(func(cmd *cobra.Command, dir home.Dir, args []string) error {
			cfg, err := daemon.LoadConfig(dir)
			if err != nil {
				return err
			}
			run, err := daemon.RunJob(cmd.Context(), dir, args[0], func(notice string) { cmd.PrintErrln(plain.Visible(notice)) })
			if err != nil {
				return err
			}
			if err := show(cmd, run, func() { describeJobRun(cmd, run, cfg.InboxURL()) }); err != nil {
				return err
			}
			switch run.State {
			case jobs.Done:
				return nil
			case jobs.Skipped:
				return exit(exitSkipped)
			default:
				return exit(1)
			}
		}),
	})
}

func describeJobRun(cmd *cobra.Command, run jobs.Run, inbox string) {
	say(cmd, "%s: %s, after %s.", run.Job, run.State, run.Took())
	if run.Summary != "" {
		say(cmd, "%s", plain.Visible(run.Summary))
	}
	if !run.Usage.IsZero() {
		say(cmd, "The model used %d tokens, at a cost of %s.", run.Usage.Tokens(), run.Usage.Cost)
	}
	if run.Recording != "" {
		say(cmd, "Log: %s/runs/%s", inbox, run.Recording)
	}
	if run.State == jobs.Skipped {
		say(cmd, "Review: %s%s", inbox, run.Link())
	}
}

func nextStartsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "next NAME", Short: "Print a job's next start times", Args: cobra.ExactArgs(1)}
	from := cmd.Flags().String("from", "", "count from this time, such as 2027-03-13T09:00:00-05:00, and not from now")
	count := cmd.Flags().Uint16("count", 5, "how many to print")
	cmd.RunE = inHome(func(cmd *cobra.Command, dir home.Dir, args []string) error {
		cfg, err := daemon.LoadConfig(dir)
		if err != nil {
			return err
		}
		starts, err := jobs.NextStarts(cfg, args[0], *from, int(*count))
		if err != nil {
			return wrongCall(err)
		}
		return show(cmd, map[string]any{"starts": starts}, func() {
			for _, start := range starts {
				say(cmd, "%s", start.Format(time.RFC3339))
			}
			if len(starts) == 0 && *count > 0 {
				cmd.PrintErrln("This job has no schedule: it runs only on demand.")
			}
		})
	})
	return withJSON(cmd)
}

func listJobsCommand() *cobra.Command {
	return listCommand("List the jobs", "/api/jobs", "jobs", "JOB\tKIND\tSCHEDULE\tNEXT START\tLATEST RUN", "belay.yaml has no jobs.",
		func(job jobs.Job) []string {
			var next, latest string
			if job.PausedBy != "" {
				next = "paused by " + job.PausedBy
			} else if !job.NextStart.IsZero() {
				next = localTime(job.NextStart)
			}
			if job.Latest != nil {
				latest = fmt.Sprintf("%s, %s", job.Latest.State, localTime(job.Latest.Queued))
			}
			return []string{job.Name, job.Kind, strings.TrimSpace(job.Schedule + " " + job.Timezone), next, latest}
		})
}

func jobHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "history NAME", Short: "List a job's latest runs", Args: cobra.ExactArgs(1)}
	return withJSON(asPerson(cmd, func(cmd *cobra.Command, api *client.Client, args []string) error {
		var reply struct {
			Runs []jobs.Run `json:"runs"`
		}
		if err := api.Do(cmd.Context(), http.MethodGet, "/api/jobs/"+url.PathEscape(args[0]), nil, &reply); err != nil {
			return err
		}
		return show(cmd, reply, func() {
			printTable(cmd.OutOrStdout(), "WHEN\tOUTCOME\tTOOK\tRUN\tSUMMARY", "It has not run yet.", reply.Runs, func(run jobs.Run) []string {
				return []string{localTime(run.Queued), string(run.State), run.Took().String(), run.Recording, strings.Join(strings.Fields(run.Summary), " ")}
			})
		})
	}))
}

func steerJobCommand(verb, short, done string) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " NAME", Short: short, Args: cobra.ExactArgs(1)}
	return asPerson(cmd, func(cmd *cobra.Command, api *client.Client, args []string) error {
		return change(cmd, api, http.MethodPost, "/api/jobs/"+url.PathEscape(args[0])+"/"+verb, nil, fmt.Sprintf(done, args[0]))
	})
}

func forgetRowsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "forget NAME", Short: "Make a job's rows new again, or one of them", Args: cobra.ExactArgs(1)}
	row := cmd.Flags().String("row", "", "only the row whose once_per is this `KEY`")
	return asPerson(cmd, func(cmd *cobra.Command, api *client.Client, args []string) error {
		done := args[0] + " will take every row as new, but for any whose outcome is unknown."
		if *row != "" {
			done = fmt.Sprintf("%s will take %s as new.", args[0], *row)
		} else if cmd.Flags().Changed("row") {
			return wrongCall(errors.New("--row is empty: give a row's key, or leave it out to forget every row"))
		}
		return change(cmd, api, http.MethodPost, "/api/jobs/"+url.PathEscape(args[0])+"/forget", map[string]string{"row": *row}, done)
	})
}

func fromRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "from-run RUN", Short: "Print a steps job that repeats a recorded run", Args: cobra.ExactArgs(1),
		Long: "Print a steps job that repeats a recorded run with no model, to paste into belay.yaml.\n" +
			`RUN is the id at the end of the run's address in the inbox, or "last".`,
	}
	name := cmd.Flags().String("name", "repeat", "the new job's name")
	cmd.RunE = withStores(func(cmd *cobra.Command, stores *daemon.Stores, args []string) error {
		job, err := jobs.FromRun(cmd.Context(), stores.Recorder, args[0], *name)
		if err != nil {
			return err
		}
		return show(cmd, map[string]string{"yaml": string(job)}, func() { say(cmd, "%s", plain.Visible(strings.TrimSpace(string(job)))) })
	})
	return withJSON(cmd)
}

func jobSecretCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "secret [NAME]", Short: "Save a model's key, a notification's secret, a command's variable or the proxy's password", Args: cobra.MaximumNArgs(1),
		Long: "Save a secret in the vault, from a prompt or the second line of standard input.\n" +
			"NAME is models.MODEL, notify.RECEIVER, jobs.JOB.VARIABLE or proxy.password. Without it, list those that belay.yaml calls for.",
	}
	remove := cmd.Flags().Bool("delete", false, "remove the secret")
	return withJSON(asPerson(cmd, func(cmd *cobra.Command, api *client.Client, args []string) error {
		switch {
		case len(args) == 0 && *remove:
			return wrongCall(errors.New("name the secret to delete"))
		case len(args) == 0:
			return listJobSecrets(cmd, api)
		case *remove:
			return change(cmd, api, http.MethodDelete, "/api/job-secrets/"+url.PathEscape(args[0]), nil, "Deleted "+args[0]+".")
		}
		value, err := readPassword(cmd, "Value of "+args[0], usesStdin(cmd))
		if err != nil {
			return err
		}
		return change(cmd, api, http.MethodPut, "/api/job-secrets/"+url.PathEscape(args[0]), map[string]string{"value": value}, "Saved "+args[0]+".")
	}))
}

func listJobSecrets(cmd *cobra.Command, api *client.Client) error {
	var reply map[string][]jobs.Secret
	if err := api.Do(cmd.Context(), http.MethodGet, "/api/job-secrets", nil, &reply); err != nil {
		return err
	}
	return show(cmd, reply, func() {
		printTable(cmd.OutOrStdout(), "NAME\tSAVED\tWHAT", "belay.yaml calls for none.", reply["secrets"], func(secret jobs.Secret) []string {
			return []string{secret.Name, map[bool]string{true: "yes", false: "no"}[secret.Saved], secret.What}
		})
	})
}

func testNotificationCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "notify RECEIVER", Short: "Send a test notification", Args: cobra.ExactArgs(1)}
	return asPerson(cmd, func(cmd *cobra.Command, api *client.Client, args []string) error {
		return change(cmd, api, http.MethodPost, "/api/notifications/"+url.PathEscape(args[0])+"/test", nil, "Delivered.")
	})
}
