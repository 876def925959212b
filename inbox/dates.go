package inbox

import (
	"cmp"
	"net/http"
	"path"
	"time"
)

// zoneHeader names the time zone of the reader's device, which on a server is seldom the daemon's.
const zoneHeader = "Belay-Zone"

// zone is where the reader's days begin and end.
func (r *request) zone() *time.Location {
	if name := cmp.Or(r.URL.Query().Get("zone"), r.Header.Get(zoneHeader)); name == path.Clean(name) && r.Person.Name != "" {
		if zone, err := time.LoadLocation(name); err == nil {
			return zone
		}
	}
	return time.Local
}

// dateIn writes a time in full: "2 Mar 2027, 14:05".
func dateIn(zone *time.Location) func(time.Time) string {
	return func(t time.Time) string { return t.In(zone).Format("2 Jan 2006, 15:04") }
}

// whenIn writes a time as a distance within the hour, and otherwise in full.
func whenIn(zone *time.Location) func(time.Time) string {
	return func(t time.Time) string {
		if ahead := time.Until(t); ahead.Abs() < time.Hour {
			return relative(ahead)
		}
		return dateIn(zone)(t)
	}
}

// relative words a time by its distance from now: "5 minutes ago", "in 20 minutes".
func relative(ahead time.Duration) string {
	minutes := count(int(ahead.Abs().Round(time.Minute)/time.Minute), "minute")
	switch {
	case ahead >= time.Minute:
		return "in " + minutes
	case ahead > 0:
		return "in under a minute"
	case ahead > -time.Minute:
		return "just now"
	}
	return minutes + " ago"
}

// period reads a first and a last day, either of which may be empty, as a start and an end.
func period(first, last string, zone *time.Location) (from, before time.Time, err error) {
	if first != "" {
		from, err = time.ParseInLocation(time.DateOnly, first, zone)
	}
	if last != "" && err == nil {
		before, err = time.ParseInLocation(time.DateOnly, last, zone)
		before = before.AddDate(0, 0, 1)
	}
	switch {
	case err != nil:
		err = refuse(http.StatusBadRequest, "write a date as year, month and day, such as 2027-03-31")
	case last != "" && !from.Before(before):
		err = refuse(http.StatusBadRequest, "the first day is after the last: swap them")
	}
	return from, before, err
}
