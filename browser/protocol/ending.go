package protocol

import (
	"cmp"
	_ "embed"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"belay/browser/words"
	"belay/internal/plain"
)

//go:embed answers.txt
var answersFile string

var (
	answerWords       = words.Sets(answersFile)
	successFlags      = answerWords("success flags")
	statusKeys        = answerWords("status keys")
	failedStatuses    = answerWords("failed statuses")
	errorKeys         = answerWords("error keys")
	wordKeys          = answerWords("message keys")
	refusalCompanions = answerWords("refusal companions")
)

// maxWords is the length, in characters, to which a site's message is cut.
const maxWords = 200

// Answer is the last answer to a request, after its redirects.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte // empty if it could not be read
	// Redirect is the status of the last redirect that answered the change itself, or 0 if there was none.
	// A 307 or 308 has the change sent again, so Status is still about the change. After any other, it is about another page.
	Redirect int
}

// State says what became of a change.
type State int

// The states of a change that has left.
const (
	Unknown State = iota
	Taken
	TurnedDown
)

// End is how a change ended, by its answer.
type End struct {
	State State
	Words string // the site's own short message, if it did not take the change
}

// Ending reads the answer to a change. A stored change that is called turned down gets made twice, so that takes evidence.
func Ending(change Request, final Answer, finalURL string) End {
	onward := final.Redirect != 0 && final.Redirect != http.StatusTemporaryRedirect && final.Redirect != http.StatusPermanentRedirect
	page := parsePage(final)
	var content *value
	if page == nil {
		content = parseAnswer(final.Body)
	}
	said := func(state State) End {
		return End{state, short(cmp.Or(wordsIn(content), page.message(), plainWords(final, content)))}
	}
	switch {
	case final.Status < http.StatusOK, final.Status == http.StatusRequestTimeout:
		return said(Unknown)
	case final.Status >= http.StatusInternalServerError:
		if !onward && blamesSender(content) { // SOAP answers every fault with a 500
			return said(TurnedDown)
		}
		return said(Unknown)
	case page.asksToSignIn(finalURL) && !leadsToSigningIn(change):
		return End{TurnedDown, "The site asks to sign in again."}
	case onward && page == nil && len(final.Body) == 0 && namesSignIn(finalURL) && !leadsToSigningIn(change):
		return End{Unknown, "The site led to what may be its sign-in page."}
	case onward && (final.Status == http.StatusNotFound || final.Status == http.StatusGone): // as after deleting the record whose page it is
		return End{State: Taken}
	case onward && final.Status >= http.StatusBadRequest:
		return said(Unknown)
	case final.Status >= http.StatusBadRequest, page.turnsDown(change):
		return said(TurnedDown)
	case content != nil && !onward:
		if state := stateOf(content); state != Taken {
			return said(state)
		}
	}
	return End{State: Taken}
}

func parseAnswer(body []byte) *value {
	b := parseBody(Request{Body: body})
	if b.format != jsonFormat && b.format != xmlFormat {
		return nil
	}
	return b.value
}

// isFault reports whether an answer is an XML-RPC or SOAP fault.
func isFault(v *value) bool {
	return v.one("methodResponse").has("fault") || v.one("Envelope").one("Body").has("Fault")
}

// blamesSender reports whether a SOAP fault is about the request. One about the server may have come after the change was stored.
func blamesSender(v *value) bool {
	fault := v.one("Envelope").one("Body").one("Fault")
	code := fault.one("faultcode").text + fault.one("Code").one("Value").text
	return strings.Contains(code, "Client") || strings.Contains(code, "Sender")
}

// stateOf reads a JSON or XML answer. An error beside a result leaves it unknown how much was stored.
func stateOf(v *value) State {
	if v.kind == list {
		return stateOfBatch(v)
	}
	if isFault(v) {
		return TurnedDown
	}
	var denied, affirmed, erred, result bool
	for _, member := range v.items {
		switch key := squeeze(member.key); {
		case successFlags[key] && member.kind < object:
			denied, affirmed = denied || oneOf(member.text, "false", "0"), affirmed || oneOf(member.text, "true", "1")
		case statusKeys[key] && failedStatuses[strings.ToLower(member.text)]:
			erred = true
		case errorKeys[key]:
			erred = erred || member.holdsAnything()
		case key == "id" && v.has("status") && !v.has("jsonrpc"): // a stored record, whose own status may be "error"
			result = true
		case !wordKeys[key] && !refusalCompanions[key] && (key != "status" || !identifies(member.text)):
			result = result || member.holdsAnything()
		}
	}
	switch {
	case affirmed:
		return Taken
	case denied, erred && !result:
		return TurnedDown
	case erred:
		return Unknown
	}
	return stateOfMutations(v)
}

// stateOfMutations reads GraphQL's other way to refuse: each mutation's result holds errors and nothing else.
func stateOfMutations(v *value) State {
	data := v.one("data")
	if !v.only("data extensions") || len(data.items) == 0 || data.kind != object {
		return Taken
	}
	for _, payload := range data.items {
		errs := slices.Concat(payload.all("userErrors"), payload.all("errors"))
		other := func(member *value) bool {
			return member.holdsAnything() && !slices.Contains(errs, member) && member.key != "__typename"
		}
		if !slices.ContainsFunc(errs, (*value).holdsAnything) || slices.ContainsFunc(payload.items, other) {
			return Taken
		}
	}
	return TurnedDown
}

// stateOfBatch reads the answers to several calls. A list of anything else is a result.
func stateOfBatch(v *value) State {
	state := Taken
	for i, item := range v.items {
		if !item.has("jsonrpc") && !item.only("data errors extensions id result error") {
			return Taken
		}
		own := stateOf(item)
		if i > 0 && own != state {
			return Unknown
		}
		state = own
	}
	return state
}

// holdsAnything reports whether there is more in a value than nulls, zeros and blanks.
func (v *value) holdsAnything() bool {
	return !oneOf(v.text, "", "null", "false", "0") || slices.ContainsFunc(v.items, (*value).holdsAnything)
}

// wordsIn finds the message of an answer: the first text under a key for one, or else the first under an error's.
func wordsIn(v *value) string {
	var message, anyError string
	if v == nil {
		return ""
	}
	v.walk("", func(path string, member *value) bool {
		switch {
		case member.kind != text:
		case wordKeys[squeeze(member.key)]:
			message = member.text
		case anyError == "" && slices.ContainsFunc(strings.Split(path, "."), func(key string) bool { return errorKeys[squeeze(key)] }),
			member.key == "string" && strings.HasPrefix(path, "methodResponse.fault"):
			anyError = member.text
		}
		return message == ""
	})
	return cmp.Or(message, anyError)
}

// plainWords gives a short answer in plain text, or else the status.
func plainWords(a Answer, content *value) string {
	text := strings.TrimSpace(string(a.Body))
	if content == nil && text != "" && len(text) < 1000 && utf8.ValidString(text) && !strings.Contains(text, "<") {
		return text
	}
	if a.Status < http.StatusBadRequest {
		return ""
	}
	return fmt.Sprintf("%d %s", a.Status, http.StatusText(a.Status))
}

func short(text string) string { return plain.Cut(strings.Join(strings.Fields(text), " "), maxWords) }
