package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"belay/e2e/rig"
	"belay/internal/testca"
)

// medianTimes runs the commands in turn, round after round, and gives the median time of each.
func medianTimes(b *testing.B, pause time.Duration, commands ...func() *exec.Cmd) (medians []float64) {
	times := make([][]float64, len(commands))
	for round := 0; b.Loop(); round++ {
		for turn := range commands {
			i := (round + turn) % len(commands) // none always goes first
			time.Sleep(pause)                   // so that none pays for the end of the one before
			start := time.Now()
			if output, err := commands[i]().CombinedOutput(); err != nil {
				b.Fatal(err, string(output))
			}
			times[i] = append(times[i], time.Since(start).Seconds())
		}
	}
	for _, all := range times {
		slices.Sort(all)
		medians = append(medians, all[len(all)/2])
	}
	return medians
}

// BenchmarkSandboxStart times "true" under belay run and under @anthropic-ai/sandbox-runtime, from the command's
// start to its exit. Each may write in one folder and reach one host. belay's daemon is up, as it is in use.
func BenchmarkSandboxStart(b *testing.B) {
	belay := rig.Init(b, "programs: {hosts: [api.models.example]}")
	succeed(b, belay.Command("run", "--", "true").Run())
	settings := filepath.Join(b.TempDir(), "settings.json")
	succeed(b, os.WriteFile(settings, []byte(`{"network": {"allowedDomains": ["api.models.example"], "deniedDomains": []},
		"filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}}`), 0o600))
	cli := rig.NodeModule(b, "@anthropic-ai/sandbox-runtime/dist/cli.js")
	times := medianTimes(b, 300*time.Millisecond, func() *exec.Cmd { return belay.Command("run", "--", "true") }, func() *exec.Cmd {
		peer := exec.Command("node", cli, "--settings", settings, "true")
		peer.Dir = belay.Workspace
		return peer
	})
	b.ReportMetric(1000*times[0], "ms-belay")
	b.ReportMetric(1000*times[1], "ms-peer")
	b.ReportMetric(times[1]/times[0], "x-faster")
}

// BenchmarkSandboxScript gives a Playwright script's time in the sandbox over its time under --no-sandbox, start included.
func BenchmarkSandboxScript(b *testing.B) {
	site := rig.NewSiteOver(b, testca.HTTP)
	timedPages(site)
	belay := rig.Init(b, fmt.Sprintf("sites: [%q]", site.URL))
	succeed(b, belay.Command("run", "--", "true").Run())
	script := nodeScript(b, "e2e/testdata/scripts/timed.mjs")
	for _, rounds := range []string{"2", "20"} {
		b.Run("rounds="+rounds, func(b *testing.B) {
			under := func(flag string) func() *exec.Cmd {
				return func() *exec.Cmd { return belay.Command("run", flag, "--", "node", script, site.URL, rounds) }
			}
			times := medianTimes(b, 2*time.Second, under("--no-sandbox=false"), under("--no-sandbox"))
			b.ReportMetric(times[0], "s-confined")
			b.ReportMetric(times[0]/times[1], "x-unconfined")
		})
	}
}
