package wall

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"belay/allowlist"
	"belay/internal/config"
	"belay/internal/egress/egresstest"
	"belay/internal/testca"
)

func (r *rig) useProxy(address string) {
	next := *locked(r, &r.config)
	next.Proxy = address
	set(r, &r.config, &next)
}

func TestTheOfficeProxyCarriesOnlyWhatIsListed(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig, b *tab, protocol testca.Protocol) {
		proxy := egresstest.NewProxy(t, "open sesame")
		site := r.bank(protocol, func(_ http.ResponseWriter, conn net.Conn) { _ = conn.Close() })
		listed := under(site.Server, "example.com")
		a, err := allowlist.ParseURL(listed)
		must(t, err)
		r.allow(listed)
		fetch := func(address string) string {
			return b.run(`fetch(%q, {mode: "no-cors"}).then(r => "an answer", e => e.name)`, address)
		}

		b.open("about:blank")
		r.useProxy(strings.Replace(proxy.URL, "clerk@", "", 1))
		if got := fetch(listed); got != "TypeError" || !strings.Contains(r.Failure(a), "wants a password") {
			t.Errorf("with no password the page got %s, because %q", got, r.Failure(a))
		}
		r.useProxy(proxy.URL)
		b.open(listed)
		if got := fetch(under(site.Server, "unlisted.example")); got != "TypeError" {
			t.Errorf("an unlisted site gave %s", got)
		}
		ended := r.Once(a)
		b.run("%s", post)
		ended()
		if asked := proxy.Asked(); !slices.Equal(asked, []string{a.HostPort()}) || site.payments.Load() != 1 || locked(r, &r.lookedUp) != nil {
			t.Errorf("the proxy was asked for %q, the site got %d payments, and belay looked up %q", asked, site.payments.Load(), r.lookedUp)
		}
	})
}

func TestTheOfficeProxyIsNoWayToOwnPorts(t *testing.T) {
	r, proxy := newRig(t), egresstest.NewProxy(t, "open sesame")
	inbox := r.site(false, nil)
	set(r, &r.own, []int{inbox.Listener.Addr().(*net.TCPAddr).Port})
	alias := under(inbox, "alias.example")
	r.allow(alias)
	r.useProxy(proxy.URL)
	if _, err := get(r.client(r.Proxy()), alias); err == nil || !strings.Contains(r.failure(alias), "belay's own") || proxy.Asked() != nil {
		t.Errorf("got %v, because %q", err, r.failure(alias))
	}
}

func TestASiteGetsItsClientCertificateAndNoOtherDoes(t *testing.T) {
	r := newRig(t)
	portal := func(auth tls.ClientAuthType) *httptest.Server {
		return testca.Serve(t, testca.HTTP2, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if request.Method == http.MethodPost {
				r.record(&r.received, "paid")
				panic(http.ErrAbortHandler)
			}
			_, _ = io.WriteString(w, "Hello")
			for _, certificate := range request.TLS.PeerCertificates {
				fmt.Fprint(w, " ", certificate.Subject.CommonName)
			}
		}), func(server *httptest.Server) { server.TLS.ClientAuth, server.TLS.ClientCAs = auth, testca.Roots() })
	}
	own, curious := portal(tls.RequireAndVerifyClientCert), portal(tls.RequestClientCert)
	file, impostor := testca.Save(t, testca.Issue("clerk")), under(own, "other.example")
	list, err := allowlist.New([]config.Site{
		{Rule: own.URL, ClientCertificate: file}, {Rule: impostor, Private: true, ClientCertificate: file}, {Rule: curious.URL},
	})
	must(t, err)
	set(r, &r.list, list)
	b := r.tab()
	for _, visit := range [][2]string{{curious.URL, "Hello"}, {own.URL, "Hello clerk"}} {
		if b.open(visit[0]); b.run("document.body.innerText") != visit[1] {
			t.Errorf("%s says %q", visit[0], b.run("document.body.innerText"))
		}
	}

	a, err := allowlist.ParseURL(own.URL)
	must(t, err)
	began, ended := time.Now(), r.Once(a)
	b.run("%s", post)
	ended()
	r.expect("paid")
	if r.NeverLeft(a, began) {
		t.Error("a payment that arrived is said not to have left")
	}
	if b.run(`fetch(%q, {mode: "no-cors"}).catch(e => e.name)`, impostor) != "TypeError" || !strings.Contains(r.failure(impostor), "not other.example") {
		t.Errorf("a server with the wrong name: %q", r.failure(impostor))
	}
}

func TestANamedAuthorityTurnsNoCheckOff(t *testing.T) {
	r := newRig(t)
	site, stranger := r.site(true, nil), httptest.NewTLSServer(http.NotFoundHandler())
	defer stranger.Close()
	r.allow(site.URL, stranger.URL, under(site, "other.example")+" private")
	b := r.tab()
	for address, want := range map[string]string{
		site.URL: "", stranger.URL: "net::ERR_CERT_AUTHORITY_INVALID", under(site, "other.example"): "net::ERR_CERT_COMMON_NAME_INVALID",
	} {
		if got := b.open(address); got != want {
			t.Errorf("%s gave %q, want %q", address, got, want)
		}
	}
}
