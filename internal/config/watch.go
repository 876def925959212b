package config

import (
	"bytes"
	"context"
	"os"
	"time"
)

const (
	watchEvery = 200 * time.Millisecond
	// A file is read only once it has stopped changing, and a fault is believed only after a longer
	// wait: an editor may be between removing the old file and finishing the new one.
	settled      = watchEvery
	settledFault = 5 * watchEvery
)

// Watch calls changed with the file's configuration or its fault, each time that either differs from
// the last. The first call comes soon after the start, so that no edit is missed between a [Load] and
// Watch. It follows the path, through renames and links, and returns when ctx ends.
func Watch(ctx context.Context, path string, changed func(*Config, error), checks ...Check) {
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	var (
		seen     os.FileInfo
		still    time.Duration
		reported string
	)
	for {
		info, _ := os.Stat(path)
		if still += watchEvery; !sameVersion(seen, info) {
			seen, still = info, 0
		}
		if still == settled || still == settledFault {
			next, err := Load(path, checks...)
			after, _ := os.Stat(path)
			whole := err == nil && len(bytes.TrimSpace(next.source)) > 0
			if version := versionOf(next, err); version != reported && sameVersion(seen, after) && (whole || still == settledFault) {
				reported = version
				changed(next, err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func versionOf(c *Config, err error) string {
	if err != nil {
		return err.Error()
	}
	return c.Digest()
}

func sameVersion(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
}
