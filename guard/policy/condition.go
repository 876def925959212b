package policy

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/shopspring/decimal"

	"belay/internal/money"
)

// Topic is a kind of action that a common rule is about.
type Topic struct {
	Name  string
	Words string // as a person picks it
	when  string
}

// Topics are what a Condition can be about.
var Topics = []Topic{
	{"payments", "Payments", `effect == "moves-money"`},
	{"money", "Anything that pays or books a sum", `amount > 0`},
	{"deleting", "Deleting", `effect == "deletes"`},
	{"sending", "Sending messages", `effect == "sends"`},
	{"uploads", "Uploading files", `kind == "upload"`},
	{"changes", "Any change", `!(effect in ["reads", "keeps-inside"])`},
}

// Condition is a common rule's condition, as the Rules page asks for it. What is left empty holds always.
type Condition struct {
	Topic      string
	Over       string // a sum as a person types it
	Account    string // a part of the site's address or the account's name
	Room       string
	Unattended bool
}

// Write returns the condition in CEL, and in words that can name the rule.
func (c Condition) Write() (when, words string, err error) {
	i := slices.IndexFunc(Topics, func(t Topic) bool { return t.Name == c.Topic })
	if i < 0 {
		return "", "", errors.New("choose what the rule is about, or write its condition")
	}
	tests, phrases := []string{Topics[i].when}, []string{Topics[i].Words}
	add := func(test, phrase string) { tests, phrases = append(tests, test), append(phrases, phrase) }
	if over := strings.TrimSpace(c.Over); over != "" {
		limit, err := money.Parse(over)
		if err != nil {
			return "", "", err
		}
		if limit.Value.IsNegative() || limit.Value.GreaterThan(decimal.New(1, 15)) {
			return "", "", errors.New("a limit is a sum above zero with at most 15 digits, such as 1000")
		}
		if c.Topic == "money" {
			tests = nil
		}
		add("amount > "+limit.Value.String(), "over "+over)
	}
	if account := strings.TrimSpace(c.Account); account != "" {
		if address, err := url.Parse(account); err == nil && address.Host != "" {
			account = address.Host // an account is a site's origin, so a pasted page's address would never fit
		}
		add(fmt.Sprintf("account.lowerAscii().contains(%q)", lowerASCII(account)), "at "+account)
	}
	if c.Room != "" {
		add("room == "+strconv.Quote(c.Room), "in "+c.Room)
	}
	if c.Unattended {
		add("!attended", "with nobody there")
	}
	return strings.Join(tests, " && "), strings.Join(phrases, " "), nil
}

// Matcher compiles a rule's condition by itself, so that it can be tried on recorded actions.
func Matcher(when string) (func(Situation, Facts) (bool, error), error) {
	if len(when) > maxRuleBytes {
		return nil, fmt.Errorf("a rule has at most %d characters: split it", maxRuleBytes)
	}
	rule := lazily(Rule{When: when})
	_, err := rule.program()
	return func(s Situation, f Facts) (bool, error) { return rule.holds(ruleVariables(s, f)) }, err
}

// lowerASCII is CEL's lowerAscii.
func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII {
			return r
		}
		return unicode.ToLower(r)
	}, text)
}
