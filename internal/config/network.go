package config

import (
	"errors"
	"net/url"
	"slices"
	"strings"
)

// NoProxy is the proxy that ignores the one that the environment names.
const NoProxy = "none"

// Network is the daemon's way out, for the browser and every connection.
type Network struct {
	Proxy  string `yaml:"proxy" doc:"The office's proxy, such as http://proxy.office.example:3128, or none. Left out, HTTPS_PROXY names it."`
	CAFile string `yaml:"ca_file" config:"path" doc:"A file of certificate authorities to trust beside the system's."`
}

// checkProxy never quotes the address, which may hold a password.
func checkProxy(proxy string) error {
	if proxy == "" || proxy == NoProxy {
		return nil
	}
	address, err := url.Parse(proxy)
	if err != nil || address.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, address.Scheme) {
		return errors.New(`"proxy" must be a URL such as http://proxy.office.example:3128, or none`)
	}
	if _, has := address.User.Password(); has {
		return errors.New(`"proxy" holds a password, and this file must hold no secret; leave only the user name, and run belay jobs secret proxy.password`)
	}
	if strings.Trim(address.Path, "/") != "" {
		return errors.New(`"proxy" must be the proxy's own address, with no path; belay reads no PAC file`)
	}
	return nil
}
