package gateway

import (
	"context"
	"fmt"
	"net"

	"belay/allowlist"
)

// Listed returns a gateway to the hosts of a list, which asks nobody. note is told of each connection, from any goroutine.
func Listed(ctx context.Context, dialer Dialer, hosts *allowlist.List, note func(hostPort string, err error)) *Gateway {
	return newGateway(ctx, nil, func(ctx context.Context, to destination) (conn net.Conn, err error) {
		if a, m := to.match(hosts); m.Allowed {
			conn, err = dialer.Dial(ctx, a, m.Private)
		} else {
			err = notAllowed(fmt.Sprintf("%s is not under programs.hosts in belay.yaml", to.rule()))
		}
		note(to.HostPort(), err)
		return conn, err
	})
}
