package audit

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"belay/internal/exactjson"
	"belay/internal/lazy"
	"belay/internal/store"
)

// Line is a stored entry, for reading. Only Verify says whether it can be trusted.
type Line struct {
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	Entry
	Raw string `json:"-"` // exactly as it is exported
}

// EventInWords is an event's name as a person reads it: "card approved".
func (l Line) EventInWords() string { return eventSpaces.Replace(l.Event) }

var eventSpaces = strings.NewReplacer(".", " ", "-", " ", "_", " ")

// Lines returns up to limit entries, newest first, from below the number before (0 for the newest).
// It keeps those that say each word of search, in any order and either case, and are of the day or month
// in zone that it names, as "2 Mar 2027" or "Mar 2027".
func (l *Log) Lines(ctx context.Context, before int64, search string, zone *time.Location, limit int) (lines []Line, err error) {
	_ = l.notes.Flush(ctx) // the queue reports a failure, and what is stored can still be read
	search = strings.ToLower(search)
	date, words := datePhrase().FindString(search), strings.Fields(datePhrase().ReplaceAllString(search, " "))
	query, args := `SELECT seq, line FROM audit_entries WHERE seq < $1`, []any{cmp.Or(before, math.MaxInt64), limit}
	// The database narrows the lines down by what JSON and both its kinds of lower case leave as it is.
	for _, part := range plainParts().FindAllString(strings.Join(words, " "), maxPlainParts) {
		args = append(args, "%"+part+"%")
		query += fmt.Sprintf(` AND lower(line) LIKE $%d`, len(args))
	}
	for {
		batch, err := store.Rows(ctx, l.db, scanLine, query+` ORDER BY seq DESC LIMIT $2`, args...)
		if err != nil {
			return nil, err
		}
		for _, line := range batch {
			if args[0] = line.Seq; line.says(words) && strings.Contains(strings.ToLower(line.Time.In(zone).Format(" 2 Jan 2006, 15:04")), " "+date) {
				lines = append(lines, line)
			}
		}
		if len(batch) == 0 || len(lines) >= limit {
			return lines[:min(len(lines), limit)], nil
		}
	}
}

const maxPlainParts = 10

var plainParts = lazy.Regexp(`[a-z0-9]{3,}`)

var datePhrase = lazy.Regexp(`\b(\d\d? )?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec) \d{4}(, \d\d:\d\d)?`)

func scanLine(rows *sql.Rows, line *Line) error {
	var seq int64
	err := rows.Scan(&seq, &line.Raw)
	if json.Unmarshal([]byte(line.Raw), line) != nil {
		line.Event = "unreadable"
	}
	line.Seq = seq
	return err
}

// says looks at what a line holds, and not at the names of its keys, which every line has.
func (l Line) says(words []string) bool {
	if len(words) == 0 {
		return true
	}
	var data struct {
		Paths  []string
		Values any
	}
	_ = exactjson.Unmarshal([]byte(l.Raw), &data) // an unreadable line has none
	text := strings.ToLower(strings.Join([]string{
		l.EventInWords(), l.Event, l.Actor, "in " + l.Room, l.Connection, l.Tool, l.Account, l.Subject, l.Reason, fmt.Sprintln(data.Paths, data.Values),
	}, " "))
	return !slices.ContainsFunc(words, func(word string) bool {
		// An id counts only whole, or every run's would say "run".
		return !strings.Contains(text, word) && word != l.Run && word != l.Card && word != l.Digest
	})
}
