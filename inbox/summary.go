package inbox

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"belay/audit/recording"
	"belay/guard"
	"belay/guard/cards"
	"belay/guard/policy"
	"belay/internal/money"
	"belay/internal/plain"
	"belay/internal/store"
)

// Summarizer is the recorder's Summarize. A call's card has the last word, since a person may have changed it there.
func Summarizer(db *store.DB) func(context.Context, recording.Receipt) (recording.Summary, error) {
	stored := &cards.Store{DB: db}
	return func(ctx context.Context, receipt recording.Receipt) (recording.Summary, error) {
		receipt.Summary = recording.Summary{}
		trace := guard.ParseTrace(receipt.Actions)
		summary := summaryOf(mainAction(trace).Facts)
		summary.Title = headline(receipt)
		if page := openedPage(receipt); page != nil {
			summary.Site, summary.Page = page.Host, strings.TrimSuffix(page.Host+page.Path, "/")
		}
		if receipt.Status == guard.StatusJoined { // another receipt has the outcome
			return recording.Summary{Title: summary.Title, Site: summary.Site}, nil
		}
		if receipt.Card == "" {
			return summary, nil
		}
		card, err := stored.Get(ctx, receipt.Card)
		if card == nil || card.Erased {
			return summary, err
		}
		onCard := summaryOf(card.Facts())
		onCard.Site, onCard.Page = cmp.Or(onCard.Site, summary.Site), summary.Page
		onCard.Title, onCard.Values, onCard.Approver = plain.Cut(titleAsAnswered(card.Card), 120), valuesAsAnswered(card.Card), approver(card.Card)
		// A later call that the same card covered: an export must count one payment once.
		if _, asked := trace.Asked(); !asked && card.Receipt != receipt.ID {
			onCard.Amount, onCard.Currency, onCard.Approver = "", "", ""
		}
		return onCard, nil
	}
}

// mainAction is the one that a call is remembered for: the last that asked, or else its first change.
func mainAction(trace guard.Trace) guard.Judged {
	if asked, found := trace.Asked(); found {
		return asked
	}
	change := slices.IndexFunc(trace.Actions, func(judged guard.Judged) bool { return judged.Facts.Effect != guard.Reads })
	if len(trace.Actions) == 0 {
		return guard.Judged{}
	}
	return trace.Actions[max(change, 0)]
}

func summaryOf(facts policy.Facts) recording.Summary {
	place, _ := splitPlace(cmp.Or(facts.Where, facts.Account))
	summary := recording.Summary{Site: place.Host, Payee: facts.Payee}
	if facts.HasAmount() {
		summary.Amount, summary.Currency = money.Sum{Value: facts.Amount}.String(), facts.Currency
	}
	if facts.Effect != guard.Reads && facts.Data != nil {
		data, _ := indentJSON(facts.Data) // it was stored as JSON
		summary.Values = strings.Join(strings.Fields(data), " ")
	}
	return summary
}

// openedPage is the address that a call went to, if it got there.
func openedPage(receipt recording.Receipt) *url.URL {
	var args struct{ URL string }
	if receipt.Connection != policy.BrowserConnection || receipt.Status != guard.Done.String() || json.Unmarshal(receipt.Args, &args) != nil {
		return nil
	}
	if !strings.Contains(args.URL, ":/") {
		args.URL = "//" + args.URL
	}
	page, err := url.Parse(args.URL)
	if err != nil || page.Host == "" {
		return nil
	}
	page.Host = strings.Replace(page.Host, page.Hostname(), plain.Host(page.Hostname()), 1)
	return page
}
