package sandbox

import (
	"io"
	"os"
	"testing"
	"time"

	"github.com/creack/pty"
)

// standIn gives a stand-in for a user's terminal, and the end from which that terminal's output is read.
func standIn(t *testing.T) (_ *terminal, window *os.File) {
	t.Parallel()
	window, screen, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	stand, err := openTerminal([]*os.File{screen, screen, screen})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = window.Close()
		stand.close()
		_ = screen.Close()
	})
	return stand, window
}

func TestCatchingUpShowsWhatTheProgramHasWritten(t *testing.T) {
	stand, window := standIn(t)
	if _, err := stand.inner.WriteString("Go on?"); err != nil {
		t.Fatal(err)
	}
	stand.catchUp()
	if _, err := stand.screen.WriteString("$"); err != nil {
		t.Fatal(err)
	}
	shown := make([]byte, len("Go on?$"))
	if _, err := io.ReadFull(window, shown); err != nil || string(shown) != "Go on?$" {
		t.Errorf("the screen shows %q, %v", shown, err)
	}
}

func TestCatchingUpEndsThoughTheScreenHasStalled(t *testing.T) {
	stand, _ := standIn(t)
	go func() { _, _ = stand.inner.Write(make([]byte, 1<<20)) }() // more than the two terminals hold
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for stand.showing.TryLock() { // until the output is on its way
			stand.showing.Unlock()
		}
		stand.catchUp()
	}()
	select {
	case <-ended:
	case <-time.After(30 * catchUpTime):
		t.Error("belay would never give the keyboard back")
	}
}
