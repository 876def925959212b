// Package recording keeps what runs did, with the values: a receipt for each call and pictures of
// the page. It stores no secret and never makes a caller wait for the disk. It is not evidence:
// that is the audit log.
package recording

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shopspring/decimal"

	"belay/audit/internal/background"
	"belay/internal/config"
	"belay/internal/ident"
	"belay/internal/plain"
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
	ID        string    `json:"id"`
	Room      string    `json:"room"`
	Door      string    `json:"door"` // mcp, script, job or test
	Person    string    `json:"person"`
	Job       string    `json:"job"`
	Client    string    `json:"client,omitempty"` // what the agent's program calls itself
	Confined  bool      `json:"confined"`         // its program ran in belay's sandbox
	FirstPage string    `json:"first_page,omitempty"`
	Started   time.Time `json:"started"`
	Ended     time.Time `json:"ended,omitzero"`
	State     string    `json:"state"`
}

// Took is zero while the run goes on, and for one that a crash cut off at a time that nobody knows.
func (r Run) Took() time.Duration {
	if r.Ended.IsZero() || r.State == "interrupted" {
		return 0
	}
	return max(0, r.Ended.Sub(r.Started))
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
	Summary
}

// Summary is what a person looks a call up by. The recorder fills it in, with Options.Summarize.
type Summary struct {
	Title    string `json:"title,omitempty"`
	Site     string `json:"site,omitempty"` // a host, or an outside account
	Page     string `json:"page,omitempty"` // the address that it opened, without its query
	Amount   string `json:"amount,omitempty"`
	Currency string `json:"currency,omitempty"`
	Payee    string `json:"payee,omitempty"`
	Approver string `json:"approver,omitempty"`
	Values   string `json:"values,omitempty"` // of its change, with people's edits, a line each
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

// Options are a recorder's surroundings. Now and Settings may be left out.
type Options struct {
	Now        func() time.Time
	Redact     func(string) string
	RedactJSON func([]byte) []byte
	Settings   func() config.Records
	// Summarize is called off the caller's path, and may read the database.
	Summarize func(context.Context, Receipt) (Summary, error)
}

// Recorder writes recordings in batches and reads them back. Reads see earlier writes.
type Recorder struct {
	db        *store.DB
	options   Options
	queue     *background.Queue[row]
	stopSweep func()
	grown     atomic.Int64 // bytes written since the size was last checked

	written      chan struct{} // wakes the indexer
	indexer      sync.WaitGroup
	stopIndexing func()
}

type row struct {
	size int
	// statements is called when the batch is written, which keeps redaction off the caller's path.
	statements func(context.Context) ([]statement, error)
}

type statement struct {
	query string
	args  []any
}

// Open starts a recorder.
func Open(db *store.DB, options Options) (*Recorder, error) {
	if options.Redact == nil || options.RedactJSON == nil {
		return nil, errors.New("the recorder needs both redactors, or it would store secrets")
	}
	return start(db, options), nil
}

// ForReading returns a recorder for a caller that has no vault. It would mask all that it was given to write.
func ForReading(db *store.DB) *Recorder {
	return start(db, Options{Redact: func(string) string { return "" }, RedactJSON: func([]byte) []byte { return nil }})
}

func start(db *store.DB, options Options) *Recorder {
	ctx, stop := context.WithCancel(context.Background())
	r := &Recorder{db: db, options: options.orDefaults(), written: make(chan struct{}, 1), stopIndexing: stop}
	r.queue = background.NewQueue("recordings", maxWaiting, r.write)
	r.stopSweep = background.Sweep("recordings", r.options.Now, r.prune)
	if options.Summarize != nil { // or older receipts would be left without a summary for good
		r.indexer.Go(func() { r.keepIndexing(ctx) })
	}
	return r
}

func (o Options) orDefaults() Options {
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.Settings == nil {
		o.Settings = func() config.Records { return config.Records{} }
	}
	if o.Summarize == nil {
		o.Summarize = func(_ context.Context, receipt Receipt) (Summary, error) { return receipt.Summary, nil }
	}
	return o
}

// Close writes what still waits.
func (r *Recorder) Close() error {
	r.stopSweep()
	r.stopIndexing()
	r.indexer.Wait()
	return r.queue.Close()
}

// Start records that a run began.
func (r *Recorder) Start(run Run) {
	if run.Started.IsZero() {
		run.Started = r.options.Now()
	}
	r.add(0, `INSERT INTO recorded_runs (id, position, ended, room, door, person, job, state)
		VALUES ($1, $2, 0, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`,
		run.ID, run.Started.UnixMicro(), store.Text(run.Room), run.Door, store.Text(run.Person), store.Text(run.Job), Running)
}

// NameClient records what the agent's program calls itself.
func (r *Recorder) NameClient(runID, client string) {
	r.add(0, `UPDATE recorded_runs SET client = $1 WHERE id = $2`, store.Text(plain.Cut(r.options.Redact(client), maxClient)), runID)
}

// MarkConfined records that the run's program is in belay's sandbox.
func (r *Recorder) MarkConfined(runID string) {
	r.add(0, `UPDATE recorded_runs SET confined = 1 WHERE id = $1`, runID)
}

// End records how a run ended. The first word on that stands.
func (r *Recorder) End(runID, state string) {
	r.add(0, `UPDATE recorded_runs SET ended = $1, state = $2 WHERE id = $3 AND ended = 0`, r.options.Now().UnixMilli(), store.Text(state), runID)
}

// Restate changes the state of a run that has ended, once what it left for a person is settled.
func (r *Recorder) Restate(runID, state string) {
	r.add(0, `UPDATE recorded_runs SET state = $1 WHERE id = $2 AND ended <> 0`, store.Text(state), runID)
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
	r.enqueue(size, func(ctx context.Context) (_ []statement, err error) {
		receipt := r.clean(receipt)
		if receipt.Summary, err = r.summarize(ctx, receipt); err != nil {
			return nil, err
		}
		return append(receipt.namingItsRun(), receipt.storing()), nil
	})
}

func (r Receipt) storing() statement {
	body, words, attention := r.body(), r.words(), 0
	if r.Attention {
		attention = 1
	}
	return statement{
		`INSERT INTO receipts (id, position, size, run, room, person, connection, status, attention, approver, words, body)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) ON CONFLICT (id) DO UPDATE
		SET size = excluded.size, status = excluded.status, attention = excluded.attention,
			approver = excluded.approver, words = excluded.words, body = excluded.body`,
		[]any{
			r.ID, r.Started.UnixMicro(), storedSize(body, words), r.Run, store.Text(r.Room), store.Text(r.Person),
			store.Text(r.Connection), r.Status, attention, store.Text(r.Approver), words, body,
		},
	}
}

func (r Receipt) namingItsRun() []statement {
	if r.Page == "" {
		return nil
	}
	return []statement{{`UPDATE recorded_runs SET first_page = $1 WHERE id = $2 AND first_page = ''`, []any{store.Text(r.Page), r.Run}}}
}

func (r Receipt) body() string {
	body, _ := json.Marshal(r) // clean leaves only valid JSON
	return store.Text(string(body))
}

// storedSize counts the words twice: once for the index.
func storedSize(body, words string) int { return len(body) + 2*len(words) + rowSize }

// Picture stores a JPEG of a run's page as it is now. Secrets must already be masked in it.
func (r *Recorder) Picture(runID string, jpeg []byte) {
	if len(jpeg) == 0 {
		return
	}
	r.add(len(jpeg), `INSERT INTO recorded_pictures (id, position, size, run, jpeg) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
		ident.New("picture"), r.options.Now().UnixMicro(), len(jpeg)+rowSize, runID, jpeg)
}

func (r *Recorder) add(size int, query string, args ...any) {
	r.enqueue(size, func(context.Context) ([]statement, error) { return []statement{{query, args}}, nil })
}

func (r *Recorder) enqueue(size int, statements func(context.Context) ([]statement, error)) {
	r.queue.Add(row{size + rowSize, statements}, size+rowSize, r.options.Now())
}

func (r *Recorder) write(ctx context.Context, rows []row, lost background.Loss) error {
	var all []statement
	for _, row := range rows {
		statements, err := row.statements(ctx)
		if err != nil {
			return err
		}
		all = append(all, statements...)
		r.grown.Add(int64(row.size))
	}
	if err := r.execute(ctx, all); err != nil {
		return err
	}
	if lost.Items > 0 {
		slog.Warn("recordings were lost while the database could not keep up", "count", lost.Items, "from", lost.First, "to", lost.Last)
	}
	r.keepToSize(ctx)
	return nil
}

// execute runs statements in one transaction, and lets the search index follow.
func (r *Recorder) execute(ctx context.Context, statements []statement) error {
	return r.change(ctx, func(tx *sql.Tx) error {
		prepared := map[string]*sql.Stmt{} // closed with tx
		for _, s := range statements {
			if prepared[s.query] == nil {
				ready, err := tx.PrepareContext(ctx, s.query) //nolint:sqlclosecheck // see above
				if err != nil {
					return err
				}
				prepared[s.query] = ready
			}
			if _, err := prepared[s.query].ExecContext(ctx, s.args...); err != nil {
				return err
			}
		}
		return nil
	})
}
