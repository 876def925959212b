package protocol

import (
	"regexp"
	"strings"

	"belay/browser/words"
)

var (
	changingSQL = regexp.MustCompile(`(?is)\b(insert\s+(\w+\s+){0,2}into|(replace|merge)\s+into|delete\s+(\S+\s+)?from|update\s+(\S+\s+){1,3}set|truncate\s+\S|` +
		`grant\s.+\sto|revoke\s.+\sfrom|into\s+(out|dump)file|` +
		`(drop|alter|create|rename)\s+(\w+\s+){0,2}(table|database|schema|user|role|index|view|function|procedure|trigger|sequence))`)
	readingSQL = regexp.MustCompile(`(?is)^[\s(]*(select|show|describe|explain|with)\s[^;]*;?\s*$`)
	startsSQL  = regexp.MustCompile(`(?i)(^|;)\s*(call|exec|execute|do|set|kill|load|copy|lock|flush|vacuum|optimize|repair|update|delete|insert|replace|drop|alter|create)\s`)
)

// buried finds a change anywhere inside a call that would otherwise read: a nested action, a statement, or
// records under a command. Words that the agent only searched for are passed over.
func (e *exchange) buried(v *value, searching bool, depth int) (c call, found bool) {
	v.walk("", func(path string, member *value) bool {
		key := squeeze(member.key)
		if c, found = commandOver(member); found || member.kind != text || path == "_method" { // an override is judged as a method
			return !found
		}
		if inner := member.embedded(); inner != nil && depth < 2 {
			c, found = e.buried(inner, searching, depth+1)
		} else if primaryKeys.has(key) && (!searching || !e.typed("", member.text)) {
			sense := methodSense(member.text)
			c, found = naming(member.text, sense), sense.Act != words.None
		} else if holdsSQL(member) || !searching && oneOf(key, "query", "q") {
			c, found = statementChange(member)
		}
		return !found
	})
	return c, found
}

// commandOver finds records that are filed under a command, as in {"delete": [7]} or a heartbeat's data[autosave][title].
func commandOver(member *value) (call, bool) {
	if member.blank() || member.kind < object && !strings.HasSuffix(member.key, "]") {
		return call{}, false
	}
	holders := strings.SplitN(member.key, "[", 4)
	if member.kind < object {
		holders = holders[:len(holders)-1]
	}
	for _, holder := range holders {
		sense := words.Name(holder)
		if sense.Final && !sense.Noun && (squeeze(holder) == sense.Verb || sense.Verb == "save" && strings.HasSuffix(squeeze(holder), "save")) {
			return naming(strings.TrimSuffix(holder, "]"), sense), true
		}
	}
	return call{}, false
}

func holdsSQL(member *value) bool {
	key := squeeze(member.key)
	return strings.Contains(key, "sql") || oneOf(key, "statement", "stmt")
}

// statementChange finds SQL that changes something. Under a key that may hold prose, only an unmistakable statement counts.
func statementChange(member *value) (call, bool) {
	statement := changingSQL.FindString(member.text)
	if statement == "" && holdsSQL(member) {
		statement = strings.Trim(startsSQL.FindString(member.text), "; \t\r\n")
	}
	if statement == "" {
		return call{}, false
	}
	return naming(statement, words.Sense{Act: max(words.Changes, words.Name(statement).Act), Final: true}), true
}

// selects reports whether a body holds SQL of the page's own that only selects.
func (e *exchange) selects(v *value) bool {
	found := false
	for _, member := range v.items {
		if holdsSQL(member) && strings.Contains(member.text, " ") {
			if found = readingSQL.MatchString(member.text) && !e.typed("", member.text); !found {
				break
			}
		}
	}
	return found
}
