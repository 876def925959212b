package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"belay/inbox/people"
	"belay/internal/plain"
)

const longestLine = 64 << 10

// readPassword asks for a secret on the terminal, or takes the next line of standard input.
func readPassword(cmd *cobra.Command, prompt string, fromStdin bool) (string, error) {
	if fromStdin {
		line, err := untilInterrupted(cmd.Context(), func() (string, error) { return readLine(cmd.InOrStdin()) })
		if errors.Is(err, io.EOF) {
			return "", wrongCall(fmt.Errorf("standard input ended before the line for “%s”", prompt))
		}
		return line, err
	}
	terminal, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return "", wrongCall(errors.New("this needs a person's password, and there is no terminal to ask on: use --password-stdin"))
	}
	defer terminal.Close()
	descriptor := int(terminal.Fd())
	state, err := term.GetState(descriptor)
	if err != nil {
		return "", err
	}
	defer term.Restore(descriptor, state) //nolint:errcheck // turns echo back on after Ctrl-C
	fmt.Fprintf(terminal, "%s: ", plain.Line(prompt))
	defer fmt.Fprintln(terminal)
	return untilInterrupted(cmd.Context(), func() (string, error) {
		password, err := term.ReadPassword(descriptor)
		return string(password), err
	})
}

// newPassword asks for a password to set, twice on a terminal.
func newPassword(cmd *cobra.Command, name string, fromStdin bool) (string, error) {
	password, err := readPassword(cmd, "New password for "+name+" (10 characters or more)", fromStdin)
	if err != nil {
		return "", err
	}
	if err := people.CheckPassword(password); err != nil {
		return "", wrongCall(err)
	}
	if fromStdin {
		return password, nil
	}
	again, err := readPassword(cmd, "The same again", false)
	if err == nil && again != password {
		return "", wrongCall(errors.New("the two passwords differ: try again"))
	}
	return password, err
}

// usesStdin reports whether a command made by asPerson takes its secrets from standard input.
func usesStdin(cmd *cobra.Command) bool {
	fromStdin, _ := cmd.Flags().GetBool("password-stdin")
	return fromStdin
}

// readLine reads a byte at a time, so that what follows the line is left for the next reader.
func readLine(r io.Reader) (string, error) {
	var line []byte
	for next := make([]byte, 1); len(line) <= longestLine; line = append(line, next[0]) {
		_, err := io.ReadFull(r, next)
		if errors.Is(err, io.EOF) && len(line) > 0 || err == nil && next[0] == '\n' {
			return strings.TrimSuffix(strings.TrimPrefix(string(line), "\uFEFF"), "\r"), nil
		} else if err != nil {
			return "", err
		}
	}
	return "", wrongCall(errors.New("a line of standard input is over 64 KB"))
}

// untilInterrupted lets Ctrl-C end a read that cannot be cancelled. The process then exits, and the read with it.
func untilInterrupted(ctx context.Context, read func() (string, error)) (string, error) {
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return "", exit(130)
	}
}
