package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"belay/connectors/email/emailtest"
	"belay/e2e/rig"
	"belay/jobs"
	"belay/jobs/prompt/prompttest"
)

const jobPayPage = `<h1>Bill</h1><form method=post action=/store/pay><input type=hidden name=sum value=4017><button>Pay</button></form>`

// payJob is a configuration with a job that opens a page and clicks Pay.
func payJob(site *rig.Site, more string) string {
	site.Page("/", jobPayPage)
	return fmt.Sprintf(`sites: [%[1]s]
jobs:
  pay: {%[2]s steps: [browser_navigate: {url: "%[1]s"}, browser_click: {target: {role: button, name: Pay}}]}
`, site.URL, more)
}

// runJob runs a job to its end, and fails the test unless the command exits with status.
func runJob(t testing.TB, b *rig.Belay, name string, status int) (run jobs.Run) {
	t.Helper()
	result := b.Run("", "jobs", "run", name, "--json")
	if err := json.Unmarshal([]byte(result.Stdout), &run); err != nil || result.Status != status {
		t.Fatalf("jobs run %s: %+v", name, result)
	}
	return run
}

func queueJob(t testing.TB, b *rig.Belay, name string) string {
	t.Helper()
	var reply struct{ ID string }
	if status := b.API("POST", "/api/jobs/"+name+"/run", nil, &reply); status != http.StatusOK {
		t.Fatalf("queue %s: %d", name, status)
	}
	return reply.ID
}

func awaitJobRun(t testing.TB, b *rig.Belay, id string, state jobs.State) (run jobs.Run) {
	t.Helper()
	rig.Eventually(t, "the run is "+string(state), func() bool {
		if b.API("GET", "/api/job-runs/"+id, nil, &run); run.State != state && !run.Active() {
			t.Fatalf("want %s: %+v", state, run)
		}
		return run.State == state
	})
	return run
}

// asOwner runs a command that signs in, with further lines of input, and returns its output.
func asOwner(t testing.TB, b *rig.Belay, input string, args ...string) string {
	t.Helper()
	result := b.Run(rig.Password+"\n"+input, append(args, "--password-stdin")...)
	if result.Status != 0 {
		t.Fatalf("%v: %+v", args, result)
	}
	return result.Stdout
}

func apiAccepts(t testing.TB, b *rig.Belay, method, path string, body any) {
	t.Helper()
	if status := b.API(method, path, body, nil); status/100 != 2 {
		t.Fatalf("%s %s: %d", method, path, status)
	}
}

func TestARowWhoseCardExpiredIsOfferedAgain(t *testing.T) {
	t.Parallel()
	const job = `connections: {work: {type: workspace}}
jobs:
  notes: {steps: [{for_each: "['a', 'b']", once_per: row, steps: [work_write_file: {path: "${{ row }}.txt", content: x}]}]}
`
	b := rig.Start(t, job+"approvals: {keep: 1s}")
	runJob(t, b, "notes", 3)
	rig.Eventually(t, "the cards expire", func() bool {
		var reply struct{ Approvals []rig.Card }
		b.API("GET", "/api/approvals?state=expired", nil, &reply)
		return len(reply.Approvals) == 2
	})
	b.Kill(syscall.SIGTERM)
	b.Accept(job)
	b.Serve()
	runJob(t, b, "notes", 3)
	cards := b.Pending()
	if len(cards) != 2 {
		t.Fatalf("%d cards", len(cards))
	}
	b.Decide(cards[0], "once")
	b.Decide(cards[1], "reject")
	if runJob(t, b, "notes", 0); len(b.Pending()) != 0 {
		t.Error("an answered row was offered again")
	}
}

func TestAJobSaysWhatItCouldNotDo(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	site.Handle("/down", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "Back soon", http.StatusServiceUnavailable)
	}))
	b := rig.Start(t, payJob(site, "")+fmt.Sprintf(`  down: {steps: [browser_navigate: {url: "%s/down"}, browser_snapshot]}
  unsure: {unattended: park, steps: [browser_navigate: {url: "%[1]s/sure"}, browser_click: {target: button}]}
  sure: {unattended: park, steps: [browser_navigate: {url: "%[1]s/sure"}, browser_click: {target: button}, browser_handle_dialog: {accept: true}]}`, site.URL))
	site.Page("/sure", `<form method=post action=/store/delete onsubmit="return confirm('Sure?')"><button>Delete</button></form>`)
	if summary := runJob(t, b, "pay", 3).Summary; !strings.Contains(summary, "1 left in the inbox") {
		t.Error(summary)
	}
	if summary := runJob(t, b, "down", 1).Summary; !strings.Contains(summary, "HTTP status 503") {
		t.Error(summary)
	}
	b.Decide(b.Card(), "reject") // the payment that the night left
	defer b.Attend(rig.Always("once"))()
	if summary := runJob(t, b, "unsure", 1).Summary; !strings.Contains(summary, "browser_handle_dialog") || len(site.Changes()) != 0 {
		t.Error(summary)
	}
	if runJob(t, b, "sure", 0); len(site.Changes()) != 1 {
		t.Errorf("%d changes", len(site.Changes()))
	}
}

func TestAParkedJobIsSteeredAndNeverReplayed(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	b := rig.Start(t, payJob(site, `schedule: "@yearly", unattended: park,`))

	id := queueJob(t, b, "pay")
	awaitJobRun(t, b, id, jobs.Parked)
	if queueJob(t, b, "pay") != id {
		t.Error("the job overlaps itself")
	}
	card := b.Card()
	asOwner(t, b, "", "jobs", "stop", "pay")
	if awaitJobRun(t, b, id, jobs.Stopped); b.Decide(card, "once") != http.StatusConflict {
		t.Error("a stopped run's card could be pressed")
	}

	id = queueJob(t, b, "pay")
	b.Decide(b.Card(), "reject")
	awaitJobRun(t, b, id, jobs.Rejected)

	id = queueJob(t, b, "pay")
	b.Card()
	b.Kill(syscall.SIGKILL)
	b.Serve()
	awaitJobRun(t, b, id, jobs.Interrupted)

	id = queueJob(t, b, "pay")
	b.Decide(b.Card(), "once")
	if awaitJobRun(t, b, id, jobs.Done); len(site.Changes()) != 1 {
		t.Errorf("paid %d times", len(site.Changes()))
	}
	asOwner(t, b, "", "jobs", "pause", "pay")
	if list := asOwner(t, b, "", "jobs", "list"); !strings.Contains(list, "paused by owner") {
		t.Error(list)
	}
	if result := b.Run("", "jobs", "run", "pya"); result.Status != 2 || !strings.Contains(result.Stderr, `did you mean "pay"`) {
		t.Errorf("%+v", result)
	}
}

func TestARecordedRunRepeatsWithNoModel(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	site.Page("/", `<a href=/first>Open</a> <a href=/second>Open</a>`)
	site.Page("/second", jobPayPage)
	sites := "sites: [" + site.URL + "]\n"
	b := rig.Start(t, sites)
	agent := b.Agent("--unattended", "deny")
	page := agent.Go(site.URL).Text
	reference := page[strings.LastIndex(page, "[ref=")+len("[ref="):]
	reference, _, _ = strings.Cut(reference, "]")
	agent.Click(reference)
	agent.Expect("^Skipped", "browser_click", rig.Args{"target": agent.Ref("Pay")})
	_ = agent.Close()
	b.Kill(syscall.SIGTERM)

	job := b.Run("", "jobs", "from-run", "last", "--name", "again")
	b.Accept(sites + "unattended: park\n" + job.Stdout)
	b.Serve()
	defer b.Attend(rig.Always("once"))()
	if runJob(t, b, "again", 0); len(site.Changes()) != 1 || strings.Contains(job.Stdout, "snapshot") {
		t.Errorf("%d changes from %+v", len(site.Changes()), job)
	}
}

func TestAPromptJobDrivesAModel(t *testing.T) {
	t.Parallel()
	const key = "sk-a-model-key-93c1"
	site := rig.NewSite(t)
	site.Page("/", jobPayPage)
	model := prompttest.Start(t, prompttest.Calls("browser_navigate", fmt.Sprintf(`{"url":%q}`, site.URL)),
		prompttest.Calls("browser_click", `{"target":"button"}`), prompttest.Says("Not paid. My key is "+key))
	b := rig.Start(t, fmt.Sprintf("sites: [%s]\nmodels: {m: {url: %q, model: small, input_price: 2, output_price: 10}}\njobs: {pay: {prompt: Pay the bill.}}", site.URL, model.URL))
	asOwner(t, b, key+"\n", "jobs", "secret", "models.m")

	run := runJob(t, b, "pay", 3)
	last := model.Requests()[2]
	if last.Authorization != "Bearer "+key || !strings.Contains(last.Messages[3].Content, `button "Pay"`) || !strings.HasPrefix(last.Messages[5].Content, "Skipped") {
		t.Errorf("the model was sent %+v", last.Messages)
	}
	var review jobs.Review
	if b.API("GET", "/api/job-runs/"+run.ID+"/review", nil, &review); review.Headline != "Pay: 1 left undone" || !strings.Contains(fmt.Sprint(review.NotDone), "Pay") {
		t.Errorf("%+v", review)
	}
	var log json.RawMessage
	b.API("GET", "/api/runs/"+run.Recording, nil, &log)
	if run.Usage.Tokens() != 3300 || run.Usage.Cost.String() != "0.009" || strings.Count(string(log), `"cost":"0.003"`) != 3 ||
		strings.Contains(run.Summary+string(log), key) || !strings.Contains(run.Summary, "Not paid.") || len(site.Changes()) != 0 {
		t.Errorf("%+v\n%s", run, log)
	}
}

func TestACommandJobReachesItsRunAndNotTheHome(t *testing.T) {
	t.Parallel()
	const key = "a-key-for-the-agent-51"
	site := rig.NewSite(t)
	site.Page("/", jobPayPage)
	b := rig.Init(t, "", "OTHER=from the daemon")
	node, err := exec.LookPath("node")
	if err == nil {
		node, err = filepath.EvalSymlinks(node)
	}
	if err != nil {
		t.Fatal(err)
	}
	b.Accept(fmt.Sprintf(`sites: [%[1]s]
jobs:
  agent: {command: [%[2]q, %[3]q], env: {SITE: "%[1]s", BESIDE: %[4]q}, secrets: KEY, read: [%[5]q, %[6]q, %[7]q]}
  failing: {command: "echo no luck; exit 7"}
  slow: {command: "sleep 600", timeout: 1s}
`, site.URL, node, filepath.Join(rig.Root(), "e2e/testdata/job-agent.mjs"), b.Home, filepath.Dir(b.Home), filepath.Join(node, "../.."), filepath.Join(rig.Root(), "e2e/testdata")))
	b.Serve()
	if run := runJob(t, b, "agent", 1); !strings.Contains(run.Summary, "belay jobs secret jobs.agent.KEY") {
		t.Errorf("without its secret: %+v", run)
	}
	apiAccepts(t, b, "PUT", "/api/job-secrets/jobs.agent.KEY", rig.Args{"value": key})
	summary := runJob(t, b, "agent", 3).Summary
	for _, want := range []string{"1 done, 1 skipped", "home: hidden", "site: unreachable", "other: undefined", "key: 22"} {
		if !strings.Contains(summary, want) || strings.Contains(summary, key) || len(site.Changes()) != 0 {
			t.Errorf("want %q in %s", want, summary)
		}
	}
	if summary := runJob(t, b, "failing", 1).Summary + runJob(t, b, "slow", 1).Summary; !strings.Contains(summary, "status 7\nno luck") || !strings.Contains(summary, "time limit of 1s") {
		t.Error(summary)
	}
}

func TestNotificationsCarryALinkAndNoValues(t *testing.T) {
	t.Parallel()
	site, hooks, mail := rig.NewSite(t), rig.NewSite(t), emailtest.Start(t)
	var attempts atomic.Int32
	hooks.Handle("/flaky", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if attempts.Add(1) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	hooks.Handle("/hung", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	b := rig.Start(t, payJob(site, "unattended: park,")+fmt.Sprintf(`  broken: {steps: [browser_navigate: {url: "file:///4017"}]}
connections: {mail: %s}
notify:
  flaky: {type: webhook, url: "%[2]s/flaky", on: card}
  hung: {type: ntfy, url: "%[2]s/hung"}
  mail: {type: email, connection: mail, on: failure}
`, mail.Settings(), hooks.URL))
	apiAccepts(t, b, "PUT", "/api/connections/mail/secret", rig.Args{"password": emailtest.Password})
	apiAccepts(t, b, "PUT", "/api/job-secrets/notify.flaky", rig.Args{"value": "a signing secret of some length"})

	queueJob(t, b, "pay")
	card := b.Card()
	runJob(t, b, "broken", 1)
	rig.Eventually(t, "the webhook is retried and the mail sent", func() bool { return attempts.Load() == 2 && len(mail.Sent()) == 1 })
	for _, hit := range hooks.Hits() {
		if hit.URL == "/flaky" && (!strings.Contains(hit.Body, b.URL+"/approvals/"+card.ID) || hit.Header.Get("Webhook-Signature") == "") ||
			strings.Contains(hit.Body, "Pay") || strings.Contains(hit.Body, "sum") {
			t.Errorf("%+v", hit)
		}
	}
	if sent := mail.Sent()[0]; !slices.Equal(sent.To, []string{emailtest.Address}) || !strings.Contains(sent.Data, "/jobs/broken") || strings.Contains(sent.Data, "file:") {
		t.Errorf("%+v", sent)
	}
}
