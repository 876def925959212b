package page

import (
	"regexp"
	"testing"
)

// The world's files are joined into one script, where a second function of one name silently replaces the first.
func TestNoTwoFunctionsOfTheWorldShareAName(t *testing.T) {
	seen := map[string]bool{}
	for _, found := range regexp.MustCompile(`(?m)^(?:async )?function\*? (\w+)`).FindAllStringSubmatch(worldScript(), -1) {
		if seen[found[1]] {
			t.Errorf("%s is declared twice", found[1])
		}
		seen[found[1]] = true
	}
	if !seen["table"] {
		t.Error("the script's functions were not found")
	}
}
