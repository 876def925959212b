package config

// Inbox says how people reach the inbox from other devices.
type Inbox struct {
	URL     string `yaml:"url"` // its address in links; by default that of "listen"
	TLSCert string `yaml:"tls_cert"`
	TLSKey  string `yaml:"tls_key"`
}
