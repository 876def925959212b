package wall

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"belay/allowlist"
)

func get(client *http.Client, address string) (string, error) {
	reply, err := client.Get(address)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	return string(body), err
}

func bothSchemes(t *testing.T, test func(t *testing.T, secure bool)) {
	t.Run("http", func(t *testing.T) { test(t, false) })
	t.Run("https", func(t *testing.T) { test(t, true) })
}

func TestOnlyListedSitesGetARequestOrALookUp(t *testing.T) {
	bothSchemes(t, func(t *testing.T, secure bool) {
		r := newRig(t)
		site := r.site(secure, nil)
		listed, public := under(site, "example.com"), under(site, "public.example")
		r.allow(listed+" private", public, under(site, "missing.example"), "secure.example")
		client := r.client(r.Proxy())
		for range 2 {
			_, err := get(client, listed+"/a")
			must(t, err)
			client.CloseIdleConnections()
		}
		for address, why := range map[string]string{
			site.URL:                       "is not allowed",
			under(site, "other.example"):   "no rule lists other.example",
			public:                         "private: true",
			under(site, "missing.example"): "does not exist",
			"http://secure.example":        "only over TLS",
		} {
			if _, err := get(client, address); err == nil || !strings.Contains(r.failure(address), why) {
				t.Errorf("%s gave %v, because %q", address, err, r.failure(address))
			}
		}
		r.expect("GET /a", "GET /a")
		if names := slices.Sorted(slices.Values(locked(r, &r.lookedUp))); !slices.Equal(names, []string{"example.com", "missing.example", "public.example"}) {
			t.Errorf("looked up %q", names)
		}
	})
}

func TestAWallIsShutUntilOpened(t *testing.T) {
	r := newRig(t)
	site := r.site(false, nil)
	r.allow(site.URL)
	r.Open(nil)
	if _, err := get(r.client(r.Proxy()), site.URL); err == nil {
		t.Error("a request passed")
	}
	r.expect()
}

func TestOwnPortsAreOutOfReach(t *testing.T) {
	r, neighbour := newRig(t), newRig(t)
	inbox := r.site(false, nil)
	set(r, &r.own, []int{inbox.Listener.Addr().(*net.TCPAddr).Port})
	r.allow("127.0.0.1:*", "*.localhost:*", "[::1]:*", under(inbox, "alias.example")+" private")
	for _, address := range []string{
		inbox.URL, under(inbox, "localhost"), under(inbox, "a.LOCALHOST."), under(inbox, "[::1]"), under(inbox, "alias.example"),
		"http://" + r.Proxy(), "https://" + neighbour.Proxy(), "http://" + neighbour.SocketProxy(),
	} {
		if _, err := get(r.client(r.Proxy()), address); err == nil || !strings.Contains(r.failure(address), "belay's own") {
			t.Errorf("%s gave %v, because %q", address, err, r.failure(address))
		}
	}
	r.expect()

	hosts := []string{"0.0.0.0", "::", "127.9.9.9", "64:ff9b::7f00:1"}
	local, err := net.InterfaceAddrs()
	must(t, err)
	for _, address := range local {
		hosts = append(hosts, address.(*net.IPNet).IP.String())
	}
	for _, host := range hosts {
		if !r.Own(allowlist.Address{Host: host, Port: r.own[0]}) || r.Own(allowlist.Address{Host: host, Port: 1}) {
			t.Errorf("%s is misjudged", host)
		}
	}
}

func TestPrivateAddresses(t *testing.T) {
	for addresses, want := range map[string]bool{
		"10.1.2.3 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 127.0.0.2 0.1.2.3 224.0.0.1 255.255.255.255": true,
		":: ::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1:: fd00::1 fe80::1 fec0::1":              true,
		"192.0.2.1 172.32.0.1 100.128.0.1 2001:db8::1 64:ff9b::c000:201":                                     false,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if isPrivate(netip.MustParseAddr(address)) != want {
				t.Errorf("%s: want %v", address, want)
			}
		}
	}
}

func TestTheNextAddressIsTriedWhenOneFails(t *testing.T) {
	r := newRig(t)
	site := r.site(false, nil)
	v4, v6 := netip.MustParseAddr("127.0.0.1"), netip.IPv6Loopback()
	port := site.Listener.Addr().(*net.TCPAddr).AddrPort().Port()
	for _, addresses := range [][]netip.Addr{{v6, v6, v4}, {v4, v6}} {
		server, err := race(t.Context(), addresses, port)
		must(t, err)
		_ = server.Close()
	}
	site.Close()
	r.allow("localhost:*")
	if _, err := get(r.client(r.Proxy()), under(site, "localhost")); err == nil || !strings.Contains(r.failure(under(site, "localhost")), "nothing answers") {
		t.Errorf("a closed port gave %v", err)
	}
}

func TestRepliesStreamUntilTheSiteIsRevoked(t *testing.T) {
	bothSchemes(t, func(t *testing.T, secure bool) {
		r := newRig(t)
		more := make(chan struct{})
		site := r.site(secure, func(w http.ResponseWriter, request *http.Request) {
			for {
				fmt.Fprintln(w, "event")
				w.(http.Flusher).Flush()
				select {
				case <-more:
				case <-request.Context().Done():
					return
				}
			}
		})
		r.allow(site.URL)
		reply, err := r.client(r.Proxy()).Get(site.URL)
		must(t, err)
		defer reply.Body.Close()
		events := bufio.NewScanner(reply.Body)
		first := events.Scan()
		r.Recheck()
		more <- struct{}{}
		if !first || !events.Scan() {
			t.Fatal("a listed site's stream stopped:", events.Err())
		}
		r.allow()
		r.Recheck()
		if events.Scan() {
			t.Error("a revoked site's stream goes on")
		}
	})
}

func TestEachRequestOnAConnectionIsAdmittedAndSentWhole(t *testing.T) {
	r := newRig(t)
	peers := map[string]bool{}
	first := r.site(false, func(w http.ResponseWriter, request *http.Request) {
		size, _ := io.Copy(io.Discard, request.Body)
		peers[request.RemoteAddr] = true
		fmt.Fprint(w, size, " on ", len(peers))
	})
	second, unlisted := r.site(false, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "second") }), r.site(false, nil)
	r.allow(first.URL, second.URL)
	client := r.client(r.Proxy()) // it sends every site's requests over one connection
	for _, size := range []int{0, 10, 5 << 20} {
		reply, err := client.Post(first.URL, "", bytes.NewReader(make([]byte, size)))
		must(t, err)
		if body, _ := io.ReadAll(reply.Body); string(body) != fmt.Sprint(size, " on 1") {
			t.Errorf("%d bytes gave %q", size, body)
		}
		_ = reply.Body.Close()
	}
	if body, err := get(client, second.URL+"/b"); body != "second" {
		t.Errorf("another site gave %q, %v", body, err)
	}
	if _, err := get(client, unlisted.URL+"/c"); err == nil {
		t.Error("an unlisted site was reached over an open connection")
	}
	r.expect("POST /", "POST /", "POST /", "GET /b")
}

func TestASiteSeesTheRequestAsWritten(t *testing.T) {
	r := newRig(t)
	site, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer site.Close()
	r.allow(site.Addr().String())
	browser, err := net.Dial("tcp", r.Proxy())
	must(t, err)
	defer browser.Close()
	fmt.Fprintf(browser, "GET http://%s/100%%?a=| HTTP/1.1\r\nHost: other.example\r\nProxy-Connection: keep-alive\r\nx-z: 1\r\nAccept: */*\r\n\r\n", site.Addr())
	server, err := site.Accept()
	must(t, err)
	defer server.Close()
	want := fmt.Sprintf("GET /100%%?a=| HTTP/1.1\r\nHost: %s\r\nConnection: keep-alive\r\nx-z: 1\r\nAccept: */*\r\n\r\n", site.Addr())
	if got, _ := io.ReadAll(io.LimitReader(server, int64(len(want)))); string(got) != want {
		t.Errorf("the site got %q", got)
	}
}

func FuzzWhatABrowserSends(f *testing.F) {
	f.Add([]byte("POST http://a.example/ HTTP/1.1\r\nHost: a.example\r\nContent-Length: 1\r\n\r\nx"))
	f.Add([]byte("\x01\x81\x00\x00\x00\x00a\x89\x80\x00\x00\x00\x00\x80\x81\x00\x00\x00\x00b"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if first, err := readHead(bufio.NewReader(bytes.NewReader(data))); err == nil {
			if again, err := readHead(bufio.NewReader(bytes.NewReader(first.bytes()))); err != nil || again.start != first.start || !slices.Equal(again.headers, first.headers) {
				t.Errorf("%q is passed on as %q", data, first.bytes())
			}
		}
		ended, end := context.WithCancel(t.Context())
		end()
		_ = newOutgoing().read(ended, bytes.NewReader(data))
	})
}
