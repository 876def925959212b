package wall

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"belay/allowlist"
)

const (
	recordHeader    = 5  // bytes before each TLS record: its type, version and size
	handshakeRecord = 22 // a record's type
	dataRecord      = 23
)

// tunnel is an HTTPS connection, with what can be known of it from outside its TLS.
type tunnel struct {
	address  allowlist.Address
	hostPort string
	browser  *net.TCPConn
	opened   time.Time

	heard      atomic.Int64 // bytes from the server since the browser's last request
	serverLeft atomic.Bool

	// The wall's mutex guards these.
	requests    int  // records that are large enough to be one
	multiplexed bool // it has carried a control record, as HTTP/2 does at its start
}

func (t *tunnel) ended() bool { return t.serverLeft.Load() || closedByPeer(t.browser) }

// hungUpOn reports whether the server met the last request with no more than the end of its connection.
func (t *tunnel) hungUpOn() bool {
	heard := t.heard.Load()
	return heard <= recordHeader+maxControlRecord && (heard > 0 || t.serverLeft.Load())
}

func (l *link) serveTunnel(ctx context.Context, target string) {
	a, err := allowlist.ParseURL("https://" + target)
	var m allowlist.Match
	if err == nil {
		_, m, err = l.admit(a)
	}
	if err != nil {
		l.answer("403 Forbidden")
		return
	}
	t := &tunnel{address: a, hostPort: a.HostPort(), browser: l.browser.(*net.TCPConn), opened: time.Now()}
	var server net.Conn
	if err = l.wall.mayOpen(a); err != nil {
		_ = l.wall.note(a, err)
	} else {
		server, err = l.dial(ctx, a, m)
	}
	if err == nil && m.ClientCertificate != "" {
		server, err = l.presentCertificate(ctx, server, a, m)
	}
	if err != nil {
		l.answer("502 Bad Gateway")
		return
	}
	if !l.answer("200 OK") {
		return
	}
	l.wall.running.Go(func() {
		defer l.cut()
		for buffer := new(growingBuffer); ; {
			data, err := buffer.read(server)
			if err != nil {
				t.serverLeft.Store(ctx.Err() == nil)
				return
			}
			t.heard.Add(int64(len(data)))
			if _, err := l.browser.Write(data); err != nil {
				return
			}
		}
	})
	l.passRecords(t, server)
}

// passRecords sends on the browser's TLS records until one is refused or either side has gone.
func (l *link) passRecords(t *tunnel, server io.Writer) {
	var batch []byte
	for {
		header, err := l.in.Peek(recordHeader)
		if err != nil {
			return
		}
		size := int(binary.BigEndian.Uint16(header[3:]))
		if header[0] == dataRecord {
			if err := l.wall.mayCarry(t, size); err != nil {
				_ = l.wall.note(t.address, err)
				return
			}
		}
		start, end := len(batch), len(batch)+recordHeader+size
		batch = slices.Grow(batch, end-start)[:end]
		if _, err := io.ReadFull(l.in, batch[start:]); err != nil {
			return
		}
		if l.in.Buffered() == 0 || len(batch) > l.in.Size() {
			if _, err := server.Write(batch); err != nil {
				// The server may have answered early, as to a file that is too large: let that arrive.
				_, _ = io.Copy(io.Discard, l.in)
				return
			}
			batch = batch[:0]
		}
	}
}
