package config

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

func decodeScalar(node *yaml.Node, into reflect.Value, at place) error {
	if isNull(node) {
		return nil
	}
	if node.Kind != yaml.ScalarNode {
		return at.wants(node, "a single value; put it in quotes if it holds a colon or a bracket")
	}
	text := strings.TrimSpace(node.Value)
	switch {
	case into.Kind() == reflect.String:
		return decodeString(node, into, at)
	case into.Kind() == reflect.Bool:
		word := strings.ToLower(text)
		into.SetBool(word == "true" || word == "yes" || word == "on")
		if !into.Bool() && word != "false" && word != "no" && word != "off" {
			return at.wants(node, "true or false")
		}
		return nil
	case into.Type() == reflect.TypeFor[time.Duration]():
		duration, err := ParseDuration(text)
		if err != nil {
			return at.wants(node, "a length of time with its unit, such as 45s, 10m, 1h or 3d")
		}
		into.SetInt(int64(duration))
	case into.CanInt():
		number, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, into.Type().Bits())
		if err != nil || number < 0 {
			return at.wants(node, "a whole number, 0 or more")
		}
		into.SetInt(number)
	case into.CanFloat():
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || number < 0 || math.IsNaN(number) || math.IsInf(number, 0) {
			return at.wants(node, "a number such as 2.5, 0 or more")
		}
		into.SetFloat(number)
	default:
		return atLine(node.Line, node.Decode(into.Addr().Interface()))
	}
	if at.field.is("positive") && into.IsZero() {
		return at.wants(node, "more than 0")
	}
	return nil
}

func decodeString(node *yaml.Node, into reflect.Value, at place) error {
	text := node.Value
	if choices := at.field.choices(); len(choices) > 0 && !slices.Contains(choices, text) {
		return at.wants(node, "one of "+strings.Join(choices, ", ")+Suggest(text, choices))
	}
	if at.field.is("path") {
		if text == "~" || strings.HasPrefix(text, "~/") {
			user, err := os.UserHomeDir()
			if err != nil {
				return at.wants(node, fmt.Sprintf("a full path, since ~ cannot be expanded: %v", err))
			}
			text = user + text[1:]
		}
		if !filepath.IsAbs(text) {
			return at.wants(node, "a full path, starting with / or ~/")
		}
		text = filepath.Clean(text)
	}
	into.SetString(text)
	return nil
}

// ParseDuration reads what time.ParseDuration does, with days too ("3d", "1d12h"), and nothing negative.
func ParseDuration(text string) (time.Duration, error) {
	bad := errors.New("write a length of time with its unit, such as 45s, 10m, 1h or 3d")
	text = strings.ReplaceAll(text, " ", "")
	days, rest, hasDays := strings.Cut(text, "d")
	if !hasDays {
		days, rest = "0", text
	} else if rest == "" {
		rest = "0"
	}
	hours, daysErr := time.ParseDuration(days + "h")
	part, restErr := time.ParseDuration(rest)
	if daysErr != nil || restErr != nil || strings.Trim(days, "0123456789.") != "" || part < 0 || hours > (math.MaxInt64-part)/24 {
		return 0, bad
	}
	return 24*hours + part, nil
}
