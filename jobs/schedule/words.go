package schedule

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

const everyDay = "Every day"

// InWords words the common forms of a valid schedule, as in "Weekdays at 07:30". It is empty for any other.
func InWords(line string) string {
	fields := strings.Fields(strings.ToLower(line))
	if len(fields) == 2 && fields[0] == "@every" {
		return "Every " + fields[1]
	}
	if len(fields) == 1 {
		fields = strings.Fields(map[string]string{
			"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *",
		}[fields[0]])
	}
	if len(fields) != 5 || fields[3] != "*" {
		return ""
	}
	days, times := daysInWords(fields[2], fields[4]), timesInWords(fields[0], fields[1])
	switch {
	case days == "" || times == "":
		return ""
	case strings.HasPrefix(times, "at "):
		return days + " " + times
	case days == everyDay:
		return "E" + times[1:]
	}
	return days + ", " + times
}

func daysInWords(day, weekday string) string {
	switch date, err := strconv.Atoi(day); {
	case err == nil && weekday == "*":
		return fmt.Sprintf("Day %d of each month", date)
	case day != "*":
		return ""
	case weekday == "*":
		return everyDay
	case weekday == "1-5" || weekday == "mon-fri":
		return "Weekdays"
	}
	return each("", weekday, func(item string) string {
		for number := range 8 { // Sunday is both 0 and 7
			if name := time.Weekday(number % 7).String(); item == strconv.Itoa(number) || strings.EqualFold(item, name[:3]) {
				return name + "s"
			}
		}
		return ""
	})
}

func timesInWords(minutes, hours string) string {
	minute, err := strconv.Atoi(minutes)
	switch {
	case minutes == "*" && hours == "*":
		return "every minute"
	case hours == "*" && evenStep(minutes, 60) > 1:
		return fmt.Sprintf("every %d minutes", evenStep(minutes, 60))
	case err != nil:
		return ""
	case hours == "*":
		return fmt.Sprintf("every hour at :%02d", minute)
	case evenStep(hours, 24) > 1:
		return fmt.Sprintf("every %d hours from 00:%02d", evenStep(hours, 24), minute)
	}
	return each("at ", hours, func(item string) string {
		if hour, err := strconv.Atoi(item); err == nil {
			return fmt.Sprintf("%02d:%02d", hour, minute)
		}
		return ""
	})
}

// evenStep returns the n of "*/n" if it divides whole, and otherwise 0: "*/7" is not every 7 minutes.
func evenStep(field string, whole int) int {
	text, found := strings.CutPrefix(field, "*/")
	if step, _ := strconv.Atoi(text); found && step > 0 && whole%step == 0 {
		return step
	}
	return 0
}

// each words the items of a list, after a lead. It is empty if any of them has no words.
func each(lead, list string, word func(string) string) string {
	items := strings.Split(list, ",")
	for i, item := range items {
		if items[i] = word(item); items[i] == "" {
			return ""
		}
	}
	return lead + strings.Join(items, ", ")
}
