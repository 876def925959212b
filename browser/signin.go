package browser

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/control"
	"belay/browser/tools"
	"belay/guard"
)

var signInTool = guard.Tool{
	Connection: guard.BrowserConnection, Name: "browser_sign_in", Effect: guard.Reads,
	Description: "Sign in on the current page with a saved sign-in. You never see its password.",
	Schema:      json.RawMessage(`{"type":"object","properties":{"credential":{"type":"string"}},"required":["credential"]}`),
}

var errNoSignIns = errors.New("saved sign-ins are not available")

// signIns is what one browser has been given from the vault.
type signIns struct{}

// beginSignIns is called when a run takes a browser, with the turn held.
func (g *gate) beginSignIns(context.Context) error { return nil }

// endSignIns is called before the browser closes, which may have crashed.
func (g *gate) endSignIns() {}

// signIn is browser_sign_in. The caller has the turn.
func (g *gate) signIn(context.Context, guard.Call) guard.Outcome { return guard.Failure(errNoSignIns) }

// performWithSecrets sees each step first. It may change the step, or handle it in place of perform.
func (g *gate) performWithSecrets(context.Context, guard.Call, *tools.Step) (outcome guard.Outcome, handled bool) {
	return guard.Outcome{}, false
}

// judgeSecrets has the last word on a request to a place that the run may reach.
func (g *gate) judgeSecrets(_ *request, found ruling) ruling { return found }

// credentialAction describes a held request whose route is credential.
func (g *gate) credentialAction(cause *act, r *request) guard.Action {
	return guard.Action{Call: cause.call, Kind: guard.KindCredential, Data: rawRequestOf(r), Forbidden: errNoSignIns.Error()}
}

// admitCredential is called when such a request is approved, before it is judged again during a.
func (g *gate) admitCredential(context.Context, *act, *request, guard.Approval) error {
	return errNoSignIns
}

// onChallenge answers HTTP authentication.
func (g *gate) onChallenge(params json.RawMessage) {
	var challenge proto.FetchAuthRequired
	if json.Unmarshal(params, &challenge) == nil {
		g.conn.Send("", proto.FetchContinueWithAuth{
			RequestID:             challenge.RequestID,
			AuthChallengeResponse: &proto.FetchAuthChallengeResponse{Response: proto.FetchAuthChallengeResponseResponseCancelAuth},
		})
	}
}

// maskedPicture photographs the current tab for a card or the recording. The turn may not be held.
func (g *gate) maskedPicture(ctx context.Context, outline *control.Facts) ([]byte, error) {
	return g.pages.Picture(ctx, outline)
}

func (*signIns) leave(string) {}

func (g *gate) clearSecrets(context.Context) error { return nil }

func isPlaceholder(string) bool { return false }

type takeOver struct{}

func (*takeOver) wait(context.Context) error { return nil }

func (*takeOver) active() bool { return false }
