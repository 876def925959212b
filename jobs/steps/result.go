package steps

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"belay/guard"
	"belay/internal/exactjson"
	"belay/internal/plain"
)

// result is what a step gave.
type result struct {
	text  string
	value any // as JSON decodes, with numbers as they were written
	files []string
}

func newResult(outcome guard.Outcome) (result, error) {
	r := result{text: outcome.Text, files: slices.Clone(outcome.Files)}
	data, err := json.Marshal(outcome.Value)
	if err != nil {
		return r, err
	}
	return r, exactjson.Unmarshal(data, &r.value)
}

// variable is the result as expressions see it: the value's own keys, and beside them text, value, files and file.
func (r result) variable() map[string]any {
	value := withNumbers(r.value)
	variable := map[string]any{"text": r.text, "files": r.files}
	if own, isObject := value.(map[string]any); isObject {
		maps.Copy(variable, own)
	}
	if variable["value"] = value; len(r.files) > 0 {
		variable["file"] = r.files[0]
	}
	return variable
}

func withNumbers(v any) any {
	switch v := v.(type) {
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole
		}
		if fraction, err := v.Float64(); err == nil && len(v) <= 16 {
			return fraction
		}
		return v.String() // a float would round it
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = withNumbers(item)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(v))
		for key, item := range v {
			object[key] = withNumbers(item)
		}
		return object
	}
	return v
}

// encode writes the result in the format of a file's name. Of a table, it writes the rows.
func (r result) encode(name string) ([]byte, error) {
	value := r.value
	var columns []string
	if table, _ := value.(map[string]any); table["rows"] != nil && table["columns"] != nil {
		names, _ := table["columns"].([]any)
		for _, name := range names {
			columns = append(columns, cellText(name))
		}
		value = table["rows"]
	} else if value == nil {
		value = r.text
	}
	if strings.EqualFold(path.Ext(name), ".json") {
		var content bytes.Buffer
		encoder := json.NewEncoder(&content)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		err := encoder.Encode(value)
		return content.Bytes(), err
	}
	return encodeCSV(columns, value)
}

var errNoTable = errors.New("the result is not a table or a list of records, so it has no CSV form: save it as .json")

func encodeCSV(columns []string, value any) ([]byte, error) {
	rows, isList := value.([]any)
	if !isList {
		return nil, errNoTable
	}
	records, keys := make([]map[string]any, len(rows)), map[string]any{}
	for i, row := range rows {
		if records[i], _ = row.(map[string]any); records[i] == nil {
			return nil, errNoTable
		}
		maps.Copy(keys, records[i])
	}
	if columns == nil {
		columns = slices.Sorted(maps.Keys(keys))
	}
	line := func(cell func(column string) string) []string {
		cells := make([]string, len(columns))
		for i, column := range columns {
			cells[i] = plain.Cell(cell(column))
		}
		return cells
	}
	lines := [][]string{line(verbatim)}
	for _, record := range records {
		lines = append(lines, line(func(column string) string { return cellText(record[column]) }))
	}
	var content bytes.Buffer
	err := csv.NewWriter(&content).WriteAll(lines)
	return content.Bytes(), err
}

func cellText(v any) string {
	if text, isText := v.(string); isText || v == nil {
		return text
	}
	data, _ := json.Marshal(v) // it came from JSON
	return string(data)
}
