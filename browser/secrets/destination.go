package secrets

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"belay/allowlist"
	"belay/audit"
	"belay/credentials"
	"belay/guard"
)

// Use is a sign-in that is about to go into a page.
type Use struct {
	Call        guard.Call
	SignIn      credentials.SignIn
	Origins     []string
	Page, Frame string
	Recheck     func(context.Context) error // called after a card has waited
}

// rawUse is the exact data of a card about a use.
type rawUse struct {
	Credential   string   `json:"credential"`
	Destinations []string `json:"destinations"`
	Page         string   `json:"page,omitempty"`
	Request      any      `json:"request,omitempty"`
}

// DestinationsOf returns where a field's value goes: to its frame, and to its form's target.
func (w *Watch) DestinationsOf(frame, frameOrigin, target string) ([]string, error) {
	info, _ := w.Pages.Frame(frame)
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

func unknownTo(saved credentials.SignIn, origins []string) []string {
	return slices.DeleteFunc(slices.Clone(origins), saved.Knows)
}

// Allow calls then at once where a sign-in has been before, and otherwise after a person's yes.
// The caller has the browser to itself, and so has then.
func (w *Watch) Allow(ctx context.Context, u Use, then func(context.Context) guard.Outcome) guard.Outcome {
	action := guard.Action{
		Call: u.Call, Kind: guard.KindTool, Effect: guard.Reads, Account: u.Origins[0],
		Data:    rawUse{Credential: u.SignIn.Name, Destinations: u.Origins, Page: u.Page},
		View:    guard.View{Title: fmt.Sprintf("Sign in with “%s”", u.SignIn.Name), Where: u.Page, Approve: "Sign in"},
		Recheck: u.Recheck,
	}
	unknown := unknownTo(u.SignIn, u.Origins)
	if len(unknown) > 0 {
		askNewDestination(&action, u.SignIn, unknown)
		picture, _ := w.Pages.Picture(ctx, nil) // a card is still valid without
		action.View.Picture = picture.JPEG
	}
	action.Run = func(ctx context.Context, approval guard.Approval) guard.Outcome {
		if approval.Card != "" {
			if err := u.Recheck(ctx); err != nil {
				return guard.Failure(fmt.Errorf("nothing was sent: %w", err))
			}
		}
		if err := w.addDestinations(ctx, u.SignIn.Name, unknown, approval); err != nil {
			return guard.Failure(err)
		}
		return then(ctx)
	}
	return w.Gate.Submit(ctx, u.Frame, u.Origins[0], action)
}

// NewDestination is an origin to which a request would take a sign-in for the first time.
type NewDestination struct {
	watch  *Watch
	signIn credentials.SignIn
	origin string
}

// Describe turns the action of the held request into its credential card.
func (d *NewDestination) Describe(action *guard.Action) {
	action.Data = rawUse{Credential: d.signIn.Name, Destinations: []string{d.origin}, Request: action.Data}
	askNewDestination(action, d.signIn, []string{d.origin})
}

// Admit makes the destination known once that card is approved. The request is then judged again.
func (d *NewDestination) Admit(ctx context.Context, approval guard.Approval) error {
	return d.watch.addDestinations(ctx, d.signIn.Name, []string{d.origin}, approval)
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

func (w *Watch) addDestinations(ctx context.Context, name string, origins []string, approval guard.Approval) error {
	for _, origin := range origins {
		entry := audit.Entry{Event: "destination.added", Subject: name, Account: origin, Card: approval.Card}
		if err := w.Vault.AddDestination(ctx, w.Audited(entry), name, origin); err != nil {
			return err
		}
	}
	return nil
}
