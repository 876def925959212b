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
	answerWords       = words.ReadLists(answersFile).Under
	successFlags      = answerWords("success flags")
	statusKeys        = answerWords("status keys")
	failedStatuses    = answerWords("failed statuses")
	errorKeys         = answerWords("error keys")
	wordKeys          = answerWords("message keys")
	signsOfLife       = answerWords("signs of life")
	secondFactors     = answerWords("second factors")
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
	var content *Value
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
	case asksForNextProof(change, content):
		return End{State: Taken}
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

func parseAnswer(body []byte) *Value {
	b := parseBody(Request{Body: body})
	if b.format != jsonFormat && b.format != xmlFormat {
		return nil
	}
	return b.Value
}

// asksForNextProof reports whether a step of a sign-in is answered by asking for a password or a code that it did not send.
// Sites write that as an error, though the step did all that it could.
func asksForNextProof(change Request, answer *Value) bool {
	sent := parseBody(change)
	if answer == nil || sent.Value == nil || !namesSignIn(change.URL) && !mentionsAny(sent.One("method").Text, signingIn) {
		return false
	}
	var password, code bool
	answer.Leaves(func(path string, leaf *Value) bool {
		password, code = password || IsPassword(leaf.Text), code || leaf.holdsAnything() && mentionsAny(path+" "+leaf.Text, secondFactors)
		return true
	})
	sent.Leaves(func(_ string, leaf *Value) bool {
		if !leaf.Blank() {
			password, code = password && !IsPassword(leaf.Key), code && !mentionsAny(leaf.Key, secondFactors) && leaf.Name() != "code"
		}
		return true
	})
	return password || code
}

// isFault reports whether an answer is an XML-RPC or SOAP fault.
func isFault(v *Value) bool {
	return v.One("methodResponse").Has("fault") || v.One("Envelope").One("Body").Has("Fault")
}

// blamesSender reports whether a SOAP fault is about the request. One about the server may have come after the change was stored.
func blamesSender(v *Value) bool {
	fault := v.One("Envelope").One("Body").One("Fault")
	code := fault.One("faultcode").Text + fault.One("Code").One("Value").Text
	return strings.Contains(code, "Client") || strings.Contains(code, "Sender")
}

// stateOf reads a JSON or XML answer. An error beside a result leaves it unknown how much was stored.
func stateOf(v *Value) State {
	if v.Kind == List {
		return stateOfBatch(v)
	}
	if isFault(v) {
		return TurnedDown
	}
	var denied, affirmed, erred, result bool
	for _, member := range v.Items {
		switch key := words.Squeeze(member.Key); {
		case successFlags[key] && member.Kind < Object:
			denied, affirmed = denied || oneOf(member.Text, "false", "0"), affirmed || oneOf(member.Text, "true", "1")
		case statusKeys[key] && failedStatuses[strings.ToLower(member.Text)]:
			erred = true
		case errorKeys[key]:
			erred = erred || member.holdsAnything()
		case key == "id" && v.Has("status") && !v.Has("jsonrpc"): // a stored record, whose own status may be "error"
			result = true
		case !wordKeys[key] && !refusalCompanions[key] && (key != "status" || !strings.ContainsAny(member.Text, "0123456789")):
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
func stateOfMutations(v *Value) State {
	data := v.One("data")
	if !v.Only(keys("data", "extensions")) || len(data.Items) == 0 || data.Kind != Object {
		return Taken
	}
	for _, payload := range data.Items {
		errs := slices.Concat(payload.All("userErrors"), payload.All("errors"))
		other := func(member *Value) bool {
			return member.holdsAnything() && !slices.Contains(errs, member) && member.Key != "__typename"
		}
		if !slices.ContainsFunc(errs, (*Value).holdsAnything) || slices.ContainsFunc(payload.Items, other) {
			return Taken
		}
	}
	return TurnedDown
}

// stateOfBatch reads the answers to several calls. A list of anything else is a result.
func stateOfBatch(v *Value) State {
	state := Taken
	for i, item := range v.Items {
		if !item.Has("jsonrpc") && !item.Only(keys("data", "errors", "extensions", "id", "result", "error")) {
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
func (v *Value) holdsAnything() bool {
	return !oneOf(v.Text, "", "null", "false", "0") || slices.ContainsFunc(v.Items, (*Value).holdsAnything)
}

// wordsIn finds the message of an answer: the first text under a key for one, or else the first under an error's.
func wordsIn(v *Value) string {
	var message, anyError string
	if v == nil {
		return ""
	}
	v.Walk("", func(path string, member *Value) bool {
		switch {
		case member.Kind != String:
		case wordKeys[words.Squeeze(member.Key)]:
			message = member.Text
		case anyError == "" && slices.ContainsFunc(strings.Split(path, "."), func(key string) bool { return errorKeys[words.Squeeze(key)] }),
			member.Key == "string" && strings.HasPrefix(path, "methodResponse.fault"):
			anyError = member.Text
		}
		return message == ""
	})
	return cmp.Or(message, anyError)
}

// plainWords gives a short answer in plain text, or else the status.
func plainWords(a Answer, content *Value) string {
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
