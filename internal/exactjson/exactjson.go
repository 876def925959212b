// Package exactjson reads JSON without rounding: money and ids must never pass through a float.
package exactjson

import (
	"bytes"
	"encoding/json"
)

// Unmarshal reads the first value in data. Where into has no type for a number, it gets a json.Number.
func Unmarshal(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}
