package guard

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"belay/allowlist"
	"belay/audit"
	"belay/internal/config"
	"belay/internal/exactjson"
	"belay/internal/store"
)

// State is where a card stands.
type State string

// A card goes from pending through executing to one of the next three, or straight to one of the last three.
const (
	StatePending   State = "pending"
	StateExecuting State = "executing"
	StateDone      State = "done"
	StateFailed    State = "failed"
	StateUnknown   State = "unknown"
	StateRejected  State = "rejected"
	StateExpired   State = "expired"
	StateWithdrawn State = "withdrawn"
)

func (s State) open() bool { return s == StatePending || s == StateExecuting }

// Card is a request for a person's decision on one exact action. Secrets are masked in all of it.
type Card struct {
	ID         string          `json:"id"`
	Kind       Kind            `json:"kind"`
	State      State           `json:"state"`
	Digest     string          `json:"digest"`
	Choices    []Choice        `json:"choices"`
	Raw        json.RawMessage `json:"raw"`
	View       View            `json:"view"`
	HasPicture bool            `json:"has_picture"`
	Run        string          `json:"run"`
	Room       string          `json:"room"`
	Door       string          `json:"door"`
	Person     string          `json:"person"`
	Job        string          `json:"job,omitempty"`
	Connection string          `json:"connection"`
	Tool       string          `json:"tool"`
	Account    string          `json:"account"`
	Effect     Effect          `json:"effect"`
	Reason     string          `json:"reason"`          // why it asks
	Needs      Role            `json:"needs,omitempty"` // the lowest role that can approve
	Site       string          `json:"site,omitempty"`
	Operations []string        `json:"operations,omitempty"`
	Background bool            `json:"background"`
	Durable    bool            `json:"durable"` // it outlives its run and restarts
	Created    time.Time       `json:"created"`
	Expires    time.Time       `json:"expires"`
	Decided    time.Time       `json:"decided,omitzero"`
	DecidedBy  string          `json:"decided_by,omitempty"`
	Choice     Choice          `json:"choice,omitempty"`
	Note       string          `json:"note,omitempty"`
	Result     string          `json:"result,omitempty"` // what the agent was told
	Seen       bool            `json:"seen"`             // a person has checked its unknown outcome
}

// Offers reports whether the card offers a choice.
func (c Card) Offers(choice Choice) bool { return slices.Contains(c.Choices, choice) }

// terms are what a card's signature covers: the card as it was filed, and what the press needs.
type terms struct {
	Card
	Version string          `json:"version,omitempty"`
	Args    json.RawMessage `json:"args,omitempty"` // of a durable card
	Repeat  int             `json:"repeat,omitempty"`
	Receipt string          `json:"receipt,omitempty"` // of the call that raised it
	Edited  []string        `json:"edited,omitempty"`  // what the agent is told of people's edits
}

// answer is the part of a card that a press adds.
type answer struct {
	By     string `json:"by,omitempty"`
	Choice Choice `json:"choice,omitempty"`
	Note   string `json:"note,omitempty"`
}

// record is a card's row.
type record struct {
	terms
	signed    string // terms, as stored
	signature string
	daemon    int64
	outcome   Outcome
}

func (g *Guard) mac(purpose string, data []byte) string {
	sum := hmac.New(sha256.New, g.key)
	sum.Write([]byte(purpose + "\x00"))
	sum.Write(data)
	return hex.EncodeToString(sum.Sum(nil))
}

func (g *Guard) sign(c *record) {
	c.signed = toJSON(c.terms)
	c.signature = g.mac("card", []byte(c.signed))
}

func (g *Guard) genuine(c *record) bool {
	return hmac.Equal([]byte(c.signature), []byte(g.mac("card", []byte(c.signed))))
}

// canonical is JSON with sorted keys and no spacing. Numbers keep every digit.
func canonical(value any) (json.RawMessage, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var plain any
	if err := exactjson.Unmarshal(data, &plain); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(plain)
	return bytes.TrimSpace(out.Bytes()), err
}

// digest is keyed, because the plain hash of a request would let a masked password be guessed.
func (g *Guard) digest(room string, a *Action) (digest string, raw json.RawMessage, err error) {
	if raw, err = canonical(a.Data); err != nil {
		return "", nil, fmt.Errorf("its data cannot be shown: %w", err)
	}
	if len(raw) > maxDataBytes {
		return "", nil, fmt.Errorf("its data is over %d MB, the most that a card holds", maxDataBytes>>20)
	}
	about := toJSON([]string{room, string(a.Kind), string(a.Effect), a.Connection, a.Tool, a.Version, a.Account})
	return g.mac("action "+numbered(about, a.repeat), raw), raw, nil
}

// show fills in all that a card says about its action and verdict.
func (g *Guard) show(c *record, a *Action, v Verdict) error {
	digest, raw, err := g.digest(c.Room, a)
	if err != nil {
		return err
	}
	c.Digest, c.Raw, c.View = digest, g.redactJSON(raw), g.redactView(a.View)
	c.Kind, c.Effect, c.Connection, c.Tool, c.Version = cmp.Or(a.Kind, KindTool), a.Effect, a.Connection, a.Tool, a.Version
	c.Account, c.Reason, c.Background = g.redact(a.Account), g.redact(v.Reason), a.Background
	c.View.Warnings = append(c.View.Warnings, v.Advice...)
	if !c.Needs.AtLeast(v.Needs) {
		c.Needs = v.Needs
	}
	if c.Repeat = a.repeat; c.Durable {
		c.Args = a.Args
	}
	g.offerChoices(c, a, v)
	return nil
}

func (g *Guard) offerChoices(c *record, a *Action, v Verdict) {
	c.Choices, c.Site, c.Operations = []Choice{Once}, "", nil
	if v.Row > rowCheckpoint && a.Effect != Checkpoint {
		if !c.Durable {
			c.Choices = append(c.Choices, ForRun)
		}
		if a.Effect != RunsCommand && c.Account == a.Account {
			c.Choices = append(c.Choices, Always)
		}
	}
	if v.Row != rowDemanded && g.grantable(a.Site) && listable(config.Site{Rule: a.Site}) {
		c.Choices, c.Site = append(c.Choices, AddSite), a.Site
	}
	if v.Row != rowDemanded && g.grantable(a.Operations...) {
		c.Choices, c.Operations = append(c.Choices, OnlyReads), a.Operations
	}
	c.Choices = append(c.Choices, Reject)
}

// grantable reports whether there is something to store, with no secret in it.
func (g *Guard) grantable(texts ...string) bool {
	return len(texts) > 0 && !slices.ContainsFunc(texts, func(text string) bool { return text == "" || g.redact(text) != text })
}

func listable(site config.Site) bool {
	_, err := allowlist.New([]config.Site{site})
	return err == nil
}

func (g *Guard) redactView(v View) View {
	v.Warnings, v.Fields, v.Parts, v.Picture = slices.Clone(v.Warnings), slices.Clone(v.Fields), slices.Clone(v.Parts), nil
	texts := []*string{&v.Title, &v.Where, &v.Detail, &v.Approve, &v.Decline, &v.Diff}
	for i := range v.Warnings {
		texts = append(texts, &v.Warnings[i])
	}
	for i := range v.Fields {
		texts = append(texts, &v.Fields[i].Label, &v.Fields[i].Value)
	}
	for i := range v.Parts {
		texts = append(texts, &v.Parts[i].Label, &v.Parts[i].Before, &v.Parts[i].After)
	}
	for _, text := range texts {
		*text = g.redact(*text)
	}
	return v
}

func (c *record) entry(event, actor string) audit.Entry {
	return audit.Entry{
		Event: event, Actor: actor, Room: c.Room, Run: c.Run, Card: c.ID,
		Connection: c.Connection, Tool: c.Tool, Account: c.Account, Digest: c.Digest,
	}
}

// move is one step of a card.
type move struct {
	from, to State
	answer   answer  // when it leaves pending
	outcome  Outcome // when it ends
	reason   string  // for the audit log: no values
	data     any
	also     func(tx *sql.Tx) error
	entries  []audit.Entry
}

// commit makes a move: one conditional update, in the transaction of its audit entry.
// It gives store.ErrNoRow if the card is no longer as c has it.
func (g *Guard) commit(ctx context.Context, c *record, m move) error {
	ctx = context.WithoutCancel(ctx) // a cancelled commit may have been stored all the same
	entry := c.entry("card."+string(m.to), cmp.Or(m.answer.By, actorBelay))
	entry.Reason, entry.Data = m.reason, m.data
	if m.to == StateExecuting {
		entry.Event = "card.approved"
	}
	m.outcome.Images = nil
	update := `UPDATE cards SET state = $1, daemon = $2, outcome = $3, seen = 0`
	args := []any{m.to, g.daemon, toJSON(m.outcome), c.ID, m.from, c.signature}
	if m.from == StatePending {
		update, args = update+`, answer = $7, decided = $8`, append(args, toJSON(m.answer), g.now().UnixMilli())
	}
	err := g.log.Commit(ctx, func(tx *sql.Tx) error {
		err := store.ChangeOne(ctx, tx, update+` WHERE id = $4 AND state = $5 AND signature = $6`, args...)
		if err != nil || m.also == nil {
			return err
		}
		return m.also(tx)
	}, append([]audit.Entry{entry}, m.entries...)...)
	if err == nil {
		g.Changed()
	}
	return err
}
