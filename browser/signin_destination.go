package browser

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"belay/allowlist"
	"belay/audit"
	"belay/browser/page"
	"belay/browser/signin"
	"belay/credentials"
	"belay/guard"
)

// use is a sign-in that is about to go into a page.
type use struct {
	call        guard.Call
	saved       credentials.SignIn
	origins     []string
	page, frame string
	recheck     func(context.Context) error // called with the turn, after a card has waited
}

// rawUse is the exact data of a card about a use.
type rawUse struct {
	Credential   string      `json:"credential"`
	Destinations []string    `json:"destinations"`
	Page         string      `json:"page,omitempty"`
	Request      *rawRequest `json:"request,omitempty"`
}

// destinationsOf returns where a field's value goes: to its frame, and to its form's target.
func destinationsOf(frame string, pages *page.Browser, frameOrigin, target string) ([]string, error) {
	info, _ := pages.Frame(frame)
	own, err := allowlist.ParseURL(frameOrigin)
	if err != nil || strings.HasPrefix(info.URL, "blob:") {
		return nil, refusal("the field is in a frame that has no site of its own, so belay cannot tell where its value would go")
	}
	if target == "" || strings.HasPrefix(target, "javascript:") || strings.HasPrefix(target, "about:") {
		return []string{own.Origin()}, nil
	}
	to, err := allowlist.ParseURL(target)
	if err != nil {
		return nil, refusal("the field's form is not sent to a web address")
	}
	return slices.Compact([]string{own.Origin(), to.Origin()}), nil
}

func (u use) unknown() []string { return slices.DeleteFunc(slices.Clone(u.origins), u.saved.Knows) }

// withDestinations goes on at once where a sign-in has been before, and otherwise after a person's yes.
// The caller has the turn, and so has then.
func (g *gate) withDestinations(ctx context.Context, u use, then func(context.Context) guard.Outcome) guard.Outcome {
	action := guard.Action{
		Call: u.call, Kind: guard.KindTool, Effect: guard.Reads, Account: u.origins[0],
		Data: rawUse{Credential: u.saved.Name, Destinations: u.origins, Page: u.page},
		View: guard.View{Title: fmt.Sprintf("Sign in with “%s”", u.saved.Name), Where: u.page, Approve: "Sign in"},
	}
	unknown := u.unknown()
	if len(unknown) > 0 {
		askNewDestination(&action, u.saved, unknown)
		action.View.Picture = g.pictures.take(ctx, nil)
	}
	if site, err := allowlist.ParseURL(u.origins[0]); err == nil && !g.listed(u.origins[0]) {
		markUnlisted(&action, site)
	}
	action.Recheck = func(ctx context.Context) error {
		if err := g.session.turn.takeForPress(ctx); err != nil {
			return err
		}
		defer g.session.turn.release()
		return u.recheck(ctx)
	}
	action.Run = func(ctx context.Context, approval guard.Approval) guard.Outcome {
		return g.inTurn(ctx, approval, func() guard.Outcome {
			if approval.Card != "" {
				if err := u.recheck(ctx); err != nil {
					return guard.Failure(fmt.Errorf("nothing was sent: %w", err))
				}
			}
			if err := g.addDestinations(ctx, u.saved.Name, unknown, approval); err != nil {
				return guard.Failure(err)
			}
			return then(ctx)
		})
	}
	return g.submit(ctx, &card{frames: []string{u.frame}}, action)
}

// askNewDestination makes an action the card that no policy lifts.
func askNewDestination(action *guard.Action, saved credentials.SignIn, origins []string) {
	var before []string
	for _, known := range saved.Destinations {
		when := "saved, not used yet"
		if !known.LastUsed.IsZero() {
			when = "last on " + known.LastUsed.Format("2 Jan 2006")
		}
		before = append(before, fmt.Sprintf("%s (%s)", known.Origin, when))
	}
	action.Kind, action.Account, action.Operations = guard.KindCredential, origins[0], nil
	action.AlwaysAsks = fmt.Sprintf("the sign-in %q has not gone to %s before", saved.Name, strings.Join(origins, " or "))
	view := &action.View
	view.Title, view.Approve, view.Decline = "Send a credential to a new destination?", "Send it", "Don't send"
	view.Irreversible = true
	view.Detail = "Whoever runs that site gets the password. If you send it, belay will not ask about this destination again."
	view.Fields = append([]guard.Field{
		{Label: "Sign-in", Value: strings.TrimSuffix(saved.Name+", as "+saved.Username, ", as ")},
		{Label: "New destination", Value: strings.Join(origins, "\n")},
		{Label: "Has gone before to", Value: cmp.Or(strings.Join(before, "\n"), "Nowhere")},
	}, view.Fields...)
	if slices.ContainsFunc(origins, unencrypted) {
		view.Warnings = append(view.Warnings, "The connection is not encrypted, so others on the network can read the password.")
	}
}

func unencrypted(origin string) bool {
	address, err := allowlist.ParseURL(origin)
	return err != nil || !address.Secure() && !address.Loopback()
}

func (g *gate) addDestinations(ctx context.Context, name string, origins []string, approval guard.Approval) error {
	for _, origin := range origins {
		entry := audit.Entry{Event: "destination.added", Subject: name, Account: origin, Card: approval.Card}
		if err := g.vault().AddDestination(ctx, g.audited(entry), name, origin); err != nil {
			return err
		}
	}
	return nil
}

// recordUse is the last check before a secret leaves the vault, and puts the use on record first.
func (g *gate) recordUse(ctx context.Context, saved credentials.SignIn, what string, origins ...string) error {
	for _, origin := range origins {
		if !saved.Knows(origin) {
			return refusal(fmt.Sprintf("%s is not a destination of %q. Call again to ask for it", origin, saved.Name))
		}
	}
	for _, origin := range origins {
		entry := audit.Entry{Event: "credential.used", Subject: saved.Name, Account: origin, Reason: what}
		if err := g.vault().Used(ctx, g.audited(entry), saved.Name, origin); err != nil {
			return err
		}
	}
	return nil
}

func (g *gate) listed(address string) bool {
	parsed, err := allowlist.ParseURL(address)
	return err == nil && g.run.Sites().Match(parsed).Allowed
}

// signedInAt reports whether this browser, or the room's kept cookies, used a sign-in for a page.
func (g *gate) signedInAt(saved credentials.SignIn, view signin.View) bool {
	return slices.Contains(g.signIns.names(), saved.Name) && g.listed(view.URL) && view.Status < http.StatusBadRequest
}

// originOf returns an address's origin; empty for one such as about:blank.
func originOf(address string) string {
	origin, _ := credentials.Origin(address)
	return origin
}
