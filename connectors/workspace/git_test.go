package workspace

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"belay/connectors/connectortest"
	"belay/guard"
	"belay/internal/giteatest"
)

// sh runs a script of the test's own in the workspace. "commit NAME" there commits a file of that name.
func (r rig) sh(script string) string {
	r.t.Helper()
	cmd := exec.CommandContext(r.t.Context(), "sh", "-ec", `commit() { echo "${2:-$1}" > "$1"; git add "$1"; git commit -qm "Add $1"; }`+"\n"+script)
	cmd.Dir, cmd.Env = r.Workspace, append(gitEnvironment("user.name=Agent", "user.email=agent@example.com"), "PATH="+os.Getenv("PATH"))
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

const twoBranches = "git init -qb main; commit base; git checkout -qb work; commit one; commit two; git checkout -q main\n"

func TestMerging(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ method, setUp, check, want string }{
		"fast-forward":          {fastForward, "", "git log --format=%s; cat two", "Add two\nAdd one\nAdd base\ntwo"},
		"fast-forward, unseen":  {fastForward, "git checkout -q work", "git log --format=%s main", "Add two\nAdd one\nAdd base"},
		"cherry-pick":           {cherryPick, "commit own; git cherry-pick work~1", "git log --format=%s/%an; cat two", "Add two/Agent\nAdd one/Agent\nAdd own/Agent\nAdd base/Agent\ntwo"},
		"cherry-pick, unseen":   {cherryPick, "commit own; git checkout -q work", "git log --format=%s main", "Add two\nAdd one\nAdd own\nAdd base"},
		"apply":                 {apply, "commit own", "git status --short", "A  one\nA  two"},
		"conflict":              {cherryPick, "commit two other", "git log --format=%s; git status --short", "Add two\nAdd base"},
		"conflict when applied": {apply, "commit two other", "git status --short; cat two", "other"},
		"conflict with a file":  {fastForward, "echo mine > two", "git log --format=%s; cat two", "Add base\nmine"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, want := newRig(t, ""), guard.Done
			if r.sh(twoBranches + test.setUp); strings.HasPrefix(name, "conflict") {
				want = guard.Failed
			}
			r.expect(r.Call("merge", args("source", "work", "target", "main", "method", test.method)), want)
			if got := r.sh(test.check); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestAMergeCardNamesItsCommitsAndIsVoidIfTheyMove(t *testing.T) {
	t.Parallel()
	r, call := newRig(t, ""), args("source", "work", "target", "main", "method", fastForward)
	r.expect(r.Call("merge", call), guard.Failed, "not the top of a git repository")
	r.sh(twoBranches)
	action := r.Action("merge", call)
	if got := strings.Join(action.Data.(merging).Commits, "\n"); got != r.sh("git rev-parse work~1 work") || action.Lifetime != 10*time.Minute {
		t.Errorf("commits %s, lifetime %s", got, action.Lifetime)
	}
	r.sh("git checkout -q work; commit three; git checkout -q main")
	r.expect(r.Press(action), guard.Withdrawn)
	action = r.Action("merge", call)
	r.sh("commit own")
	r.expect(r.Press(action), guard.Withdrawn)
	r.expect(action.Run(t.Context(), guard.Approval{}), guard.Failed, "has moved")
	r.expect(r.Call("merge", args("source", "--all", "target", "main", "method", apply)), guard.Failed, "no branch")
}

func TestWithGitea(t *testing.T) {
	t.Parallel()
	address, token := giteatest.Start(t)
	var loseReplies atomic.Bool // to what changes something
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", address },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		ModifyResponse: func(response *http.Response) error {
			if r := response.Request; loseReplies.Load() && r.Method == http.MethodPost && !strings.HasSuffix(r.URL.Path, "upload-pack") {
				_, _ = io.Copy(io.Discard, response.Body)
				return io.ErrUnexpectedEOF
			}
			return nil
		},
	})
	defer proxy.Close()
	api := func(method, path, body string) string {
		return giteatest.Request(t.Context(), method, "http://"+address+"/api/v1"+path, token, body)
	}
	api("POST", "/user/repos", `{"name":"site","private":true,"auto_init":true,"default_branch":"main"}`)
	origin := "http://dev:" + token + "@" + address + "/dev/site.git"

	r := newRig(t, fmt.Sprintf("repositories: {site: %q}", proxy.URL+"/dev/site"))
	r.sh("git clone -q " + origin + " site; cd site; git remote remove origin; git checkout -qb work; commit one; git checkout -qb next; commit two; git checkout -q main")
	r.expect(r.Call("push", args("repository", "site", "branch", "work")), guard.Failed, "not connected")
	if err := r.TryToConnect(map[string]string{tokenName: "wrong-token"}); err == nil || !strings.Contains(err.Error(), "token") {
		t.Errorf("a wrong token gives %v", err)
	}
	r.Connect(map[string]string{tokenName: token})
	onServer := func() string { return r.sh("git ls-remote --heads " + origin) }
	pulls := func() (open []struct {
		Title string
		Draft bool
	},
	) {
		r.must(json.Unmarshal([]byte(api("GET", "/repos/dev/site/pulls", "")), &open))
		return open
	}
	connectortest.Exercise(t, connectortest.Subject{Rig: r.Rig, State: func() any { return []any{tree(r.Workspace), onServer(), pulls()} }, Calls: []connectortest.Call{
		{Tool: "write_file", Args: args("path", "a.txt", "content", "one")},
		{Tool: "edit_file", Args: args("path", "a.txt", "edits", []edit{{"one", "two"}})},
		{Tool: "read_file", Args: args("path", "a.txt")},
		{Tool: "list_files", Args: "{}"},
		{Tool: "search_files", Args: args("text", "two")},
		{Tool: "run_command", Args: args("command", "cp a.txt b.txt")},
		{Tool: "run_python", Args: args("code", "open('c.txt', 'w').write('three')")},
		{Tool: "delete_files", Args: args("paths", []string{"a.txt"})},
		{Tool: "push", Args: args("repository", "site", "branch", "work")},
		{Tool: "open_pull_request", Args: args("repository", "site", "branch", "work", "base", "main", "title", "First")},
		{Tool: "merge", Args: args("repository", "site", "source", "work", "target", "main", "method", fastForward)},
	}})
	if open := pulls(); len(open) != 1 || !open[0].Draft {
		t.Fatalf("pull requests: %v", open)
	}
	r.expect(r.Call("open_pull_request", args("repository", "site", "branch", "work", "base", "main", "title", "Again")), guard.Failed, "already open")

	stale := r.Action("push", args("repository", "site", "branch", "main"))
	api("POST", "/repos/dev/site/contents/theirs", `{"content":"eA==","branch":"main"}`)
	before := onServer()
	r.expect(r.Press(stale), guard.Withdrawn, "never forces")
	r.expect(stale.Run(t.Context(), guard.Approval{}), guard.Failed)
	if onServer() != before || stale.Lifetime != 12*time.Hour {
		t.Error("a stale push changed the server")
	}

	loseReplies.Store(true)
	r.expect(r.Do("open_pull_request", args("repository", "site", "branch", "next", "base", "main", "title", "Second")), guard.Done, "#2")
	if open := pulls(); len(open) != 2 || !strings.Contains(onServer(), r.sh("git -C site rev-parse next")) {
		t.Errorf("after lost replies: %v", open)
	}
}

// fakeGitHub serves a real repository over git's own HTTP server, with the two API calls of a pull request.
func fakeGitHub(t *testing.T, root string, opened *atomic.Value) string {
	t.Helper()
	git, _ := exec.LookPath("git")
	mux := http.NewServeMux()
	mux.Handle("/acme/", &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=dev"}})
	mux.HandleFunc("GET /api/v3/repos/acme/site/pulls", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "[]") })
	mux.HandleFunc("POST /api/v3/repos/acme/site/pulls", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		opened.Store(r.Header.Get("Authorization") + " " + string(body))
		w.WriteHeader(http.StatusCreated)
		_, _ = io.WriteString(w, `{"number":7,"html_url":"https://github.example/acme/site/pull/7"}`)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func TestTheAgentsGitSettingsNeitherRunNorMislead(t *testing.T) {
	t.Parallel()
	var opened atomic.Value
	served, outside := t.TempDir(), t.TempDir()
	url := fakeGitHub(t, served, &opened) + "/acme/site"
	r := newRig(t, fmt.Sprintf("repositories: {.: {url: %q, forge: github}}", url))
	r.Connect(map[string]string{tokenName: "the-token"})
	bare := filepath.Join(served, "acme", "site.git")
	r.sh(twoBranches + fmt.Sprintf(`git init -q --bare %[1]s; git push -q %[1]s main; git init -q --bare %[2]s.git
		printf '#!/bin/sh\ntouch %[2]s/ran\ncat\n' > trap; chmod +x trap
		git replace work work~1
		git remote add origin %[2]s.git; git config url.%[2]s.git.insteadOf %[3]s.git
		for hook in pre-push post-merge post-checkout reference-transaction; do cp trap .git/hooks/$hook; done
		echo '* filter=x diff=x' > .git/info/attributes
		for key in core.fsmonitor core.pager core.askPass credential.helper diff.external diff.x.textconv filter.x.smudge \
			uploadpack.packObjectsHook core.alternateRefsCommand; do git config $key "$PWD/trap"; done`, bare, outside, url))

	action := r.Action("open_pull_request", args("branch", "work", "base", "main", "title", "Work"))
	if !strings.Contains(action.View.Diff, "+two") || len(action.Data.(proposal).Commits) != 2 {
		t.Errorf("the card hides a commit:\n%s", action.View.Diff)
	}
	r.expect(r.Press(action), guard.Done, "#7")
	r.Do("merge", args("source", "work", "target", "main", "method", cherryPick))
	if want := `Bearer the-token {"base":"main","body":"","draft":true,"head":"work","title":"Work"}`; opened.Load() != want {
		t.Errorf("GitHub received %s", opened.Load())
	}
	if len(tree(outside)) > 0 || r.sh("git -C "+outside+".git for-each-ref") != "" || r.sh("git -C "+bare+" log -1 --format=%s work") != "Add two" {
		t.Errorf("the agent's settings took effect: %v", tree(outside))
	}
}
