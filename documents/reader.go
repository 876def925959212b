package documents

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/metrics"
	"syscall"
	"time"
)

// Files are parsed in a process of their own. In the daemon, a loop in WebAssembly could be stopped
// only at four times the cost, and would hold up the garbage collector and with it every run.

const (
	// workerVariable makes this program a worker, and names its cache.
	workerVariable = "BELAY_DOCUMENT_WORKER"
	maxTime        = 45 * time.Second
	maxMemory      = 1536 << 20
	// A worker is replaced well before its limit on processor time, which ends one that has lost its daemon.
	workerLife, workerSeconds = time.Minute, 600
)

var (
	errTooSlow    = fmt.Errorf("it was not read after %s, so it is damaged or too complex: print it to a new PDF, or split it", maxTime)
	errWorkerDied = errors.New("it is damaged, or needs more memory than belay gives to one file: download it again, or split it")
)

// Any program that has a Reader can be its worker, test binaries too.
func init() {
	if cache := os.Getenv(workerVariable); cache != "" {
		serve(cache)
		os.Exit(0)
	}
}

type request struct {
	Content   []byte
	FirstPage int
	Show      bool
}

type reply struct {
	Pages   []Page
	Problem string
}

// Reader reads one document at a time. It has a worker only for a minute from each first use.
type Reader struct {
	cache string
	turn  chan *worker // holds the idle worker, or nil
}

// NewReader keeps the compiled PDF engine in the folder cache. That is machine code, so no agent may be able to write there.
func NewReader(cache string) *Reader {
	r := &Reader{cache: cache, turn: make(chan *worker, 1)}
	r.turn <- nil
	return r
}

// Read reads a file. A PDF is read from firstPage on, counted from 1.
func (r *Reader) Read(ctx context.Context, file io.Reader, firstPage int) (*Document, error) {
	return r.read(ctx, file, request{FirstPage: firstPage})
}

// Show reads a file for a person. It lists a PDF's pages without their text, and draws the one with that number, if any has it.
func (r *Reader) Show(ctx context.Context, file io.Reader, page int) (*Document, error) {
	return r.read(ctx, file, request{FirstPage: page, Show: true})
}

func (r *Reader) read(ctx context.Context, file io.Reader, question request) (_ *Document, err error) {
	var w *worker
	select {
	case w = <-r.turn:
		defer func() { r.turn <- w }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	content, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return nil, err
	} else if len(content) > maxBytes {
		return nil, fmt.Errorf("it is over %d MB, the most that belay reads: split it", maxBytes>>20)
	}
	if w == nil {
		if w, err = startWorker(r.cache); err != nil {
			return nil, fmt.Errorf("belay's reader cannot start: %w", err)
		}
		w.retirement = time.AfterFunc(workerLife, r.Close)
	}
	question.Content = content
	answer, err := w.ask(ctx, question)
	if err != nil {
		w.stop()
		w = nil
		return nil, err
	} else if answer.Problem != "" {
		return nil, errors.New(answer.Problem)
	}
	return &Document{Pages: answer.Pages}, nil
}

// Close ends the worker once it is idle. A later Read starts another.
func (r *Reader) Close() {
	if w := <-r.turn; w != nil {
		w.stop()
	}
	r.turn <- nil
}

type worker struct {
	process    *exec.Cmd
	requests   *gob.Encoder
	replies    *gob.Decoder
	retirement *time.Timer
}

func startWorker(cache string) (*worker, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	process := exec.Command(self) //nolint:noctx // it outlives the call that starts it
	process.Env = []string{workerVariable + "=" + cache}
	in, inErr := process.StdinPipe()
	out, outErr := process.StdoutPipe()
	return &worker{process: process, requests: gob.NewEncoder(in), replies: gob.NewDecoder(out)}, errors.Join(inErr, outErr, process.Start())
}

func (w *worker) ask(ctx context.Context, question request) (answer reply, _ error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxTime, errTooSlow)
	defer cancel()
	spare := context.AfterFunc(ctx, func() { _ = w.process.Process.Kill() })
	died := w.requests.Encode(question) != nil || w.replies.Decode(&answer) != nil
	if !spare() {
		return answer, context.Cause(ctx)
	} else if died {
		return answer, errWorkerDied
	}
	return answer, nil
}

func (w *worker) stop() {
	w.retirement.Stop()
	_ = w.process.Process.Kill()
	_ = w.process.Wait()
}

// serve is the worker. It ends when its input does.
func serve(cache string) {
	_ = syscall.Setrlimit(syscall.RLIMIT_CPU, &syscall.Rlimit{Cur: workerSeconds, Max: workerSeconds})
	go func() {
		heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		for range time.Tick(50 * time.Millisecond) {
			if metrics.Read(heap); heap[0].Value.Uint64() > maxMemory {
				os.Exit(1)
			}
		}
	}()
	p, requests, replies := newParser(cache), gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	for {
		var question request
		if requests.Decode(&question) != nil {
			return
		}
		d, err := p.answer(question)
		answer := reply{Pages: d.Pages}
		if err != nil {
			answer = reply{Problem: err.Error()}
		}
		if replies.Encode(answer) != nil {
			return
		}
	}
}
