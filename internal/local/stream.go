package local

import (
	"bufio"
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

// Stream asks the daemon to turn a request for path into a two-way stream.
func Stream(ctx context.Context, dir home.Dir, path string) (io.ReadWriteCloser, error) {
	client, err := Client(ctx, dir)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, URL+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"belay"}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusSwitchingProtocols {
		return response.Body.(io.ReadWriteCloser), nil
	}
	defer response.Body.Close()
	reason, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	return nil, &RefusedError{Reason: strings.TrimSpace(string(reason)), WrongCall: response.StatusCode == http.StatusBadRequest}
}

// Accept is the daemon's side of Stream.
func Accept(w http.ResponseWriter) (io.ReadWriteCloser, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	if _, err := io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: belay\r\n\r\n"); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return accepted{conn, buffered.Reader}, nil
}

type accepted struct {
	net.Conn
	reader *bufio.Reader
}

func (a accepted) Read(p []byte) (int, error) { return a.reader.Read(p) }
