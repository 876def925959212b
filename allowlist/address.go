package allowlist

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"
	"golang.org/x/text/unicode/norm"
)

// ErrScheme is the fault of an address that is not on the web, such as file: or chrome:.
var ErrScheme = errors.New("only http and https addresses can be opened")

// Address is a web address whose host belay and Chromium read alike.
// It never holds the user name or password that a URL may carry.
type Address struct {
	Scheme   string // http, https, ws or wss
	Host     string // lower case, in Punycode, with no final dot; an IPv6 address has no brackets
	Port     int    // the scheme's default if none was written
	Path     string // as written; at least "/"
	Query    string // as written, without its "?"
	Fragment string // as written, without its "#"
}

// ParseURL reads an http, https, ws or wss address. It reads a strict part of the URL standard:
// a spelling that parsers disagree on is an error, not a guess. Errors quote at most the host.
func ParseURL(raw string) (Address, error) {
	a, port, err := split(strings.TrimFunc(raw, func(r rune) bool { return r <= ' ' }))
	if err != nil {
		return Address{}, err
	}
	if a.Host, err = parseHost(a.Host); err != nil {
		return Address{}, err
	}
	if a.Port, err = parsePort(port, a.Secure()); err != nil {
		return Address{}, err
	}
	return a, nil
}

// split cuts an address into its parts, leaving the host and the port as written.
func split(raw string) (a Address, port string, err error) {
	scheme, rest, _ := strings.Cut(raw, ":")
	a.Scheme = strings.Map(lowerASCII, scheme)
	rest, slashes := strings.CutPrefix(rest, "//")
	switch web := a.Scheme == "http" || a.Scheme == "https" || a.Scheme == "ws" || a.Scheme == "wss"; {
	case !web && hasScheme(raw):
		return a, "", fmt.Errorf("%w, not %.20s: ones", ErrScheme, a.Scheme)
	case !web || !slashes:
		return a, "", errors.New("the address must start with https:// or http://")
	case strings.ContainsAny(rest, "\t\r\n"):
		return a, "", errors.New("the address holds a tab or a line break; remove it")
	}
	rest, a.Fragment, _ = strings.Cut(rest, "#")
	rest, a.Query, _ = strings.Cut(rest, "?")
	authority, path, _ := strings.Cut(rest, "/")
	if strings.Contains(authority, `\`) {
		return a, "", errors.New(`the address has a \ before its path; write / instead`)
	}
	a.Path, a.Host = "/"+path, authority[strings.LastIndexByte(authority, '@')+1:]
	if colon := strings.LastIndexByte(a.Host, ':'); colon > strings.LastIndexByte(a.Host, ']') {
		a.Host, port = a.Host[:colon], a.Host[colon+1:]
	}
	return a, port, nil
}

// hasScheme tells "mailto:kim" from "localhost:3000".
func hasScheme(raw string) bool {
	scheme, rest, found := strings.Cut(raw, ":")
	port, _, _ := strings.Cut(rest, "/")
	return found && scheme != "" && only(strings.Map(lowerASCII, scheme), letters+digits+"+-") && (port == "" || !only(port, digits))
}

const (
	letters = "abcdefghijklmnopqrstuvwxyz"
	digits  = "0123456789"
)

func only(text, allowed string) bool { return strings.TrimLeft(text, allowed) == "" }

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

func parsePort(text string, secure bool) (int, error) {
	if text == "" {
		return defaultPort(secure), nil
	}
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("the port must be a number from 1 to 65535")
	}
	return int(port), nil
}

func defaultPort(secure bool) int {
	if secure {
		return 443
	}
	return 80
}

func parseHost(written string) (string, error) {
	const longestName, longestLabel = 253, 63
	if len(written) > 4*longestName {
		return "", errors.New("the host name is too long")
	}
	if inner, ok := strings.CutPrefix(written, "["); ok {
		ip, err := netip.ParseAddr(strings.TrimSuffix(inner, "]"))
		if err != nil || !strings.HasSuffix(inner, "]") || !ip.Is6() || ip.Is4In6() || ip.Zone() != "" {
			return "", fmt.Errorf("%+q is not a plain IPv6 address such as [::1]", written)
		}
		return ip.String(), nil
	}
	host, err := toASCII(written)
	if err != nil {
		return "", err
	}
	host = strings.TrimSuffix(host, ".")
	if host == "" {
		return "", errors.New("the address has no host name")
	}
	var last string
	for last = range strings.SplitSeq(host, ".") {
		if last == "" || len(last) > longestLabel || len(host) > longestName || !only(last, letters+digits+"-_") {
			return "", fmt.Errorf("%+q is not a host name; use letters, digits and hyphens, with single dots between them", written)
		}
	}
	// Browsers read a host that ends in a number as an IPv4 address, in octal and hexadecimal too.
	if hex, ok := strings.CutPrefix(last, "0x"); only(last, digits) || ok && only(hex, digits+"abcdef") {
		if _, err := netip.ParseAddr(host); err != nil {
			return "", fmt.Errorf("%+q is not a plain IPv4 address; write four decimal numbers, as in 127.0.0.1", written)
		}
	}
	return host, nil
}

// international has the URL standard's settings.
var international = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))

// toASCII takes a Unicode name only if nothing but its letter case and composition is mapped.
// The other mappings change between versions of Unicode, so Chromium's may not be ours.
func toASCII(name string) (string, error) {
	if !strings.ContainsFunc(name, func(r rune) bool { return r > '~' }) {
		return strings.ToLower(name), nil
	}
	mapped, mapErr := international.ToASCII(name)
	plain, plainErr := idna.Punycode.ToASCII(norm.NFC.String(strings.ToLower(name)))
	if mapErr != nil || plainErr != nil || mapped != plain {
		return "", fmt.Errorf("the host %+q has a character that browsers rewrite or refuse; write it in plain letters or in Punycode", name)
	}
	return mapped, nil
}

// Secure reports whether the address uses TLS.
func (a Address) Secure() bool { return a.Scheme == "https" || a.Scheme == "wss" }

// IP returns the host as an IP address, if it is written as one.
func (a Address) IP() (netip.Addr, bool) {
	if !strings.Contains(a.Host, ":") && !only(a.Host, digits+".") {
		return netip.Addr{}, false
	}
	ip, err := netip.ParseAddr(a.Host)
	return ip, err == nil
}

// Loopback reports whether the host means this machine without any look-up.
func (a Address) Loopback() bool {
	ip, _ := a.IP()
	return ip.IsLoopback() || a.Host == "localhost" || strings.HasSuffix(a.Host, ".localhost")
}

// HostPort returns the host and the port as a dialer takes them.
func (a Address) HostPort() string { return net.JoinHostPort(a.Host, strconv.Itoa(a.Port)) }

// authority leaves out the scheme's default port.
func (a Address) authority() string {
	return strings.TrimSuffix(a.HostPort(), ":"+strconv.Itoa(defaultPort(a.Secure())))
}

// Origin returns the scheme, host and port. A WebSocket has the origin of its server's pages.
func (a Address) Origin() string {
	if a.Secure() {
		return "https://" + a.authority()
	}
	return "http://" + a.authority()
}

// Rule returns the site rule that allows the address.
func (a Address) Rule() string {
	if a.Secure() && !a.Loopback() {
		return a.authority()
	}
	return a.Origin()
}

// Upgraded returns the same address over TLS, for a [Match] that says to upgrade.
func (a Address) Upgraded() Address {
	if !a.Secure() {
		a.Scheme, a.Port = a.Scheme+"s", defaultPort(true)
	}
	return a
}

// String returns the whole address.
func (a Address) String() string {
	text := a.Scheme + "://" + a.authority() + a.Path
	if a.Query != "" {
		text += "?" + a.Query
	}
	if a.Fragment != "" {
		text += "#" + a.Fragment
	}
	return text
}

// SameSite reports whether two addresses share a registrable domain.
// IP addresses and loopback names have none, and must share their host and port.
func SameSite(a, b Address) bool {
	if _, isIP := a.IP(); isIP || a.Loopback() {
		return a.Host == b.Host && a.Port == b.Port
	}
	_, isIP := b.IP()
	return a.Host != "" && !isIP && registrable(a.Host) == registrable(b.Host)
}

func registrable(host string) string {
	if domain, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil {
		return domain
	}
	return host
}
