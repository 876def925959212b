package sandbox

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// terminal stands in for the user's. A program that held the real one could type into it, or read
// what the user types while it is in the background.
type terminal struct {
	keyboard, screen *os.File // the user's
	outer, inner     *os.File // the two ends of the stand-in
	modes            *unix.Termios
	interactive      bool // input and output are both the terminal's, so no other program of a pipeline needs it
	shown            chan struct{}
	showing          sync.Mutex // held from reading output until it is on the screen

	wanted       bool   // the program reads the keyboard
	stopRelaying func() // nil unless keys are going to the program
	suspendTyped atomic.Bool
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// openTerminal puts a stand-in in the place of each stream that is a terminal. It returns nil if none is.
func openTerminal(streams []*os.File) (*terminal, error) {
	first := slices.IndexFunc(streams, isTerminal)
	if first < 0 {
		return nil, nil
	}
	t := &terminal{keyboard: streams[first], screen: streams[first], interactive: first == 0 && isTerminal(streams[1]), shown: make(chan struct{})}
	t.wanted = t.interactive
	if i := slices.IndexFunc(streams[1:], isTerminal); i >= 0 {
		t.screen = streams[1+i]
	}
	var err error
	if t.outer, t.inner, err = pty.Open(); err != nil {
		return nil, err
	}
	if t.inForeground() { // otherwise the modes are another program's
		if modes, err := unix.IoctlGetTermios(int(t.keyboard.Fd()), getModes); err == nil {
			_ = unix.IoctlSetTermios(int(t.inner.Fd()), setModes, modes)
		}
	}
	t.resize()
	for i, stream := range streams {
		if isTerminal(stream) {
			streams[i] = t.inner
		}
	}
	go t.show()
	return t, nil
}

// show passes the program's output to the screen, until the stand-in closes.
func (t *terminal) show() {
	defer close(t.shown)
	buffer := make([]byte, 32<<10)
	for err := error(nil); err == nil; {
		if !t.hasOutput(nil) {
			continue
		}
		var n int
		t.showing.Lock()
		n, err = t.outer.Read(buffer)
		_, _ = t.screen.Write(buffer[:n]) // if the screen has gone, the program must not block
		t.showing.Unlock()
	}
}

// hasOutput reports whether reading the program's output would return at once, within a limit if there is one.
func (t *terminal) hasOutput(limit *unix.Timeval) bool {
	var readable unix.FdSet
	outer := int(t.outer.Fd())
	if outer < 0 {
		return true // it is closed, which reading will say
	}
	readable.Set(outer)
	ready, err := unix.Select(outer+1, &readable, nil, nil, limit)
	return ready != 0 && !errors.Is(err, unix.EINTR)
}

// catchUp waits until the screen has what the program has written, such as the question at which it stopped.
func (t *terminal) catchUp() {
	for end := time.Now().Add(catchUpTime); time.Now().Before(end); time.Sleep(time.Millisecond) {
		if !t.showing.TryLock() { // a screen that has stalled keeps it
			continue
		}
		more := t.hasOutput(&unix.Timeval{})
		t.showing.Unlock()
		if !more {
			return
		}
	}
}

func (t *terminal) resize() { _ = pty.InheritSize(t.keyboard, t.outer) }

func (t *terminal) inForeground() bool {
	group, err := unix.IoctlGetInt(int(t.keyboard.Fd()), unix.TIOCGPGRP)
	return err != nil || int(int32(group)) == syscall.Getpgrp() //nolint:gosec // the kernel fills 32 bits
}

// take passes every key to the program, if it wants them and belay is in the foreground. It reports whether it does.
func (t *terminal) take() bool {
	if t.stopRelaying != nil || !t.wanted || !t.inForeground() {
		return t.stopRelaying != nil
	}
	keyboard := int(t.keyboard.Fd())
	modes, err := unix.IoctlGetTermios(keyboard, getModes)
	if err != nil {
		return false
	}
	woken, wake, err := os.Pipe()
	if err != nil {
		return false
	}
	t.modes = modes
	raw := *modes
	raw.Iflag &^= unix.BRKINT | unix.ISTRIP | unix.INLCR | unix.IGNCR | unix.ICRNL | unix.IXON
	raw.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.ISIG | unix.IEXTEN
	raw.Cc[unix.VMIN], raw.Cc[unix.VTIME] = 1, 0
	if t.interactive {
		raw.Oflag &^= unix.OPOST
	}
	_ = unix.IoctlSetTermios(keyboard, setModes, &raw)
	var relaying sync.WaitGroup
	relaying.Go(func() { t.relayKeys(keyboard, int(woken.Fd())) })
	t.stopRelaying = func() {
		_ = wake.Close()
		relaying.Wait()
		_ = woken.Close()
	}
	return true
}

// relayKeys waits before each read and write, so that it can be stopped without taking a key that is the shell's.
func (t *terminal) relayKeys(keyboard, woken int) {
	outer := int(t.outer.Fd())
	for buffer := make([]byte, 256); await(keyboard, false, woken); {
		n, err := unix.Read(keyboard, buffer)
		if errors.Is(err, unix.EINTR) || errors.Is(err, unix.EAGAIN) {
			continue
		}
		if n <= 0 || !await(outer, true, woken) {
			return
		}
		if bytes.IndexByte(buffer[:n], t.modes.Cc[unix.VSUSP]) >= 0 {
			t.suspendTyped.Store(true)
		}
		_, _ = t.outer.Write(buffer[:n])
	}
}

// await waits until a descriptor can be read or written, and reports false if woken can be read first.
func await(fd int, toWrite bool, woken int) bool {
	for {
		var readable, writable unix.FdSet
		if readable.Set(woken); toWrite {
			writable.Set(fd)
		} else {
			readable.Set(fd)
		}
		if _, err := unix.Select(max(fd, woken)+1, &readable, &writable, nil, nil); !errors.Is(err, unix.EINTR) {
			return err == nil && !readable.IsSet(woken)
		}
	}
}

// release gives the keyboard back. What waits in it is dropped: it may be the terminal's answers to the program's questions.
func (t *terminal) release() {
	if t.stopRelaying != nil {
		t.stopRelaying()
		t.stopRelaying = nil
		if t.inForeground() {
			_ = unix.IoctlSetTermios(int(t.keyboard.Fd()), setModesAndFlush, t.modes)
		}
	}
}

// close shows the rest of the program's output.
func (t *terminal) close() {
	_ = t.inner.Close()
	select {
	case <-t.shown:
	case <-time.After(lastOutputTime): // on macOS, what a program left behind can keep the terminal open
	}
	t.release()
	_ = t.outer.Close()
}

const (
	lastOutputTime = 5 * time.Second
	catchUpTime    = time.Second // a program that has not stopped may write on
)
