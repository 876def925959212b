package e2e

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"maps"
	"math"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/e2e/rig"
	"belay/internal/testca"
)

const (
	benchRounds  = 3 // each starts every server anew
	benchRepeats = 3
	benchFields  = 20
	// benchProtocol is the newest that every peer speaks.
	benchProtocol = "2025-06-18"

	firstPageRow = "new agent to first page"
	coldStartRow = "the same with no daemon running"
	clickRow     = "click"
)

func numbered(n int, html string) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(strings.ReplaceAll(html, "#", strconv.Itoa(i)))
	}
	return all.String()
}

// benchSite serves an order desk. Each page shows its query's mark, so that no old outcome passes for a new one.
func benchSite(b *testing.B) *rig.Site {
	site := rig.NewSiteOver(b, testca.HTTP) // which browsers outside belay can open too
	serve := func(path string, body func(size int) string) {
		site.Handle(path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			size, _ := strconv.Atoi(r.FormValue("size"))
			html := `<!doctype html><title>Orders</title><header>` + numbered(10, `<a href=/desk/#>Desk #</a> `) + `</header>` + body(size)
			_, _ = strings.NewReplacer("MARK", r.FormValue("mark")).WriteString(w, html)
		}))
	}
	orders := func(n int) string {
		return `<table><tr><th>Order<th>Customer<th>Total<th>` + numbered(n, `<tr><td><a href=/order/#>Order #</a><td>Customer #<td>#.50 €<td><button>View</button>`) + `</table>`
	}
	serve("/orders", func(int) string {
		return `<h1>Orders MARK</h1><a href="/orders?mark=MARK-older">Older orders</a>
			<input type=search aria-label="Search orders" oninput="note.textContent = 'Results for ' + this.value">
			<button onclick="note.textContent = 'Totals MARK'">Show totals</button>
			<button onclick="fetch('/history?mark=MARK').then(r => r.text()).then(t => note.textContent = t)">Show history</button><p id=note></p>` + orders(25)
	})
	serve("/archive", func(size int) string {
		return `<button onclick="this.after('Totals MARK')">Show totals</button>` + orders(size) + `<p>Archive MARK ends here`
	})
	serve("/filters", func(int) string {
		return `<h1>Filters MARK</h1>` + numbered(benchFields, `<input type=search aria-label="Search column #">`) + orders(500)
	})
	serve("/photos", func(size int) string {
		return `<p id=note></p>` + numbered(size, `<img alt="" src="/photo.png?MARK-#">`) + `<script>onload = () => note.textContent = 'Photos MARK'</script>`
	})
	site.Handle("/history", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(20 * time.Millisecond)
		fmt.Fprint(w, "History ", r.FormValue("mark"))
	}))
	var photo bytes.Buffer
	if err := png.Encode(&photo, image.NewGray(image.Rect(0, 0, 32, 32))); err != nil {
		b.Fatal(err)
	}
	site.Page("/photo.png", photo.String())
	return site
}

// samples holds measurements by row and then by server.
type samples struct {
	rows   []string
	values map[string]map[string][]float64
}

func (s *samples) add(row, server string, value float64) {
	if s.values == nil {
		s.values = map[string]map[string][]float64{}
	}
	if s.values[row] == nil {
		s.rows, s.values[row] = append(s.rows, row), map[string][]float64{}
	}
	s.values[row][server] = append(s.values[row][server], value)
}

func (s *samples) median(row, server string) float64 {
	sorted := slices.Sorted(slices.Values(s.values[row][server]))
	return sorted[len(sorted)/2]
}

// lead is the best peer's figure over belay's.
func (s *samples) lead(row string) float64 {
	best := math.Inf(1)
	for _, peer := range peers {
		best = min(best, s.median(row, peer.name))
	}
	return best / s.median(row, "belay")
}

// print writes to standard output, since a benchmark's log is cut after ten lines.
func (s *samples) print() {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	servers := slices.Sorted(maps.Keys(s.values[s.rows[0]]))
	fmt.Fprintf(table, "\t%s\tbest peer / belay\n", strings.Join(servers, "\t"))
	for _, row := range s.rows {
		fmt.Fprint(table, row)
		for _, server := range servers {
			fmt.Fprintf(table, "\t%.1f", s.median(row, server))
		}
		fmt.Fprintf(table, "\t%.2f\n", s.lead(row))
	}
	_ = table.Flush()
}

// race times one server from each call until its agent has read the outcome.
type race struct {
	*testing.B
	contender
	name, site    string
	millis, chars *samples
}

func (r race) step(row string, started time.Time, tool string, args rig.Args, outcome string) {
	view := r.call(tool, args)
	read := len(view)
	for tries := 0; !strings.Contains(view, outcome); tries++ {
		switch far := strings.HasPrefix(outcome, "Archive"); {
		case tries == 100, r.name == "belay" && !far:
			r.Fatalf("%s, %s: no %q in %.500s", r.name, row, outcome, view)
		case far && r.canFind:
			view = r.call("browser_find", rig.Args{"text": strings.TrimSuffix(outcome, " here")})
		default:
			view = r.call("browser_snapshot", rig.Args{})
		}
		read += len(view)
	}
	r.millis.add(row, r.name, time.Since(started).Seconds()*1000)
	r.chars.add(row, r.name, float64(read))
}

func (r race) open(row string, started time.Time, path, outcome string) {
	r.step(row, started, "browser_navigate", rig.Args{"url": r.site + path}, outcome)
}

func (r race) use(row, tool, control string, args rig.Args, outcome string) {
	args["target"] = referenceIn(r.call("browser_snapshot", rig.Args{}), control)
	r.step(row, time.Now(), tool, args, outcome)
}

func referenceIn(snapshot, control string) string {
	for line := range strings.Lines(snapshot) {
		if strings.Contains(line, strconv.Quote(control)) {
			if found := regexp.MustCompile(`(?:ref|uid)=(\w+)`).FindStringSubmatch(line); found != nil {
				return found[1]
			}
		}
	}
	return ""
}

// timed is step for a call whose outcome is that it succeeds.
func (r race) timed(row, tool string, args rig.Args) {
	started := time.Now()
	if reply := r.reply(tool, args); reply.IsError {
		r.Fatalf("%s, %s: %.500s", r.name, row, reply.Text)
	}
	r.millis.add(row, r.name, time.Since(started).Seconds()*1000)
}

func (r race) fillFields(mark string) {
	r.call("browser_navigate", rig.Args{"url": r.site + "/filters?mark=" + mark})
	snapshot := r.call("browser_snapshot", rig.Args{})
	var fields []rig.Args
	for i := range benchFields {
		name := fmt.Sprint("Search column ", i)
		fields = append(fields, rig.Args{"target": referenceIn(snapshot, name), "name": name, "type": "textbox", "value": mark})
	}
	r.timed("fill twenty fields above 500 rows", "browser_fill_form", rig.Args{"fields": fields})
}

func (r race) work(mark string) {
	r.open("open a page", time.Now(), "/orders?mark="+mark, "Orders "+mark)
	r.use(clickRow, "browser_click", "Show totals", rig.Args{}, "Totals "+mark)
	r.use("click with a 20 ms request", "browser_click", "Show history", rig.Args{}, "History "+mark)
	r.use("type in a search box", "browser_type", "Search orders", rig.Args{"text": mark}, "Results for "+mark)
	r.use("follow a link", "browser_click", "Older orders", rig.Args{}, "Orders "+mark+"-older")
	r.timed("take a screenshot", "browser_take_screenshot", rig.Args{})
	r.open("open 100 images", time.Now(), "/photos?size=100&mark="+mark, "Photos "+mark)
	r.open("reach the end of 2000 rows", time.Now(), "/archive?size=2000&mark="+mark, "Archive "+mark+" ends here")
}

func belayContender(b *testing.B, belay *rig.Belay, stop func()) contender {
	agent := rig.ConnectAt(b, &mcp.CommandTransport{Command: belay.Command("mcp")}, benchProtocol)
	return contender{Agent: agent, canFind: true, stop: func() {
		_ = agent.Close()
		stop()
	}}
}

// BenchmarkPeers gives belay and the unguarded servers the same work in turn. Each peer starts its own
// browser, as in use. belay's daemon is up beforehand, as in use, except in the row that says otherwise.
func BenchmarkPeers(b *testing.B) {
	site := benchSite(b)
	config := "sites: [" + site.URL + "]"
	rig.Binary(b)
	installAgentBrowser(b)
	mark := strconv.Itoa(os.Getpid())
	b.Setenv("BELAY_BENCHMARK", mark)
	var millis, chars, memory samples
	run := func(name string, start func() contender) {
		time.Sleep(time.Second) // for the last server to end, and belay's spare browser to start
		started := time.Now()
		r := race{b, start(), name, site.URL, &millis, &chars}
		defer r.stop()
		r.open(firstPageRow, started, "/orders?mark=first", "Orders first")
		if name != "belay" {
			millis.add(coldStartRow, name, time.Since(started).Seconds()*1000)
		}
		memory.add("MB with one page open", name, memoryBelow("BELAY_BENCHMARK="+mark))
		for i := range benchRepeats {
			r.work(fmt.Sprintf("m%dx", i))
		}
		r.fillFields("last")
	}
	for range benchRounds {
		belay := rig.Start(b, config)
		run("belay", func() contender { return belayContender(b, belay, func() { belay.Kill(syscall.SIGTERM) }) })
		for _, peer := range peers {
			run(peer.name, func() contender { return peer.start(b, site.URL) })
		}

		cold := rig.Init(b, config)
		started := time.Now()
		r := race{b, belayContender(b, cold, func() { cold.Run("", "stop") }), "belay", site.URL, &millis, &samples{}}
		r.open(coldStartRow, started, "/orders?mark=cold", "Orders cold")
		r.stop()
	}

	for _, table := range []struct {
		unit string
		*samples
	}{{"Milliseconds", &millis}, {"Characters read", &chars}, {"Memory", &memory}} {
		fmt.Printf("\n%s, median\n", table.unit)
		table.print()
	}
	rows, worst := slices.DeleteFunc(millis.rows, func(row string) bool { return row == coldStartRow }), math.Inf(1)
	for _, row := range rows {
		worst = min(worst, millis.lead(row))
	}
	fmt.Println("\nMilliseconds, geometric mean of all rows but the cold start")
	for _, server := range slices.Sorted(maps.Keys(millis.values[clickRow])) {
		fmt.Printf("%s: %.1f\n", server, geometricMean(rows, func(row string) float64 { return millis.median(row, server) }))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(geometricMean(rows, millis.lead), "x-mean")
	b.ReportMetric(worst, "x-worst")
	b.ReportMetric(millis.lead(coldStartRow), "x-cold-start")
	b.ReportMetric(chars.lead(clickRow), "x-fewer-characters")
	b.ReportMetric(memory.median(memory.rows[0], "belay")/memory.median(memory.rows[0], peers[0].name), "memory/playwright-mcp")
}
