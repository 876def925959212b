package egress

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"belay/internal/config"
	"belay/internal/egress/egresstest"
	"belay/internal/testca"
)

func routeOf(network *config.Network, password string) *Route {
	return New(func() *config.Config { return &config.Config{Network: *network} },
		func(context.Context, string) (string, error) { return password, nil })
}

func TestWhichProxyIsTaken(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "a:b@env.example:1")
	t.Setenv("NO_PROXY", ".office.example,10.0.0.0/8")
	for _, c := range []struct{ named, to, want string }{
		{"", "bank.example:443", "http://a:b@env.example:1"},
		{"http://clerk@named.example:2", "bank.example:993", "http://clerk:saved@named.example:2"},
		{"socks5://named.example", "bank.example:443", "socks5://named.example"},
		{"none", "bank.example:443", ""},
		{"http://named.example", "wiki.office.example:443", ""},
		{"http://named.example", "10.1.2.3:443", ""},
		{"http://named.example", "localhost:3000", ""},
		{"http://named.example", "app.localhost:3000", ""},
		{"http://named.example", "[::1]:3000", ""},
	} {
		proxy, err := routeOf(&config.Network{Proxy: c.named}, "saved").Proxy(t.Context(), c.to, false)
		if err != nil || (proxy == nil) != (c.want == "") || proxy != nil && proxy.String() != c.want {
			t.Errorf("%+v gave %v, %v", c, proxy, err)
		}
	}
}

func TestAClientFollowsTheSettingsInForce(t *testing.T) {
	proxy := egresstest.NewProxy(t, "p@ss: word")
	site := testca.Serve(t, testca.HTTP2, http.NotFoundHandler())
	network := &config.Network{Proxy: proxy.URL}
	get := func(r *Route) error {
		reply, err := r.Client().Get(strings.Replace(site.URL, "127.0.0.1", "example.com", 1))
		if err == nil {
			err = reply.Body.Close()
		}
		return err
	}
	route := routeOf(network, "p@ss: word")
	if err := get(route); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("with no ca_file: %v", err)
	}
	network.CAFile = testca.File(t)
	if err := get(route); err != nil || len(proxy.Asked()) != 1 {
		t.Errorf("with ca_file: %v, through %q", err, proxy.Asked())
	}
	if err := get(routeOf(network, "a guess")); err == nil || !strings.Contains(err.Error(), "proxy.password") || strings.Contains(err.Error(), "guess") {
		t.Errorf("with a wrong password: %v", err)
	}
}

func TestAGreetingRightBehindTheProxysReplyArrives(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = conn.Read(make([]byte, 4096))
			_, _ = io.WriteString(conn, "HTTP/1.0 200 Connection established\r\n\r\n220 ready")
			_ = conn.Close()
		}
	}()
	conn, err := routeOf(&config.Network{Proxy: "http://" + listener.Addr().String()}, "").Dial(t.Context(), "mail.example:587")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if greeting, _ := io.ReadAll(conn); string(greeting) != "220 ready" {
		t.Errorf("got %q", greeting)
	}
}

func TestAuthoritiesAsPeopleSaveThem(t *testing.T) {
	one, err := os.ReadFile(testca.File(t))
	if err != nil {
		t.Fatal(err)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(one)
	for name, c := range map[string]struct {
		data []byte
		want int
	}{
		"DER":          {testca.Certificate().Raw, 1},
		"UTF-16":       {utf16, 1},
		"a BOM":        {slices.Concat([]byte("\uFEFF"), one), 1},
		"CR, indented": {bytes.ReplaceAll(one, []byte("\n"), []byte("\r  ")), 1},
		"run together": {slices.Concat([]byte("# Office\n"), bytes.TrimSpace(one), one), 2},
		"cut short":    {slices.Concat(one, one[:200]), 0},
		"empty":        {nil, 0},
	} {
		path := filepath.Join(t.TempDir(), "ca")
		if err := os.WriteFile(path, c.data, 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadAuthorities(path); len(got) != c.want || (err != nil) != (c.want == 0) {
			t.Errorf("%s gave %d, %v", name, len(got), err)
		}
	}
}
