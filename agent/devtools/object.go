package devtools

import (
	"bytes"
	"encoding/json"
)

// object is a JSON object. Its keys match exactly, as in Chromium; a struct's would match in any letter case.
type object map[string]any

func decodeObject(data json.RawMessage) (object, error) {
	var o object
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&o); err != nil && len(data) > 0 {
		return nil, err
	}
	if o == nil {
		o = object{}
	}
	return o, nil
}

func encode(value any) json.RawMessage {
	data, _ := json.Marshal(value) // only what was decoded from JSON, and plain values
	return data
}

// The getters give the zero value for a key that is absent or of another type, which Chromium refuses.

func (o object) text(key string) string {
	text, _ := o[key].(string)
	return text
}

func (o object) number(key string) float64 {
	text, _ := o[key].(json.Number)
	number, _ := text.Float64()
	return number
}

func (o object) list(key string) []any {
	list, _ := o[key].([]any)
	return list
}

func (o object) inner(key string) object { return asObject(o[key]) }

func asObject(value any) object {
	o, _ := value.(map[string]any)
	return o
}
