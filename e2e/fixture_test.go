package e2e

import (
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"belay/credentials"
	"belay/e2e/rig"
	"belay/internal/home"
	"belay/internal/store/storetest"
	"belay/jobs"
)

// Each folder in testdata/homes is a home as some version left it, which every later one must open.
// So must the backup and the audit export that it made of that home, which have the same name in testdata/backups and testdata/exports.
// Add one when the format changes, and never change one that was released:
//
//	go test ./e2e -run TestStoredHomes -store-home format-1
var storeHome = flag.String("store-home", "", "first store a new home under this name in testdata/homes")

const storedHomes = "testdata/homes"

// Nothing in a stored home may age out.
const storedConfig = workConnection + `approvals: {keep: 36500d}
records: {audit_age: 36500d, recording_age: 36500d}
jobs:
  write: {schedule: "@yearly", steps: [note_save: {text: A stored note.}, work_write_file: {path: a.txt, content: stored}]}
  read: {steps: [{note_list: , save: notes.json}]}
`

func TestStoredHomesStillOpen(t *testing.T) {
	t.Parallel()
	if *storeHome != "" {
		makeStoredHome(t, *storeHome)
	}
	homes, err := os.ReadDir(storedHomes)
	if err != nil || len(homes) == 0 {
		t.Fatalf("no stored homes: %v", err)
	}
	for _, stored := range homes {
		t.Run(stored.Name()+" home", func(t *testing.T) { checkStoredHome(t, stored.Name()) })
		t.Run(stored.Name()+" backup and export", func(t *testing.T) { checkStoredBackup(t, stored.Name()) })
	}
}

func storedBackup(name string) string {
	return filepath.Join(rig.Root(), "e2e/testdata/backups", name+".zip")
}

func storedExport(name string) string { return filepath.Join(rig.Root(), "e2e/testdata/exports", name) }

func copyHomeFile(t *testing.T, from, to, name string) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(from, name))
	if err == nil {
		err = home.WriteFile(filepath.Join(to, name), data)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func makeStoredHome(t *testing.T, name string) {
	folder := filepath.Join(storedHomes, name)
	b := rig.Start(t, storedConfig)
	addSignIn(t, b, "bank")
	runJob(t, b, "write", 3)
	apiAccepts(t, b, "POST", "/api/jobs/write/pause", nil)
	b.Kill(syscall.SIGTERM)
	asOwner(t, b, "", "backup", storedBackup(name))
	if result := b.Run("", "audit", "export", storedExport(name)); result.Status != 0 {
		t.Fatal(result.Stderr)
	}
	for _, err := range []error{
		os.RemoveAll(folder), os.MkdirAll(folder, 0o700), home.WriteFile(filepath.Join(folder, "belay.yaml"), []byte(storedConfig)),
		storetest.OpenSource(t, home.Dir(b.Home).Database()).SaveAs(t.Context(), home.Dir(folder).Database()),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	copyHomeFile(t, b.Home, folder, credentials.KeyFile)
}

func withStoredSettings(t *testing.T, name string) *rig.Belay {
	return rig.Init(t, string(sure(os.ReadFile(filepath.Join(storedHomes, name, "belay.yaml")))(t)))
}

func checkStoredHome(t *testing.T, name string) {
	b := withStoredSettings(t, name)
	copyHomeFile(t, filepath.Join(storedHomes, name), b.Home, "belay.db")
	copyHomeFile(t, filepath.Join(storedHomes, name), b.Home, credentials.KeyFile)
	b.Serve()
	checkStoredContents(t, b)
	// The card is for a workspace that is gone, so it can only be turned down.
	if card := b.Card(); !strings.Contains(string(card.Raw), "a.txt") || b.Decide(card, "reject") != http.StatusOK {
		t.Errorf("the stored card is %s", card.JSON)
	}
	if entries := exportedLog(t, b); !strings.Contains(entries, "job.paused") || !strings.Contains(entries, "card.rejected") {
		t.Errorf("the chain does not go on from the stored entries:\n%s", entries)
	}
}

func checkStoredBackup(t *testing.T, name string) {
	b := withStoredSettings(t, name)
	asOwner(t, b, "", "restore", storedBackup(name))
	b.Serve()
	checkStoredContents(t, b)
	stored := sure(os.ReadFile(filepath.Join(storedExport(name), "audit.jsonl")))(t)
	if entries := exportedLog(t, b); !strings.HasPrefix(entries, string(stored)) || !strings.Contains(entries, "backup.restored") {
		t.Errorf("the chain does not go on from the stored export:\n%s", entries)
	}
	fingerprint := regexp.MustCompile(`[0-9a-f]{64}`).FindString(b.Run("", "audit", "export", "now").Stdout)
	for _, export := range []string{storedExport(name), "now"} {
		if result := b.Run("", "audit", "verify", export, "--key", fingerprint); result.Status != 0 {
			t.Errorf("%s: %+v", export, result)
		}
	}
}

func checkStoredContents(t *testing.T, b *rig.Belay) {
	var job struct {
		jobs.Job
		Runs []jobs.Run
	}
	var log struct{ Steps []struct{ Tool string } }
	if b.API("GET", "/api/jobs/write", nil, &job); job.PausedBy != "owner" || len(job.Runs) != 1 || signInNames(b) != "bank" {
		t.Fatalf("the job is %+v, and the sign-ins are %q", job, signInNames(b))
	}
	if b.API("GET", "/api/runs/"+job.Runs[0].Recording, nil, &log); len(log.Steps) != 2 {
		t.Errorf("the recording is %+v", log)
	}
	rig.Eventually(t, "a search finds a stored receipt", func() bool {
		var found struct{ Receipts []struct{ Title string } }
		return b.API("GET", "/api/receipts?search=create+a.txt", nil, &found) == http.StatusOK && len(found.Receipts) == 1 && found.Receipts[0].Title == "Create a.txt"
	})
	runJob(t, b, "read", 0)
	if notes, _ := os.ReadFile(filepath.Join(b.Workspace, "notes.json")); !strings.Contains(string(notes), "A stored note.") {
		t.Errorf("the notes are %s", notes)
	}
}
