// Package recording keeps what runs did, with the values: a receipt for each call and pictures of
// the page. It stores no secret and never makes a caller wait for the disk. It is not evidence:
// that is the audit log.
package recording

import (
	"context"
	"database/sql"
	"encoding/json"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/shopspring/decimal"

	"belay/audit/internal/background"
	"belay/internal/config"
	"belay/internal/ident"
	"belay/internal/store"
)

const (
	maxWaiting = 64 << 20 // bytes that wait for a slow or failing database
	rowSize    = 512      // what a row and its index entries take beside their content
)

// Running is the state of a run that has not ended.
const Running = "running"

// Run is one piece of agent work.
type Run struct {
	ID      string    `json:"id"`
	Room    string    `json:"room"`
	Door    string    `json:"door"` // mcp, script, job or test
	Person  string    `json:"person"`
	Job     string    `json:"job"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	State   string    `json:"state"`
}

// Receipt is one call: what went in and what came out.
type Receipt struct {
	ID         string          `json:"id"`
	Run        string          `json:"run"`
	Room       string          `json:"room"`
	Person     string          `json:"person"`
	Connection string          `json:"connection"`
	Tool       string          `json:"tool"`
	Args       json.RawMessage `json:"args,omitempty"`
	Status     string          `json:"status"`
	Text       string          `json:"text"`
	Card       string          `json:"card,omitempty"`
	Attention  bool            `json:"attention"`
	Started    time.Time       `json:"started"`
	Took       time.Duration   `json:"took_ns"`
	Files      []string        `json:"files,omitempty"`
	// Actions is the guard's account of each action judged in the call, with verdict and evidence.
	Actions json.RawMessage `json:"actions,omitempty"`
	Usage   Usage           `json:"usage,omitzero"`
	// Clipped says that Args, Text or Actions was too large to keep whole.
	Clipped bool `json:"clipped,omitempty"`
}

// Usage is what a call to a model consumed.
type Usage struct {
	InputTokens  int64           `json:"input_tokens"`
	OutputTokens int64           `json:"output_tokens"`
	Cost         decimal.Decimal `json:"cost"` // in the currency of the configured prices
}

// Plus is the sum of two usages.
func (u Usage) Plus(other Usage) Usage {
	return Usage{u.InputTokens + other.InputTokens, u.OutputTokens + other.OutputTokens, u.Cost.Add(other.Cost)}
}

// Tokens counts both directions.
func (u Usage) Tokens() int64 { return u.InputTokens + u.OutputTokens }

// IsZero reports whether no model was used.
func (u Usage) IsZero() bool { return u.Tokens() == 0 }

// Options are a recorder's surroundings. Each may be left out.
type Options struct {
	Now        func() time.Time
	Redact     func(string) string
	RedactJSON func([]byte) []byte
	Settings   func() config.Records
}

// Recorder writes recordings in batches and reads them back. Reads see earlier writes.
type Recorder struct {
	db        *store.DB
	options   Options
	queue     *background.Queue[row]
	stopSweep func()
	grown     atomic.Int64 // bytes written since the size was last checked
}

type row struct {
	size int
	// statement is called when the batch is written, which keeps redaction off the caller's path.
	statement func() (query string, args []any)
}

// Open starts a recorder.
func Open(db *store.DB, options Options) *Recorder {
	r := &Recorder{db: db, options: options.orDefaults()}
	r.queue = background.NewQueue("recordings", maxWaiting, r.write)
	r.stopSweep = background.Sweep("recordings", r.options.Now, r.prune)
	return r
}

func (o Options) orDefaults() Options {
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.Redact == nil {
		o.Redact = func(text string) string { return text }
	}
	if o.RedactJSON == nil {
		o.RedactJSON = func(data []byte) []byte { return []byte(o.Redact(string(data))) }
	}
	if o.Settings == nil {
		o.Settings = func() config.Records { return config.Records{} }
	}
	return o
}

// Close writes what still waits.
func (r *Recorder) Close() error {
	r.stopSweep()
	return r.queue.Close()
}

// Start records that a run began.
func (r *Recorder) Start(run Run) {
	if run.Started.IsZero() {
		run.Started = r.options.Now()
	}
	r.add(0, func() (string, []any) {
		return `INSERT INTO recorded_runs (id, position, ended, room, door, person, job, state)
			VALUES ($1, $2, 0, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`,
			[]any{run.ID, run.Started.UnixMicro(), store.Text(run.Room), run.Door, store.Text(run.Person), store.Text(run.Job), Running}
	})
}

// End records how a run ended. The first word on that stands.
func (r *Recorder) End(runID, state string) {
	ended := r.options.Now().UnixMilli()
	r.add(0, func() (string, []any) {
		return `UPDATE recorded_runs SET ended = $1, state = $2 WHERE id = $3 AND ended = 0`, []any{ended, store.Text(state), runID}
	})
}

// Record stores a receipt, or replaces the one with its ID. The caller no longer changes its slices.
func (r *Recorder) Record(receipt Receipt) {
	if receipt.ID == "" {
		receipt.ID = ident.New("call")
	}
	if receipt.Started.IsZero() {
		receipt.Started = r.options.Now()
	}
	size := len(receipt.Args) + len(receipt.Text) + len(receipt.Actions)
	if size > maxWaiting/16 {
		receipt = r.clean(receipt) // now, or it would crowd others out of the queue
		size = len(receipt.Args) + len(receipt.Text) + len(receipt.Actions)
	}
	r.add(size, func() (string, []any) {
		body, _ := json.Marshal(r.clean(receipt)) // clean leaves only valid JSON
		attention := 0
		if receipt.Attention {
			attention = 1
		}
		return `INSERT INTO receipts (id, position, size, run, room, person, connection, status, attention, body)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT (id) DO UPDATE
			SET size = excluded.size, status = excluded.status, attention = excluded.attention, body = excluded.body`,
			[]any{
				receipt.ID, receipt.Started.UnixMicro(), len(body) + rowSize, receipt.Run, store.Text(receipt.Room),
				store.Text(receipt.Person), store.Text(receipt.Connection), receipt.Status, attention, store.Text(string(body)),
			}
	})
}

// Picture stores a JPEG of a run's page as it is now. Secrets must already be masked in it.
func (r *Recorder) Picture(runID string, jpeg []byte) {
	if len(jpeg) == 0 {
		return
	}
	id, position := ident.New("picture"), r.options.Now().UnixMicro()
	r.add(len(jpeg), func() (string, []any) {
		return `INSERT INTO recorded_pictures (id, position, size, run, jpeg) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
			[]any{id, position, len(jpeg) + rowSize, runID, jpeg}
	})
}

func (r *Recorder) add(size int, statement func() (string, []any)) {
	r.queue.Add(row{size + rowSize, statement}, size+rowSize, r.options.Now())
}

func (r *Recorder) write(ctx context.Context, rows []row, lost background.Loss) error {
	queries, args := make([]string, len(rows)), make([][]any, len(rows))
	for i, row := range rows {
		queries[i], args[i] = row.statement()
		r.grown.Add(int64(row.size))
	}
	err := r.db.Write(ctx, func(tx *sql.Tx) error {
		prepared := map[string]*sql.Stmt{} // closed with tx
		for i, query := range queries {
			if prepared[query] == nil {
				statement, err := tx.PrepareContext(ctx, query) //nolint:sqlclosecheck // see above
				if err != nil {
					return err
				}
				prepared[query] = statement
			}
			if _, err := prepared[query].ExecContext(ctx, args[i]...); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if lost.Items > 0 {
		slog.Warn("recordings were lost while the database could not keep up", "count", lost.Items, "from", lost.First, "to", lost.Last)
	}
	r.keepToSize(ctx)
	return nil
}
