package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"belay/audit/recording"
	"belay/guard/policy"
	"belay/internal/ident"
)

// page is a run's browser as the guard sees it: clicks, and the requests that they send.
type page struct {
	*rig
	run *Run
}

func newPage(r *rig, o RunOptions) page { return page{r, r.start(o)} }

var clickCall = Call{Connection: policy.BrowserConnection, InPage: true, Tool: "browser_click"}

func payment(same string, run func(context.Context, Approval) Outcome) Action {
	return Action{
		Call: clickCall, Kind: KindClick, Effect: MovesMoney, Account: "https://shop.example", Same: same, Data: ident.New("click"),
		Amount: decimal.NewFromInt(40), Currency: "USD", View: View{Title: "Pay $40"}, Run: run,
	}
}

// file makes a call that must be held.
func (p page) file(a Action) Card {
	p.t.Helper()
	call := a.Call
	call.Args = fmt.Appendf(nil, "%q", ident.New("args"))
	return p.card(p.expect(p.run.Call(p.t.Context(), call, func(ctx context.Context) Outcome { return p.run.Do(ctx, a) }), Held).Card)
}

// post sends a request under a card, and returns the id for its answer. That is empty if it did not leave.
func (p page) post(card, same string) (id string) {
	p.run.Do(context.Background(), Action{
		Call: clickCall, Kind: KindRequest, Effect: MovesMoney, CoveredBy: card, NoCard: true, Same: same, NamesPayment: true,
		Sends: &Sent{Method: "POST", URL: "https://shop.example/pay", Body: "iban=XX11&pin=" + secret, Fields: []Field{{Label: "pin", Value: secret}}},
		Run:   func(_ context.Context, approval Approval) Outcome { id = approval.ID; return Success("") },
	})
	return id
}

// pay approves a payment whose one request ends so.
func (p page) pay(clickSame, requestSame string, ended Status) (card Card, request string) {
	p.t.Helper()
	card = p.file(payment(clickSame, func(_ context.Context, approval Approval) Outcome {
		request = p.post(approval.Card, requestSame)
		p.run.Answered(request, map[Status]int{Done: 200, Failed: 402}[ended], "", "the site's words", ended)
		return Outcome{Status: ended, Text: "so it went"}
	}))
	p.expect(p.answer(p.run, card, Once), ended)
	return p.card(card.ID), request
}

func (p page) receiptSays(status string) {
	p.t.Helper()
	p.until("the receipt says "+status, func() bool { return p.receipts(p.run)[0].Status == status })
}

func TestACardKeepsWhatLeftAndHowItEnded(t *testing.T) {
	onEach(t, base+"rules: [{name: big, when: amount > 1000, then: block}]", func(t *testing.T, r *rig) {
		p := newPage(r, RunOptions{})
		card, _ := p.pay("", "", Failed)
		if len(card.Sent) != 1 || !strings.HasPrefix(card.Result, "Failed: so it went") {
			t.Fatalf("%+v", card)
		}
		sent := card.Sent[0]
		if sent.Status != 402 || sent.Error != "" || sent.Ended != StateFailed || !strings.Contains(sent.Body, "XX11") || strings.Contains(fmt.Sprint(sent), secret) {
			t.Errorf("%+v", sent)
		}
		if ofCall, err := r.Sent(t.Context(), recording.Receipt{ID: r.receipts(p.run)[0].ID}); err != nil || len(ofCall) != 1 {
			t.Errorf("the receipt has %v, %v", ofCall, err)
		}
		if log := r.auditLog(); strings.Contains(log, "action.done") || !strings.Contains(log, "status 402") {
			t.Errorf("the audit log:\n%s", log)
		}
		r.must(r.prune(t.Context()))
		if len(r.card(card.ID).Sent) != 1 {
			t.Error("a fresh request was pruned")
		}
	})
}

func TestARequestThatWouldAskFilesNoCard(t *testing.T) {
	p := newPage(newRig(t, base), RunOptions{})
	if id := p.post("", ""); id != "" || len(p.pending())+len(p.receipts(p.run)) != 0 {
		t.Errorf("it left as %q, or was recorded", id)
	}
}

func TestACrashLeavesARequestUnanswered(t *testing.T) {
	onEach(t, base, func(t *testing.T, r *rig) {
		p, left := newPage(r, RunOptions{}), make(chan struct{})
		card := p.file(payment("", func(ctx context.Context, approval Approval) Outcome {
			p.post(approval.Card, "")
			close(left)
			<-ctx.Done()
			return Failure(ctx.Err())
		}))
		r.must(r.press(owner, card, Once))
		<-left
		r.crash()
		next := r.another()
		next.reaches(card, StateUnknown)
		if sent := next.card(card.ID).Sent; len(sent) != 1 || sent[0].Error != "no answer was seen" {
			t.Errorf("%+v", sent)
		}
	})
}

func TestALateAnswerOrAPersonSettlesAnUnknownCard(t *testing.T) {
	onEach(t, base, func(t *testing.T, r *rig) {
		p := newPage(r, RunOptions{})
		card, request := p.pay("", "", Unknown)
		r.expect(r.result(p.run, card), Unknown, "Unknown: so it went", "Do not repeat")
		r.fails(r.Resolve(t.Context(), Person{}, card.ID, false), ErrForbidden)
		r.must(r.Resolve(t.Context(), member, card.ID, false))
		r.fails(r.Resolve(t.Context(), member, card.ID, true), ErrConflict)
		r.expect(r.result(p.run, card), Failed, "Failed: max checked")
		p.receiptSays("failed")

		p.run.Answered(request, 200, "", "", Done)
		p.run.Settle(card.ID, Success("paid after all"))
		r.expect(r.result(p.run, card), Done, "paid after all")
		p.receiptSays("done")
		if now := r.card(card.ID); now.State != StateDone || now.ResolvedBy != "" || now.DecidedBy != owner.Name || now.Sent[0].Status != 200 {
			t.Errorf("%+v", now)
		}
	})
}

func TestAnAnswerCanOvertakeItsCard(t *testing.T) {
	p := newPage(newRig(t, base), RunOptions{})
	card := p.file(payment("", func(_ context.Context, approval Approval) Outcome {
		p.run.Settle(approval.Card, Success("paid"))
		return Outcome{Status: Unknown}
	}))
	p.must(p.press(owner, card, Once))
	p.reaches(card, StateDone)
	p.receiptSays("done")
}

func TestARepeatedPaymentWarns(t *testing.T) {
	onEach(t, base, func(t *testing.T, r *rig) {
		first, other := newPage(r, RunOptions{}), newPage(r, RunOptions{})
		waiting := other.file(payment("paid", nil))
		first.pay("paid", "its request", Done)
		first.pay("declined", "", Failed)
		first.pay("lost", "", Unknown)
		disproved, _ := first.pay("disproved", "", Unknown)
		r.must(r.Resolve(t.Context(), member, disproved.ID, false))
		r.answer(first.run, first.file(payment("only a dialog", func(context.Context, Approval) Outcome { return Success("") })), Once)
		for same, want := range map[string]string{
			"paid": "already paid", "its request": "already paid", "lost": "nobody knows", "declined": "[]", "disproved": "[]", "only a dialog": "[]", "new": "[]",
		} {
			if warnings := other.file(payment(same, nil)).View.Warnings; len(warnings) > 1 || !strings.Contains(fmt.Sprint(warnings), want) {
				t.Errorf("%s warns %q, want %s", same, warnings, want)
			}
		}
		if len(r.card(waiting.ID).View.Warnings) != 1 || len(newPage(r, RunOptions{Room: "a"}).file(payment("paid", nil)).View.Warnings) != 0 {
			t.Error("a card that waited meanwhile must warn, and one in another room must not")
		}
		if strings.Contains(r.column(`SELECT terms || same FROM cards UNION ALL SELECT same FROM sent_requests`), "its request") {
			t.Error("a fingerprint is stored in clear")
		}
	})
}

func TestOnlyACardThatWarnedCoversARepeatedPayment(t *testing.T) {
	onEach(t, base, func(t *testing.T, r *rig) {
		newPage(r, RunOptions{}).pay("from the list", "bill 7", Done)
		for _, c := range []struct {
			click, request string
			leaves         bool
		}{
			{"from the bill's page", "bill 7", false},
			{"from the list", "bill 7", true},
			{"bill 7", "bill 7", true},
			{"bill 8", "bill 8", true},
		} {
			p, left := newPage(r, RunOptions{}), false
			r.answer(p.run, p.file(payment(c.click, func(_ context.Context, approval Approval) Outcome {
				left = p.post(approval.Card, c.request) != ""
				return Success("")
			})), Once)
			if left != c.leaves {
				t.Errorf("under the card %q, %q left: %t", c.click, c.request, left)
			}
		}
	})
}

func TestAnApprovedChangeInAPageOutlastsItsRun(t *testing.T) {
	for name, test := range map[string]struct {
		end  func(p page)
		want State
	}{
		"closed":   {func(p page) { p.run.halt(errEnded) }, StateDone},
		"too late": {func(p page) { p.run.stop(context.DeadlineExceeded) }, StateDone},
		"stopped":  {func(p page) { p.must(p.Stop(p.t.Context(), member, p.run.ID())); <-p.run.Context().Done() }, StateUnknown},
		"shutdown": {func(p page) { p.Shutdown(); <-p.run.Context().Done() }, StateUnknown},
	} {
		t.Run(name, func(t *testing.T) {
			p, answer := newPage(newRig(t, base), RunOptions{}), make(chan struct{})
			p.grace = time.Millisecond
			card := p.file(payment("", func(ctx context.Context, approval Approval) Outcome {
				if <-answer; p.post(approval.Card, "") == "" {
					<-ctx.Done()
				}
				if ctx.Err() != nil {
					return Failure(ctx.Err())
				}
				return Success("paid")
			}))
			unanswered := p.file(payment("", nil))
			p.must(p.press(owner, card, Once))
			test.end(p)
			p.call(p.run, `{"effect":"reads"}`, Refused)
			p.reaches(unanswered, StateWithdrawn)
			close(answer)
			if p.run.Close("done"); p.card(card.ID).State != test.want {
				t.Errorf("the card is %s", p.card(card.ID).State)
			}
		})
	}
}

func TestALaterStepEndsItsCard(t *testing.T) {
	p := newPage(newRig(t, base), RunOptions{})
	card := p.file(payment("", func(context.Context, Approval) Outcome { return Success("the page asks") }))
	p.answer(p.run, card, Once)
	p.receiptSays("done")
	accept := payment("", func(context.Context, Approval) Outcome {
		p.reaches(card, StateExecuting)
		return Failure(errors.New("declined"))
	})
	accept.CoveredBy, accept.Continues = card.ID, true
	p.expect(p.run.Do(t.Context(), accept), Failed, "Failed: declined")
	p.expect(p.result(p.run, card), Failed)
	p.reaches(card, StateFailed)
	p.receiptSays("failed")
}

func TestSettlingReachesEachCallOfACardAfterItsRun(t *testing.T) {
	p := newPage(newRig(t, base), RunOptions{})
	card := p.file(payment("", func(context.Context, Approval) Outcome { return Success("the page asks") }))
	p.answer(p.run, card, Once)
	p.receiptSays("done")
	accept := payment("", func(context.Context, Approval) Outcome {
		p.post(card.ID, "")
		return Outcome{Status: Unknown}
	})
	accept.CoveredBy, accept.Continues = card.ID, true
	p.expect(p.run.Do(t.Context(), accept), Unknown)
	p.run.Close("done")
	p.must(p.Resolve(t.Context(), member, card.ID, true))
	if receipts := p.receipts(p.run); len(receipts) != 2 || slices.ContainsFunc(receipts, func(r recording.Receipt) bool { return r.Status != "done" || r.Attention }) {
		t.Errorf("%+v", receipts)
	}
}

func TestACardThatRaisesAnotherSaysHowItEnded(t *testing.T) {
	p := newPage(newRig(t, base), RunOptions{})
	for says, want := range map[State]State{"": StateFailed, StateDone: StateDone, StatePending: StateFailed} {
		card := p.file(payment("", func(ctx context.Context, _ Approval) Outcome {
			o := p.run.Do(ctx, p.request("other"))
			o.CardEnds = says
			return o
		}))
		next := p.expect(p.answer(p.run, card, Once), Held).Card
		if now := p.card(card.ID); now.State != want || now.Next != next {
			t.Errorf("it said %q, and is %s, followed by %q", says, now.State, now.Next)
		}
	}
}

func TestAlwaysTypeIsAStandingApproval(t *testing.T) {
	p := newPage(newRig(t, base+"sites: [{site: free.example, typing: free}]"), RunOptions{Room: "a"})
	typing := Action{Call: clickCall, Kind: KindType, Effect: Changes, Account: "https://shop.example", OffersTyping: true}
	typing.Run = func(_ context.Context, approval Approval) Outcome { return Success(string(approval.Choice)) }
	p.expect(p.answer(p.run, p.file(typing), FillForm), Done, "fill-form")
	if p.run.TypesFreely(typing.Account) {
		t.Fatal("fill-form lasted")
	}
	p.answer(p.run, p.file(typing), AlwaysType)
	outside := p.start(RunOptions{})
	if !p.run.TypesFreely(typing.Account) || outside.TypesFreely(typing.Account) || !outside.TypesFreely("https://free.example") {
		t.Fatal("it must hold for one site in one room")
	}
	grants, err := p.Grants(t.Context())
	p.must(err)
	if p.must(p.Revoke(t.Context(), member, grants[0].ID)); p.run.TypesFreely(typing.Account) {
		t.Error("it outlived its revocation")
	}
}

func TestRulesSeeWhatAMarkFrees(t *testing.T) {
	for then, want := range map[string]Status{"advise": Done, "block": Refused, "lead": Held} {
		r := newRig(t, base+"rules: [{name: r, when: \"title.contains('report')\", message: m, then: "+then+"}]")
		freed := r.request("report")
		freed.Effect, freed.FreedBy = Reads, "a person's mark"
		r.expect(r.start(RunOptions{}).Do(t.Context(), freed), want)
	}
}

func TestNoReplySaysThatAnApprovedCardWaits(t *testing.T) {
	r := newRig(t, base+"rules: [{name: r, when: \"args.?text.orValue('') == 'ruled'\", then: lead}]")
	r.gate = make(chan struct{})
	defer close(r.gate)
	for _, args := range []string{`{"text":"held by its run"}`, `{"text":"ruled"}`} {
		run := r.start(RunOptions{})
		card := r.held(run, args)
		r.must(r.press(owner, card, Once))
		r.expect(run.Wait(t.Context(), card.ID), Held, "is approved")
		r.call(run, args, Held, "is approved")
	}
}
