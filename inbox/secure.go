package inbox

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// ServeHTTP refuses requests that another site could have caused, and routes the rest.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	switch {
	case !s.answersTo(r.Host):
		writeError(w, http.StatusForbidden, "belay does not answer to this host name: to use it, set inbox.url in belay.yaml")
	case s.crossOrigin.Check(r) != nil:
		writeError(w, http.StatusForbidden, "this request came from another site")
	default:
		s.mux.ServeHTTP(w, r)
	}
}

// answersTo stops DNS rebinding, which needs a name that a stranger controls. An IP address is not one.
func (s *Server) answersTo(hostPort string) bool {
	name := hostName(hostPort)
	if _, err := netip.ParseAddr(name); err == nil || name == "localhost" {
		return true
	}
	return name != "" && (name == hostName(s.Guard.Config().Listen) || name == hostName(s.publicHost()))
}

// publicHost is the host and port of the inbox's address in links.
func (s *Server) publicHost() string {
	address, err := url.Parse(s.Guard.Config().InboxURL())
	if err != nil {
		return ""
	}
	return address.Host
}

func hostName(hostPort string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: hostPort}).Hostname(), "."))
}
