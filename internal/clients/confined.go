package clients

import (
	"fmt"
	"slices"
	"strings"

	"belay/internal/plain"
)

// Confined is how a client is started in belay's sandbox.
type Confined struct {
	Command  string `json:"command"`
	Settings string `json:"settings"` // what it needs in belay.yaml
}

func (t Target) confine(command, hosts []string, write ...string) *Confined {
	line := []string{t.Binary, "run"}
	if t.Home != "" {
		line = slices.Concat([]string{"env", "BELAY_HOME=" + t.Home}, line)
	}
	if t.Room != "" {
		line = append(line, "--room", t.Room)
	}
	for i, host := range hosts {
		if strings.HasPrefix(host, "*") {
			hosts[i] = inline(host)
		}
	}
	return &Confined{
		Command:  plain.Shell(slices.Concat(line, []string{"--"}, command)...),
		Settings: fmt.Sprintf("programs:\n  hosts: [%s]\n  write: [%s]", strings.Join(hosts, ", "), strings.Join(write, ", ")),
	}
}

func (t Target) underRoom() string {
	if t.Room == "" {
		return ""
	}
	return ", under the room " + t.Room
}
