package connectors

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"belay/guard"
)

// ReplyLimit is about the most text that one reply of a connector holds, in bytes.
const ReplyLimit = 9000

// Text reads what is not UTF-8 as Windows-1252, in which Excel and old mail programs save.
func Text(text string) string {
	if !utf8.ValidString(text) {
		text, _ = charmap.Windows1252.NewDecoder().String(text) // every byte is a character
	}
	return text
}

// Page is the outcome of a read that lists rows, the first of which has the position start. Its
// text has as many as fit, one JSON object a line, and says how to get the rest. Its value has them all.
func Page[T any](rows []T, start int, more bool) (guard.Outcome, error) {
	value := map[string]any{"rows": append([]T{}, rows...)}
	if more {
		value["next_start"] = start + len(rows)
	}
	if len(rows) == 0 {
		return Result("No rows.", value), nil
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	shown := 0
	for ; shown < len(rows); shown++ {
		before := text.Len()
		if err := encoder.Encode(rows[shown]); err != nil {
			return guard.Outcome{}, err
		}
		if text.Len() > ReplyLimit && shown > 0 {
			text.Truncate(before)
			break
		}
	}
	fmt.Fprintf(&text, "Rows %d to %d.", start, start+shown-1)
	if more || shown < len(rows) {
		fmt.Fprintf(&text, " For more, call again with start=%d.", start+shown)
	} else {
		text.WriteString(" There are no more.")
	}
	return Result(text.String(), value), nil
}
