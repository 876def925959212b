package sandbox

import (
	"errors"
	"net"
	"os"
	"syscall"
)

// maxListeners is below the most descriptors that Linux passes in one message.
const maxListeners = 250

// SendListeners passes listeners to the process at the other end of conn, and closes them here.
func SendListeners(conn *net.UnixConn, listeners []net.Listener) (err error) {
	var descriptors []int
	for _, listener := range listeners {
		defer listener.Close()
		raw, rawErr := listener.(syscall.Conn).SyscallConn()
		if rawErr == nil {
			rawErr = raw.Control(func(fd uintptr) { descriptors = append(descriptors, int(fd)) })
		}
		err = errors.Join(err, rawErr)
	}
	if err == nil {
		_, _, err = conn.WriteMsgUnix([]byte{0}, rights(descriptors), nil)
	}
	return err
}

func rights(descriptors []int) []byte {
	if len(descriptors) == 0 {
		return nil
	}
	return syscall.UnixRights(descriptors...)
}

// ReceiveListeners takes what one SendListeners passed.
func ReceiveListeners(conn *net.UnixConn) (listeners []net.Listener, err error) {
	control := make([]byte, syscall.CmsgSpace(4*maxListeners))
	_, size, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil || size == 0 {
		return nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(control[:size])
	if err != nil {
		return nil, err
	}
	descriptors, err := syscall.ParseUnixRights(&messages[0])
	for _, fd := range descriptors {
		file := os.NewFile(uintptr(fd), "listener")
		listener, listenErr := net.FileListener(file)
		if err = errors.Join(err, listenErr, file.Close()); listenErr == nil {
			listeners = append(listeners, listener)
		}
	}
	if err != nil {
		for _, listener := range listeners {
			_ = listener.Close()
		}
		return nil, err
	}
	return listeners, nil
}
