package clients

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

var awkward = Target{Binary: `/opt/it's "here"/belay`, Home: "/srv/$HOME `x`", Room: "pay ables", URL: "http://127.0.0.1:7417/mcp"}

func TestAShellReadsTheCommandAsItsWords(t *testing.T) {
	command := Guides(awkward, "claude-code")[0].Stdio
	output, err := exec.Command("sh", "-c", `claude() { printf '%s\n' "$@"; }; `+command).Output()
	want := []string{"mcp", "add", "--scope", "user", "belay", "--env", "BELAY_HOME=" + awkward.Home, "--", awkward.Binary, "mcp", "--room", awkward.Room}
	if got := strings.Split(strings.TrimSuffix(string(output), "\n"), "\n"); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFilesHoldTheSameValues(t *testing.T) {
	for name, key := range map[string]string{"claude-desktop": "mcpServers", "cursor": "mcpServers", "vscode": "servers"} {
		var file map[string]map[string]struct {
			Command string
			Env     map[string]string
		}
		err := json.Unmarshal([]byte(Guides(awkward, name)[0].Stdio), &file)
		if server := file[key]["belay"]; err != nil || server.Command != awkward.Binary || server.Env["BELAY_HOME"] != awkward.Home {
			t.Errorf("%s: %+v, %v", name, file, err)
		}
	}
}
