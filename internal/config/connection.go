package config

import "go.yaml.in/yaml/v3"

// Connection is one account at an outside service.
type Connection struct {
	Type        string   `yaml:"type" config:"required,short" doc:"The kind of account: quickbooks, email, mcp or workspace."`
	Off         []string `yaml:"off" doc:"Actions that are refused."`
	AutoApprove []string `yaml:"auto_approve" doc:"Actions that need no card outside rooms: all, none or their names."`
	Simulate    bool     `yaml:"simulate" doc:"Skip each change and report what it would have done."`

	// Settings holds the other keys. The connector of that type reads them with Decode.
	Settings yaml.Node `yaml:"-" config:"rest"`
	Line     int       `yaml:"-"`
}
