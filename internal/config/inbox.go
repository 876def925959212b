package config

import (
	"errors"
	"net/url"
	"strings"
)

// Inbox says how people reach the inbox from other devices.
type Inbox struct {
	URL     string `yaml:"url" doc:"The inbox's address in links, and the one host name that it answers to besides that of listen."`
	TLSCert string `yaml:"tls_cert" config:"path" doc:"A PEM certificate chain. With it the daemon serves HTTPS."`
	TLSKey  string `yaml:"tls_key" config:"path" doc:"The certificate's private key."`
}

// Validate says what is wrong with the inbox's settings, if anything is.
func (i Inbox) Validate() error {
	if (i.TLSCert == "") != (i.TLSKey == "") {
		return errors.New("inbox needs both tls_cert and tls_key, or neither")
	}
	if i.URL == "" {
		return nil
	}
	address, err := url.Parse(i.URL)
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" ||
		!strings.EqualFold(strings.TrimSuffix(i.URL, "/"), address.Scheme+"://"+address.Host) {
		return errors.New("write inbox.url as a scheme and host with no path, such as https://belay.example.com")
	}
	if i.TLSCert != "" && address.Scheme != "https" {
		return errors.New("inbox.url must start with https:// when tls_cert is set")
	}
	return nil
}
