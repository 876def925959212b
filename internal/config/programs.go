package config

import (
	"maps"
	"slices"
)

// Programs says what a confined program may do by itself.
type Programs struct {
	Hosts []Host   `yaml:"hosts" doc:"The hosts that a program may connect to, as site rules. What it sends there is not judged."`
	Write []string `yaml:"write" config:"path" doc:"Folders that a program under belay run may change, beside the current folder and the workspace."`
	Read  []string `yaml:"read" config:"path" doc:"Files and folders that it may read, among those that are hidden by default."`
}

// Host is one entry of "hosts", written as a rule alone or as a mapping.
type Host struct {
	Rule    string `yaml:"host" config:"short,required" doc:"A rule such as api.example.com, *.example.com or localhost:11434."`
	Private bool   `yaml:"private" doc:"The name may resolve to a private address."`
	Line    int    `yaml:"-"`
}

// KeyFiles lists the files with private keys that the settings name.
func (c *Config) KeyFiles() []string {
	files := []string{c.Inbox.TLSKey}
	for _, room := range append(slices.Collect(maps.Values(c.Rooms)), c.Room) {
		for _, site := range room.Sites {
			files = append(files, site.ClientCertificate)
		}
	}
	return slices.DeleteFunc(files, func(file string) bool { return file == "" })
}

// Sites gives the hosts as entries of an allowlist.
func (p Programs) Sites() (sites []Site) {
	for _, host := range p.Hosts {
		sites = append(sites, Site{Rule: host.Rule, Private: host.Private, Line: host.Line})
	}
	return sites
}
