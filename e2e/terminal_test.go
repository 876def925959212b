package e2e

import (
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"belay/e2e/rig"
)

// userTerminal is an interactive bash, in which belay is "$BELAY".
type userTerminal struct {
	t    *testing.T
	file *os.File

	mu     sync.Mutex
	unread string
}

func openUserTerminal(t *testing.T, b *rig.Belay) *userTerminal {
	like := b.Command()
	return openTerminalIn(t, like.Dir, append(like.Env, "BELAY="+like.Path))
}

func openTerminalIn(t *testing.T, dir string, env []string) *userTerminal {
	bash := exec.Command("bash", "--norc", "--noediting", "-i")
	bash.Dir, bash.Env = dir, slices.Concat(env, []string{"PS1=outside> ", "TERM=dumb", "HISTFILE="})
	u := &userTerminal{t: t, file: sure(pty.StartWithSize(bash, &pty.Winsize{Rows: 24, Cols: 80}))(t)}
	go io.Copy(u, u.file) //nolint:errcheck // it ends with the terminal
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the terminal went on to show %q", u.unread)
		}
		_, _, _ = u.file.Close(), bash.Process.Kill(), bash.Wait()
	})
	u.answer("", "outside> ")
	return u
}

func (u *userTerminal) Write(data []byte) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.unread += string(data)
	return len(data), nil
}

// answer types keys, and waits for each text in turn.
func (u *userTerminal) answer(keys string, texts ...string) {
	u.t.Helper()
	sure(u.file.WriteString(keys))(u.t)
	for _, text := range texts {
		rig.Eventually(u.t, "the terminal shows "+text, func() bool {
			u.mu.Lock()
			defer u.mu.Unlock()
			_, rest, found := strings.Cut(u.unread, text)
			if found {
				u.unread = rest
			}
			return found
		})
	}
}

func TestAConfinedProgramHasATerminal(t *testing.T) {
	t.Parallel()
	u := openUserTerminal(t, rig.Start(t, ""))
	u.answer(`"$BELAY" run -- env PS1='in''side> ' bash --norc --noediting -i`+"\n", "inside> ")
	u.answer("stty size\n", "24 80", "inside> ")
	u.answer(`sh -c 'trap "stty size; exit" WINCH; echo wai''ting; while sleep 0.05; do :; done'`+"\n", "waiting")
	succeed(t, pty.Setsize(u.file, &pty.Winsize{Rows: 30, Cols: 100}))
	u.answer("", "30 100", "inside> ")
	u.answer(`sh -c 'echo wai''ting; exec cat'`+"\n", "waiting")
	u.answer("\x1a", "Stopped", "inside> ")
	u.answer("fg\n", "exec cat")
	u.answer("\x04", "inside> ")
	u.answer("exit 9\n", "outside> ")
	u.answer("echo status $?\n", "status 9")

	// What it pushes into a terminal never reaches the user's shell.
	u.answer(`"$BELAY" run -- python3 -c 'import fcntl, termios; [fcntl.ioctl(0, termios.TIOCSTI, bytes([key])) for key in b"X=typed\n"]'`+"\n", "not permitted", "outside> ")
	u.answer(`echo "[$X]"`+"\n", "[]")
}

func TestAConfinedProgramIsAJobOfTheShell(t *testing.T) {
	t.Parallel()
	u := openUserTerminal(t, rig.Start(t, ""))
	const reader = `"$BELAY" run -- sh -c 'echo rea''dy; while read line; do echo "got $line"; done'`
	u.answer("set -b; "+reader+"\n", "ready")
	u.answer("\x1a", "Stopped", "outside> ")
	u.answer("fg\n", "while read")
	u.answer("one\n", "got one")
	u.answer("\x03", "outside> ")
	u.answer("echo status $?\n", "status 130")

	u.answer(reader+" &\n", "ready", "Stopped")
	u.answer("fg\n", "while read")
	u.answer("two\n", "got two")
	u.answer("\x04", "outside> ")

	u.answer(reader+" | sed -u s/got/piped/\n", "ready")
	u.answer("three\n", "piped three")
	u.answer("\x04", "outside> ")
	u.answer("stty -a\n", " icanon ")
}
