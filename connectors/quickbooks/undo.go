package quickbooks

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
)

// existing reads a record that a change concerns, both for belay and whole.
func (b *books) existing(ctx context.Context, p *plan, entity, id string) (found record, whole json.RawMessage, err error) {
	if id = strings.TrimSpace(id); !isID(id) {
		return found, nil, fmt.Errorf("%.40q is not a QuickBooks id: list the %ss and give the id, not the document's number", id, nounOf(entity))
	}
	whole, err = fetch[json.RawMessage](ctx, b, p.Company.Realm, entity, id)
	switch {
	case isMissing(err):
		return found, nil, fmt.Errorf("there is no %s with id %s: it may have been deleted", nounOf(entity), id)
	case err != nil:
		return found, nil, err
	}
	if err := json.Unmarshal(whole, &found); err != nil || found.ID != id {
		return found, nil, fmt.Errorf("%w: its %s %s cannot be read", errLost, nounOf(entity), id)
	}
	return found, whole, nil
}

func (p *plan) showRecord(entity string, r record) {
	p.show("Record", nounOf(entity)+" "+r.ID, "")
	p.show("Name", r.DisplayName, "")
	p.show("File", r.FileName, "")
	p.show("Note", r.Note, "")
	if entity == "Invoice" {
		p.show("Customer", r.party().Name, "")
	} else {
		p.show("Payee", r.party().Name, "")
	}
	if r.TxnDate != "" {
		p.show("Amount", p.Company.totalOf(r).digits(), "")
		p.show("Currency", p.Company.totalOf(r).currency, "")
		p.show("Date", r.TxnDate, "")
	}
	p.show("Number", r.DocNumber, "")
	p.show("Category", r.categories(), "")
	p.show("Paid from", r.paidFrom().Name, "")
	p.show("For bill", r.linked("Bill"), "")
}

type voidArgs struct {
	Kind string `json:"kind" enum:"payment,invoice" jsonschema:"Bills and expenses cannot be voided, only deleted."`
	ID   string `json:"id" jsonschema:"The record's id."`
}

func (b *books) void(ctx context.Context, p *plan, args voidArgs) error {
	target, err := b.planUndo(ctx, p, voiding, args.Kind, args.ID)
	switch {
	case err != nil:
		return err
	case target.voided():
		return fmt.Errorf("%s %s is already void", args.Kind, target.ID)
	case args.Kind == "payment":
		p.Requests[0].Body["sparse"] = true
	}
	p.view.Title, p.view.Approve = "Void "+p.Company.summary(entities[args.Kind], target), "Void "+args.Kind
	p.view.Detail = "It stays in the books with its amounts set to zero."
	return nil
}

type deleteArgs struct {
	Kind string `json:"kind" enum:"expense,bill,payment,attachment"`
	ID   string `json:"id" jsonschema:"The record's id."`
}

func (b *books) delete(ctx context.Context, p *plan, args deleteArgs) error {
	target, err := b.planUndo(ctx, p, deleting, args.Kind, args.ID)
	if err != nil {
		return err
	}
	if payments := target.linked("BillPayment"); payments != "" {
		return fmt.Errorf("%s %s is paid by payment %s: void or delete that first", args.Kind, target.ID, payments)
	}
	p.view.Title, p.view.Approve = "Delete "+p.Company.summary(entities[args.Kind], target), "Delete "+args.Kind
	return nil
}

// planUndo puts the record's SyncToken in the plan, so any edit of the record needs a new approval.
func (b *books) planUndo(ctx context.Context, p *plan, operation, kind, id string) (record, error) {
	entity := entities[kind]
	target, whole, err := b.existing(ctx, p, entity, id)
	if err == nil && target.TxnDate != "" {
		_, err = p.Company.openDate(target.TxnDate)
	}
	if err != nil {
		return record{}, err
	}
	undo := request{Operation: operation, Entity: entity, Body: object{"Id": target.ID, "SyncToken": target.SyncToken}}
	if entity == "Attachable" { // it holds a download link that differs on each read, so it stays off the card
		undo.whole, _ = decodeExact(whole).(object)
	}
	p.Requests, p.view.Irreversible = []request{undo}, true
	if target.TxnDate != "" {
		p.sum = p.Company.totalOf(target)
	}
	p.showRecord(entity, target)
	return target, nil
}
