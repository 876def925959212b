package config

import "go.yaml.in/yaml/v3"

// Connection is one account at an outside service.
type Connection struct {
	Type        string   `yaml:"type"`
	Off         []string `yaml:"off"`
	AutoApprove []string `yaml:"auto_approve"` // "all", "none" or action names
	Simulate    bool     `yaml:"simulate"`

	// Settings holds the other keys. The connector of that type reads them with Decode.
	Settings yaml.Node `yaml:"-"`
	Line     int       `yaml:"-"`
}
