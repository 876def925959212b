package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"belay/audit"
	"belay/daemon"
	"belay/internal/home"
	"belay/internal/plain"
)

func auditCommand() *cobra.Command {
	return withSubcommands("audit", "Export the audit log, and check an export", exportCommand(), verifyCommand())
}

func exportCommand() *cobra.Command {
	return withJSON(&cobra.Command{
		Use: "export DIR", Short: "Write the audit log to a folder, with what is needed to check it", Args: cobra.ExactArgs(1),
		RunE: inHome(func(cmd *cobra.Command, dir home.Dir, args []string) error {
			db, err := daemon.OpenDatabase(cmd.Context(), dir)
			if err != nil {
				return err
			}
			defer db.Close()
			if err := audit.Export(cmd.Context(), db, args[0], func(entries int64) { cmd.PrintErrf("%d entries…\n", entries) }); err != nil {
				return err
			}
			return verify(cmd, args[0], "")
		}),
	})
}

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "verify DIR", Short: "Check an export", Args: cobra.ExactArgs(1),
		Long: "Check an export. It needs no daemon and no home. Exits 0 if it is whole, and 1 if not.",
	}
	key := cmd.Flags().String("key", "", "the fingerprint of the key that must have signed it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if info, err := os.Stat(args[0]); err != nil || !info.IsDir() {
			return fmt.Errorf("%s is not a folder: give the one that `belay audit export` wrote", args[0])
		}
		return verify(cmd, args[0], *key)
	}
	return withJSON(cmd)
}

func verify(cmd *cobra.Command, folder, key string) error {
	report, problem := audit.Verify(os.DirFS(folder), key)
	if err := show(cmd, report, func() { describeExport(cmd, folder, report) }); err != nil {
		return err
	}
	if problem != nil {
		return fmt.Errorf("%s does not verify: %w", folder, problem)
	}
	return nil
}

func describeExport(cmd *cobra.Command, folder string, report audit.Report) {
	if report.Valid {
		say(cmd, "%s verifies: %d entries, up to %s.", plain.Line(folder), report.Entries, plain.Line(report.Signed))
		if report.First > 1 {
			say(cmd, "The entries before number %d were removed for their age.", report.First)
		}
		if report.Gaps > 0 {
			say(cmd, "Recorded gaps among the reads: %d. Search for audit.gap.", report.Gaps)
		}
	}
	if report.Fingerprint != "" {
		say(cmd, "Key fingerprint: %s", report.Fingerprint)
	}
}
