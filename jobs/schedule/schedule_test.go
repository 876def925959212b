package schedule

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"belay/internal/config"
)

func job(line, zone string) config.Job {
	return config.Job{Schedule: config.Located{Text: line, Line: 3}, Timezone: config.Located{Text: zone, Line: 4}}
}

func TestNext(t *testing.T) {
	for _, c := range []struct{ name, line, zone, from, want string }{
		{"weekdays", "30  7 * * 1-5", "America/New_York", "2027-01-08T07:30:00-05:00", "2027-01-11T07:30:00-05:00 2027-01-12T07:30:00-05:00"},
		{"skipped hour", "30 2 * * *", "America/New_York", "2027-03-13T12:00:00Z", "2027-03-14T03:00:00-04:00 2027-03-15T02:30:00-04:00"},
		{"several in the skipped hour", "*/20 2,3 * * *", "America/New_York", "2027-03-14T00:00:00Z", "2027-03-14T03:00:00-04:00 2027-03-14T03:20:00-04:00"},
		{"repeated hour", "30 1 * * *", "America/New_York", "2027-11-06T12:00:00Z", "2027-11-07T01:30:00-04:00 2027-11-08T01:30:00-05:00"},
		{"from inside the repeated hour", "30 1 * * *", "America/New_York", "2027-11-07T01:10:00-05:00", "2027-11-08T01:30:00-05:00"},
		{"repeated hour east of Greenwich", "30 2 * * *", "Europe/Berlin", "2027-10-30T12:00:00Z", "2027-10-31T02:30:00+02:00 2027-11-01T02:30:00+01:00"},
		{"half-hour change", "15 2 * * *", "Australia/Lord_Howe", "2027-10-02T00:00:00Z", "2027-10-03T02:30:00+11:00"},
		{"skipped midnight", "@daily", "America/Santiago", "2027-09-04T12:00:00Z", "2027-09-05T01:00:00-03:00 2027-09-06T00:00:00-03:00"},
		{"day or weekday", "0 0 13 * FRI", "UTC", "2027-01-07T00:00:00Z", "2027-01-08T00:00:00Z 2027-01-13T00:00:00Z"},
		{"leap day", "0 0 29 2 *", "UTC", "2096-03-01T00:00:00Z", "2104-02-29T00:00:00Z"},
		{"end of a leap year", "0 12 * * *", "America/New_York", "2040-12-30T18:00:00Z", "2040-12-31T12:00:00-05:00 2041-01-01T12:00:00-05:00"},
		{"month's end", "0 9 L * *", "UTC", "2028-02-01T00:00:00Z", "2028-02-29T09:00:00Z 2028-03-31T09:00:00Z"},
		{"month's last weekday", "0 9 LW * *", "UTC", "2027-01-01T00:00:00Z", "2027-01-29T09:00:00Z"},
		{"first Monday", "0 9 * * MON#1", "UTC", "2027-01-01T00:00:00Z", "2027-01-04T09:00:00Z 2027-02-01T09:00:00Z"},
		{"interval in days", "@every 2d", "UTC", "2027-01-01T00:00:00Z", "2027-01-03T00:00:00Z"},
		{"interval", "@every 90m", "UTC", "2027-01-01T00:00:00Z", "2027-01-01T01:30:00Z"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, err := Of(job(c.line, c.zone))
			if err != nil {
				t.Fatal(err)
			}
			at, _ := time.Parse(time.RFC3339, c.from)
			for want := range strings.FieldsSeq(c.want) {
				if at = s.Next(at); at.Format(time.RFC3339) != want {
					t.Fatalf("got %s, want %s", at.Format(time.RFC3339), want)
				}
			}
		})
	}
}

func TestADailyJobStartsOnceOnEveryDay(t *testing.T) {
	zones := []string{"America/New_York", "Europe/London", "Australia/Lord_Howe", "America/Santiago", "America/Havana", "Africa/Cairo", "Pacific/Chatham"}
	rapid.Check(t, func(t *rapid.T) {
		line := fmt.Sprintf("%d %d * * *", rapid.IntRange(0, 59).Draw(t, "minute"), rapid.IntRange(0, 23).Draw(t, "hour"))
		s, err := Of(job(line, rapid.SampledFrom(zones).Draw(t, "zone")))
		if err != nil {
			t.Fatal(err)
		}
		at := time.Date(rapid.IntRange(2026, 2045).Draw(t, "year"), 1, 1, 0, 0, 0, 0, s.zone).Add(-time.Second)
		for day := 1; day <= 365; day++ {
			if at = s.Next(at); at.YearDay() != day {
				t.Fatalf("start %d is at %s", day, at)
			}
		}
	})
}

func TestMistakesHaveTheirLine(t *testing.T) {
	for want, job := range map[string]config.Job{
		`line 3: the schedule "61 * * * *"`: job("61 * * * *", "UTC"), `line 3: the schedule "0 30 7 * * *"`: job("0 30 7 * * *", ""),
		"never comes": job("0 0 30 2 *", ""), `under "timezone"`: job("TZ=UTC 0 0 * * *", ""), `line 3: the schedule ""`: job("", ""),
		`line 4: there is no time zone "Mars/Olympus"`: job("@daily", "Mars/Olympus"), "no daylight saving": job("@daily", "EST"),
	} {
		if _, err := Of(job); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestInWords(t *testing.T) {
	for line, want := range map[string]string{
		"30 7 * * MON-FRI": "Weekdays at 07:30",
		"0 9,17 * * 1,sun": "Mondays, Sundays at 09:00, 17:00",
		"@monthly":         "Day 1 of each month at 00:00",
		"*/15 * * * *":     "Every 15 minutes",
		"5 */4 * * 7":      "Sundays, every 4 hours from 00:05",
		"@every 90m":       "Every 90m",
		"*/7 * * * *":      "",
		"0 9 1 * 1":        "",
		"0 9-17 * * *":     "",
		"0 9 1 1 *":        "",
	} {
		if got := InWords(line); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
