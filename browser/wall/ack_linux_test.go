package wall

import (
	"io"
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

// After a few quick exchanges the system starts to put off its acknowledgements.
func TestAConnectionNeverWaitsWithAnAcknowledgementPutOff(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go func() {
		if server, err := listener.Accept(); err == nil {
			_, _ = io.Copy(server, server)
			_ = server.Close()
		}
	}()
	tcp, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	must(t, err)
	defer tcp.Close()
	conn, data := acknowledgingAtOnce(tcp), []byte("a")
	raw, _ := tcp.(*net.TCPConn).SyscallConn()
	for turn := range 10 {
		_, _ = conn.Write(data)
		_, err := conn.Read(data)
		must(t, err)
		_ = raw.Control(func(fd uintptr) {
			if quick, err := unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK); quick != 1 {
				t.Errorf("acknowledgements are put off after turn %d (%v)", turn, err)
			}
		})
	}
}
