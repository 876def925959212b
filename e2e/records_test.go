package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"belay/audit"
	"belay/audit/recording"
	"belay/e2e/rig"
	"belay/internal/store/storetest"
)

const workConnection = "connections: {work: {type: workspace}}\n"

// exportedLog returns the entries of an export that verifies.
func exportedLog(t testing.TB, b *rig.Belay) string {
	t.Helper()
	dir := t.TempDir()
	result := b.Run("", "audit", "export", dir)
	log, err := os.ReadFile(filepath.Join(dir, "audit.jsonl"))
	if err != nil || result.Status != 0 {
		t.Fatalf("%v: %+v", err, result)
	}
	return string(log)
}

func signInNames(b *rig.Belay) string {
	var names []string
	var reply struct{ Credentials []struct{ Name string } }
	b.API("GET", "/api/credentials", nil, &reply)
	for _, signIn := range reply.Credentials {
		names = append(names, signIn.Name)
	}
	return strings.Join(names, "")
}

func addSignIn(t testing.TB, b *rig.Belay, name string) {
	t.Helper()
	apiAccepts(t, b, "PUT", "/api/credentials/"+name, rig.Args{"username": "kim", "password": "secret of " + name, "destinations": []string{"https://bank.example"}})
}

func TestAnExportIsCheckedAwayFromItsHome(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	b := rig.Start(t, payJob(site, "unattended: park,"))
	stop := b.Attend(rig.Always("once"))
	runJob(t, b, "pay", 0)
	card := stop()[0]
	b.Kill(syscall.SIGKILL)
	b.Serve()
	rig.Eventually(t, "the kill is recorded as a gap", func() bool { return strings.Contains(exportedLog(t, b), `"audit.gap"`) })
	b.Kill(syscall.SIGTERM)
	b.Serve()
	b.Kill(syscall.SIGTERM)

	fingerprint := regexp.MustCompile(`[0-9a-f]{64}`).FindString(b.Run("", "audit", "export", "out").Stdout)
	path := filepath.Join(b.Workspace, "out/audit.jsonl")
	log, _ := os.ReadFile(path)
	if text := string(log); !strings.Contains(text, card.ID) || strings.Contains(text, `"4017"`) || strings.Contains(text, card.Digest) || strings.Count(text, "audit.gap") != 1 {
		t.Errorf("the log:\n%s", log)
	}
	b.Env = []string{"BELAY_HOME=" + filepath.Join(b.Workspace, "nowhere")}
	verify := func(key string, status int, want string) {
		t.Helper()
		if result := b.Run("", "audit", "verify", "out", "--key", key); result.Status != status || !strings.Contains(result.Stdout+result.Stderr, want) {
			t.Errorf("want %q: %+v", want, result)
		}
	}
	verify(fingerprint, 0, "verifies")
	verify(strings.Repeat("0", 64), 1, "not by the one expected")
	line := strings.Count(string(log[:strings.Index(string(log), card.ID)]), "\n") + 1
	_ = os.WriteFile(path, []byte(strings.ReplaceAll(string(log), card.ID, "x")), 0o600)
	verify(fingerprint, 1, fmt.Sprintf("first bad entry is %d,", line))
}

func TestARestoreUnderARunningDaemonRepeatsNothing(t *testing.T) {
	t.Parallel()
	b := rig.Start(t, workConnection+"jobs: {write: {steps: [work_write_file: {path: a.txt, content: once}]}}")
	addSignIn(t, b, "a")
	runJob(t, b, "write", 3)
	card, saved := b.Card(), filepath.Join(t.TempDir(), "saved.zip")
	asOwner(t, b, "", "backup", saved)
	b.Decide(card, "once")
	rig.Eventually(t, "the file is written", func() bool { return os.Remove(filepath.Join(b.Workspace, "a.txt")) == nil })
	addSignIn(t, b, "b")

	if result := b.Run("wrong\n", "restore", saved, "--password-stdin"); result.Status != 1 || signInNames(b) != "ab" {
		t.Fatalf("with a wrong password: %+v", result)
	}
	asOwner(t, b, "", "restore", saved)
	rig.Eventually(t, "the daemon is back on the backup", func() bool { return b.API("GET", "/healthz", nil, nil) == http.StatusOK && signInNames(b) == "a" })
	if b.Decide(card, "once") != http.StatusConflict || !strings.Contains(exportedLog(t, b), "backup.restored") {
		t.Error("the card came back, or the restore is not recorded")
	}
	runJob(t, b, "write", 3)

	before, _ := filepath.Glob(filepath.Join(b.Home, "before-restore-*.zip"))
	asOwner(t, b, "", "restore", before[0])
	rig.Eventually(t, "the restore is undone", func() bool { return signInNames(b) == "ab" })
}

func TestABackupOpensInAnotherHomeOnlyWithItsPassword(t *testing.T) {
	t.Parallel()
	b := rig.Start(t, "")
	addSignIn(t, b, "a")
	saved, cut := filepath.Join(t.TempDir(), "saved.zip"), filepath.Join(t.TempDir(), "cut.zip")
	asOwner(t, b, "", "backup", saved)
	b.Kill(syscall.SIGTERM)
	whole, _ := os.ReadFile(saved)
	_ = os.WriteFile(cut, whole[:len(whole)/2], 0o600)
	_ = os.RemoveAll(b.Home)

	for want, result := range map[string]rig.Result{
		"is damaged":       b.Run("", "restore", cut),
		"not the password": b.Run("wrong\n", "restore", saved, "--password-stdin"),
	} {
		if left, _ := os.ReadDir(b.Home); result.Status != 1 || !strings.Contains(result.Stderr, want) || len(left) != 0 {
			t.Errorf("want %q: %+v, leaving %v", want, result, left)
		}
	}
	asOwner(t, b, "", "restore", saved)
	_ = os.WriteFile(filepath.Join(b.Home, "belay.db"), whole, 0o600) // no database
	if result := b.Run("", "serve"); !strings.Contains(result.Stderr, "belay restore") {
		t.Errorf("on a damaged file: %+v", result)
	}
	if result := b.Run("wrong\n", "restore", saved, "--password-stdin"); result.Status != 1 || !strings.Contains(result.Stderr, "an owner in the backup") {
		t.Errorf("on a damaged file, with a wrong password: %+v", result)
	}
	asOwner(t, b, "", "restore", saved)
	if b.Serve(); signInNames(b) != "a" {
		t.Error("the sign-in is not back")
	}
}

func TestAHomeSurvivesLosingItsFileAndMovesToPostgres(t *testing.T) {
	t.Parallel()
	b, url := rig.Start(t, "jobs: {notes: {steps: [note_list: ]}}"), storetest.PostgresURL(t)
	addSignIn(t, b, "a")
	isBack := func() bool { return b.API("GET", "/healthz", nil, nil) == http.StatusOK && signInNames(b) == "a" }
	_ = os.Remove(filepath.Join(b.Home, "belay.db"))
	rig.Eventually(t, "the daemon has written the file again", isBack)
	runJob(t, b, "notes", 0)

	asOwner(t, b, "", "database", "move", url)
	rig.Eventually(t, "the daemon is on Postgres", isBack)
	runJob(t, b, "notes", 0)
	var runs int
	if err := storetest.OpenSource(t, url).QueryRowContext(t.Context(), `SELECT count(*) FROM job_runs`).Scan(&runs); err != nil || runs != 2 {
		t.Errorf("%d runs in Postgres: %v", runs, err)
	}
	saved := filepath.Join(t.TempDir(), "saved.zip")
	if result := b.Run("", "backup", saved, "--without-key"); result.Status != 0 {
		t.Fatalf("%+v", result)
	}
	addSignIn(t, b, "b")
	asOwner(t, b, "", "restore", saved)
	if rig.Eventually(t, "Postgres holds the backup", isBack); strings.Count(exportedLog(t, b), `"job.done"`) != 2 {
		t.Error("the chain lost entries on its way")
	}
}

// BenchmarkRecordingShare sets all the work of recording a click against the time of that click.
// It is an upper bound: the daemon does that work, and takes pictures, while no call waits.
func BenchmarkRecordingShare(b *testing.B) {
	const gathered = 100 * time.Millisecond // the clicks of this long share one write
	site, db := rig.NewSite(b), storetest.Open(b)
	site.Page("/", `<details><summary>More</summary>Terms</details>`)
	agent := rig.Start(b, "sites: ["+site.URL+"]").Agent()
	agent.Go(site.URL)
	var clicking, recorded time.Duration
	for b.Loop() {
		log, err := audit.Open(b.Context(), db, make([]byte, 32), audit.Options{Redact: strings.Clone})
		if err != nil {
			b.Fatal(err)
		}
		recorder, err := recording.Open(db, recording.Options{Redact: strings.Clone, RedactJSON: bytes.Clone})
		if err != nil {
			b.Fatal(err)
		}
		args, reply := json.RawMessage(`{"target":"summary"}`), ""
		start, batch := time.Now(), 0
		for ; time.Since(start) < gathered; batch++ {
			reply = agent.Expect("More", "browser_click", rig.Args{"target": "summary"}).Text
		}
		clicked := time.Now()
		for range batch {
			log.Note(audit.Entry{Event: "action.read", Run: "run", Tool: "browser_click", Account: site.URL, Data: args})
			recorder.Record(recording.Receipt{Run: "run", Tool: "browser_click", Args: args, Text: reply})
		}
		if err := errors.Join(log.Close(), recorder.Close()); err != nil {
			b.Fatal(err)
		}
		clicking, recorded = clicking+clicked.Sub(start), recorded+time.Since(clicked)
	}
	b.ReportMetric(100*float64(recorded)/float64(clicking), "%of-a-click")
}
