package sandbox

import (
	"net"
	"slices"
	"strings"
	"testing"
)

func TestServersOfThisMachineAreFound(t *testing.T) {
	path := t.TempDir() + "/a b"
	socket, socketErr := net.Listen("unix", path)
	port, portErr := net.Listen("tcp", "127.0.0.1:0")
	if socketErr != nil || portErr != nil {
		t.Fatal(socketErr, portErr)
	}
	defer socket.Close()
	defer port.Close()
	if !slices.Contains(socketFiles(), path) || !slices.Contains(portsInUse(), port.Addr().(*net.TCPAddr).Port) {
		t.Error("the test's socket or port is missing")
	}
}

func TestItMakesNoNamespacesOfItsOwn(t *testing.T) {
	if output, status := shell(t, Spec{Dir: "/"}, "unshare --user true"); status == 0 || !strings.Contains(output, "not permitted") {
		t.Errorf("status %d: %s", status, output)
	}
}
