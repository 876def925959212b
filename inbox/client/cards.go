package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"belay/guard"
	"belay/internal/plain"
)

const waitForOutcome = 30 * time.Second

// Card returns one card.
func (c *Client) Card(ctx context.Context, id string) (card guard.Card, err error) {
	err = c.Do(ctx, http.MethodGet, "/api/approvals/"+url.PathEscape(id), nil, &card)
	return card, err
}

// Decide answers a card, and returns it once its action has ended or has taken half a minute.
func (c *Client) Decide(ctx context.Context, id string, decision guard.Decision) (guard.Card, error) {
	card, err := c.Card(ctx, id)
	if err != nil {
		return card, err
	}
	decision.Digest = cmp.Or(decision.Digest, card.Digest)
	if err := c.Do(ctx, http.MethodPost, "/api/approvals/"+url.PathEscape(id)+"/decision", decision, nil); err != nil {
		return card, err
	}
	for deadline := time.Now().Add(waitForOutcome); ; time.Sleep(50 * time.Millisecond) {
		if card, err = c.Card(ctx, id); err != nil {
			return card, fmt.Errorf("your answer is stored, but its outcome could not be read: %w", err)
		}
		if card.State != guard.StateExecuting || time.Now().After(deadline) {
			return card, nil
		}
	}
}

// PrintCard lays a card out for a terminal. Text from a page is set off by a bar, so that
// a value with line breaks cannot pass for the card's own lines.
func PrintCard(w io.Writer, card guard.Card) {
	item := func(label, text string) {
		text = plain.Visible(strings.TrimRight(text, "\n"))
		if strings.Contains(text, "\n") {
			fmt.Fprintf(w, "%s:\n  | %s\n", plain.Line(label), strings.ReplaceAll(text, "\n", "\n  | "))
		} else if text != "" {
			fmt.Fprintf(w, "%-14s %s\n", plain.Line(label)+":", text)
		}
	}
	fmt.Fprintf(w, "%s\n\n", plain.Line(card.View.Title))
	item("About", card.View.Subject)
	item("Where", card.View.Where)
	if address, err := url.Parse(card.View.Where); err == nil {
		item("Host", plain.Host(address.Hostname()))
	}
	item("Detail", card.View.Detail)
	for _, warning := range card.View.Warnings {
		item("Warning", warning)
	}
	if card.View.Irreversible {
		item("Warning", "This cannot be undone.")
	}
	var editable []string
	for _, field := range card.View.Fields {
		if field.Hidden {
			field.Label += " (hidden)"
		}
		item("  "+field.Label, cmp.Or(field.Value, "(empty)"))
		item("    was", field.Before)
		if field.Arg != "" {
			editable = append(editable, field.Arg)
		}
	}
	for _, part := range card.View.Parts {
		item("Part "+part.ID, part.Label)
		item("  before", part.Before)
		item("  after", part.After)
	}
	item("Diff", card.View.Diff)
	var raw bytes.Buffer
	_ = json.Indent(&raw, card.Raw, "", "  ") // it was decoded as JSON
	item("Raw request", raw.String())
	item("Room", card.Room)
	item("Why it asks", card.Reason)
	item("State", string(card.State))
	item("Answered by", card.DecidedBy)
	item("Result", card.Result)
	if card.State == guard.StatePending {
		item("Digest", card.Digest)
		item("Takes --edit", strings.Join(editable, " "))
		item("Choices", strings.Trim(fmt.Sprint(card.Choices), "[]"))
	}
}
