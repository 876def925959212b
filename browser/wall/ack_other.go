//go:build !linux

package wall

import "net"

func acknowledgingAtOnce(conn net.Conn) net.Conn { return conn }
