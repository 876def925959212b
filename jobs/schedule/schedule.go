// Package schedule says when a job starts. It reads no clock and keeps no state.
package schedule

import (
	"errors"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // containers and some servers have no zone files

	cron "github.com/netresearch/go-cron"

	"belay/internal/config"
)

// Schedule is a cron line in a time zone.
type Schedule struct {
	cron cron.Schedule
	zone *time.Location
}

// Of returns a job's schedule, or nil if it runs only on demand. Its errors carry their line.
func Of(job config.Job) (*Schedule, error) {
	zone, err := Zone(job)
	if err != nil || job.Schedule.Line == 0 {
		return nil, err
	}
	s, err := parse(job.Schedule.Text, zone)
	if err != nil {
		return nil, config.Errorf(job.Schedule.Line, `the schedule %q is wrong: %v; write minute, hour, day, month and weekday, as in "30 7 * * 1-5"`, job.Schedule.Text, err)
	}
	return s, nil
}

// zones spares a thousand jobs in one zone from reading and holding it a thousand times.
var zones sync.Map

// Zone returns a job's time zone.
func Zone(job config.Job) (*time.Location, error) {
	name := job.Timezone.Text
	if name == "" {
		return time.Local, nil //nolint:gosmopolitan // the documented default
	}
	if name == "EST" || name == "MST" { // which exist, and would be an hour off all summer
		return nil, config.Errorf(job.Timezone.Line, "%s has no daylight saving time: write a place, such as America/New_York or America/Denver", name)
	}
	if known, ok := zones.Load(name); ok {
		return known.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, config.Errorf(job.Timezone.Line, "there is no time zone %q; write a name such as America/New_York or UTC", name)
	}
	zones.Store(name, zone)
	return zone, nil
}

func parse(line string, zone *time.Location) (*Schedule, error) {
	if strings.Contains(line, "TZ=") {
		return nil, errors.New(`the zone belongs under "timezone"`)
	}
	line = strings.Join(strings.Fields(line), " ")
	if interval, found := strings.CutPrefix(line, "@every "); found {
		if length, err := config.ParseDuration(interval); err == nil { // which knows days
			line = "@every " + length.String()
		}
	}
	// DowOrDom is cron's own rule: with both a day and a weekday, either one will do.
	parser := cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom |
		cron.DomL | cron.DomW | cron.DowNth | cron.DowLast)
	parsed, err := parser.WithMaxSearchYears(9).Parse(line) // 29 February can be 8 years away
	if err != nil {
		return nil, err
	}
	if parsed.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, errors.New("that day never comes")
	}
	return &Schedule{parsed, zone}, nil
}

// Next returns the first start after a moment. Each reading of the wall clock starts a job once:
// when the clock first shows it, or, if a clock change skips it, when the clock passes it.
func (s *Schedule) Next(after time.Time) time.Time {
	if _, interval := s.cron.(cron.ConstantDelaySchedule); interval {
		return s.cron.Next(after).In(s.zone)
	}
	for reading := wallClock(after.In(s.zone)); ; {
		reading = s.cron.Next(reading)
		if reading.IsZero() {
			return reading
		}
		if start := s.firstReached(reading); start.After(after) {
			return start
		}
	}
}

// wallClock is what a clock in t's zone shows, written in UTC, where no hour is skipped or repeated.
func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// firstReached returns the first moment at which the zone's clock shows reading or later.
func (s *Schedule) firstReached(reading time.Time) time.Time {
	// Walk through the spans of constant offset, from a moment that is earlier in every zone.
	for from := reading.Add(-24 * time.Hour).In(s.zone); ; {
		moment := from.Add(max(0, reading.Sub(wallClock(from))))
		_, end := from.ZoneBounds()
		// On the last day of a leap year, Go reports an end that has already passed.
		if !end.After(from) || moment.Before(end) {
			return moment
		}
		from = end
	}
}
