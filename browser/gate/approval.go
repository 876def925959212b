package gate

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"belay/allowlist"
	"belay/browser/control"
	"belay/browser/links"
	"belay/browser/protocol"
	"belay/browser/words"
)

const (
	// retryAfter tells a page that has given up waiting from one that sends several requests at once.
	retryAfter = 300 * time.Millisecond
	// coverTime is how long after an input its approval lets further changes out. Each answer lets the page
	// settle again, so one that answers each with another request would keep it for ever.
	coverTime = 30 * time.Second
)

// Consent is a person's word for an input or for requests.
type Consent struct {
	ID        string // what the guard knows it by: a card's id, or that of one use of a permit
	Card      string
	Person    string // who gave the input by hand
	OnlyReads bool   // they said that the requests change nothing
	FillForm  bool   // they let the rest of the form be filled in
	SendsNone bool   // they agreed to typing, and to nothing that the page sends for it
}

// approval is what a consent has let out, and what it still may: one Save can be nine requests.
type approval struct {
	Consent
	input    *Input
	asked    time.Time
	warned   bool // its card said that an earlier try ended badly
	site     allowlist.Address
	frames   map[string]bool
	href     string        // the address on the card
	form     *control.Form // the form on the card
	label    string
	submits  bool // the card said that the form is sent
	final    bool // the card was for more than typing
	commits  bool // and for a control that should send something
	pays     bool
	sums     []decimal.Decimal // those on the card
	single   bool              // it is a double click, whose second half must not do the same with other values
	exact    bool              // it covers only what the card shows
	confirms int               // how many confirm() dialogs it has covered
	awaited  []*Request        // on the card, and given up by the page: the control is clicked again for them

	requests  []*Request // what it has let out
	onCard    []*Request // those that the card showed, with their redirects
	unsent    *Request   // the first that it could not let out, and that may be what its control is for
	fetch     *Request   // the first plain read that its control made
	concluded Outcome
}

// approveInput is the approval of a card that showed a control.
func approveInput(in *Input, q *Question, consent Consent) *approval {
	a := &approval{
		Consent: consent, input: in, asked: q.asked, warned: len(q.Warnings) > 0, site: in.Site, frames: map[string]bool{in.Frame: in.Frame != ""},
		href: in.Opens, commits: in.Weight >= Scripted, final: in.Weight >= Scripted || in.Unbounded,
		pays: in.Act == words.Pays, sums: in.Sums, exact: in.Author.trust().exact,
	}
	if len(in.Gestures) == 0 {
		return a
	}
	last := in.Gestures[len(in.Gestures)-1]
	a.single = last.Verb == control.Click && strings.Contains(last.Text, "double")
	if c := last.Control; c != nil {
		a.form, a.label, a.submits = c.Form, c.Name, last.Submits()
		if last.Verb == control.Click || last.Verb == control.Press {
			a.href = links.WithoutFragment(c.Href)
		}
	}
	return a
}

// approveRequests is the approval of a card that showed requests.
func approveRequests(in *Input, q *Question, consent Consent) *approval {
	first := q.Requests[0]
	a := &approval{
		Consent: consent, input: in, asked: q.asked, site: first.Address, frames: map[string]bool{},
		final: in.probe != "", pays: in.Act == words.Pays, exact: in.Author.trust().exact || consent.OnlyReads,
	}
	if first.Socket != 0 {
		a.site = first.From
	}
	for _, r := range q.Requests {
		a.final, a.pays = a.final || r.Finding.Final, a.pays || r.Finding.Act == words.Pays
	}
	return a
}

func (a *approval) let(r *Request) {
	a.requests = append(a.requests, r)
	if r.Frame.ID != "" {
		a.frames[r.Frame.ID] = true
	}
}

// covers reports whether an approval extends to a change. If not, it may leave a Doubt for the next card.
func (m *Machine) covers(a *approval, r *Request) bool {
	if a.Person != "" {
		return !r.Finding.Final
	}
	if r.OnCard && len(a.requests) == 0 {
		return true
	}
	if i := slices.IndexFunc(a.awaited, r.isSameChange); i >= 0 {
		a.awaited, a.onCard = slices.Delete(a.awaited, i, i+1), append(a.onCard, r)
		return true
	}
	if len(a.awaited) > 0 {
		r.Doubt = "The page gave up on the request that you approved. Clicked again, it sends this instead."
		return false
	}
	if a.OnlyReads || m.isRetry(a, r) || a.repeats(r) {
		return false
	}
	if from := a.redirected(r); from != nil && (!a.exact || a.input.Author == Page) && allowlist.SameSite(from.Address, r.Address) {
		a.onCard = append(a.onCard, r) // where a site takes the approved request is its own affair
		return true
	}
	if m.now.Sub(a.input.began) > coverTime {
		return false
	}
	named := a.names(r)
	if r.Doubt = a.difference(r, named); r.Doubt != "" || !named && !a.follows(r) {
		return false
	}
	if r.Doubt = a.unseenMoney(r, named); r.Doubt != "" {
		return false
	}
	if named {
		a.onCard = append(a.onCard, r)
	}
	return true
}

// repeats reports whether a request does again what the approval has let out.
func (a *approval) repeats(r *Request) bool {
	return slices.ContainsFunc(a.requests, func(earlier *Request) bool {
		if earlier.Finding.Operation == r.Finding.Operation && earlier.State == Sent && r.Socket == 0 && r.Arrived.Sub(earlier.moved) > retryAfter {
			r.Doubt = "The site has not answered an earlier request like this one, and may have taken it. This could do it twice."
			return true
		}
		same := earlier.sameKey() == r.sameKey() || a.single && earlier.Finding.Operation == r.Finding.Operation
		if same {
			r.Doubt = repeatWarning
		}
		return same
	})
}

// difference says how a request contradicts the card.
func (a *approval) difference(r *Request, named bool) string {
	if a.form != nil && r.Socket == 0 {
		if difference := protocol.Differs(protocol.Approved{Form: a.form, Label: a.label}, r.Request); difference != "" {
			return "This is not what you approved: " + difference
		}
	}
	asLink := r.Method == http.MethodGet && r.Type == protocol.Document && a.href != "" && a.href != links.WithoutFragment(r.Frame.URL)
	switch {
	case !named && asLink && links.Contradicts(r.URL, a.href):
		return "This is not the address that you approved."
	case named && a.exact && !a.isExactly(r):
		return "This is not exactly what you approved."
	}
	return ""
}

// unseenMoney holds an approval of money to one request, whose sums were on the card in units or in cents.
func (a *approval) unseenMoney(r *Request, named bool) string {
	paying := func(r *Request) bool { return a.pays || r.Finding.Act == words.Pays }
	switch {
	case !paying(r):
		return ""
	case slices.ContainsFunc(a.requests, paying):
		return "Your approval of a payment covered one request. This is a further one."
	case named:
		return ""
	}
	for _, sum := range r.Finding.Sums {
		if !sum.IsZero() && !slices.ContainsFunc(a.sums, func(seen decimal.Decimal) bool { return IsSameSum(seen, sum) }) {
			return "This is not what you approved: it holds the sum " + sum.String() + ", which was not on the card."
		}
	}
	return ""
}

// IsSameSum reports whether a number in a request is a sum that was shown, in units or in cents.
func IsSameSum(shown, sent decimal.Decimal) bool {
	return shown.Abs().Equal(sent.Abs()) || shown.Abs().Shift(2).Equal(sent.Abs())
}

// redirected returns the request on the card whose answer led to this one.
func (a *approval) redirected(r *Request) *Request {
	if i := slices.IndexFunc(a.onCard, func(shown *Request) bool { return r.Previous != "" && shown.ID == r.Previous }); i >= 0 {
		return a.onCard[i]
	}
	return nil
}

// shows reports whether the card stands for this very request, even if the page sends its like by itself.
func (a *approval) shows(r *Request) bool {
	return a.names(r) || a.redirected(r) != nil || slices.ContainsFunc(a.awaited, r.isSameChange)
}

// names reports whether the request is the link or the form on the card.
func (a *approval) names(r *Request) bool {
	if r.Method == http.MethodGet && r.URL == a.href {
		return true
	}
	if !a.submits || a.form == nil || r.Type != protocol.Document || r.Method != a.form.Method {
		return false
	}
	action := links.WithoutFragment(a.form.Action)
	if r.Method == http.MethodGet {
		return strings.HasPrefix(r.URL, links.FormTarget(action))
	}
	return r.URL == action
}

// isExactly forgives nothing: a script, unlike a listed site, is not trusted to send a form as it is.
func (a *approval) isExactly(r *Request) bool {
	for name := range r.Header {
		if strings.Contains(strings.ToLower(name), "method") { // such as X-HTTP-Method-Override
			return false
		}
	}
	return len(a.requests) == 0 && (r.Method == http.MethodGet && r.URL == a.href || protocol.IsExactly(a.form, r.Request))
}

// follows reports whether the request is part of what the approved frame does next.
func (a *approval) follows(r *Request) bool {
	return !a.exact && a.isFromItsPage(r) && (a.final || !r.Finding.Final)
}

// isFromItsPage counts the frame's workers, sockets, popups and own frames too.
func (a *approval) isFromItsPage(r *Request) bool {
	f := r.Frame
	helper := f.URL == "" || r.Type == protocol.Document && (!strings.HasPrefix(f.URL, "http") || a.frames[f.Parent])
	return (a.frames[f.ID] || helper && r.From.Origin() == a.site.Origin()) && allowlist.SameSite(a.site, r.Address)
}

func (a *approval) mayBeCarriedBy(r *Request) bool {
	return a.commits && a.final && a.fetch == nil && len(a.requests) == 0 && r.fetchesData() && a.isFromItsPage(r)
}

// leave narrows the approval when its frame shows another document, which nobody has seen.
func (a *approval) leave(frame string) {
	if a.frames[frame] {
		a.final, a.submits, a.form, a.href, a.awaited = false, false, nil, "", nil
		a.exact = a.exact || a.pays
	}
}
