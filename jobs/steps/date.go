package steps

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"belay/internal/lazy"
)

// monthNames are in English, German, French, Spanish, Italian, Portuguese and Dutch. Three letters of one are enough.
var monthNames = [12]string{
	"january januar jänner janvier enero gennaio janeiro januari",
	"february februar février fevrier febrero febbraio fevereiro februari",
	"march märz maerz mrz mars marzo março maart mrt",
	"april avril abril aprile",
	"may mai mayo maggio maio mei",
	"june juni juin junio giugno junho",
	"july juli juillet julio luglio julho",
	"august août aout agosto augustus",
	"september septembre septiembre settembre setembro",
	"october oktober octobre octubre ottobre outubro",
	"november novembre noviembre novembro",
	"december dezember décembre decembre diciembre dicembre dezembro", //nolint:misspell // French, typed without its accent
}

var (
	timeOfDay = lazy.Regexp(`[t\s]\d\d?:\d\d.*`)
	datePart  = lazy.Regexp(`\d+|\pL{3,}`)
)

// date gives a date as 2027-03-01. order, such as DMY, settles one like 01/03/2027.
func date(text, order string) (string, error) {
	orders := []string{"DMY", "MDY", "YMD"}
	if order = strings.ToUpper(order); order != "" && !slices.Contains(orders, order) {
		return "", fmt.Errorf("the order is DMY, MDY or YMD, not %q", order)
	}
	var parts []string
	for _, part := range datePart().FindAllString(timeOfDay().ReplaceAllString(strings.ToLower(text), ""), -1) {
		if len(part) == 8 && part[0] <= '9' {
			parts = append(parts, part[:4], part[4:6], part[6:])
		} else if part[0] <= '9' || monthNamed(part) != 0 {
			parts = append(parts, part)
		}
	}
	switch {
	case len(parts) == 3 && len(parts[0]) == 4 && parts[0][0] <= '9':
		orders = []string{"YMD"}
	case order != "":
		orders = []string{order}
	}
	var readings []string
	for _, order := range orders {
		if reading, ok := dateIn(parts, order); ok && !slices.Contains(readings, reading) {
			readings = append(readings, reading)
		}
	}
	switch len(readings) {
	case 0:
		return "", fmt.Errorf("%.60q is not a date with a day, a month and a year", text)
	case 1:
		return readings[0], nil
	}
	return "", fmt.Errorf("%q can be %s: name the order, as in date(text, 'DMY')", text, strings.Join(readings, " or "))
}

func dateIn(parts []string, order string) (string, bool) {
	if len(parts) != 3 {
		return "", false
	}
	year, month, day := parts[strings.Index(order, "Y")], parts[strings.Index(order, "M")], parts[strings.Index(order, "D")]
	if len(year) == 2 {
		year = "20" + year
	}
	if number := monthNamed(month); number != 0 {
		month = strconv.Itoa(number)
	}
	parsed, err := time.Parse("2006-1-2", year+"-"+month+"-"+day)
	return parsed.Format(time.DateOnly), err == nil
}

// monthNamed gives 0 unless a word begins the name of exactly one month.
func monthNamed(word string) (month int) {
	for i, names := range monthNames {
		if strings.Contains(" "+names, " "+word) {
			if month != 0 {
				return 0
			}
			month = i + 1
		}
	}
	return month
}
