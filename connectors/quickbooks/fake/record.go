package fake

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"
)

// Record is an entity as JSON has it, with numbers kept as written.
type Record map[string]any

// parseRecord returns nil for anything but a JSON object.
func parseRecord(data []byte) Record {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var record Record
	if decoder.Decode(&record) != nil {
		return nil
	}
	return record
}

// Text returns the value at a path such as "VendorRef.value", or "". Of a list it takes the first item.
func (r Record) Text(path string) string {
	if found := collect(r, strings.Split(path, ".")); len(found) > 0 {
		return fmt.Sprint(found[0])
	}
	return ""
}

// objects returns every object at a path, going through lists.
func (r Record) objects(path string) []Record {
	var objects []Record
	for _, value := range collect(r, strings.Split(path, ".")) {
		if object, ok := value.(map[string]any); ok {
			objects = append(objects, object)
		}
	}
	return objects
}

func collect(value any, path []string) []any {
	switch value := value.(type) {
	case nil:
		return nil
	case Record:
		return collect(map[string]any(value), path)
	case []any:
		var all []any
		for _, item := range value {
			all = append(all, collect(item, path)...)
		}
		return all
	case map[string]any:
		if len(path) > 0 {
			return collect(value[path[0]], path[1:])
		}
	}
	if len(path) > 0 {
		return nil
	}
	return []any{value}
}

func (r Record) amount(key string) decimal.Decimal {
	amount, _ := decimal.NewFromString(r.Text(key))
	return amount
}

func (r Record) setAmount(key string, amount decimal.Decimal) {
	r[key] = json.Number(amount.Round(2).String())
}

func (r Record) active() bool { return r["Active"] != false }

func (r Record) clone() Record { return parseRecord(encode(r)) }

func (r Record) touch() {
	token, _ := strconv.Atoi(r.Text("SyncToken"))
	r["SyncToken"] = strconv.Itoa(token + 1)
}
