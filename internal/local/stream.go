package local

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"strings"

	"belay/internal/home"
)

// RefusedError is the daemon's answer to a request that it will not serve as given.
type RefusedError struct {
	Reason    string
	WrongCall bool // the request itself is at fault
}

func (e *RefusedError) Error() string { return e.Reason }

// Conn is a request that has turned into a two-way stream.
type Conn struct {
	net.Conn
	Notice string // what the daemon has to say to the user, if anything
	reader *bufio.Reader
}

// NoticeHeader becomes the other side's Conn.Notice, if it is set before Accept.
const NoticeHeader = "Belay-Notice"

func (c *Conn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// CloseWrite tells the other side that nothing more will come.
func (c *Conn) CloseWrite() error { return c.Conn.(interface{ CloseWrite() error }).CloseWrite() }

// Socket returns the connection of a stream on the home's socket, over which descriptors can pass.
func (c *Conn) Socket() *net.UnixConn { return c.Conn.(*net.UnixConn) }

// Stream asks the daemon to turn a request for path into a two-way stream. It starts the daemon if need be.
func Stream(ctx context.Context, dir home.Dir, path string) (*Conn, error) {
	conn, err := dial(ctx, dir)
	if err != nil {
		if _, err = Client(ctx, dir); err == nil {
			conn, err = dial(ctx, dir)
		}
	}
	if err != nil {
		return nil, err
	}
	return upgrade(ctx, conn, URL+path)
}

// StreamAt is Stream for a run's own address.
func StreamAt(ctx context.Context, url string) (*Conn, error) {
	host, _, _ := strings.Cut(strings.TrimPrefix(url, "http://"), "/")
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", host)
	if err != nil {
		return nil, err
	}
	return upgrade(ctx, conn, url)
}

func upgrade(ctx context.Context, conn net.Conn, url string) (_ *Conn, err error) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	defer func() {
		if err != nil {
			_ = conn.Close()
		}
	}()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {protocol}}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusSwitchingProtocols {
		return &Conn{conn, response.Header.Get(NoticeHeader), reader}, nil
	}
	reason, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	return nil, &RefusedError{Reason: strings.TrimSpace(string(reason)), WrongCall: response.StatusCode == http.StatusBadRequest}
}

const protocol = "belay"

// WantsStream reports whether a request comes from Stream or StreamAt.
func WantsStream(r *http.Request) bool { return r.Header.Get("Upgrade") == protocol }

// Accept is the daemon's side of a stream.
func Accept(w http.ResponseWriter) (*Conn, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	header := http.Header{"Connection": {"Upgrade"}, "Upgrade": {protocol}, NoticeHeader: w.Header()[NoticeHeader]}
	if err := (&http.Response{StatusCode: http.StatusSwitchingProtocols, ProtoMajor: 1, ProtoMinor: 1, Header: header}).Write(buffered); cmp.Or(err, buffered.Flush()) != nil {
		_ = conn.Close()
		return nil, net.ErrClosed
	}
	return &Conn{Conn: conn, reader: buffered.Reader}, nil
}
