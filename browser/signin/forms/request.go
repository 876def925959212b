package forms

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"belay/browser/classify"
	"belay/browser/control"
	"belay/browser/protocol"
	"belay/browser/words"
)

// Submission is a step of a sign-in that belay is sending.
type Submission struct {
	Target   string // the form's, if it has one
	Username string
}

// Includes reports whether a request to a known destination is part of the submission, rather
// than something else that the page sends meanwhile.
func (s Submission) Includes(r protocol.Request, finding classify.Finding, carriesSecret bool) bool {
	target, _, _ := strings.Cut(s.Target, "#")
	switch {
	case r.Method == http.MethodDelete || r.Partial || len(finding.Names) > 1:
		return false
	case deviceCall.is(finding.Summary):
		return true
	case finding.Final:
		return !finding.Irreversible && signInCall.is(finding.Summary) || carriesSecret && makingCall.is(finding.Summary)
	case r.Type == "Document" && r.URL == target:
		return true // Recognise has judged this address
	case (otherErrand.in(operation(r, finding)) || words.Name(operation(r, finding)).Act != words.None) && !namesSignIn(r, finding):
		return false
	}
	// Some pages send only a hash of the password, and then the address has to speak for it.
	return carriesSecret || namesSignIn(r, finding) || preparing.in(operation(r, finding)) ||
		s.Username != "" && slices.ContainsFunc(finding.Fields, func(f control.Field) bool { return f.Value == s.Username }) && firstStep.in(operation(r, finding))
}

// operation is the words with which a request says what it does.
func operation(r protocol.Request, finding classify.Finding) string {
	return strings.Join(append([]string{pathOf(r.URL)}, finding.Names...), " ")
}

// namesSignIn reports whether a request's own name is that of signing in, and of nothing more.
// Creating a session or token is signing in.
func namesSignIn(r protocol.Request, finding classify.Finding) bool {
	name := strings.ReplaceAll(fold(operation(r, finding)), "create", "")
	return (signingIn.in(name) || session.in(name) || oneTimeCode.in(name)) && !otherErrand.in(name) && !signingOut.in(name)
}

// Protocol is a message with which sites sign someone in to each other, or keep them signed in.
type Protocol int

// The kinds of such message.
const (
	NoProtocol Protocol = iota
	Asks                // a site asks the one that holds the password
	Answers             // that one vouches for the user
	MayAnswer           // the same, in fields that ordinary forms have too
	Renews              // a page trades a code or a refresh token for a token
)

// protocolFields are all the fields that SAML, OpenID Connect and WS-Federation post between sites.
var protocolFields = strings.Fields(`samlrequest samlresponse samlart relaystate sigalg signature wa wresult wctx
	code state session_state iss scope id_token access_token token_type expires_in client_info response`)

// ProtocolOf says which message of a sign-in protocol a request is.
func ProtocolOf(r protocol.Request, finding classify.Finding) Protocol {
	if r.Method != http.MethodPost || r.Partial || otherErrand.in(operation(r, finding)) || signingOut.in(operation(r, finding)) {
		return NoProtocol
	}
	if r.Type != "Document" {
		return renewal(r, finding)
	}
	form, err := url.ParseQuery(strings.ToLower(string(r.Body)))
	for name := range form {
		if !slices.Contains(protocolFields, name) {
			return NoProtocol
		}
	}
	switch {
	case err != nil:
	case form.Has("samlrequest"):
		return Asks
	case form.Has("samlresponse"), form.Has("samlart"), form.Has("id_token"), form.Has("wresult"):
		return Answers
	case form.Has("code"):
		return MayAnswer
	}
	return NoProtocol
}

func renewal(r protocol.Request, finding classify.Finding) Protocol {
	name := operation(r, finding)
	grant := slices.ContainsFunc(finding.Fields, func(f control.Field) bool {
		return f.Name == "grant_type" && (f.Value == "refresh_token" || f.Value == "authorization_code")
	}) || strings.Contains(r.URL, "grant_type=refresh_token")
	token := slices.ContainsFunc(finding.Fields, func(f control.Field) bool { return fold(f.Name) == "refresh token" })
	if renewalCall.is(finding.Summary) {
		return Renews
	}
	if finding.Final || len(finding.Names) > 1 {
		return NoProtocol
	}
	if grant && session.in(name) || renewing.in(name) && (token || session.in(name)) {
		return Renews
	}
	return NoProtocol
}

// OnlyRenews reports whether a request holds nothing but the fields with which a token is renewed.
func OnlyRenews(finding classify.Finding) bool {
	return !slices.ContainsFunc(finding.Fields, func(f control.Field) bool { return !renewalField.is(f.Name) })
}

// AnswersChallenge reports whether a request is plainly a person's part of a sign-in: a code, a CAPTCHA or a hand-off.
func AnswersChallenge(r protocol.Request, finding classify.Finding) bool {
	return r.Method == http.MethodPost && (namesSignIn(r, finding) || ProtocolOf(r, finding) != NoProtocol || captcha.in(operation(r, finding)) && !finding.Final)
}
