package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay/e2e/rig"
)

func TestOnlyTheRecoveryCodeReplacesAForgottenPassword(t *testing.T) {
	t.Parallel()
	const replacement = "another passphrase"
	b := rig.Start(t, "")
	recoverWith := func(code string) (status int, next string) {
		var reply map[string]string
		result := b.Run(code+"\r\n"+replacement+"\n", "users", "recover", "--password-stdin", "--json")
		_ = json.Unmarshal([]byte(result.Stdout), &reply)
		return result.Status, reply["recovery_code"]
	}
	for _, wrong := range []string{"", rig.Password, b.Token()} {
		if status, _ := recoverWith(wrong); status != 1 {
			t.Errorf("a wrong code gives status %d", status)
		}
	}
	status, next := recoverWith(" " + b.RecoveryCode)
	if status != 0 || b.API("GET", "/api/users", nil, nil) != http.StatusUnauthorized {
		t.Fatalf("status %d, or the old session lives on", status)
	}
	if status, _ := recoverWith(b.RecoveryCode); status != 1 {
		t.Error("a code worked twice")
	}
	if result := b.Run(replacement+"\n"+rig.Password+"\n", "users", "password", "owner", "--password-stdin"); result.Status != 0 {
		t.Fatalf("%+v", result)
	}
	status, last := recoverWith(next)
	if status != 0 {
		t.Error("the next code did not outlive a change of password")
	}

	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, b.URL+"/api/users", nil)
	request.Header.Set("Authorization", "Bearer "+last)
	if response, err := http.DefaultClient.Do(request); err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusUnauthorized {
		t.Errorf("a recovery code opened the API: %v", err)
	}

	b.Run("", "audit", "export", "export")
	log, _ := os.ReadFile(filepath.Join(b.Workspace, "export/audit.jsonl"))
	if text := string(log); strings.Count(text, "person.recovered") != 2 || strings.Count(text, "person.recovery-refused") != 4 {
		t.Error(text)
	}
}
