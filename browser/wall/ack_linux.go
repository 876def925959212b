package wall

import (
	"net"

	"golang.org/x/sys/unix"
)

// promptConn acknowledges what it has received before it waits for more. Many servers write a reply in pieces, and
// hold the second until the first is acknowledged, which the system would put off for 40 ms.
type promptConn struct{ *net.TCPConn }

func acknowledgingAtOnce(conn net.Conn) net.Conn {
	if tcp, ok := conn.(*net.TCPConn); ok {
		return promptConn{tcp}
	}
	return conn
}

func (c promptConn) Read(data []byte) (int, error) {
	if raw, err := c.SyscallConn(); err == nil { // a failure costs only the 40 ms
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1) })
	}
	return c.TCPConn.Read(data)
}
