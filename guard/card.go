package guard

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	"belay/allowlist"
	"belay/guard/cards"
	"belay/guard/policy"
	"belay/internal/config"
	"belay/internal/exactjson"
	"belay/internal/store"
)

func (g *Guard) mac(purpose string, data []byte) string {
	sum := hmac.New(sha256.New, g.key)
	sum.Write([]byte(purpose + "\x00"))
	sum.Write(data)
	return hex.EncodeToString(sum.Sum(nil))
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
	about := store.JSON([]string{room, string(a.Kind), string(a.Effect), a.Connection, a.Tool, a.Version, a.Account})
	if a.place != "" {
		essence, err := canonical([]any{cmp.Or(a.Essence, any(raw)), a.Amount, a.Currency})
		return g.mac("step "+a.place+about, essence), raw, err
	}
	return g.mac("action "+numbered(about, a.repeat), raw), raw, nil
}

// show fills in all that a card says about its action and verdict.
func (g *Guard) show(c *cards.Record, a *Action, v policy.Verdict) error {
	digest, raw, err := g.digest(c.Room, a)
	if err != nil {
		return err
	}
	mask := g.redactorOf(c.Run)
	c.Digest, c.Raw, c.View = digest, mask.redactJSON(raw), mask.redactView(a.View)
	c.Kind, c.Effect, c.Connection, c.Tool, c.Version = cmp.Or(a.Kind, KindTool), a.Effect, a.Connection, a.Tool, a.Version
	c.Account, c.Reason, c.Background = g.redact(a.Account), g.redact(v.Reason), a.Background
	c.Amount, c.Currency, c.AmountUnknown, c.InPage = a.Amount, a.Currency, a.AmountUnknown, a.InPage
	c.View.Warnings = append(c.View.Warnings, v.Advice...)
	c.Same, c.Repeats = g.fingerprint(c.Room, a.Same), ""
	if err := g.warnOfRepeat(g.life, c); err != nil {
		return fmt.Errorf("earlier payments cannot be read: %w", err)
	}
	if !c.Needs.AtLeast(v.Needs) {
		c.Needs = v.Needs
	}
	c.Repeat, c.Deferred = a.repeat, a.place != ""
	if c.Durable && (!c.Deferred || !a.InPage && bytes.Equal(g.redactJSON(a.Args), a.Args)) {
		c.Args = a.Args
	}
	g.offerChoices(c, a, v)
	return nil
}

func (g *Guard) offerChoices(c *cards.Record, a *Action, v policy.Verdict) {
	c.Choices, c.Site, c.Operations = []Choice{Once}, "", nil
	if c.Deferred {
		c.Choices = append(c.Choices, Reject)
		return
	}
	if v.LiftableForRun(a.Kind) && a.Effect != Checkpoint && !c.Durable {
		c.Choices = append(c.Choices, ForRun)
	}
	if v.Liftable() && a.Effect != Checkpoint && a.Effect != RunsCommand && c.Account == a.Account {
		c.Choices = append(c.Choices, Always)
	}
	if v.Row != policy.RowDemanded && g.grantable(a.Site) && listable(config.Site{Rule: a.Site}) {
		c.Choices, c.Site = append(c.Choices, AddSite), a.Site
	}
	if v.Row != policy.RowDemanded && g.grantable(a.Operations...) {
		c.Choices, c.Operations = append(c.Choices, OnlyReads), a.Operations
	}
	if v.Row != policy.RowDemanded && a.OffersTyping {
		if c.Choices = append(c.Choices, FillForm); g.grantable(a.Account) {
			c.Choices = append(c.Choices, AlwaysType)
		}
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

func (m redactor) redactView(v View) View {
	v.Warnings, v.Fields, v.Parts, v.Picture = slices.Clone(v.Warnings), slices.Clone(v.Fields), slices.Clone(v.Parts), nil
	texts := []*string{&v.Title, &v.Subject, &v.Where, &v.Payee, &v.Detail, &v.Approve, &v.Decline, &v.Frees, &v.Diff}
	for i := range v.Warnings {
		texts = append(texts, &v.Warnings[i])
	}
	for i := range v.Fields {
		texts = append(texts, &v.Fields[i].Label, &v.Fields[i].Value, &v.Fields[i].Before, &v.Fields[i].File.Path)
	}
	for i := range v.Parts {
		texts = append(texts, &v.Parts[i].Label, &v.Parts[i].Before, &v.Parts[i].After)
	}
	for _, text := range texts {
		*text = m.redact(*text)
	}
	return v
}
