// Package giteatest starts a real Gitea on loopback, for tests.
package giteatest

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"strings"
	"testing"
	"time"
)

// Password is that of the user "dev".
const Password = "a-long-password"

// Start returns the address of a new Gitea, and the token of its user "dev".
func Start(t *testing.T) (address, token string) {
	t.Helper()
	dir := t.TempDir()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	port, _ := listener.Addr().(*net.TCPAddr).Port, listener.Close()
	me, _ := user.Current()
	settings := fmt.Sprintf(`RUN_USER = %s
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
`, me.Username, port)
	if err := os.WriteFile(dir+"/app.ini", []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	gitea := func(args string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "gitea", append([]string{"--work-path", dir, "--config", dir + "/app.ini"}, strings.Fields(args)...)...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "USER=" + me.Username}
		return cmd
	}
	for _, step := range []string{
		"migrate", "admin user create --username dev --must-change-password=false --email dev@example.com --password " + Password,
		"admin user generate-access-token --username dev --scopes write:repository,write:user,write:issue --raw",
	} {
		output, err := gitea(step).CombinedOutput()
		if err != nil {
			t.Fatalf("gitea %s: %v\n%s", step, err, output)
		}
		if words := strings.Fields(string(output)); len(words) > 0 {
			token = words[len(words)-1]
		}
	}
	server := gitea("web")
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	address = fmt.Sprint("127.0.0.1:", port)
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			_ = conn.Close()
			return address, token
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// Request calls the API, and returns the reply or the error as text.
func Request(ctx context.Context, method, url, token, body string) string {
	r, _ := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	r.Header = http.Header{"Authorization": {"token " + token}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	return string(reply)
}
