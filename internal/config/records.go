package config

import (
	"errors"
	"time"
)

// Records says what the audit log and the recordings keep, and for how long.
// A limit is zero, which means none, only in a Records that was not loaded.
type Records struct {
	AuditValues  bool          `yaml:"audit_values" doc:"Keep the values of actions in the audit log, and not only their types, sizes and paths."`
	AuditAge     time.Duration `yaml:"audit_age" default:"180d" doc:"How long the audit log keeps an entry."`
	RecordingAge time.Duration `yaml:"recording_age" default:"30d" config:"positive" doc:"How long receipts and pictures are kept."`
	RecordingMB  int           `yaml:"recording_mb" default:"1024" config:"positive" doc:"The most space that receipts and pictures take, in megabytes."`
}

// Validate refuses limits that would remove records at once.
func (r Records) Validate() error {
	if r.AuditAge < 24*time.Hour {
		return errors.New("audit_age must be a day or more, such as 180d")
	}
	if r.RecordingMB > 1<<30 {
		return errors.New("recording_mb is in megabytes, such as 1024")
	}
	return nil
}
