package cards

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"belay/audit"
	"belay/internal/config"
	"belay/internal/store"
)

// Sent is a changing request that left a browser, and what came back.
type Sent struct {
	Method string  `json:"method"`
	URL    string  `json:"url"`
	Body   string  `json:"body"`
	Fields []Field `json:"fields,omitempty"`
	Status int     `json:"status,omitempty"`
	Error  string  `json:"error,omitempty"` // why no status came
	Words  string  `json:"words,omitempty"` // the site's own

	// The guard fills these in.
	Ended   State     `json:"ended"` // done, failed or unknown
	Time    time.Time `json:"time"`
	Receipt string    `json:"receipt"` // of the call that caused it
}

// Response is how a request ended.
type Response struct {
	Status int    `json:"status,omitempty"`
	Error  string `json:"error,omitempty"`
	Words  string `json:"words,omitempty"`
}

// InsertSent stores a request that is about to leave, in the transaction of its audit entry.
// Until Answered is called it reads as it must after a crash.
func InsertSent(ctx context.Context, tx *sql.Tx, id, same string, sent Sent, entry audit.Entry) error {
	entry.Data, entry.Reason, entry.Subject = nil, "", ""
	return store.ChangeOne(ctx, tx, `INSERT INTO sent_requests (id, card, receipt, run, same, created, ended, entry, answer, request)
		VALUES ($1, $2, $3, $4, $5, $6, 'unknown', $7, $8, $9)`,
		id, entry.Card, sent.Receipt, entry.Run, same, sent.Time.UnixMilli(), store.JSON(entry), store.JSON(Response{Error: "no answer was seen"}), store.JSON(sent))
}

// Answered stores how a request ended, with its audit entry. It gives sql.ErrNoRows for one that was never stored.
func (s *Store) Answered(ctx context.Context, id string, response Response, ended State) error {
	var entry audit.Entry
	if err := s.DB.QueryRowContext(ctx, `SELECT entry FROM sent_requests WHERE id = $1`, id).Scan(store.FromJSON(&entry)); err != nil {
		return err
	}
	entry.Event, entry.Reason, entry.Data = "action."+string(ended), "no status came", response
	if response.Status != 0 {
		entry.Reason = fmt.Sprint("status ", response.Status)
	}
	return s.change(ctx, func(ctx context.Context, tx *sql.Tx) error {
		return store.ChangeOne(ctx, tx, `UPDATE sent_requests SET ended = $1, answer = $2 WHERE id = $3`, ended, store.JSON(response), id)
	}, entry)
}

func (s *Store) sentWhere(ctx context.Context, condition string, args ...any) ([]Sent, error) {
	return store.Rows(ctx, s.DB, func(rows *sql.Rows, sent *Sent) error {
		return rows.Scan(store.FromJSON(sent), store.FromJSON(sent), &sent.Ended)
	}, `SELECT request, answer, ended FROM sent_requests WHERE request <> '{}' AND (`+condition+`) ORDER BY id`, args...)
}

// SentUnder returns the requests that left under a card, in order.
func (s *Store) SentUnder(ctx context.Context, card string) ([]Sent, error) {
	return s.sentWhere(ctx, `card = $1`, card)
}

// SentIn returns the requests that a call caused, or that left under its card, in order.
func (s *Store) SentIn(ctx context.Context, receipt, card string) ([]Sent, error) {
	return s.sentWhere(ctx, `receipt = $1 OR card = $2 AND card <> ''`, store.Text(receipt), store.Text(card))
}

// Earlier is a payment that was made, or may have been.
type Earlier struct {
	Time  time.Time
	State State // done, unknown or executing
}

// Earlier returns the latest payment with a fingerprint that is not known to have failed, or nil. It passes over one card.
// A card in a page counts only for what it sent, and a person's word on it settles what got no answer.
func (s *Store) Earlier(ctx context.Context, same, besides string) (*Earlier, error) {
	found, err := store.Rows(ctx, s.DB, func(rows *sql.Rows, e *Earlier) error {
		var millis int64
		err := rows.Scan(&millis, &e.State)
		e.Time = store.Time(millis)
		return err
	}, `SELECT decided, state FROM cards WHERE same = $1 AND same <> '' AND state IN ('executing', 'done', 'unknown')
			AND (state <> 'done' OR in_page = 0) AND id <> $2
		UNION ALL SELECT sent.created, CASE WHEN cards.state IN ('executing', 'done', 'unknown') THEN cards.state ELSE ended END
			FROM sent_requests AS sent LEFT JOIN cards ON cards.id = sent.card
			WHERE sent.id IN (SELECT id FROM sent_requests WHERE same = $1 AND same <> ''
				UNION SELECT id FROM sent_requests WHERE card IN (SELECT id FROM cards WHERE same = $1 AND same <> ''))
			AND (ended = 'done' OR ended = 'unknown' AND COALESCE(cards.state, '') <> 'failed') AND sent.card <> $2
		ORDER BY 1 DESC LIMIT 1`, same, besides)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

// pruneSent gives requests the limits of recordings, but for those of a card that a person has yet to deal with.
func (s *Store) pruneSent(ctx context.Context, limits config.Records) error {
	return s.exec(ctx, `DELETE FROM sent_requests WHERE (created < $1 OR id IN (
			SELECT id FROM (SELECT id, SUM(octet_length(request)) OVER (ORDER BY id DESC) AS total FROM sent_requests) AS sizes WHERE total > $2))
		AND card NOT IN (SELECT id FROM cards WHERE state = 'executing' OR state = 'unknown' AND seen = 0)`,
		s.Now().Add(-limits.RecordingAge).UnixMilli(), int64(limits.RecordingMB)<<20)
}
