package quickbooks

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"belay/connectors"
)

// A new record's note ends with a mark that holds its request id, by which it can be found.
const (
	markStart = "[belay "
	markRoom  = 60
)

// step is a request as it is stored and sent.
type step struct {
	ID        string           `json:"id"` // the request id
	Operation string           `json:"operation"`
	Entity    string           `json:"entity"`
	Body      string           `json:"body"`
	File      *connectors.File `json:"file,omitempty"`
	Total     decimal.Decimal  `json:"total"`
	Currency  string           `json:"currency,omitempty"`
	Numbered  bool             `json:"numbered,omitempty"` // it has a document number

	Record   string `json:"record,omitempty"`   // the record's id, once it is known to be done
	Mismatch string `json:"mismatch,omitempty"` // how that record differs from the approved one
	Problem  string `json:"problem,omitempty"`  // why it is not known to be done
	Refused  bool   `json:"refused,omitempty"`  // it is known not to be
}

func (s *step) mark() string { return markStart + s.ID + "]" }

// newStep fixes the bytes of a request. latest is the record that the step before it made.
func newStep(id string, r request, latest ref) (*step, error) {
	s := &step{ID: id, Operation: r.Operation, Entity: r.Entity, File: r.File, Total: r.total.amount, Currency: r.total.currency}
	_, s.Numbered = r.Body["DocNumber"]
	body := maps.Clone(r.Body)
	if r.whole != nil {
		body = r.whole
	}
	if r.onLatest {
		body["AttachableRef"] = attachedTo(latest)
	}
	if field := s.noteField(); field != "" {
		note, _ := body[field].(string)
		body[field] = strings.TrimPrefix(note+" "+s.mark(), " ")
	}
	data, err := json.Marshal(mapLeaves(body, func(m money) any { return json.Number(m.digits()) }))
	s.Body = string(data)
	return s, err
}

func (s *step) noteField() string {
	switch {
	case s.Operation == voiding || s.Operation == deleting || s.Entity == "Vendor":
		return ""
	case s.Entity == "Attachable":
		return "Note"
	}
	return "PrivateNote"
}

func (s *step) call(realm string, content []byte) apiCall {
	call := apiCall{
		realm: realm, path: strings.ToLower(s.Entity), query: url.Values{"requestid": {s.ID}},
		contentType: "application/json", body: []byte(s.Body),
	}
	switch {
	case s.Operation == uploading:
		call.path = "upload"
		call.contentType, call.body = uploadForm(call.body, *s.File, content)
	case s.Operation == voiding && s.Entity == "BillPayment":
		call.query.Set("operation", "update")
		call.query.Set("include", "void")
	case s.Operation != creating:
		call.query.Set("operation", s.Operation)
	case s.Numbered: // two vendors may use one number, and the card has warned if it is the same vendor's
		call.query.Set("include", "allowduplicatedocnum")
	}
	return call
}

// readReply notes the record in a reply that holds no fault.
func (s *step) readReply(body []byte) error {
	if s.Operation == uploading {
		if items, _ := unwrap[[]json.RawMessage](body, "AttachableResponse"); len(items) == 1 {
			body = items[0]
		}
	}
	made, err := unwrap[record](body, s.Entity)
	if err != nil || made.ID == "" {
		return fmt.Errorf("%w: its reply names no record", errLost)
	}
	s.done(made)
	return nil
}

func (s *step) done(made record) {
	s.Record, s.Problem = made.ID, ""
	if code := made.CurrencyRef.Value; s.Currency != "" && code != "" && code != s.Currency {
		s.Mismatch = fmt.Sprintf("it is in %s, not the approved %s", code, s.Currency)
	} else if !s.Total.IsZero() && !s.Total.Equal(made.TotalAmt) {
		s.Mismatch = fmt.Sprintf("it comes to %s, not the approved %s", money{made.TotalAmt, s.Currency}, money{s.Total, s.Currency})
	}
}

// lookUp finds out from the books whether a step took effect, and notes it if so.
func (b *books) lookUp(ctx context.Context, realm string, s *step) error {
	var sent record
	if err := json.Unmarshal([]byte(s.Body), &sent); err != nil {
		return err
	}
	var candidates []record
	var err error
	ours := func(r record) bool { return strings.Contains(r.PrivateNote+r.Note, s.mark()) }
	switch {
	case s.Operation == voiding || s.Operation == deleting:
		return b.lookUpUndo(ctx, realm, s, sent)
	case s.Entity == "Vendor":
		candidates, err = b.vendorsLike(ctx, realm, sent.DisplayName)
		ours = func(r record) bool { return sameName(r.DisplayName, sent.DisplayName) }
	case s.Entity == "Attachable":
		candidates, err = b.attachments(ctx, realm, sent.AttachableRef[0].EntityRef)
	default: // the note cannot be filtered on
		candidates, err = b.all(ctx, realm, s.Entity, "TxnDate = "+quote(sent.TxnDate))
	}
	found := slices.DeleteFunc(candidates, func(r record) bool { return !ours(r) })
	if len(found) > 0 {
		s.done(found[0])
	}
	if len(found) > 1 {
		s.Mismatch = fmt.Sprintf("QuickBooks also made %s %s from the same request", nounOf(s.Entity), found[1].ID)
	}
	return err
}

func (b *books) lookUpUndo(ctx context.Context, realm string, s *step, sent record) error {
	now, err := fetch[record](ctx, b, realm, s.Entity, sent.ID)
	if s.Operation == deleting && isMissing(err) || s.Operation == voiding && err == nil && now.voided() {
		s.done(sent)
		return nil
	}
	return err
}
