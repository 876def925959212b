// Package proptest sets up property tests.
package proptest

import (
	"flag"
	"os"
)

// Seed makes a package's property tests repeatable, unless BELAY_LONG asks for new cases, and reports whether it does.
// Call it in TestMain.
func Seed() (long bool) {
	long = os.Getenv("BELAY_LONG") != ""
	if !long {
		_ = flag.Set("rapid.seed", "1")
	}
	_ = flag.Set("rapid.nofailfile", "true")
	return long
}
