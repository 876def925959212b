package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"belay/guard"
	"belay/internal/config"
	"belay/internal/plain"
	"belay/internal/sandbox"
)

// A repository in the workspace is the agent's: its settings can run programs and make git lie about
// its commits. So git opens it only in the sandbox. Cards are made, and pushes sent, from a mirror
// that belay fetches from there, which checks each object against its hash and takes no setting.

const (
	gitTime       = 10 * time.Minute
	maxGitOutput  = 64 << 20
	commitsListed = 100
)

// mirrors are this connector's, by repository. They last until it closes.
type mirrors struct {
	mu   sync.Mutex
	home string
	dirs map[string]string
}

func (m *mirrors) remove() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return os.RemoveAll(m.home)
}

// mirror is one of them, for the one caller who has it.
type mirror struct {
	dir    string
	folder string            // of the repository, in the workspace
	local  map[string]string // its branches' commits
}

// withMirror brings a repository's mirror up to date and lends it to use.
func (w *workspace) withMirror(ctx context.Context, repository string, use func(context.Context, *mirror) error) error {
	ctx, cancel := context.WithTimeout(ctx, gitTime)
	defer cancel()
	spec, folder, err := w.confined(repository)
	if err != nil {
		return err
	}
	spec.Argv, spec.Read, spec.Write = []string{"git", "-C", spec.Dir, "upload-pack"}, spec.Write, nil
	uploadPack, err := sandbox.Wrap(spec)
	if err != nil {
		return err
	}
	w.mirrors.mu.Lock()
	defer w.mirrors.mu.Unlock()
	m := &mirror{folder: folder}
	if m.dir, err = w.mirrorDir(ctx, spec.Dir); err != nil {
		return err
	}
	// The "." goes to upload-pack, which starts in the repository.
	if m.local, err = m.fetch(ctx, nil, "local", "--upload-pack="+plain.Shell(uploadPack...), "."); err != nil {
		return fmt.Errorf("%s is not the top of a git repository that can be read: %w", folder, err)
	}
	return use(ctx, m)
}

func (w *workspace) mirrorDir(ctx context.Context, repository string) (dir string, err error) {
	all := &w.mirrors
	if all.home == "" {
		if all.home, err = newMirrorHome(filepath.Join(string(w.Home), "mirrors", w.Name)); err != nil {
			return "", err
		}
		all.dirs = map[string]string{}
	}
	if all.dirs[repository] == "" {
		if dir, err = os.MkdirTemp(all.home, ""); err != nil {
			return "", err
		}
		if _, err := (&mirror{dir: dir}).git(ctx, nil, "init", "--bare", "--template="); err != nil {
			return "", err
		}
		all.dirs[repository] = dir
	}
	return all.dirs[repository], nil
}

// newMirrorHome names its folder after this process, and clears away those that killed ones left.
func newMirrorHome(parent string) (string, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	left, _ := os.ReadDir(parent)
	for _, folder := range left {
		owner, _, _ := strings.Cut(folder.Name(), "-")
		if pid, _ := strconv.Atoi(owner); pid == os.Getpid() || syscall.Kill(pid, 0) != nil {
			_ = os.RemoveAll(filepath.Join(parent, folder.Name()))
		}
	}
	return os.MkdirTemp(parent, fmt.Sprint(os.Getpid(), "-"))
}

// gitEnvironment keeps git from the user's settings, and gives it these. Each is "key=value".
func gitEnvironment(settings ...string) []string {
	settings = append(settings, "core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false", "core.quotePath=false")
	env := []string{
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_TERMINAL_PROMPT=0", "GIT_NO_REPLACE_OBJECTS=1", "LC_ALL=C",
		fmt.Sprint("GIT_CONFIG_COUNT=", len(settings)),
	}
	for i, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, value))
	}
	return env
}

var errLong = errors.New("git's output is too long")

// capped keeps output up to a limit. Failing the write after that ends git.
type capped struct {
	text  strings.Builder
	limit int
}

func (c *capped) Write(data []byte) (int, error) {
	if c.text.Len() > c.limit {
		return 0, errLong
	}
	return c.text.Write(data)
}

func (m *mirror) git(ctx context.Context, settings []string, args ...string) (string, error) {
	return m.gitUpTo(ctx, maxGitOutput, settings, args...)
}

// gitUpTo gives errLong with the start of an output that passes limit.
func (m *mirror) gitUpTo(ctx context.Context, limit int, settings []string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	output, complaints := &capped{limit: limit}, &capped{limit: 64 << 10}
	cmd.Dir, cmd.Stdout, cmd.Stderr = m.dir, output, complaints
	cmd.Env = append(gitEnvironment(settings...), "GIT_DIR="+m.dir, "PATH="+os.Getenv("PATH"))
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, 5*time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) } // so that it removes its locks
	switch err := cmd.Run(); {
	case output.text.Len() > limit:
		return output.text.String(), errLong
	case errors.Is(err, exec.ErrNotFound):
		return "", errors.New("checkpoints need git: install it")
	case err != nil:
		return "", fmt.Errorf("git %s (%w): %s", args[0], err, strings.TrimSpace(validText(complaints.text.String())))
	}
	return output.text.String(), nil
}

// fetch copies another repository's branches to refs/NAME/, and returns their commits.
func (m *mirror) fetch(ctx context.Context, settings []string, name string, from ...string) (map[string]string, error) {
	prefix := "refs/" + name + "/"
	options := []string{"fetch", "--quiet", "--prune", "--no-tags", "--update-shallow", "--no-recurse-submodules"}
	if _, err := m.git(ctx, settings, slices.Concat(options, from, []string{"+refs/heads/*:" + prefix + "*"})...); err != nil {
		return nil, err
	}
	listing, err := m.git(ctx, nil, "for-each-ref", "--format=%(objectname) %(refname)", prefix)
	branches := map[string]string{}
	for line := range strings.Lines(listing) {
		commit, ref, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		branches[strings.TrimPrefix(ref, prefix)] = commit
	}
	return branches, err
}

// branch is a branch at one commit.
type branch struct {
	Name   string `json:"name"`
	Commit string `json:"commit,omitempty"` // empty if it is not there yet
}

func (b branch) String() string {
	if b.Commit == "" {
		return b.Name + " (new)"
	}
	return fmt.Sprintf("%s at %.12s", b.Name, b.Commit)
}

// branchIn finds a branch by its exact name. Git is only ever given names that it listed itself.
func branchIn(branches map[string]string, name, where string) (branch, error) {
	if branches[name] == "" {
		return branch{}, fmt.Errorf("%s has no branch %q%s", where, name, config.Suggest(name, slices.Sorted(maps.Keys(branches))))
	}
	return branch{name, branches[name]}, nil
}

func (m *mirror) contains(ctx context.Context, commit, ancestor string) (bool, error) {
	missing, err := m.git(ctx, nil, "rev-list", "--max-count=1", ancestor, "^"+commit)
	return missing == "", err
}

// showCommits puts a range's commits on a card, with the changes of each, and returns them oldest first.
func (w *workspace) showCommits(ctx context.Context, m *mirror, view *guard.View, commitRange ...string) (commits []string, err error) {
	log, err := m.git(ctx, nil, append([]string{"log", "--topo-order", "-z", "--format=%H %s (%an)"}, commitRange...)...)
	if err != nil {
		return nil, err
	}
	var lines []string
	for line := range strings.FieldsFuncSeq(log, func(r rune) bool { return r == 0 }) {
		commit, about, _ := strings.Cut(line, " ")
		if commits = append(commits, commit); len(lines) < commitsListed {
			lines = append(lines, fmt.Sprintf("%.12s %s", commit, w.shorten(validText(about), 200)))
		}
	}
	if rest := len(commits) - len(lines); rest > 0 {
		lines = append(lines, fmt.Sprintf("and %d earlier ones", rest))
	}
	view.Fields = append(view.Fields, guard.Field{Label: "Commits", Value: strings.Join(lines, "\n")})
	diff, err := m.gitUpTo(ctx, 2*maxDiff, nil, append([]string{"log", "--topo-order", "--patch", "--cc", "--format=commit %h %s"}, commitRange...)...)
	if err != nil && !errors.Is(err, errLong) {
		return nil, err
	}
	w.showDiff(view, diff)
	slices.Reverse(commits)
	return commits, nil
}
