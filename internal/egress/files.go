package egress

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"belay/internal/config"
	"belay/internal/lazy"
)

// maxFile is ten times a system's whole bundle of authorities.
const maxFile = 4 << 20

// CheckConfig reads the files that the configuration names for the way out.
func CheckConfig(cfg *config.Config) error {
	if cfg.CAFile != "" {
		if _, err := ReadAuthorities(cfg.CAFile); err != nil {
			return config.Errorf(0, `"ca_file": %w`, err)
		}
	}
	for _, room := range append(slices.Collect(maps.Values(cfg.Rooms)), cfg.Room) {
		for _, site := range room.Sites {
			if site.ClientCertificate == "" {
				continue
			}
			if _, err := ReadClientCertificate(site.ClientCertificate); err != nil {
				return config.Errorf(site.Line, `"client_certificate": %w`, err)
			}
		}
	}
	return nil
}

// ReadAuthorities reads a file of certificates, in PEM or DER.
func ReadAuthorities(path string) ([]*x509.Certificate, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	if certificates, err := x509.ParseCertificates(data); err == nil && len(certificates) > 0 {
		return certificates, nil
	}
	text := tidyPEM(data)
	var certificates []*x509.Certificate
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("certificate %d in %s cannot be read: %w", len(certificates)+1, path, err)
		}
		certificates = append(certificates, certificate)
	}
	switch begun := bytes.Count(text, []byte("-----BEGIN CERTIFICATE")); {
	case begun == 0:
		return nil, fmt.Errorf("%s holds no certificate; it needs the text from -----BEGIN CERTIFICATE----- to -----END CERTIFICATE-----", path)
	case begun != len(certificates):
		return nil, fmt.Errorf("a certificate in %s is cut short or damaged; save the file again", path)
	}
	return certificates, nil
}

func readFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxFile) {
		return nil, fmt.Errorf("%s must be a file of at most %d MB", path, maxFile>>20)
	}
	return os.ReadFile(path)
}

var (
	pemMarker = lazy.Regexp(`-----(BEGIN|END) [A-Z0-9 ]+-----`)
	lineBreak = lazy.Regexp(`\s*[\r\n]\s*`)
)

// tidyPEM undoes what editors and cat do to a PEM file: other encodings and line ends, indents, and files run together.
func tidyPEM(data []byte) []byte {
	text, _ := io.ReadAll(transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(encoding.Nop.NewDecoder())))
	return lineBreak().ReplaceAll(pemMarker().ReplaceAll(text, []byte("\n$0\n")), []byte("\n"))
}

// ReadClientCertificate reads a PEM file that holds a certificate, its chain and its key.
func ReadClientCertificate(path string) (tls.Certificate, error) {
	data, err := readFile(path)
	if err != nil {
		return tls.Certificate{}, err
	}
	text := tidyPEM(data)
	certificate, err := tls.X509KeyPair(text, text)
	if err != nil {
		return certificate, fmt.Errorf("%s must be a PEM file with a certificate and its key, under no password (%w). "+
			"From a .p12 or .pfx file, make one with: openssl pkcs12 -in FILE.p12 -nodes -out FILE.pem", path, err)
	}
	return certificate, nil
}

// systemBundles are where systems keep all their authorities in one file.
var systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

// Bundle returns the office's authorities and the system's as one PEM text, for a program that takes only one file.
func (t *Trust) Bundle() []byte {
	var text []byte
	for _, authority := range t.Authorities {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Raw})...)
	}
	for _, path := range append([]string{os.Getenv("SSL_CERT_FILE")}, systemBundles...) {
		if system, err := os.ReadFile(path); err == nil {
			return append(text, system...)
		}
	}
	return text
}
