package quickbooks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode"

	"belay/connectors"
	"belay/guard"
	"belay/internal/exactjson"
)

type queryArgs struct {
	Query string `json:"query" jsonschema:"Such as SELECT * FROM Invoice WHERE TxnDate >= '2026-01-01'. It takes AND, IN, LIKE, ORDERBY and COUNT(*), but no OR or joins."`
	paging
}

func (b *books) readQuery(ctx context.Context, args queryArgs) (guard.Outcome, error) {
	statement := strings.TrimRight(args.Query, "; \t\r\n")
	words, err := keywords(statement)
	if err != nil {
		return guard.Outcome{}, err
	}
	start, limit, err := args.bounds()
	if err != nil {
		return guard.Outcome{}, err
	}
	if words[1] == "COUNT" {
		_, count, err := page[json.RawMessage](ctx, b, connected, statement, 0, 0)
		count = cmp.Or(count, "0")
		return connectors.Result("Count: "+count.String(), map[string]any{"count": count}), err
	}
	records, _, err := page[json.RawMessage](ctx, b, connected, statement, start, limit)
	if err != nil {
		return guard.Outcome{}, err
	}
	rows := make([]any, len(records))
	for i, raw := range records {
		rows[i] = mapLeaves(decodeExact(raw), func(number json.Number) any { return number.String() })
	}
	return connectors.Page(rows, start, len(rows) >= limit)
}

// keywords returns the words of a statement outside its quotes, if it is one that may be sent.
func keywords(statement string) ([]string, error) {
	unescaped := strings.ReplaceAll(statement, `\'`, "")
	pieces := strings.Split(unescaped, "'")
	var words []string
	for i := 0; i < len(pieces); i += 2 {
		words = append(words, strings.FieldsFunc(strings.ToUpper(pieces[i]), func(r rune) bool { return !unicode.IsLetter(r) })...)
	}
	switch {
	case len(words) < 3 || words[0] != "SELECT":
		return nil, errors.New("a query reads like SELECT * FROM Vendor WHERE DisplayName = 'Name'")
	case len(pieces)%2 == 0 || strings.Contains(unescaped, `\`):
		return nil, errors.New(`the query has an open quote or a stray backslash: write a quote inside a value as \'`)
	case slices.Contains(words, "OR"):
		return nil, errors.New("QuickBooks queries have no OR: use IN, or two queries")
	case slices.Contains(words, "STARTPOSITION") || slices.Contains(words, "MAXRESULTS"):
		return nil, errors.New("leave STARTPOSITION and MAXRESULTS out of the query: use the arguments start and limit")
	}
	return words, nil
}

// decodeExact reads JSON that is known to be valid, and keeps its numbers as they are written.
func decodeExact(raw json.RawMessage) (value any) {
	_ = exactjson.Unmarshal(raw, &value)
	return value
}

// mapLeaves copies a tree of objects and lists, changing each value of type T.
func mapLeaves[T any](value any, change func(T) any) any {
	switch value := value.(type) {
	case object:
		copied := make(object, len(value))
		for key, item := range value {
			copied[key] = mapLeaves(item, change)
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, item := range value {
			copied[i] = mapLeaves(item, change)
		}
		return copied
	case T:
		return change(value)
	}
	return value
}
