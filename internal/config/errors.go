package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// Error is a fault in the file. Commands exit 2 on it.
type Error struct {
	File    string // empty means belay.yaml
	Line    int    // 0 when no one line is at fault
	Message string

	cause error
}

func (e *Error) Error() string {
	file := cmp.Or(e.File, "belay.yaml")
	if e.Line == 0 {
		return file + ": " + e.Message
	}
	return fmt.Sprintf("%s, line %d: %s", file, e.Line, e.Message)
}

func (e *Error) Unwrap() error { return e.cause }

// Errorf returns an *Error for a line. The message names the cause and the fix.
func Errorf(line int, format string, args ...any) error {
	cause := fmt.Errorf(format, args...)
	return &Error{Line: line, Message: cause.Error(), cause: cause}
}

// InFile makes a fault name another file than belay.yaml. Other errors, and nil, pass unchanged.
func InFile(name string, err error) error {
	if fault, ok := errors.AsType[*Error](err); ok {
		named := *fault
		named.File = name
		return &named
	}
	return err
}

// atLine gives err a line unless it has one.
func atLine(line int, err error) error {
	fault, ok := errors.AsType[*Error](err)
	switch {
	case err == nil || ok && fault.Line != 0:
		return err
	case ok:
		return Errorf(line, "%s", fault.Message)
	}
	return Errorf(line, "%w", err)
}

// Suggest returns the end of a message about an unknown word: `; did you mean "sites"?`, or nothing if none is known.
func Suggest(word string, known []string) string {
	if len(known) == 0 {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", Nearest(word, known))
}

// Nearest returns the known word that takes the fewest edits to reach, or "" if none is known.
func Nearest(word string, known []string) string {
	const longest = 100
	typed := []rune(strings.ToLower(word))
	typed = typed[:min(len(typed), longest)]
	nearest, fewest := "", 0
	for i, candidate := range known {
		if n := edits(typed, []rune(strings.ToLower(candidate))); i == 0 || n < fewest {
			nearest, fewest = candidate, n
		}
	}
	return nearest
}

// edits counts the insertions and deletions that turn a into b, so that "timeout" is near "timeout_seconds".
func edits(a, b []rune) int {
	common := make([]int, len(b)+1)
	for _, x := range a {
		diagonal := 0
		for j, y := range b {
			longest := max(common[j], common[j+1])
			if x == y {
				longest = diagonal + 1
			}
			diagonal, common[j+1] = common[j+1], longest
		}
	}
	return len(a) + len(b) - 2*common[len(b)]
}
