package egress

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"regexp"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"belay/internal/config"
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
	pemMarker = regexp.MustCompile(`-----(BEGIN|END) [A-Z0-9 ]+-----`)
	lineBreak = regexp.MustCompile(`\s*[\r\n]\s*`)
)

// tidyPEM undoes what editors and cat do to a PEM file: other encodings and line ends, indents, and files run together.
func tidyPEM(data []byte) []byte {
	text, _ := io.ReadAll(transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(encoding.Nop.NewDecoder())))
	return lineBreak.ReplaceAll(pemMarker.ReplaceAll(text, []byte("\n$0\n")), []byte("\n"))
}
