package guard

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"

	"belay/audit"
	"belay/guard/cards"
	"belay/internal/ident"
	"belay/internal/money"
	"belay/internal/plain"
)

// What follows from an approval: the requests that leave under it, and its later steps.

// noteAmount keeps an approved action's sum for the actions that it covers.
func (r *Run) noteAmount(approvalID string, a *Action) {
	if facts := a.Facts(); facts.HasAmount() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.amounts[approvalID] = money.Sum{Value: a.Amount, Currency: a.Currency}
	}
}

// inheritAmount lets rules judge a request that only names a bill by the sum that a person approved for it.
func (p *attempt) inheritAmount() {
	a := p.action
	p.mu.Lock()
	sum, known := p.amounts[a.CoveredBy]
	p.mu.Unlock()
	if facts := a.Facts(); known && !facts.HasAmount() {
		a.Amount, a.Currency, a.AmountUnknown = sum.Value, sum.Currency, false
	}
}

// receiptOfCard returns the receipt of the call that raised one of the run's executing cards, or nil.
func (r *Run) receiptOfCard(cardID string) *receipt {
	if t := r.awaited(cardID); t != nil && t.isRunning() {
		return t.receipt()
	}
	return nil
}

// send stores a request with its audit entry, and only then starts it.
func (p *attempt) send(ctx context.Context) (Outcome, error) {
	if repeats, err := p.repeatsUnwarned(context.WithoutCancel(ctx)); repeats || err != nil {
		return Outcome{Status: Held, Text: "Held for approval: It repeats an earlier payment."}, err
	}
	g, id, entry := p.g, ident.New("action"), p.allowedEntry()
	sent, stored := p.redactor().redactSent(*p.action.Sends), context.WithoutCancel(ctx)
	sent.Time, sent.Receipt, entry.Account = g.now(), p.call.id, g.redact(entry.Account)
	err := g.log.Commit(stored, func(tx *sql.Tx) error {
		return cmp.Or(stillCurrent(stored, tx, p.book), cards.InsertSent(stored, tx, id, g.fingerprint(p.options.Room, p.action.Same), sent, entry))
	}, entry)
	if err != nil {
		return Outcome{}, err
	}
	if err := p.noteAllowed(); err != nil {
		return Outcome{}, err
	}
	if p.ownReceipt { // its answer ends the receipt
		p.mu.Lock()
		p.ownReceipt, p.unanswered[id] = false, p.call
		p.mu.Unlock()
	}
	return p.perform(ctx, id), nil
}

func (m redactor) redactSent(s Sent) Sent {
	sent := Sent{Method: s.Method, URL: plain.Clip(m.redact(s.URL), sentBytes), Body: plain.Clip(m.redact(s.Body), sentBytes)}
	sent.Fields = m.redactView(View{Fields: s.Fields[:min(len(s.Fields), sentFields)]}).Fields
	for i := range sent.Fields {
		sent.Fields[i].Value = plain.Clip(sent.Fields[i].Value, sentBytes)
	}
	return sent
}

// Answered stores how a request ended that an action with Sends started. failure says why no status
// came, words are the site's own, and ended is Done, Failed or Unknown. A late answer may call it again.
func (r *Run) Answered(approvalID string, status int, failure, words string, ended Status) {
	if r.options.DryRun {
		return
	}
	g, mask, o := r.g, r.redactor().redact, Outcome{Status: ended}
	response := cards.Response{Status: status, Error: plain.Clip(mask(failure), answerBytes), Words: plain.Clip(mask(words), answerBytes)}
	if o.Text = fmt.Sprintf("The site answered with status %d.", status); status == 0 {
		if ended != Done {
			response.Error = cmp.Or(response.Error, "no answer was seen")
		}
		o.Text = sentence(cmp.Or(response.Error, "it was sent"))
	}
	logFailure("store how a request ended", g.cards.Answered(context.Background(), approvalID, response, stateAfter(o)))
	r.mu.Lock()
	call := r.unanswered[approvalID]
	if ended != Unknown {
		delete(r.unanswered, approvalID)
	}
	r.mu.Unlock()
	if call != nil {
		call.finish(asEnded(o.With(response.Words)))
	}
}

// closeUnanswered stores the receipts of the requests that belong to no call and never got an answer.
func (r *Run) closeUnanswered() {
	r.mu.Lock()
	calls := slices.Collect(maps.Values(r.unanswered))
	r.mu.Unlock()
	for _, call := range calls {
		if !call.finished() {
			call.finish(uncertainty("the run ended before the site answered"))
		}
	}
}

// continued returns the ended card that the action is a later step of, or nil. An unknown one stays as it is.
func (p *attempt) continued(ctx context.Context) (*cards.Record, error) {
	if !p.action.Continues {
		return nil, nil
	}
	c, err := p.g.cards.Get(ctx, p.action.CoveredBy)
	if c == nil || c.State != StateDone && c.State != StateFailed {
		return nil, err
	}
	return c, nil
}

// resume makes an ended card executing again, runs its later step, and ends the card as that ends.
func (p *attempt) resume(ctx context.Context, c *cards.Record, entry audit.Entry) (Outcome, error) {
	g, t := p.g, p.newAwaited(c.ID)
	t.phase, t.card, t.action, t.call, t.unhold = running, c, p.action, p.call, g.hold(c.ID)
	err := g.cards.Commit(ctx, c, cards.Move{
		From: c.State, To: StateExecuting, Entries: []audit.Entry{entry}, Also: func(tx *sql.Tx) error { return stillCurrent(ctx, tx, p.book) },
	})
	if err != nil {
		t.unhold()
		return Outcome{}, err
	}
	p.mu.Lock()
	p.awaiting[c.ID], p.handedOver = t, true
	p.mu.Unlock()
	o := carryOut(ctx, p.action, Approval{ID: ident.New("action"), Card: c.ID, Choice: c.Choice})
	o.Card = cmp.Or(o.Card, c.ID)
	m := ending(p.action, p.redactor().redactOutcome(o))
	if o.Status != Held && c.Receipt != p.call.id {
		g.amendReceipt(ctx, c, m.Outcome, false) // this call's own receipt asks for attention
	}
	g.conclude(c, t, m, func() {})
	return m.Outcome, nil
}
