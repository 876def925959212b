package guard

import (
	"context"
	"database/sql"
	"slices"

	"belay/audit"
	"belay/guard/policy"
	"belay/internal/store"
)

// Offer proposes to always allow what a person has allowed many times.
type Offer struct {
	ID         string `json:"id"`
	Room       string `json:"room"`
	Connection string `json:"connection"`
	Tool       string `json:"tool"`
	Account    string `json:"account"`
	Version    string `json:"version,omitempty"`
	Count      int    `json:"count"`
}

// OfferAnswer is a person's answer to an offer.
type OfferAnswer string

// The answers to an offer.
const (
	OfferAccept OfferAnswer = "accept"
	OfferNotNow OfferAnswer = "not-now" // counting starts again
	OfferNever  OfferAnswer = "never"
)

// countApproval counts towards an offer. A new definition of the tool starts again.
func countApproval(ctx context.Context, tx *sql.Tx, always policy.Grant) error {
	return store.ChangeOne(ctx, tx, `INSERT INTO offers (id, approvals, never, body) VALUES ($1, 1, 0, $2) ON CONFLICT (id) DO UPDATE
		SET approvals = CASE WHEN offers.body = excluded.body THEN offers.approvals + 1 ELSE 1 END, body = excluded.body`,
		grantScope(always), store.JSON(always))
}

// Offers returns the offers that are due.
func (g *Guard) Offers(ctx context.Context) ([]Offer, error) {
	after := g.Config().Approvals.OfferAfter
	if after == 0 {
		return []Offer{}, nil
	}
	return store.Rows(ctx, g.db, func(rows *sql.Rows, offer *Offer) error {
		return rows.Scan(store.FromJSON(offer), &offer.ID, &offer.Count)
	},
		`SELECT body, id, approvals FROM offers WHERE never = 0 AND approvals >= $1 ORDER BY approvals DESC, id`, after)
}

// AnswerOffer answers an offer that is due. jobs says whether an accepted one covers jobs.
func (g *Guard) AnswerOffer(ctx context.Context, p Person, id string, answer OfferAnswer, jobs bool) error {
	if err := p.may(Member, "answer an offer"); err != nil {
		return err
	}
	offers, err := g.Offers(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(offers, func(o Offer) bool { return o.ID == id })
	if i < 0 {
		return Problemf(ErrConflict, "this offer is already answered")
	}
	offer, never := offers[i], 0
	switch answer {
	case OfferAccept:
		return g.grant(ctx, p, policy.Grant{
			Kind: policy.GrantAlways, Room: offer.Room, Connection: offer.Connection, Tool: offer.Tool,
			Account: offer.Account, Version: offer.Version, Jobs: jobs,
		})
	case OfferNever:
		never = 1
	case OfferNotNow:
	default:
		return Problemf(ErrNotOffered, "the answer is accept, not-now or never")
	}
	defer g.Changed()
	return g.log.Commit(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `UPDATE offers SET approvals = 0, never = $1 WHERE id = $2`, never, id)
		return err
	}, audit.Entry{Event: "offer.declined", Actor: p.Name, Room: offer.Room, Connection: offer.Connection, Tool: offer.Tool, Reason: string(answer)})
}
