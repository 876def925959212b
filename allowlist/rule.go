package allowlist

import (
	"errors"
	"fmt"
	"iter"
	"strings"

	"golang.org/x/net/publicsuffix"
)

const anyPort = -1

// pattern is a set of addresses that a rule allows. It is a map key, so matching never scans the rules.
type pattern struct {
	host   string
	below  bool // also every name below host
	secure bool
	port   int
}

// rule is a site rule, read.
type rule struct {
	text     string // its plainest spelling
	patterns []pattern
}

// parseRule reads a rule with the parser that reads requests.
func parseRule(written string) (rule, error) {
	text := strings.TrimSpace(written)
	hasScheme := strings.Contains(text, "://")
	if !hasScheme {
		text = "https://" + text
	}
	a, port, err := split(text)
	if err != nil {
		return rule{}, err
	}
	host, below := strings.CutPrefix(a.Host, "*.")
	switch {
	case strings.Contains(host, "*"):
		return rule{}, errors.New("a * can only stand at the start, before a domain, as in *.example.com")
	case strings.HasPrefix(host, "."):
		return rule{}, fmt.Errorf("for every name below it, write *%s", host)
	case strings.ContainsAny(host, " ,;"):
		return rule{}, errors.New("write each site as an entry of its own")
	}
	if a.Host, err = parseHost(host); err != nil {
		return rule{}, err
	}
	if a.Port = anyPort; port != "*" {
		if a.Port, err = parsePort(port, a.Secure()); err != nil {
			return rule{}, err
		}
	}
	if err := checkBreadth(a, below); err != nil {
		return rule{}, err
	}
	r := newRule(a, below, a.Loopback() && !hasScheme, port != "")
	if strings.Trim(a.Path, "/") != "" || a.Query != "" || a.Fragment != "" || strings.Contains(text, "@") {
		return rule{}, fmt.Errorf("a rule covers a whole site and has no path or user name; write %s", r.text)
	}
	return r, nil
}

// checkBreadth refuses a rule that would allow strangers' sites.
func checkBreadth(a Address, below bool) error {
	ip, isIP := a.IP()
	suffix, _ := publicsuffix.PublicSuffix(a.Host)
	switch {
	case ip.IsUnspecified():
		return errors.New("that is an address to listen on; write localhost with the port")
	case below && isIP:
		return errors.New("an IP address has no names below it; remove the *")
	case below && suffix == a.Host && !a.Loopback():
		return fmt.Errorf("anyone can have a name below %s; name the site, as in *.example.%[1]s", a.Host)
	case a.Port == anyPort && !a.Loopback():
		return errors.New("only a loopback address can have * as its port; write the port's number")
	}
	return nil
}

func newRule(a Address, below, eitherScheme, hasPort bool) rule {
	first := pattern{host: a.Host, below: below, secure: a.Secure(), port: a.Port}
	r := rule{text: a.Rule(), patterns: []pattern{first}}
	second := first
	if _, isIP := a.IP(); eitherScheme {
		second.secure, r.text = false, a.HostPort()
		if !hasPort {
			second.port, r.text = defaultPort(false), a.authority()
		}
	} else if !below && !isIP && !a.Loopback() {
		second.host = twin(a.Host)
	}
	if second != first {
		r.patterns = append(r.patterns, second)
	}
	r.text = strings.Replace(r.text, fmt.Sprint(":", anyPort), ":*", 1)
	if below {
		start := strings.LastIndexByte(r.text, '/') + 1
		r.text = r.text[:start] + "*." + r.text[start:]
	}
	return r
}

func twin(host string) string {
	if bare, ok := strings.CutPrefix(host, "www."); ok {
		return bare
	}
	return "www." + host
}

// covering yields every pattern that would include p, the narrowest first.
func covering(p pattern) iter.Seq[pattern] {
	return func(yield func(pattern) bool) {
		both := func(host string, below bool) bool {
			return yield(pattern{host, below, p.secure, p.port}) && (p.port == anyPort || yield(pattern{host, below, p.secure, anyPort}))
		}
		if !p.below && !both(p.host, false) {
			return
		}
		for host, more := p.host, true; more && both(host, true); {
			_, host, more = strings.Cut(host, ".")
		}
	}
}

func patternOf(a Address) pattern { return pattern{host: a.Host, secure: a.Secure(), port: a.Port} }

// Plain returns a rule in its plainest spelling, as [Match] gives it, or unchanged if it is not a rule.
func Plain(written string) string {
	if r, err := parseRule(written); err == nil {
		return r.text
	}
	return written
}
