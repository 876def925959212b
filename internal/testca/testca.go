// Package testca is a certificate authority for tests. Its key is new in each process.
package testca

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

var authority = sync.OnceValue(func() tls.Certificate {
	return sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "belay's test authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
})

func sign(template *x509.Certificate, by *tls.Certificate) tls.Certificate {
	key := sure(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	if by == nil {
		by = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 0, 7)
	der := sure(x509.CreateCertificate(rand.Reader, template, by.Leaf, &key.PublicKey, by.PrivateKey))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: sure(x509.ParseCertificate(der))}
}

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Certificate returns the authority's own.
func Certificate() *x509.Certificate { return authority().Leaf }

// Roots returns a pool that trusts only this authority.
func Roots() *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AddCert(Certificate())
	return roots
}

// Issue returns a server's or a client's certificate for names and IP addresses.
func Issue(names ...string) tls.Certificate {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: names[0]}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return sign(template, new(authority()))
}

// File writes the authority's certificate, and returns the path for ca_file.
func File(t testing.TB) string { return Save(t, tls.Certificate{Certificate: authority().Certificate}) }

// Save writes a certificate to a PEM file, with its key if it has one.
func Save(t testing.TB, certificate tls.Certificate) string {
	t.Helper()
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})
	if certificate.PrivateKey != nil {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: sure(x509.MarshalPKCS8PrivateKey(certificate.PrivateKey))})...)
	}
	path := filepath.Join(t.TempDir(), "certificate.pem")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Protocol is what a test's server speaks.
type Protocol string

// The protocols.
const (
	HTTP  Protocol = "HTTP"
	HTTPS Protocol = "HTTPS" // HTTP/1.1 over TLS
	HTTP2 Protocol = "HTTP2"
)

// Protocols lists them all.
var Protocols = []Protocol{HTTP, HTTPS, HTTP2}

// Serve starts a server on loopback until the test ends. Over TLS it is also localhost and example.com.
// Each of prepare can change it before it starts.
func Serve(t testing.TB, protocol Protocol, handler http.Handler, prepare ...func(*httptest.Server)) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // a browser drops spare connections in mid-handshake
	server.TLS = &tls.Config{Certificates: []tls.Certificate{Issue("127.0.0.1", "::1", "localhost", "example.com")}, NextProtos: []string{"http/1.1"}}
	if server.EnableHTTP2 = protocol == HTTP2; server.EnableHTTP2 {
		server.TLS.NextProtos = []string{"h2", "http/1.1"} // a WebSocket takes the second
	}
	for _, change := range prepare {
		change(server)
	}
	if protocol == HTTP {
		server.Start()
	} else {
		server.StartTLS()
	}
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server
}
