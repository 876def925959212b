package secrets

import (
	"encoding/json"
	"regexp"
	"strings"
	"sync"
)

// targetsOf lists the references and selectors in a tool's arguments.
func targetsOf(args json.RawMessage) []string {
	var value any
	_ = json.Unmarshal(args, &value) // arguments that are not JSON find no element
	return targetsIn(value, false)
}

func targetsIn(value any, isTarget bool) (targets []string) {
	switch value := value.(type) {
	case string:
		if isTarget {
			return []string{value}
		}
	case []any:
		for _, each := range value {
			targets = append(targets, targetsIn(each, isTarget)...)
		}
	case map[string]any:
		for key, each := range value {
			key = strings.ToLower(key)
			targets = append(targets, targetsIn(each, isTarget || strings.HasSuffix(key, "target") || strings.HasSuffix(key, "ref") || key == "submit")...)
		}
	}
	return targets
}

// blind matches references, and CSS selectors that test no text and only whole attribute values.
var blind = sync.OnceValue(func() *regexp.Regexp {
	const name, value = `[\w-]+`, `(?:[\w-]+|"[^"\\]*"|'[^'\\]*')`
	return regexp.MustCompile(`^(?:[\w\s#.>+~,*)-]|\[` + name + `(?:=` + value + `)?\]|:(?:not|is|has|nth-child|nth-of-type)\(|:(?:first|last)-(?:child|of-type)|:visible)*$`)
})

// probes reports whether a target could match by part of a text or value.
func probes(target string) bool { return !blind().MatchString(target) }
