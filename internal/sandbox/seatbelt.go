package sandbox

import (
	"fmt"
	"strings"
)

// The keychain is a Mach service that is not on this list.
const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name "kern.version" "kern.hostname" "kern.argmax" "kern.maxfilesperproc" "kern.usrstack64"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.trustd.agent"))
(allow file-read* (literal "/" "/private/etc/localtime" "/private/etc/hosts"))
`

const seatbeltDevices = `(deny file-read-data (subpath "/dev"))
(allow file-read* (literal "/dev/random" "/dev/urandom" "/dev/zero"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null" "/dev/tty") (subpath "/dev/fd"))
`

// seatbelt returns sandbox-exec's options. Paths go in as parameters, so that none can be read as a rule.
// It is built on every system so that it can be tested on any. Of two rules that fit, the later wins.
func seatbelt(files layout, ports []int, terminal string) (options []string) {
	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	rule := func(action, filter, path string) {
		name := fmt.Sprint("P", len(options)/2)
		options = append(options, "-D", name+"="+path)
		fmt.Fprintf(&profile, "(%s (%s (param %q)))\n", action, filter, name)
	}
	const read = " file-read* file-map-executable"
	for _, path := range files.outerFirst() {
		switch files[path] {
		case writable:
			rule("allow"+read+" file-write*", "subpath", path)
			rule("deny file-write-unlink", "literal", path)
		case readOnly, copied:
			rule("allow"+read, "subpath", path)
			rule("deny file-write*", "subpath", path)
		default:
			rule("deny file-read-data file-map-executable file-write*", "subpath", path)
		}
	}
	// Of the devices it has only its own terminal, even where it can read all other files.
	profile.WriteString(seatbeltDevices)
	if terminal != "" {
		rule("allow file-read* file-write-data file-ioctl", "literal", terminal)
	}
	for _, port := range ports {
		fmt.Fprintf(&profile, "(allow network-outbound (remote tcp \"localhost:%d\"))\n", port)
	}
	return append(options, "-p", profile.String())
}
