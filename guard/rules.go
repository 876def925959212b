package guard

import (
	"cmp"
	"context"
	"database/sql"
	"errors"

	"belay/audit"
	"belay/guard/policy"
	"belay/internal/ident"
	"belay/internal/store"
)

// Rules returns the rules of belay.yaml, then those written in the inbox.
func (g *Guard) Rules() []policy.Rule { return g.Rulebook().Rules() }

// SaveRule adds a rule, or replaces the one with its ID.
func (g *Guard) SaveRule(ctx context.Context, p Person, rule policy.Rule) error {
	if err := p.may(Lead, "write rules"); err != nil {
		return err
	}
	if err := rule.Check(); err != nil {
		return Problemf(ErrInvalid, "%v", err)
	}
	isNew := rule.ID == ""
	if isNew && len(g.Rulebook().Stored().Rules) >= maxRules {
		return Problemf(ErrInvalid, "there are already %d rules: delete one first", maxRules)
	}
	rule.ID, rule.By, rule.Keeper, rule.Line = cmp.Or(rule.ID, ident.New("rule")), p.Name, p.Role, 0
	return g.changeStored(ctx, func(tx *sql.Tx) error {
		if !isNew {
			if err := removeRule(ctx, tx, p, rule.ID); err != nil {
				return err
			}
		}
		return store.ChangeOne(ctx, tx, `INSERT INTO rules (id, body) VALUES ($1, $2)`, rule.ID, store.JSON(rule))
	}, audit.Entry{Event: "rule.saved", Actor: p.Name, Subject: rule.ID, Reason: rule.Name + ": " + rule.Then, Data: rule})
}

// DeleteRule removes a rule that was written in the inbox.
func (g *Guard) DeleteRule(ctx context.Context, p Person, id string) error {
	return g.changeStored(ctx, func(tx *sql.Tx) error { return removeRule(ctx, tx, p, id) },
		audit.Entry{Event: "rule.deleted", Actor: p.Name, Subject: id})
}

// removeRule keeps a lead from lifting what an owner laid down.
func removeRule(ctx context.Context, tx *sql.Tx, p Person, id string) error {
	var old policy.Rule
	err := tx.QueryRowContext(ctx, `DELETE FROM rules WHERE id = $1 RETURNING body`, id).Scan(store.FromJSON(&old))
	if errors.Is(err, sql.ErrNoRows) {
		return Problemf(ErrNotFound, "there is no such rule")
	}
	if err != nil {
		return err
	}
	return p.may(old.Keeper, "change this rule")
}
