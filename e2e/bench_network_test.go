package e2e

import (
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/chromium"
	"belay/browser/page"
	"belay/e2e/rig"
	"belay/internal/testca"
)

// BenchmarkPageLoad compares a page's load time, as the page itself measures it, in belay and in the same
// Chromium with no wall and no gate: bare, and under belay's own driver, as an unguarded tool would run it.
func BenchmarkPageLoad(b *testing.B) {
	loaders := unguardedLoaders(b)
	for _, network := range []struct {
		protocol  testca.Protocol
		roundTrip time.Duration
		loads     int
	}{{testca.HTTP, 0, 40}, {testca.HTTPS, 50 * time.Millisecond, 11}, {testca.HTTP2, 50 * time.Millisecond, 15}} {
		b.Run(fmt.Sprint(network.protocol, "/latency=", network.roundTrip), func(b *testing.B) {
			site := rig.NewSiteOver(b, network.protocol)
			took := make(chan float64, 1)
			site.Handle("/loaded", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				millis, _ := strconv.ParseFloat(r.FormValue("ms"), 64)
				took <- millis
			}))
			site.Page("/a.css", "p { margin: 1px }")
			site.Page("/a.js", "window.loaded = true")
			site.Page("/a.svg", `<svg xmlns="http://www.w3.org/2000/svg"/>`)
			site.Page("/", numbered(4, `<link rel=stylesheet href=/a.css?#><script src=/a.js?#></script>`)+numbered(20, `<img src=/a.svg?#>`)+
				numbered(200, `<p>Order # is <a href=/order/#>ready</a>`)+`<script>onload = () => fetch('/loaded?ms=' + performance.now())</script>`)
			address := site.URL
			if network.roundTrip > 0 {
				address = strings.Replace(address, site.Host, distant(b, site.Host, network.roundTrip), 1)
			}
			agent := rig.Start(b, "sites: ["+address+"]").Agent()
			loaders["belay"] = func(url string) { agent.Go(url) }

			var s samples
			for i := range network.loads {
				for name, load := range loaders {
					load(fmt.Sprint(address, "/?", i))
					s.add("load", name, <-took)
					time.Sleep(20 * time.Millisecond) // for this browser to finish drawing
				}
			}
			b.ReportMetric(s.median("load", "belay")*1e6, "ns/op")
			b.ReportMetric(s.median("load", "belay")/s.median("load", "bare"), "x-bare")
			b.ReportMetric(s.median("load", "belay")/s.median("load", "driven"), "x-driven")
		})
	}
}

// distant gives an address that reaches a host with a delay on every byte each way, so that handshakes pay it too.
func distant(b *testing.B, host string, roundTrip time.Duration) string {
	listener := sure(net.Listen("tcp", "127.0.0.1:0"))(b)
	b.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			time.AfterFunc(roundTrip, func() { // TCP's own handshake
				far, err := net.Dial("tcp", host)
				if err != nil {
					_ = near.Close()
					return
				}
				go copyLate(near, far, roundTrip/2)
				copyLate(far, near, roundTrip/2)
			})
		}
	}()
	return listener.Addr().String()
}

func copyLate(to io.WriteCloser, from io.Reader, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 1024)
	go func() {
		defer close(packets)
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			packets <- packet{append([]byte{}, buffer[:n]...), time.Now().Add(delay)}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // the other direction ends with the connection
	}
	_ = to.Close()
}

func launchUnguarded(b *testing.B) *chromium.Process {
	process := sure(chromium.Launch(b.Context(), chromium.Options{Authorities: []*x509.Certificate{testca.Certificate()}}))(b)
	b.Cleanup(process.Close)
	return process
}

func openBareTab(b *testing.B, conn *chromium.Conn) (session string) {
	var tab proto.TargetCreateTargetResult
	var attached proto.TargetAttachToTargetResult
	err := conn.Call(b.Context(), "", proto.TargetCreateTarget{URL: "about:blank"}, &tab)
	if err == nil {
		err = conn.Call(b.Context(), "", proto.TargetAttachToTarget{TargetID: tab.TargetID, Flatten: true}, &attached)
	}
	if err != nil {
		b.Fatal(err)
	}
	return string(attached.SessionID)
}

func unguardedLoaders(b *testing.B) map[string]func(url string) {
	check := func(err error) {
		if err != nil {
			b.Error(err)
		}
	}
	bare := launchUnguarded(b).Conn()
	session := openBareTab(b, bare)
	driven, err := page.Attach(b.Context(), launchUnguarded(b))
	check(err)
	return map[string]func(string){
		"bare": func(url string) {
			check(bare.Call(b.Context(), session, proto.PageNavigate{URL: url}, nil))
		},
		"driven": func(url string) { check(driven.Navigate(b.Context(), url)) },
	}
}
