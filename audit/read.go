package audit

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"math"
	"strings"
	"time"

	"belay/internal/store"
)

// Line is a stored entry, for reading. Only Verify says whether it can be trusted.
type Line struct {
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	Entry
	Raw string `json:"-"` // exactly as it is exported
}

// Lines returns up to limit entries, newest first, from below the number before (0 for the newest).
// If containing is not empty, it keeps the lines that hold that text, in either case of a to z.
func (l *Log) Lines(ctx context.Context, before int64, containing string, limit int) ([]Line, error) {
	_ = l.notes.Flush(ctx) // the queue reports a failure, and what is stored can still be read
	pattern := "%" + strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(store.Text(containing)) + "%"
	like := "LIKE"
	if l.db.Postgres {
		like = "ILIKE"
	}
	return store.Rows(ctx, l.db, func(rows *sql.Rows, line *Line) error {
		var seq int64
		err := rows.Scan(&seq, &line.Raw)
		if json.Unmarshal([]byte(line.Raw), line) != nil {
			line.Event = "unreadable"
		}
		line.Seq = seq
		return err
	}, `SELECT seq, line FROM audit_entries WHERE seq < $1 AND line `+like+` $2 ESCAPE '!' ORDER BY seq DESC LIMIT $3`,
		cmp.Or(before, math.MaxInt64), pattern, limit)
}
