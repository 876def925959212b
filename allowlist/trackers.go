package allowlist

import (
	_ "embed"
	"strings"
	"sync"
)

//go:embed trackers.txt
var trackersFile string

var trackers = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	for line := range strings.Lines(trackersFile) {
		line, _, _ = strings.Cut(line, "#")
		for name := range strings.FieldsSeq(line) {
			names[name] = true
		}
	}
	return names
})

// SeemsTracker reports whether a host looks like one that only watches visitors. It allows and refuses nothing.
func (a Address) SeemsTracker() bool {
	first, _, _ := strings.Cut(a.Host, ".")
	return trackers()[registrable(a.Host)] || trackers()[first]
}

// Example returns one address that a site rule allows.
func Example(rule string) Address {
	rule = strings.NewReplacer("*.", "", ":*", "").Replace(rule)
	if !strings.Contains(rule, "://") {
		rule = "https://" + rule
	}
	address, _ := ParseURL(rule)
	return address
}
