package classify

import (
	"strings"

	"belay/browser/protocol"
	"belay/browser/shapes"
	"belay/browser/words"
	"belay/internal/lazy"
)

// buried finds a change anywhere inside a call that would otherwise read: a nested action, a statement, or
// records under a command. Words that the agent only searched for are passed over.
func (e *exchange) buried(v *protocol.Value, searching bool, depth int) (c call, found bool) {
	v.Walk("", func(path string, member *protocol.Value) bool {
		key := words.Squeeze(member.Key)
		if c, found = commandOver(member); found || member.Kind != protocol.String || path == "_method" { // an override is judged as a method
			return !found
		}
		if inner := member.Nested(); inner != nil && depth < 2 {
			c, found = e.buried(inner, searching, depth+1)
		} else if shapes.ActionKeys[key] && (!searching || e.Scripted || !e.typed("", member.Text)) {
			sense := words.Method(member.Text)
			c, found = naming(member.Text, sense), sense.Act != words.None
		} else if holdsSQL(member) || !searching && oneOf(key, "query", "q") {
			c, found = statementChange(member)
		}
		return !found
	})
	return c, found
}

// commandOver finds records that are filed under a command, as in {"delete": [7]} or a heartbeat's data[autosave][title].
func commandOver(member *protocol.Value) (call, bool) {
	if member.Blank() || member.Kind < protocol.Object && !strings.HasSuffix(member.Key, "]") {
		return call{}, false
	}
	holders := strings.SplitN(member.Key, "[", 4)
	if member.Kind < protocol.Object {
		holders = holders[:len(holders)-1]
	}
	for _, holder := range holders {
		sense, name := words.Name(holder), words.Squeeze(holder)
		if sense.Final && !sense.Noun && (name == sense.Verb || sense.Verb == "save" && strings.HasSuffix(name, "save")) {
			return naming(strings.TrimSuffix(holder, "]"), sense), true
		}
	}
	return call{}, false
}

var (
	changingSQL = lazy.Regexp(`(?is)\b(insert\s+(\w+\s+){0,2}into|(replace|merge)\s+into|delete\s+(\S+\s+)?from|update\s+(\S+\s+){1,3}set|truncate\s+\S+|` +
		`grant\s.+\sto|revoke\s.+\sfrom|into\s+(out|dump)file|` +
		`(drop|alter|create|rename)\s+(\w+\s+){0,2}(table|database|schema|user|role|index|view|function|procedure|trigger|sequence))`)
	startsSQL  = lazy.Regexp(`(?i)(^|;)\s*(call|exec|execute|do|set|kill|load|copy|lock|flush|vacuum|optimize|repair|update|delete|insert|replace|drop|alter|create)\s`)
	readingSQL = lazy.Regexp(`(?is)^[\s(]*(select|show|describe|with)\s[^;]*;?\s*$`)
	// Comments can hide a verb, and some servers need no semicolon before a second statement.
	doubtfulSQL = lazy.Regexp(`(?i)--|/\*|#|\\|:=|\b(into|insert|update|delete|merge|drop|alter|create|truncate|grant|exec|execute|call|set|lock|kill|shutdown|nextval|next\s+value)\b`)
	callsSQL    = lazy.Regexp(`([^\s(),=<>+*/-]+)\s*\(`)
)

func holdsSQL(member *protocol.Value) bool {
	return strings.Contains(member.Name(), "sql") || oneOf(member.Name(), "statement", "stmt")
}

// statementChange finds SQL that changes something. Under a key that may hold prose, only an unmistakable statement counts.
func statementChange(member *protocol.Value) (call, bool) {
	statement := changingSQL().FindString(member.Text)
	if statement == "" && holdsSQL(member) {
		statement = strings.Trim(startsSQL().FindString(member.Text), "; \t\r\n")
	}
	if statement == "" {
		return call{}, false
	}
	c := naming(statement, words.Sense{Act: max(words.Changes, words.Name(statement).Act), Final: true})
	c.summary = "Run SQL that has " + quote(statement) + " in it"
	return c, true
}

// onlySelects reports whether a text is one SQL statement that selects, with no function that could do more.
func onlySelects(text string) bool {
	if !readingSQL().MatchString(text) || doubtfulSQL().MatchString(text) {
		return false
	}
	for _, called := range callsSQL().FindAllStringSubmatch(text, -1) {
		if !shapes.SQLFunctions[strings.ToLower(called[1])] {
			return false
		}
	}
	return true
}
