package e2e

import (
	"fmt"
	"math"
	"os"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"belay/e2e/rig"
	"belay/e2e/walks"
)

// walkPause stands for the agent's thinking between steps, which is not timed.
const walkPause = 200 * time.Millisecond

// walkCost is what a walk's reading steps took.
type walkCost struct{ steps, millis, calls, chars float64 }

// BenchmarkWalks takes each walk under belay and under the peers that accept selectors, and compares their reading steps.
// A step's time runs from its first call until a wait for its text has returned. Its calls and characters are those
// by which an agent acts and then sees the page: belay's reply holds the page, and a peer needs a snapshot, which is not timed.
func BenchmarkWalks(b *testing.B) {
	installAgentBrowser(b)
	servers := []peer{
		{"belay", attendedBelay},
		// At its fastest: with no settling, and with no list of sites, which turns its cache off.
		{"playwright-mcp", func(b *testing.B, _ string) contender { return playwrightMCPWith(b, "--timeout-settle", "0") }},
		{"agent-browser", agentBrowser},
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nfor a reading step\t\tms\tcalls\tcharacters")
	costs := map[string][]walkCost{}
	var leads []float64
	for _, walk := range walks.All {
		best := math.Inf(1)
		var own walkCost
		for _, server := range servers {
			cost, err := takeWalk(b, walk, server)
			switch {
			case err != nil && server.name == "belay":
				b.Fatal(err)
			case err != nil:
				fmt.Fprintf(table, "%s\t%s\tdid not finish: %.100q\n", walk.Name, server.name, err)
				continue
			case server.name == "belay":
				own = cost
			default:
				best = min(best, cost.millis)
			}
			costs[server.name] = append(costs[server.name], cost)
			fmt.Fprintf(table, "%s\t%s\t%.0f\t%.1f\t%.0f\n", walk.Name, server.name, cost.millis, cost.calls, cost.chars)
		}
		leads = append(leads, best/own.millis)
	}
	for _, server := range servers {
		mean := func(of func(walkCost) float64) float64 { return geometricMean(costs[server.name], of) }
		fmt.Fprintf(table, "mean of %d\t%s\t%.0f\t%.1f\t%.0f\n", len(costs[server.name]), server.name,
			mean(func(c walkCost) float64 { return c.millis }), mean(func(c walkCost) float64 { return c.calls }), mean(func(c walkCost) float64 { return c.chars }))
	}
	succeed(b, table.Flush())
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(geometricMean(leads, func(lead float64) float64 { return lead }), "x-best-peer")
}

func geometricMean[T any](items []T, of func(T) float64) float64 {
	logs := 0.0
	for _, item := range items {
		logs += math.Log(of(item))
	}
	return math.Exp(logs / float64(len(items)))
}

// takeWalk gives the mean cost of a walk's reading steps.
func takeWalk(b *testing.B, walk walks.Walk, server peer) (walkCost, error) {
	app := walk.Start(b)
	defer app.Stop()
	c := server.start(b, app.URL)
	defer c.stop()
	c.call("browser_navigate", rig.Args{"url": "about:blank"}) // no step pays for the browser's start
	var total walkCost
	for _, step := range walk.Steps {
		time.Sleep(walkPause)
		var calls, chars int
		started := time.Now()
		err := app.Try(step, func(tool string, args rig.Args) rig.Reply {
			reply := c.reply(tool, args)
			if tool != "browser_wait_for" {
				calls++
			}
			if tool != "browser_wait_for" || server.name == "belay" { // its wait gives what has come late
				chars += len(reply.Text)
			}
			return reply
		})
		took := time.Since(started)
		if err != nil {
			return total, err
		}
		if step.Kind != walks.Read {
			continue
		}
		if server.name != "belay" {
			calls, chars = calls+1, chars+len(c.call("browser_snapshot", rig.Args{}))
		}
		total = walkCost{total.steps + 1, total.millis + took.Seconds()*1000, total.calls + float64(calls), total.chars + float64(chars)}
	}
	return walkCost{1, total.millis / total.steps, total.calls / total.steps, total.chars / total.steps}, nil
}

// attendedBelay starts belay with a person who approves every card, lets the agent type on the site, and marks what only reads.
func attendedBelay(b *testing.B, site string) contender {
	belay := rig.Start(b, fmt.Sprintf("sites: [%q]", site))
	leave := belay.AttendEvery(50*time.Millisecond, rig.Preferring("always-type", "only-reads"))
	return belayContender(b, belay, func() {
		leave()
		belay.Kill(syscall.SIGTERM)
	})
}
