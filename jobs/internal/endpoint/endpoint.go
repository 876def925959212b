// Package endpoint checks the addresses that the daemon itself posts to. It looks up no name.
package endpoint

import (
	"errors"
	"net/netip"
	"net/url"
	"strings"
)

// Parse accepts HTTPS, and plain HTTP within the user's own network. Its errors do not quote the address.
func Parse(address string) (*url.URL, error) {
	parsed, err := url.Parse(strings.TrimSpace(address))
	switch {
	case err != nil || parsed.Hostname() == "" || parsed.Scheme != "https" && parsed.Scheme != "http":
		return nil, errors.New("must be an address that starts with https:// or http://")
	case parsed.User != nil:
		return nil, errors.New("holds a password: save that with `belay jobs secret`")
	case parsed.Scheme == "http" && !isNearby(parsed.Hostname()):
		return nil, errors.New("would cross the internet unencrypted: use https://")
	}
	return parsed, nil
}

func isNearby(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback() || ip.IsPrivate() || netip.MustParsePrefix("100.64.0.0/10").Contains(ip) // the last is for VPNs
	}
	for _, suffix := range []string{".localhost", ".local", ".internal", ".lan", ".home.arpa"} {
		if strings.HasSuffix(host, suffix) {
			return true
		}
	}
	return !strings.Contains(host, ".")
}
