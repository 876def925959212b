package quickbooks

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"belay/connectors"
	"belay/connectors/quickbooks/fake"
	"belay/guard"
	"belay/internal/store"
	"belay/internal/store/storetest"
)

// troubles are the replies that leave a request's outcome unknown.
var troubles = map[string]http.HandlerFunc{
	"disconnect":      fake.Disconnect,
	"500":             fake.Fault(500, fake.Plain, "10000", "An application error has occurred"),
	"10000 under 200": fake.Fault(200, fake.Plain, "10000", "An application error has occurred"),
	"120 under 500":   fake.Fault(500, fake.XML, "120", "Authorization failure"),
	"600":             fake.Fault(400, fake.Plain, "600", "Duplicate Request ID"),
	"gateway page":    fake.Body(502, "<html><body>Bad gateway</body></html>"),
	"page under 200":  fake.Body(200, "<html><body>Back soon</body></html>"),
	"empty 200":       fake.Body(200, ""),
	"no record":       fake.Body(200, `{"time": "2026-03-05T00:00:00Z"}`),
	"cut short":       fake.Body(200, `{"Purchase": {"Id": "2`),
}

var doubts = map[string]fake.Switches{
	"likelier": {},
	"other":    {ForgetsRequestIDs: true, ReplaysFailures: true, FaultsUnder200: true, UploadsOnce: true, RefusesSubCents: true, VoidsBills: true},
}

// hasty gives up after a few tries.
var hasty = pace{request: time.Minute, backoff: time.Millisecond, throttled: time.Millisecond, resend: 50 * time.Millisecond, search: time.Hour}

func (f fixture) expectOneRequestID(route string) {
	f.t.Helper()
	sent := f.server.Requests(route)
	for _, request := range sent {
		if request.RequestID != sent[0].RequestID || string(request.Body) != string(sent[0].Body) || request.RequestID == "" {
			f.t.Errorf("a resend differs: %s %s, after %s %s", request.RequestID, request.Body, sent[0].RequestID, sent[0].Body)
		}
	}
}

func TestOneApprovalMakesOneRecord(t *testing.T) {
	for doubt, switches := range doubts {
		f := setUp(t)
		f.server.Set(switches)
		made := 0
		for name, reply := range troubles {
			for _, committed := range []bool{true, false} {
				f.server.Inject(fake.Mishap{Route: "POST purchase", Committed: committed, Reply: reply})
				outcome := f.Call("import_expense", expense+"}")
				made++
				all := f.server.Records("Purchase")
				if len(all) != made || outcome.Status != guard.Done || !strings.Contains(outcome.Text, all[made-1].Text("Id")) {
					t.Fatalf("%s, %s, committed %v: %d records for %d approvals: %s", doubt, name, committed, len(all), made, outcome.Text)
				}
			}
		}
	}
}

func TestEveryKindOfChangeSurvivesALostReply(t *testing.T) {
	for _, switches := range doubts {
		for _, committed := range []bool{true, false} {
			f, control := setUp(t), setUp(t)
			f.server.Set(switches)
			f.addBill()
			control.addBill()
			for _, c := range []struct{ route, tool, args string }{
				{"POST billpayment", "pay_bill", payment + `, "amount": "1"}`},
				{"POST billpayment", "void", `{"kind": "payment", "id": "202"}`},
				{"POST vendor", "create_vendor", `{"name": "Oak Ink"}`},
				{"POST bill", "create_bill", `{"vendor": "8", "amount": "7", "date": "2026-03-01", "category": "71"}`},
				{"POST attachable", "attach_note", `{"kind": "bill", "id": "201", "note": "Checked"}`},
				{"POST bill", "delete", `{"kind": "bill", "id": "204"}`},
			} {
				f.server.Inject(fake.Mishap{Route: c.route, Committed: committed, Reply: fake.Disconnect})
				f.expect(f.Call(c.tool, c.args), guard.Done, control.Do(c.tool, c.args).Text)
			}
			for _, entity := range entities {
				if got, want := len(f.server.Records(entity)), len(control.server.Records(entity)); got != want {
					t.Errorf("%d of %s, want %d", got, entity, want)
				}
			}
		}
	}
}

func TestATimeoutIsNotAFailure(t *testing.T) {
	impatient := brisk
	impatient.request = 500 * time.Millisecond
	f := setUpOn(t, storetest.Open(t), impatient)
	f.addBill()
	f.server.Inject(fake.Mishap{Route: "POST billpayment", Committed: true, Reply: fake.Hang})
	f.expect(f.Call("pay_bill", payment+`, "amount": "1"}`), guard.Done, "payment 202")
	f.only("BillPayment")
}

func TestAResendMeetsTheFirstRequestInFlight(t *testing.T) {
	for _, waits := range []bool{false, true} {
		f := setUp(t)
		f.server.Set(fake.Switches{WaitsForFirstRequest: waits})
		commit := make(chan struct{})
		f.server.Inject(fake.Mishap{Route: "POST purchase", Until: commit, Reply: fake.Disconnect})
		go func() {
			for len(f.server.Requests("POST purchase")) < 2 && t.Context().Err() == nil {
				time.Sleep(time.Millisecond)
			}
			close(commit)
		}()
		f.expect(f.Call("import_expense", expense+"}"), guard.Done, "expense 201")
		f.only("Purchase")
		f.expectOneRequestID("POST purchase")
	}
}

func TestThrottling(t *testing.T) {
	for _, retryAfter := range []bool{false, true} {
		f := setUp(t)
		f.server.Set(fake.Switches{SendsRetryAfter: retryAfter})
		action := f.Action("import_expense", expense+"}")
		f.server.Inject(fake.Mishap{Route: "POST purchase"})
		if !retryAfter { // the check at the press must not withdraw the card either
			f.server.Inject(
				fake.Mishap{Route: "GET preferences", Times: 2 * readTries},
				fake.Mishap{Route: "POST purchase", Reply: fake.Fault(403, fake.LowerCase, "003001", "ThrottleExceeded")},
			)
		}
		start := time.Now()
		f.expect(f.Press(action), guard.Done, "expense 201")
		if retryAfter && time.Since(start) < 900*time.Millisecond {
			t.Error("Retry-After was ignored")
		}
		f.only("Purchase")
		f.expectOneRequestID("POST purchase")
	}
}

func TestAThrottledReadSaysHowLongToWait(t *testing.T) {
	slow := brisk
	slow.throttled = time.Minute
	f := setUpOn(t, storetest.Open(t), slow)
	f.server.Inject(fake.Mishap{Route: "GET query"})
	f.expect(f.Call("vendors", ""), guard.Failed, "Throttle")
	f.expect(f.Call("vendors", ""), guard.Failed, "try again in")
	if sent := len(f.server.Requests("GET query")); sent != 1 {
		t.Errorf("%d requests went to a service that asked for a pause", sent)
	}
}

func TestARefusalIsFinalAndKeepsItsMessage(t *testing.T) {
	for _, switches := range doubts {
		f := setUp(t)
		f.server.Set(switches)
		f.server.Add("Customer", `{"DisplayName": "Fir Cafe"}`)
		f.expect(f.Call("create_vendor", `{"name": "Fir Cafe"}`), guard.Failed, "already using this name (fault 6240). Intuit's reference is 1-fake")
		if sent := len(f.server.Requests("POST vendor")); sent != 1 {
			t.Errorf("it was sent %d times", sent)
		}
	}
}

func TestADifferentRecordIsReported(t *testing.T) {
	f := setUp(t)
	f.server.Inject(
		fake.Mishap{Route: "POST purchase", Reply: fake.Body(200, `{"Purchase": {"Id": "9", "TotalAmt": 1240.51}}`)},
		fake.Mishap{Route: "POST purchase", Reply: fake.Body(200, `{"Purchase": {"Id": "9", "TotalAmt": 1240.5, "CurrencyRef": {"value": "CAD"}}}`)},
	)
	f.expect(f.Call("import_expense", expense+"}"), guard.Failed, "Created expense 9 in QuickBooks. But it comes to 1240.51 USD")
	f.expect(f.Call("import_expense", expense+"}"), guard.Failed, "it is in CAD")
}

func TestAnUploadIsNeverResentInDoubt(t *testing.T) {
	args := expense + `, "receipt": "in/taxi.pdf"}`
	for _, switches := range doubts {
		f := setUpOn(t, storetest.Open(t), hasty)
		f.server.Set(switches)
		f.server.Inject(
			fake.Mishap{Route: "POST upload", Committed: true, Reply: fake.Disconnect},
			fake.Mishap{Route: "POST upload", Reply: fake.Disconnect},
			fake.Mishap{Route: "POST upload", Reply: fake.Fault(200, fake.InUpload, "6041", "Invalid Uploaded File")},
		)
		f.expect(f.Call("import_expense", args), guard.Done, "Uploaded attachment 202")
		f.expect(f.Call("import_expense", args), guard.Unknown, "Created expense 203 in QuickBooks. The request to upload")
		f.expect(f.Call("import_expense", args), guard.Failed, "Invalid Uploaded File (fault 6041).")
		if f.only("Attachable"); len(f.server.Requests("POST upload")) != 3 {
			t.Error("an upload was sent twice")
		}
	}
}

func (f fixture) restartAndRecover(card string) guard.Outcome {
	f.t.Helper()
	restarted := f.Another()
	if err := restarted.Connector().(connectors.Recoverer).Recover(f.t.Context()); err != nil {
		f.t.Fatal(err)
	}
	outcome, _ := restarted.Settled.Load(card)
	told, _ := outcome.(guard.Outcome)
	return told
}

func TestAnUnknownOutcomeIsFollowedUp(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		f := setUpOn(t, db, hasty)
		commit := make(chan struct{})
		f.server.Inject(fake.Mishap{Route: "POST purchase", Until: commit, Reply: fake.Disconnect})
		outcome := f.Call("import_expense", expense+"}")
		f.expect(outcome, guard.Unknown, "for the note [belay "+outcome.Card)
		if warnings := f.Action("import_expense", expense+"}").View.Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "not known") {
			t.Errorf("a second try warns %q", warnings)
		}
		f.expect(f.restartAndRecover(outcome.Card), guard.Unknown, "has not found it")

		close(commit)
		for len(f.server.Records("Purchase")) == 0 {
			time.Sleep(time.Millisecond)
		}
		f.expect(f.restartAndRecover(outcome.Card), guard.Done, "Created expense 201")
		if again := f.restartAndRecover(outcome.Card); again.Text != "" {
			t.Errorf("it was told again: %s", again.Text)
		}
		f.only("Purchase")
		f.expectOneRequestID("POST purchase")
	})
}

func TestStoppingSendsNothingAgain(t *testing.T) {
	for _, c := range []struct {
		route     string
		committed bool
		status    guard.Status
		text      string
	}{
		{"GET preferences", false, guard.Failed, "The change was not sent"},
		{"POST purchase", false, guard.Unknown, "create the expense may or may not"},
		{"POST purchase", true, guard.Failed, "Created expense 201 in QuickBooks. Its receipt was not sent"},
		{"POST upload", true, guard.Done, "Uploaded attachment 202"},
	} {
		f := setUp(t)
		action := f.Action("import_expense", expense+`, "receipt": "in/taxi.pdf"}`)
		ctx, stop := context.WithCancel(t.Context())
		f.server.Inject(fake.Mishap{Route: c.route, Committed: c.committed, Reply: func(w http.ResponseWriter, r *http.Request) {
			stop()
			fake.Hang(w, r)
		}})
		action.Run(ctx, guard.Approval{ID: "a", Card: "c"})
		before := fmt.Sprint(f.state())
		f.expect(f.restartAndRecover("c"), c.status, c.text)
		f.expect(action.Run(t.Context(), guard.Approval{ID: "a", Card: "c"}), guard.Failed, "nothing was sent")
		if after := fmt.Sprint(f.state()); after != before {
			t.Errorf("%s: the books changed after the stop: %s", c.route, after)
		}
	}
}

func TestTwoApprovalsPayABillOnce(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		f := setUpOn(t, db, brisk)
		f.addBill()
		other := f.Another()
		var presses sync.WaitGroup
		for i, action := range []guard.Action{f.Action("pay_bill", payment+"}"), f.Action("pay_bill", payment+"}"), other.Action("pay_bill", payment+"}")} {
			presses.Go(func() { action.Run(t.Context(), guard.Approval{ID: fmt.Sprint("a", i)}) })
		}
		presses.Wait()
		f.only("BillPayment")
	})
}
