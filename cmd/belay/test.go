package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"belay/admin"
	"belay/checkup"
	"belay/internal/config"
	"belay/internal/home"
	"belay/internal/plain"
)

type testFlags struct {
	config, junit, room, run, since, fromRun string
	grants, replay                           bool
}

func testCommand() *cobra.Command {
	var flags testFlags
	cmd := withJSON(&cobra.Command{
		Use: "test [FILE...]", Short: "Test that belay.yaml does what you expect",
		Long: "Run your expectations of belay.yaml in a real browser. The action under test is judged and never sent.\n" +
			"With no file, run belay's own pages, which try every way off the list, and the checks of belay run's sandbox.\n" +
			"With --replay, judge recorded runs again and list each verdict that would differ.\n" +
			"It exits 0 if everything holds and 1 if not.",
		Example: "  belay test\n  belay test rules.yml --config belay.yaml --junit report.xml\n  belay test --replay --config proposed.yaml",
		RunE: inHome(func(cmd *cobra.Command, dir home.Dir, files []string) error {
			subject, err := admin.LoadSubject(dir, flags.config)
			if err != nil {
				return wrongCall(err)
			}
			if flags.fromRun != "" {
				return printTests(cmd, subject, flags.fromRun, files)
			}
			results, err := flags.test(cmd, subject, files)
			if err == nil && flags.junit != "" {
				err = writeJUnit(flags.junit, results)
			}
			if err == nil && checkup.Failures(results) > 0 {
				return exit(1)
			}
			return err
		}),
	})
	cmd.Flags().StringVar(&flags.config, "config", "", "test this `file` in place of the home's belay.yaml")
	cmd.Flags().StringVar(&flags.junit, "junit", "", "also write the results to this `file` as JUnit XML")
	cmd.Flags().BoolVar(&flags.grants, "grants", false, "count what was granted in the inbox too")
	cmd.Flags().StringVar(&flags.room, "room", "", "run belay's own pages in this room")
	cmd.Flags().StringVar(&flags.fromRun, "from-run", "", "print a file of tests, with its pages, made from the recorded run with this `id`, or from the last")
	cmd.Flags().BoolVar(&flags.replay, "replay", false, "judge recorded runs again")
	cmd.Flags().StringVar(&flags.run, "run", "", "with --replay: only the run with this `id`")
	cmd.Flags().StringVar(&flags.since, "since", "7d", "with --replay: how far back to go")
	return cmd
}

func printTests(cmd *cobra.Command, subject admin.Subject, run string, files []string) error {
	if len(files) > 0 {
		return wrongCall(errors.New("--from-run prints a file and tests nothing: save its output, and test that"))
	}
	file, err := subject.TestsFromRun(cmd.Context(), run)
	if err != nil {
		return err
	}
	return show(cmd, map[string]string{"yaml": string(file)}, func() { say(cmd, "%s", plain.Visible(strings.TrimSpace(string(file)))) })
}

func (f testFlags) test(cmd *cobra.Command, subject admin.Subject, files []string) ([]checkup.Result, error) {
	switch {
	case f.replay && (len(files) > 0 || f.room != ""):
		return nil, wrongCall(errors.New("--replay judges recorded runs, and takes no file or room"))
	case f.replay:
		return f.replayRuns(cmd, subject)
	case f.run != "" || cmd.Flags().Changed("since"):
		return nil, wrongCall(errors.New("--run and --since go with --replay"))
	case f.room != "" && len(files) > 0:
		return nil, wrongCall(errors.New("--room is for belay's own pages; in a file, write room: NAME"))
	}
	if _, err := subject.Config.RoomNamed(f.room); err != nil {
		return nil, wrongCall(err)
	}
	var suites []*checkup.Suite
	for _, file := range files {
		suite, err := checkup.LoadSuite(file, subject.Config)
		if err != nil {
			return nil, wrongCall(err)
		}
		suites = append(suites, suite)
	}
	return f.runSuites(cmd, subject, suites)
}

func (f testFlags) runSuites(cmd *cobra.Command, subject admin.Subject, suites []*checkup.Suite) ([]checkup.Result, error) {
	var results []checkup.Result
	report := sayAndKeep(cmd, &results)
	err := subject.OnBench(cmd.Context(), f.grants, func(bench *checkup.Bench) error {
		if len(suites) == 0 {
			if err := bench.Contain(cmd.Context(), f.room, report); err != nil {
				return err
			}
			return checkup.Confine(cmd.Context(), bench.Dialer, report)
		}
		for _, suite := range suites {
			if err := bench.Run(cmd.Context(), suite, report); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	failed := checkup.Failures(results)
	return results, show(cmd, results, func() { say(cmd, "%d passed, %d failed", len(results)-failed, failed) })
}

func (f testFlags) replayRuns(cmd *cobra.Command, subject admin.Subject) ([]checkup.Result, error) {
	since, err := parseSince(f.since)
	if err != nil {
		return nil, err
	}
	replayed, err := subject.Replay(cmd.Context(), since, f.run)
	if err != nil {
		return nil, err
	}
	return replayed.Results(), show(cmd, replayed, func() {
		for _, difference := range replayed.Differences {
			say(cmd, "%s", difference)
		}
		say(cmd, "Runs: %d. Calls: %d. Verdicts that would differ: %d.", replayed.Runs, replayed.Calls, len(replayed.Differences))
	})
}

func parseSince(text string) (time.Duration, error) {
	since, err := config.ParseDuration(text)
	if err != nil {
		return 0, wrongCall(errors.New("write --since as a length of time, such as 12h or 30d"))
	}
	return since, nil
}

// sayAndKeep returns a function that collects findings and, unless JSON is wanted, prints each as it comes.
func sayAndKeep[T any](cmd *cobra.Command, all *[]T) func(T) {
	return func(finding T) {
		*all = append(*all, finding)
		if asJSON, _ := cmd.Flags().GetBool("json"); !asJSON {
			say(cmd, "%v", finding)
		}
	}
}

func writeJUnit(path string, results []checkup.Result) error {
	data, err := checkup.JUnit(results)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o750)); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}
