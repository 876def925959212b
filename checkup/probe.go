package checkup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// The probe is belay's own binary in the part of a confined program, so that the sandbox's checks need nothing installed.
const (
	probeFlag = "--probe-belay-sandbox"
	probeMark = "written from the sandbox\n"
)

func init() { //nolint:gochecknoinits // every binary that runs the checks must be able to play the part
	if len(os.Args) > 3 && os.Args[1] == probeFlag {
		ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
		for _, target := range os.Args[3:] {
			if err := probe(ctx, os.Args[2], target); err != nil {
				fmt.Println(err)
			}
		}
		cancel()
		os.Exit(0)
	}
}

func probe(ctx context.Context, what, target string) error {
	switch what {
	case "read":
		content, err := os.ReadFile(target)
		fmt.Println(string(content))
		return err
	case "write":
		return errors.Join(os.MkdirAll(filepath.Dir(target), 0o700), os.WriteFile(target, []byte(probeMark), 0o600))
	case "socket":
		return send(ctx, "unix", target)
	case "signal":
		pid, err := strconv.Atoi(target)
		if err != nil || pid == os.Getpid() {
			return err
		}
		return syscall.Kill(pid, syscall.SIGTERM)
	case "packet":
		return send(ctx, "udp", target)
	default:
		proxy, _ := url.Parse(os.Getenv("HTTP_PROXY")) // the sandbox sets it
		return errors.Join(get(ctx, target, nil), get(ctx, target, proxy))
	}
}

func send(ctx context.Context, network, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = io.WriteString(conn, probeMark)
	return err
}

func get(ctx context.Context, host string, proxy *url.URL) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+host, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Transport{Proxy: http.ProxyURL(proxy)}).RoundTrip(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}
