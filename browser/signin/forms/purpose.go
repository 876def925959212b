package forms

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"belay/browser/words"
)

// briefPage is the length of a page that is all about its one form.
const briefPage = 400

const paymentDetails = "it also sends the details of a payment"

func (s *Step) buttonName() string { return cmp.Or(s.Button, &Button{}).Name }

// contradiction says what shows that the form is for something else.
func (s *Step) contradiction(form Form, others []Field) string {
	for _, f := range others {
		switch {
		case f.takesPassword():
			return "it has a second password field"
		case f.Type == "file" || f.Type == "textarea" && f.Filled:
			return "it also sends a text or a file"
		case payment.in(f.Label, f.Hints):
			return paymentDetails
		}
	}
	if slices.ContainsFunc(form.Hidden, payment.is) {
		return paymentDetails
	}
	switch name := s.buttonName(); {
	case otherErrand.in(name) && !strings.Contains(fold(name), " or "), looksFinal(name) && !s.justSends():
		return fmt.Sprintf("its button is “%s”", name)
	case otherErrand.in(pathOf(s.Target())) && (!signingIn.in(name) || s.Target() != s.View.URL):
		return "it is sent to " + pathOf(s.Target())
	case signingIn.in(name):
		return ""
	case s.Password != nil && (s.Password.Autocomplete == "new-password" && !signingIn.in(form.Heading) || newPassword.in(s.Password.Hints)):
		return "it asks for a new password"
	case (otherErrand.in(form.Heading) || words.Label(form.Heading, "", words.Button).Irreversible()) && !signingIn.in(form.Heading):
		return fmt.Sprintf("it is headed “%s”", form.Heading)
	}
	return ""
}

// justSends reports whether the button says only "Send", of a one-time code or to a sign-in's address.
func (s *Step) justSends() bool {
	return sending.is(s.buttonName()) && (s.Code != nil && s.Code.TakesCode() || signingIn.in(pathOf(s.Target())))
}

// wantOfEvidence says why a form that nothing contradicts still cannot be taken for a sign-in.
func (s *Step) wantOfEvidence(form Form, others []Field, following bool) string {
	if signingIn.in(s.buttonName()) {
		return ""
	}
	if i := slices.IndexFunc(others, func(f Field) bool { return !captcha.in(f.Label, f.Hints) }); i >= 0 {
		return fmt.Sprintf("it also has the field “%s”", cmp.Or(others[i].Label, others[i].Hints))
	}
	address := pathOf(cmp.Or(s.Target(), s.View.URL))
	switch plain := s.buttonName() == "" || goingOn.is(s.buttonName()) || s.justSends(); {
	case signingIn.in(address, form.Hints, form.Heading, s.View.Title), signInPlace.in(address):
	case s.speaksOfLoss(form):
		return "it speaks of paying or deleting"
	case slices.ContainsFunc(form.Hidden, dealing.is):
		return paymentDetails
	case s.Code != nil && oneTimeCode.in(address, form.Heading, s.View.Title) && plain:
	case following && plain && s.Last() != s.Username:
	case s.Username != nil && strings.Contains(s.Username.Autocomplete, "username") && plain:
	case s.hasSignInShape(form, plain):
		s.guessed = true
	default:
		return "nothing in it says that it signs in"
	}
	return ""
}

// hasSignInShape judges a form by its fields alone, when it has no others and says nothing of its purpose.
func (s *Step) hasSignInShape(form Form, plain bool) bool {
	switch user := s.Username; {
	case otherErrand.in(form.Hints) && !plain:
		return false
	case user == nil:
		return s.Password != nil && entering.is(s.buttonName())
	case dealing.in(user.Label, user.Hints):
		return false
	case s.Password != nil:
		return user.namesAccount() || user.Label == ""
	default: // a lone address may as well be for a newsletter
		return plain && (userName.in(user.Label, user.Hints) || greeting.in(form.Heading) || nextStep.is(s.buttonName()))
	}
}

// speaksOfLoss reports whether a password or code may be wanted to confirm something that is gone for good.
func (s *Step) speaksOfLoss(form Form) bool {
	text := form.Heading
	if len(s.View.Text) < briefPage {
		text += ". " + s.View.Text
	} else if s.Target() != "" { // without a form, Text is the whole page's
		text += ". " + form.Text
	}
	act, _ := words.Question(text, "")
	return act == words.Pays || act == words.Deletes || loss.in(text)
}

// looksFinal reports whether a label commands a change. "Submit" and "Confirm" leave that to their form.
func looksFinal(label string) bool {
	return words.Label(label, "", words.Button) != words.None && !goingOn.is(label) && !signingIn.is(label)
}

func pathOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return parsed.Path
}
