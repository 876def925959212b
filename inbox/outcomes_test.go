package inbox

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"belay/audit/recording"
	"belay/guard"
)

var outcomeScenes = map[string]func(*testing.T, scene){
	"what left is shown, and a person says how it ended": unknownPayment,
	"typing can be allowed for a site":                   alwaysType,
}

func unknownPayment(t *testing.T, s scene) {
	click := paymentOf(40)
	click.Same = "bill 1042"
	click.Run = func(ctx context.Context, approval guard.Approval) guard.Outcome {
		request := pageRequest("/pay")
		request.CoveredBy, request.Sends = approval.Card, &guard.Sent{
			Method: "POST", URL: "https://vendor.example/api/pay", Body: `{"amount":4000,"iban":"XX11BANK0007"}`,
			Fields: []guard.Field{{Label: "amount", Value: "4000"}, {Label: "iban", Value: "XX11BANK0007"}},
		}
		request.Run = func(_ context.Context, sending guard.Approval) guard.Outcome {
			s.run.Answered(sending.ID, http.StatusBadGateway, "", "<b>Upstream</b> timed out", guard.Unknown)
			return guard.Success("")
		}
		s.run.Do(ctx, request)
		return guard.Outcome{Status: guard.Unknown, Text: "the site answered with status 502."}
	}
	card := s.ask(s.run, click)
	s.answer(s.run, card, guard.Once)
	receipts, _, _ := s.Recorder.Receipts(t.Context(), recording.ReceiptFilter{Run: s.run.ID()})
	for name, path := range map[string]string{"card": "/approvals/" + card.ID, "receipt": "/receipts/" + receipts[0].ID, "run": "/runs/" + s.run.ID()} {
		s.Inspect("sent-"+name, path)
		s.Sees("XX11BANK0007")
		s.Sees("It said: “<b>Upstream</b> timed out”")
	}
	click.Args = args("element", "Pay again")
	s.ask(s.run, click)
	s.Inspect("sent-home", "/")
	s.Sees("nobody knows whether it went through")
	s.expect(http.StatusBadRequest, s.owner, "POST /api/approvals/"+card.ID+"/outcome", "{}")
	s.Push("It happened")
	s.Confirm()
	s.Sees("This was already paid earlier")
	s.Lacks("Outcome unknown")
	s.Visit("/approvals/" + card.ID)
	s.Sees("owner checked: it happened")
	if metrics := s.expect(http.StatusOK, s.owner, "GET /metrics", nil).body; !strings.Contains(metrics, `belay_cards{state="done"} 1`) {
		t.Error(metrics)
	}
}

func alwaysType(_ *testing.T, s scene) {
	typing := pageRequest("/bills/new")
	typing.Kind, typing.OffersTyping, typing.Operations = guard.KindType, true, nil
	typing.View.Title, typing.View.Approve = "Type “Kim” into “Name”", "Type it"
	s.ask(s.run, typing)
	s.Inspect("typing", "/")
	s.Push("Always allow typing on this site")
	s.Sees("Typing is allowed")
	s.Visit("/grants")
	s.Sees("Type on https://vendor.example without a card")
}
