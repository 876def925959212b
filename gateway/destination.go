package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"belay/allowlist"
	"belay/internal/config"
)

// destination is where a program wants to connect.
type destination struct {
	allowlist.Address
	opaque bool // nothing shows its scheme, as with a tunnel
	// left is closed when the program has no more to send. It is nil where that ends the connection's context anyway.
	left <-chan struct{}
}

func destinationOf(r *http.Request) (to destination, err error) {
	switch to.opaque = r.Method == http.MethodConnect; {
	case to.opaque && r.URL.Port() != "80":
		to.Address, err = allowlist.ParseURL("https://" + r.Host)
	case to.opaque, r.URL.Scheme == "http":
		to.Address, err = allowlist.ParseURL("http://" + r.URL.Host)
	default:
		err = errors.New("this proxy takes requests for http:// addresses, and CONNECT for all else")
	}
	return to, err
}

var localhosts = []string{"localhost", "127.0.0.1"}

func (to destination) isLocalhost() bool { return slices.Contains(localhosts, to.Host) }

// match tries each address that the destination may stand for, and returns the one that a rule allows.
func (to destination) match(list *allowlist.List) (allowlist.Address, allowlist.Match) {
	hosts, schemes := []string{to.Host}, []string{to.Scheme}
	if to.isLocalhost() {
		hosts = localhosts
	}
	if to.opaque {
		schemes = []string{"https", "http"}
	}
	for _, host := range hosts {
		for _, scheme := range schemes {
			a := allowlist.Address{Scheme: scheme, Host: host, Port: to.Port}
			if m := list.Match(a); m.Allowed && !m.Upgrade {
				return a, m
			}
		}
	}
	return to.Address, allowlist.Match{}
}

// rule is the entry of programs.hosts that would allow the destination.
func (to destination) rule() string {
	if to.Loopback() {
		return to.HostPort()
	}
	return to.Rule()
}

// PortRules gives the rules that allow ports of this machine.
func PortRules(ports []int) (rules []config.Site) {
	for _, port := range ports {
		rules = append(rules, config.Site{Rule: fmt.Sprint("localhost:", port)})
	}
	return rules
}

// LocalPorts gives the ports of this machine that rules name, which a sandbox must have inside.
func LocalPorts(rules []config.Site) (ports []int) {
	for _, site := range rules {
		rule := allowlist.Plain(site.Rule)
		host, number, _ := strings.Cut(rule[strings.LastIndexByte(rule, '/')+1:], ":")
		if port, err := strconv.Atoi(number); err == nil && slices.Contains(localhosts, host) {
			ports = append(ports, port)
		}
	}
	return ports
}
