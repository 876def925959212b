package e2e

import (
	"flag"
	"net/http"
	"os"
	"path/filepath"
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
		makeStoredHome(t, filepath.Join(storedHomes, *storeHome))
	}
	homes, err := os.ReadDir(storedHomes)
	if err != nil || len(homes) == 0 {
		t.Fatalf("no stored homes: %v", err)
	}
	for _, stored := range homes {
		t.Run(stored.Name(), func(t *testing.T) { checkStoredHome(t, filepath.Join(storedHomes, stored.Name())) })
	}
}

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

func makeStoredHome(t *testing.T, folder string) {
	b := rig.Start(t, storedConfig)
	addSignIn(t, b, "bank")
	runJob(t, b, "write", 3)
	apiAccepts(t, b, "POST", "/api/jobs/write/pause", nil)
	b.Kill(syscall.SIGTERM)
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

func checkStoredHome(t *testing.T, folder string) {
	settings, err := os.ReadFile(filepath.Join(folder, "belay.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	b := rig.Init(t, string(settings))
	copyHomeFile(t, folder, b.Home, "belay.db")
	copyHomeFile(t, folder, b.Home, credentials.KeyFile)
	b.Serve()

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
	// The card is for a workspace that is gone, so it can only be turned down.
	if card := b.Card(); !strings.Contains(string(card.Raw), "a.txt") || b.Decide(card, "reject") != http.StatusOK {
		t.Errorf("the stored card is %s", card.JSON)
	}
	if entries := exportedLog(t, b); !strings.Contains(entries, "job.paused") || !strings.Contains(entries, "card.rejected") {
		t.Errorf("the chain does not go on from the stored entries:\n%s", entries)
	}
}
