package quickbooks

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"belay/connectors/connectortest"
	"belay/guard"
)

// Booking the first of two like expenses gives the second a warning, either before its press or after.
func TestApprovingOneExpenseDoesNotLoseTheNext(t *testing.T) {
	for _, unattended := range []string{"deny", ""} {
		for name, together := range map[string]bool{"in turn": false, "together": true} {
			t.Run(name+" "+unattended, func(t *testing.T) { approveTwoLikeExpenses(t, unattended, together) })
		}
	}
}

func approveTwoLikeExpenses(t *testing.T, unattended string, together bool) {
	f := setUp(t)
	g := f.Guard()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	run, err := g.Start(ctx, guard.RunOptions{Unattended: unattended})
	if err != nil {
		t.Fatal(err)
	}
	ask := func(memo string) string {
		return run.Do(ctx, f.Action("import_expense", expense+`, "receipt": "in/taxi.pdf", "memo": "`+memo+`"}`)).Card
	}
	first, second := ask("there"), ask("back")
	if together {
		unlock, err := f.Connector().(*books).link.Lock(ctx, writeLock)
		if err != nil {
			t.Fatal(err)
		}
		g.Answer(first, guard.Once)
		g.Answer(second, guard.Once)
		unlock()
	} else {
		g.Answer(first, guard.Once)
		run.Await(ctx, first)
		card, _ := g.Card(ctx, second)
		if err := g.Decide(ctx, connectortest.Owner, second, guard.Decision{Choice: guard.Once, Digest: card.Digest}); !errors.Is(err, guard.ErrConflict) {
			t.Fatalf("the second press gave %v", err)
		}
	}
	booked, renewed := run.Await(ctx, first), run.Await(ctx, second)
	if booked.Status == guard.Held {
		booked, renewed = renewed, booked
	}
	f.expect(booked, guard.Done, "Created expense")
	f.expect(renewed, guard.Held, "replaces card")
	f.only("Purchase")

	card, _ := g.Card(ctx, renewed.Card)
	if !strings.Contains(strings.Join(card.View.Warnings, " "), "Likely duplicate") {
		t.Errorf("the new card warns of %q", card.View.Warnings)
	}
	g.Answer(card.ID, guard.Once)
	f.expect(run.Await(ctx, card.ID), guard.Done, "Created expense")
	if expenses, receipts := len(f.server.Records("Purchase")), len(f.server.Records("Attachable")); expenses != 2 || receipts != 2 {
		t.Errorf("there are %d expenses and %d receipts", expenses, receipts)
	}
}
