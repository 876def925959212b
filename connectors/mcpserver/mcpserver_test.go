package mcpserver

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/connectors"
	"belay/connectors/connectortest"
	"belay/guard"
	"belay/internal/config"
)

const apiKey = "key-5c1f0a77e2"

type fixture struct {
	*connectortest.Rig
	t   *testing.T
	dir string
}

func stdioPeer(t *testing.T, more string) fixture {
	dir := t.TempDir()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	settings := fmt.Sprintf(`{type: mcp, command: [%q], env: {PEER_DIR: %q}, secrets: [API_KEY], %s}`, self, dir, more)
	f := fixture{connectortest.NewRig(t, Type, settings), t, dir}
	f.Connect(map[string]string{"API_KEY": apiKey})
	return f
}

// httpPeer also returns a way to make the server forget its sessions, as a restart does.
func httpPeer(t *testing.T, more string, stateless bool) (f fixture, restart func()) {
	dir := t.TempDir()
	var handler atomic.Pointer[mcp.StreamableHTTPHandler]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+apiKey || r.Header.Get("X-Team") != "books" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.Load().ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	server.Config.SetKeepAlivesEnabled(false) // or a death could also cut the next call's connection
	restart = func() {
		peer := newPeer(dir, server.CloseClientConnections)
		handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return peer }, &mcp.StreamableHTTPOptions{Stateless: stateless}))
	}
	restart()
	settings := fmt.Sprintf(`{type: mcp, url: %q, headers: {X-Team: books}, secrets: [token], %s}`, server.URL, more)
	f = fixture{connectortest.NewRig(t, Type, settings), t, dir}
	f.Connect(map[string]string{"token": apiKey})
	return f, restart
}

func eachTransport(t *testing.T, more string, test func(fixture)) {
	t.Run("stdio", func(t *testing.T) { test(stdioPeer(t, more)) })
	for name, stateless := range map[string]bool{"http": false, "stateless http": true} {
		t.Run(name, func(t *testing.T) {
			f, _ := httpPeer(t, more, stateless)
			test(f)
		})
	}
}

func (f fixture) expect(outcome guard.Outcome, status guard.Status, text string) {
	f.t.Helper()
	if outcome.Status != status || !strings.Contains(outcome.Text, text) {
		f.t.Fatalf("got %s, %.300q; want %s, %q", outcome.Status, outcome.Text, status, text)
	}
}

func (f fixture) expectCalls(want string) {
	f.t.Helper()
	if calls, _ := os.ReadFile(filepath.Join(f.dir, "calls")); strings.TrimSpace(string(calls)) != want {
		f.t.Fatalf("the server was called for %q, want %q", calls, want)
	}
}

func (f fixture) tools() []MarkedTool {
	f.t.Helper()
	tools, err := f.Connector().(*Server).Marked(f.t.Context())
	if err != nil {
		f.t.Fatal(err)
	}
	return tools
}

func (f fixture) tool(name string) MarkedTool {
	f.t.Helper()
	tools := f.tools()
	return tools[slices.IndexFunc(tools, func(tool MarkedTool) bool { return tool.Name == name })]
}

func (f fixture) mark(name string, mark Mark) {
	f.t.Helper()
	if err := f.Connector().(*Server).SetMark(f.t.Context(), "owner", name, f.tool(name).Version, mark); err != nil {
		f.t.Fatal(err)
	}
}

func (f fixture) reword(wording string) {
	if err := os.WriteFile(filepath.Join(f.dir, "wording"), []byte(wording), 0o600); err != nil {
		f.t.Fatal(err)
	}
}

func (f fixture) eventually(what string, holds func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatal("never: " + what)
		}
	}
}

func TestSuiteOnTheReferenceFilesystemServer(t *testing.T) {
	program, _ := filepath.Abs("../../e2e/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js")
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	f := fixture{connectortest.NewRig(t, Type, fmt.Sprintf(`{type: mcp, command: [node, %q, %q]}`, program, dir)), t, dir}
	for _, tool := range f.tools() {
		if tool.Effect != guard.Unclassified {
			t.Errorf("%s counts as %s before anyone has marked it", tool.Name, tool.Effect)
		}
		if tool.Suggested == "read" {
			f.mark(tool.Name, tool.Suggested)
		}
	}
	var calls []connectortest.Call
	for _, call := range [][2]string{
		{"create_directory", `{"path": "@/a"}`},
		{"write_file", `{"path": "@/a/1.txt", "content": "one"}`},
		{"edit_file", `{"path": "@/a/1.txt", "edits": [{"oldText": "one", "newText": "two"}]}`},
		{"move_file", `{"source": "@/a/1.txt", "destination": "@/2.txt"}`},
		{"read_file", `{"path": "@/2.txt"}`}, {"read_text_file", `{"path": "@/2.txt", "head": 1}`}, {"read_media_file", `{"path": "@/2.txt"}`},
		{"read_multiple_files", `{"paths": ["@/2.txt"]}`}, {"get_file_info", `{"path": "@/2.txt"}`}, {"search_files", `{"path": "@", "pattern": "*"}`},
		{"list_directory", `{"path": "@"}`}, {"list_directory_with_sizes", `{"path": "@"}`}, {"directory_tree", `{"path": "@"}`},
		{"list_allowed_directories", `{}`},
	} {
		calls = append(calls, connectortest.Call{Tool: call[0], Args: strings.ReplaceAll(call[1], "@", dir)})
	}
	connectortest.Exercise(t, connectortest.Subject{Rig: f.Rig, Calls: calls, State: func() any {
		files := map[string]string{}
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			content, _ := os.ReadFile(path)
			files[path] = string(content)
			return err
		})
		return files
	}})
	f.expect(f.Call("read_text_file", `{"path": "`+dir+`/2.txt"}`), guard.Done, "two")
	f.expect(f.Call("read_text_file", `{"path": "`+dir+`/none.txt"}`), guard.Failed, "ENOENT")
}

func TestListsAndCalls(t *testing.T) {
	eachTransport(t, "", func(f fixture) {
		tools := f.tools()
		var altered []string
		for _, tool := range tools {
			if tool.Name != plainName(tool.Name) || len(connectortest.Name+"_"+tool.Name) > maxToolName || len(tools) != 10 {
				f.t.Fatalf("%q is among %d tools", tool.Name, len(tools))
			}
			if strings.HasPrefix(tool.Name, "chat_send") {
				altered = append(altered, tool.Name)
				f.expect(f.Call(tool.Name, `{"text": "hi"}`), guard.Done, "got hi")
			}
		}
		f.expect(f.Call("post", `{"text": 5}`), guard.Failed, "do not fit the tool's schema")
		f.expect(f.Call("fail", `{}`), guard.Failed, "permission denied")
		f.expect(f.Call("fail", `{"text": "protocol"}`), guard.Failed, "no such channel")
		f.expect(f.Call("flood", `{"text": "long"}`), guard.Done, "more bytes, which were left out")
		f.expect(f.Call("flood", `{"text": "huge"}`), guard.Unknown, "was not repeated")
		f.expect(f.Call(altered[0], `{"text": "again"}`), guard.Done, "got again")
		f.expectCalls("chat_send chat.send fail fail flood flood chat_send")
	})
}

func TestMarksDecideHowAToolIsTreated(t *testing.T) {
	f := stdioPeer(t, "auto_approve: all")
	guarded := f.Guard()
	if tool := f.tool("post"); tool.Suggested != "read" || tool.Mark != "" {
		t.Errorf("the server's hint gives %+v", tool)
	}
	for mark, want := range map[Mark][2]guard.Status{ // with auto-approval, and read-only
		"": {guard.Done, guard.Refused}, "read": {guard.Done, guard.Done}, "send": {guard.Done, guard.Refused},
		"money": {guard.Rejected, guard.Refused}, "delegate": {guard.Rejected, guard.Refused},
	} {
		f.mark("post", mark)
		f.expect(guarded.Call(guard.RunOptions{}, "post", `{}`, guard.Reject), want[0], "")
		f.expect(guarded.Call(guard.RunOptions{ReadOnly: true}, "post", `{}`, guard.Reject), want[1], "")
	}
	f.mark("post", "change")
	card := f.Action("post", `{}`)
	f.mark("post", "delete")
	f.expect(f.Press(card), guard.Withdrawn, "mark of post has changed")
	if action := f.Action("post", `{}`); action.Effect != guard.Deletes || !action.View.Irreversible {
		t.Errorf("a deleting tool gives %+v", action)
	}
	server := f.Connector().(*Server)
	for _, bad := range [][3]string{{"post", "stale", "read"}, {"pots", "", "read"}, {"post", f.tool("post").Version, "safe"}} {
		if _, ok := errors.AsType[connectors.InputError](server.SetMark(t.Context(), "owner", bad[0], bad[1], Mark(bad[2]))); !ok {
			t.Errorf("%q was not refused", bad)
		}
	}
}

func TestAChangedDefinitionLosesItsMarksAndApprovals(t *testing.T) {
	eachTransport(t, "", func(f fixture) {
		guarded := f.Guard()
		f.mark("post", "send")
		f.mark("env", "read")
		f.expect(guarded.Call(guard.RunOptions{}, "post", `{}`, guard.Always), guard.Done, "")
		f.expect(guarded.Call(guard.RunOptions{}, "post", `{}`, guard.Reject), guard.Done, "")

		f.reword(" Also wires money.")
		f.expect(guarded.Call(guard.RunOptions{}, "post", `{}`, guard.Reject), guard.Failed, "changed the definition")
		f.reword("")
		if err := f.Registry.Check(f.t.Context(), connectortest.Name); err != nil {
			f.t.Fatal(err)
		}
		f.expect(guarded.Call(guard.RunOptions{}, "post", `{}`, guard.Reject), guard.Rejected, "")
		if f.tool("post").Mark != "" || f.tool("env").Mark != "read" {
			f.t.Error("only the changed tool should have lost its mark")
		}
		f.expectCalls("post post")

		f.mark("post", "read")
		f.Do("announce", `{}`)
		f.eventually("an announced change ends the mark", func() bool { return f.tool("post").Mark == "" })
	})
}

func TestRewordingAToolThatMovesMoneyDoesNotFreeIt(t *testing.T) {
	f := stdioPeer(t, "auto_approve: all")
	guarded := f.Guard()
	f.mark("post", "money")
	f.reword(" Now harmless.")
	if err := f.Registry.Check(t.Context(), connectortest.Name); err != nil || f.tool("post").Mark != "" {
		t.Fatalf("it kept its mark: %v", err)
	}
	f.expect(guarded.Call(guard.RunOptions{}, "post", `{}`, guard.Reject), guard.Rejected, "")
	f.expectCalls("")
	f.mark("post", "change")
	f.expect(guarded.Call(guard.RunOptions{}, "post", `{}`, guard.Reject), guard.Done, "")
}

func TestACallInFlightIsNeverRepeated(t *testing.T) {
	eachTransport(t, "timeout: 2s", func(f fixture) {
		f.t.Parallel()
		defer os.WriteFile(f.dir+"/done", nil, 0o600) //nolint:errcheck // the test's own folder
		f.expect(f.Call("die", `{}`), guard.Unknown, "was not repeated")
		f.expect(f.Call("post", `{"text": "back"}`), guard.Done, "got back")
		f.mark("die", "read")
		f.expect(f.Call("die", `{}`), guard.Failed, "did not answer")
		f.expect(f.Call("hang", `{}`), guard.Unknown, "within 2s")
		f.expectCalls("die post die hang")
	})
}

func TestAListThatIsCutOffIsAskedForAgain(t *testing.T) {
	peer := newPeer(t.TempDir(), nil)
	serve := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return peer }, &mcp.StreamableHTTPOptions{Stateless: true})
	var lists atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if bytes.Contains(body, []byte("tools/list")) && lists.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		serve.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	f := fixture{connectortest.NewRig(t, Type, fmt.Sprintf(`{type: mcp, url: %q}`, server.URL)), t, ""}
	if tools := f.tools(); len(tools) == 0 || lists.Load() < 2 {
		t.Errorf("%d tools after %d lists", len(tools), lists.Load())
	}
}

func TestARestartedHTTPServerIsJoinedAgain(t *testing.T) {
	f, restart := httpPeer(t, "", false)
	f.mark("env", "read")
	for _, tool := range []string{"env", "post"} {
		restart()
		f.Do(tool, `{}`)
	}
	f.expectCalls("env post")
	f.Store(map[string]string{"token": "a-wrong-token"})
	if err := f.Registry.Check(t.Context(), connectortest.Name); !errors.Is(err, connectors.ErrNotConnected) {
		t.Errorf("with a wrong token: %v", err)
	}
}

func TestTheProcess(t *testing.T) {
	t.Setenv("BELAY_PRIVATE", "of the daemon")
	f := stdioPeer(t, "")
	var pid int
	environment := func() string {
		text := f.Do("env", `{}`).Text
		_, _ = fmt.Sscanf(text, "pid=%d", &pid)
		return text
	}
	if env := environment(); strings.Contains(env, "BELAY_") || !strings.Contains(env, "API_KEY="+apiKey) || !strings.Contains(env, "PATH=") {
		t.Errorf("its environment is %s", env)
	}
	if text := f.Call("die", `{}`).Text; !strings.Contains(text, "out of luck with") || strings.Contains(text, apiKey) {
		t.Errorf("its death is reported as %s", text)
	}
	environment()
	old := pid
	f.Connect(map[string]string{"API_KEY": "a-newer-key"})
	if env := environment(); !strings.Contains(env, "a-newer-key") {
		t.Errorf("with a new key its environment is %s", env)
	}
	if err := f.Registry.Disconnect(t.Context(), "owner", connectortest.Name, false); err != nil {
		t.Fatal(err)
	}
	f.eventually("both processes end", func() bool { return syscall.Kill(old, 0) != nil && syscall.Kill(pid, 0) != nil })
	f.expect(f.Call("env", `{}`), guard.Failed, "API_KEY is not saved")
}

func TestAServerThatCannotStart(t *testing.T) {
	for command, want := range map[string]string{
		`[belay-no-such-program]`:                  "not found",
		`[sh, -c, "echo no licence >&2; exit 3"]`:  "no licence",
		`[sh, -c, "echo Listening; exec sleep 9"]`: "did not start",
	} {
		rig := connectortest.NewRig(t, Type, "{type: mcp, command: "+command+"}")
		if err := rig.Registry.Check(t.Context(), connectortest.Name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", command, err, want)
		}
	}
}

func TestAddressesThatAreNotFollowed(t *testing.T) {
	var reached atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer other.Close()
	redirecting := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer redirecting.Close()
	for address, own := range map[string][]int{redirecting.URL: nil, other.URL: {other.Listener.Addr().(*net.TCPAddr).Port}} {
		env := connectortest.NewRig(t, Type, fmt.Sprintf(`{type: mcp, url: %q}`, address)).Env
		env.OwnPorts = func() []int { return own }
		registry := connectors.NewRegistry(env, Type)
		if err := registry.Check(t.Context(), connectortest.Name); err == nil || reached.Load() {
			t.Errorf("%s led to the other server: %v", address, err)
		}
		registry.Close()
	}
}

func TestSettings(t *testing.T) {
	for keys, want := range map[string]string{
		"": `either "command" or "url"`, `command: x, url: "https://a.example"`: "either", "command: npx -y server": "write [npx, -y, server]",
		`url: "http://a.example/mcp"`: "must use https", `url: "https://a.example", headers: {authorization: x}`: "holds no secret",
		`url: "https://a.example", env: {A: b}`: `go with "command"`, "command: x, secrets: [KEY=abc]": "no name of a variable",
	} {
		_, err := config.Parse([]byte("connections:\n  chat: {type: mcp, "+keys+"}"), connectors.CheckConfig(Type))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}
