package guard

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"belay/guard/policy"
	"belay/internal/store"
)

// SetPermits makes the standing approvals follow the permits of belay.yaml. Each is given once,
// so one that a person has revoked stays so until its step is changed.
func (g *Guard) SetPermits(ctx context.Context, permits []policy.Grant) error {
	var err error
	for _, held := range g.Rulebook().Stored().Grants {
		if held.Kind == policy.GrantPermit && !slices.ContainsFunc(permits, func(p policy.Grant) bool { return grantScope(p) == grantScope(held) }) {
			err = errors.Join(err, g.changePermit(ctx, held, "grant.outdated", func(tx *sql.Tx) error {
				if err := store.ChangeOne(ctx, tx, `DELETE FROM grants WHERE id = $1`, held.ID); err != nil {
					return err
				}
				return store.ChangeOne(ctx, tx, `DELETE FROM permits_given WHERE scope = $1`, grantScope(held))
			}))
		}
	}
	given, readErr := store.Rows(ctx, g.db, func(rows *sql.Rows, scope *string) error { return rows.Scan(scope) }, `SELECT scope FROM permits_given`)
	for _, permit := range permits {
		if readErr != nil || slices.Contains(given, grantScope(permit)) {
			continue
		}
		grants := g.granting(Person{Name: "belay.yaml"}, permit)
		err = errors.Join(err, g.changePermit(ctx, grants[0], "grant.given", func(tx *sql.Tx) error {
			if err := store.ChangeOne(ctx, tx, `INSERT INTO permits_given (scope) VALUES ($1) ON CONFLICT DO NOTHING`, grantScope(permit)); err != nil {
				return err
			}
			return grants.store(ctx, tx)
		}))
	}
	return errors.Join(err, readErr)
}

func (g *Guard) changePermit(ctx context.Context, permit policy.Grant, event string, change func(*sql.Tx) error) error {
	err := g.changeStored(ctx, change, grantEntry(permit, event, permit.By))
	if errors.Is(err, store.ErrNoRow) { // another daemon was first
		return g.reload(ctx)
	}
	return err
}

// applyPermit offers the verdict the step's permit if it has uses left, or the one that the action's cause ran under.
func (p *attempt) applyPermit(facts *policy.Facts) {
	p.permit, facts.Permit = nil, ""
	a, s := p.action, p.step
	if s == nil || s.Permit == "" || s.Barred != "" && a.InPage {
		return
	}
	grant := p.book.Permit(p.options.Room, p.options.Job, s.Permit)
	if grant == nil {
		return
	}
	p.mu.Lock()
	covered, uses := p.permitted[a.CoveredBy], p.permitUses[s.Permit]
	p.mu.Unlock()
	// An approved card is for exactly one change. Only the click that leads to a card's request can still be the permit's.
	if covered || a.CoveredBy == "" && uses < grant.Limit && (s.Approved == "" || a.InPage && a.Kind != KindRequest && p.approvedKind() == KindRequest) {
		p.permit, facts.Permit = grant, grant.ID
	}
}

func (p *attempt) approvedKind() Kind {
	if c, _ := p.g.cards.Get(p.ctx, p.step.Approved); c != nil {
		return c.Kind
	}
	return ""
}

// usePermit counts a change that runs under a permit, and lets the permit cover that change's parts.
func (p *attempt) usePermit(approval *Approval) {
	if p.permit == nil || p.action.CoveredBy != "" {
		return
	}
	p.noteAmount(approval.ID, p.action)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.permitUses[p.step.Permit]++
	p.permitted[approval.ID], approval.Permit = true, p.permit.ID
}
