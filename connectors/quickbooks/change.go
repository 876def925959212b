package quickbooks

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"belay/connectors"
	"belay/guard"
)

type object = map[string]any

// What a request does to its entity.
const (
	creating  = "create"
	uploading = "upload"
	voiding   = "void"
	deleting  = "delete"
)

// plan is a change, worked out against the books as they are now. It is the card's raw data, so a
// new name, balance, file or likely duplicate makes it another plan.
type plan struct {
	Company  company           `json:"company"`
	Details  map[string]string `json:"details"`
	Warnings []string          `json:"warnings,omitempty"`
	Requests []request         `json:"requests"`

	view guard.View
	sum  money  // what it pays, books or takes out of the books
	same string // equal for two payments of one sum on one bill
}

// request is one POST of a plan.
type request struct {
	Operation string           `json:"operation"`
	Entity    string           `json:"entity"`
	Body      object           `json:"body"`
	File      *connectors.File `json:"file,omitempty"`

	total    money  // what the new record must come to; zero if it has no total
	whole    object // the record as read, where QuickBooks wants that in place of Body
	onLatest bool   // it attaches to the record that the request before it makes
}

// show puts a detail on the card, if it has a value. A person may edit it if it names an argument.
func (p *plan) show(label, value, arg string) {
	if value == "" {
		return
	}
	if p.Details == nil {
		p.Details = map[string]string{}
	}
	p.Details[label] = value
	p.view.Fields = append(p.view.Fields, guard.Field{Label: label, Value: value, Arg: arg})
}

func (p *plan) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

func digest(values ...any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(values) // a plan holds only what marshals
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// intent is the same for two plans that would send the same thing.
func (p *plan) intent() string { return digest(p.Company.Realm, p.Requests) }

var errChanged = errors.New("a detail changed in QuickBooks or the workspace while the card waited")

// planner works a change out afresh.
type planner func(context.Context) (*plan, error)

// confirm returns the plan as it is now, if that is still the approved one.
func (replan planner) confirm(ctx context.Context, approved *plan) (*plan, error) {
	now, err := replan(ctx)
	if err == nil && digest(now) != digest(approved) {
		return nil, errChanged
	}
	return now, err
}

// change makes a tool that always asks. build fills in a plan and changes nothing.
func change[A any](name, description string, effect guard.Effect, build func(*books, context.Context, *plan, A) error) connectors.Tool[*books] {
	tool := guard.Tool{Name: name, Description: description + " A person approves each call.", Effect: effect, AlwaysAsks: true}
	return connectors.NewTool(tool, func(b *books, ctx context.Context, args A) (guard.Action, error) {
		return b.describeChange(ctx, func(ctx context.Context) (*plan, error) {
			c, err := b.company(ctx)
			if err != nil {
				return nil, err
			}
			p := &plan{Company: c}
			p.show("Company", c.title(), "")
			if err := build(b, ctx, p, args); err != nil {
				return nil, err
			}
			return p, b.warnOfDoubt(ctx, p)
		})
	})
}

func (b *books) describeChange(ctx context.Context, replan planner) (guard.Action, error) {
	p, err := replan(ctx)
	if err != nil {
		return guard.Action{}, err
	}
	p.view.Payee = p.Details["Payee"]
	p.view.Where, p.view.Warnings = p.Company.title()+" in QuickBooks", p.Warnings
	return guard.Action{
		Account:    fmt.Sprintf("%s (%s)", p.Company.Name, p.Company.Realm),
		Data:       p,
		View:       p.view,
		AlwaysAsks: "every change to QuickBooks asks",
		Amount:     p.sum.amount,
		Currency:   p.sum.currency,
		Same:       p.same,
		Durable:    true,
		Recheck: func(ctx context.Context) error {
			if _, err := replan.confirm(ctx, p); !mayPass(err) {
				return err
			}
			return nil // Run confirms it again, and can wait for QuickBooks
		},
		Run: func(ctx context.Context, approval guard.Approval) guard.Outcome {
			return b.carryOut(ctx, approval, p, replan)
		},
	}, nil
}
