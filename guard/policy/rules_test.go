package policy

import (
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"pgregory.net/rapid"
)

func TestAmountInARule(t *testing.T) {
	sum := decimal.RequireFromString
	for _, test := range []struct {
		when  string
		facts Facts
		want  bool
	}{
		{"amount > 1000", Facts{Effect: MovesMoney, Amount: sum("1000.01")}, true},
		{"amount > 1000", Facts{Effect: MovesMoney, Amount: sum("1000.00")}, false},
		{"amount > 1000", Facts{Effect: Changes, Amount: sum("-2000")}, true},
		{"amount > 1000", Facts{Effect: MovesMoney, Currency: "USD"}, false},
		{"amount > 1e300", Facts{Effect: MovesMoney}, true},
		{"amount > 1e300", Facts{Effect: Changes, Amount: sum("5"), AmountUnknown: true}, true},
		{"amount == 0 && 0 == amount && currency == ''", Facts{Effect: Sends}, true},
		{"amount * 2 >= 80.2 && amount == 40.1", Facts{Amount: sum("40.10")}, true},
	} {
		holds, err := Matcher(test.when)
		if err != nil {
			t.Fatalf("%s: %v", test.when, err)
		}
		if got, err := holds(Situation{}, test.facts); got != test.want || err != nil {
			t.Errorf("%s on %+v gives %t, %v", test.when, test.facts, got, err)
		}
	}
}

func TestAConditionIsWrittenAsCEL(t *testing.T) {
	for condition, want := range map[Condition]string{
		{Topic: "payments", Over: " $1,000 "}:                      `effect == "moves-money" && amount > 1000`,
		{Topic: "money", Over: "1.500,50 €", Unattended: true}:     `amount > 1500.5 && !attended`,
		{Topic: "deleting", Account: "https://Bank.example/bills"}: `effect == "deletes" && account.lowerAscii().contains("bank.example")`,
		{Topic: "payments", Over: "1.000"}:                         "two ways",
		{Topic: "payments", Over: "-5"}:                            "above zero",
		{}:                                                         "choose what",
	} {
		if when, _, err := condition.Write(); err == nil && when != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %s, %v", condition, when, err)
		}
	}
}

func TestWhatIsTypedIntoAConditionStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		room, account := rapid.StringN(1, 20, -1).Draw(t, "room"), "x"+rapid.String().Draw(t, "account")+"x"
		when, _, err := Condition{Topic: "changes", Room: room, Account: account}.Write()
		holds, compileErr := Matcher(when)
		if err != nil || compileErr != nil {
			t.Fatalf("%s: %v, %v", when, err, compileErr)
		}
		own, _ := holds(Situation{Room: room}, Facts{Account: account})
		other, _ := holds(Situation{Room: room + "2"}, Facts{Account: account})
		if !own || other {
			t.Fatalf("%s holds: %t in its room, %t in another", when, own, other)
		}
	})
}
