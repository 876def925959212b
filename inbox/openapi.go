package inbox

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/shopspring/decimal"
)

type object = map[string]any

// describeAPI makes the OpenAPI description from the declarations that serve the routes.
func (s *Server) describeAPI(*request, none) (object, error) {
	paths := map[string]object{}
	for _, r := range s.routes {
		operation, err := r.describe()
		if err != nil {
			return nil, fmt.Errorf("describe %s %s: %w", r.method, r.path, err)
		}
		if paths[r.path] == nil {
			paths[r.path] = object{}
		}
		paths[r.path][strings.ToLower(r.method)] = operation
	}
	failure, err := schemaOf(reflect.TypeFor[errorReply]())
	return object{
		"openapi":  "3.1.0",
		"info":     object{"title": "belay", "version": "1"},
		"servers":  []object{{"url": s.Guard.Config().InboxURL()}},
		"security": []object{{"person": []string{}}},
		"paths":    paths,
		"components": object{
			"securitySchemes": object{"person": object{"type": "http", "scheme": "bearer", "description": "The token from POST /api/login."}},
			"responses":       object{"Error": object{"description": "Why it was not done.", "content": jsonContent(failure)}},
		},
	}, err
}

func (r route) describe() (object, error) {
	in, err := schemaOf(r.in)
	if err != nil {
		return nil, err
	}
	out, err := schemaOf(r.out)
	if err != nil {
		return nil, err
	}
	parameters := []object{}
	for segment := range strings.SplitSeq(r.path, "/") {
		if strings.HasPrefix(segment, "{") {
			parameters = append(parameters, object{"name": strings.Trim(segment, "{}"), "in": "path", "required": true, "schema": object{"type": "string"}})
		}
	}
	operation := object{
		"summary":     r.summary,
		"description": fmt.Sprintf("Least role: %s.", r.role),
		"responses": object{
			"200":     object{"description": "Done.", "content": jsonContent(out)},
			"default": object{"$ref": "#/components/responses/Error"},
		},
	}
	if r.method == http.MethodGet {
		for _, name := range slices.Sorted(maps.Keys(in.Properties)) {
			parameters = append(parameters, object{"name": name, "in": "query", "schema": in.Properties[name]})
		}
	} else if r.in != reflect.TypeFor[none]() {
		operation["requestBody"] = object{"content": jsonContent(in)}
	}
	if r.role == anyone {
		operation["security"] = []object{}
	}
	operation["parameters"] = parameters
	return operation, nil
}

func schemaOf(t reflect.Type) (*jsonschema.Schema, error) {
	return jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[json.RawMessage](): {},
		reflect.TypeFor[decimal.Decimal](): {Type: "string"},
		reflect.TypeFor[[]byte]():          {Type: "string", ContentEncoding: "base64"},
	}})
}

func jsonContent(schema *jsonschema.Schema) object {
	return object{"application/json": object{"schema": schema}}
}
