package config

import "time"

// Records says what the audit log and the recordings keep, and for how long.
type Records struct {
	AuditValues  bool          `yaml:"audit_values"`
	AuditAge     time.Duration `yaml:"audit_age"`
	RecordingAge time.Duration `yaml:"recording_age"`
	RecordingMB  int           `yaml:"recording_mb"`
}
