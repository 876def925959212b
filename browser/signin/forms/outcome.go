package forms

import (
	"net/http"
	"slices"
)

// Tab is a tab at one moment of a sign-in.
type Tab struct {
	Views   []View // the main frame first
	Step    *Step  // nil if it shows none
	Problem error  // why not
}

// Result is what became of a step.
type Result int

// The results of a step.
const (
	Unmoved  Result = iota // the same form still stands, and the page says nothing
	Onward                 // the page shows a later step
	Through                // the form is gone
	Declined               // the site said no
)

// After judges a tab by how it differs from when its step was sent.
func (s Tab) After(sent Tab) Result {
	complains := s.count(wrongSecret) > sent.count(wrongSecret) || s.reloaded(sent) && s.count(wrongSecret) > 0
	switch was, is := sent.Step, s.Step; {
	case is == nil && (complains || s.turnsAway()) && !s.OffersSignOut():
		return Declined
	case is == nil:
		return Through
	case !complains && is.guessed && is.Password != nil && was.Password != nil && pathOf(is.Target()) != pathOf(was.Target()):
		return Through // that is some other form, on the page behind the sign-in
	case is.stage() > was.stage(), is.Last().Origin != was.Last().Origin && !complains:
		return Onward
	case !complains && (s.OffersSignOut() && !sent.OffersSignOut() || !s.reloaded(sent) && s.count(greeting) > sent.count(greeting)):
		return Through
	case complains || s.reloaded(sent):
		return Declined
	}
	return Unmoved
}

// turnsAway reports whether the page is a bare refusal.
func (s Tab) turnsAway() bool {
	const bare = 200
	page := s.Views[0]
	refusals := []int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusUnprocessableEntity, http.StatusLocked}
	return slices.Contains(refusals, page.Status) ||
		len(page.Text) < bare && (turnedAway.in(page.Text) || tryAgain.in(page.Text) && !greeting.in(page.Text))
}

// SaysWrong reports whether the tab has come to say, in so many words, that a password was wrong.
func (s Tab) SaysWrong(before Tab) bool {
	stood := 0
	if len(before.Views) > 0 && before.Views[0].Document == s.Views[0].Document {
		stood = before.count(wrongSecret)
	}
	return (s.count(wrongSecret) > stood || s.Views[0].Status == http.StatusUnauthorized) && !s.OffersSignOut() && !s.WantsSecondFactor()
}

// WantsSecondFactor reports whether a page with no step of a sign-in is still asking who is there.
func (s Tab) WantsSecondFactor() bool {
	text := s.Views[0].Text
	return len(text) < briefPage && secondFactor.in(text) && !greeting.in(text) && !s.OffersSignOut()
}

// DemandsCaptcha reports whether the tab has come to speak of a CAPTCHA, and not of a wrong password.
func (s Tab) DemandsCaptcha(before Tab) bool {
	return s.count(captcha) > before.count(captcha) && s.count(wrongSecret) <= before.count(wrongSecret)
}

// IsCaptcha reports whether the page is a CAPTCHA and little else.
func (s Tab) IsCaptcha() bool {
	return s.Step == nil && len(s.Views[0].Text) < briefPage && s.count(captcha) > 0 && !s.OffersSignOut()
}

func (s *Step) stage() int {
	switch {
	case s.Code != nil:
		return 2
	case s.Password != nil:
		return 1
	}
	return 0
}

// reloaded reports whether the document that held the sent form is gone.
func (s Tab) reloaded(sent Tab) bool {
	return !slices.ContainsFunc(s.Views, func(v View) bool { return v.Document == sent.Step.View.Document })
}

func (s Tab) count(v vocabulary) (n int) {
	for _, view := range s.Views {
		n += len(v().FindAllStringIndex(fold(view.Text), -1))
	}
	return n
}

// OffersSignOut reports whether the page has a way to sign out, as one does for someone signed in.
func (s Tab) OffersSignOut() bool {
	return slices.ContainsFunc(s.Views, func(v View) bool {
		return slices.ContainsFunc(v.Links, func(l Link) bool { return signingOut.is(l.Name) })
	})
}

// Entrance returns the node of the page's own "Sign in" link or button, or nothing.
func (s Tab) Entrance() string {
	for _, link := range s.Views[0].Links {
		if link.Node != "" && signingIn.is(link.Name) {
			return link.Node
		}
	}
	return ""
}
