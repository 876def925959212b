package inbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"belay/guard"
	"belay/inbox/people"
)

// anyone is the role of a route that needs no sign-in.
const anyone guard.Role = "anyone"

const (
	largestBody          = 16 << 20
	largestStrangersBody = 16 << 10
)

// request is an HTTP request and the person who made it.
type request struct {
	*http.Request
	Person  guard.Person
	session people.Session
	reply   http.ResponseWriter
}

// none is the input or output of a route that has none.
type none struct{}

// route is one declared operation of the API. The OpenAPI description is made from these.
type route struct {
	method, path, summary string
	role                  guard.Role
	in, out               reflect.Type
}

// api declares a JSON route for people who have at least the role. In is read from the query
// of a GET, and from the body otherwise. Pages change things only through these routes.
func api[In, Out any](s *Server, role guard.Role, pattern, summary string, answer func(*request, In) (Out, error)) {
	method, path, _ := strings.Cut(pattern, " ")
	s.routes = append(s.routes, route{method, path, summary, role, reflect.TypeFor[In](), reflect.TypeFor[Out]()})
	s.handle(role, pattern, func(w http.ResponseWriter, r *request) error {
		var in In
		if err := r.decode(&in); err != nil {
			return err
		}
		out, err := answer(r, in)
		if err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, out)
	})
}

// handle declares a route that writes its own reply, such as a picture or a redirect.
func (s *Server) handle(role guard.Role, pattern string, serve func(http.ResponseWriter, *request) error) {
	limit := int64(largestBody)
	if role == anyone {
		limit = largestStrangersBody
	}
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, raw *http.Request) {
		raw.Body = http.MaxBytesReader(w, raw.Body, limit)
		r := &request{Request: raw, reply: w}
		err := s.admit(r, role)
		if err == nil {
			err = serve(w, r)
		}
		if err != nil {
			s.fail(r, err)
		}
	})
}

func (r *request) wantsPage() bool {
	first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	return r.Method == http.MethodGet && first != "api" && first != "metrics"
}

func (r *request) decode(into any) error {
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		return r.decodeQuery(into)
	}
	body, err := io.ReadAll(r.Body)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refuse(http.StatusRequestEntityTooLarge, "the body is over the limit of %s", humanize.IBytes(uint64(tooLarge.Limit)))
	}
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	if err != nil || len(body) == 0 {
		return err
	}
	if !json.Valid(body) {
		return refuse(http.StatusBadRequest, "the body must be one JSON object") // the parser's error may quote a secret
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields() // a misspelt "edits" must not approve the unedited card
	decoder.UseNumber()
	err = decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return refuse(http.StatusBadRequest, "%q in the body has the wrong type: /api/openapi.json describes it", wrong.Field)
	} else if err != nil {
		return refuse(http.StatusBadRequest, "%s in the body: /api/openapi.json describes it", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// decodeQuery fills a struct's string, integer and boolean fields from the query, by their JSON names.
func (r *request) decodeQuery(into any) error {
	query := r.URL.Query()
	for field, value := range reflect.ValueOf(into).Elem().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		text := query.Get(name)
		switch {
		case text == "":
		case value.Kind() == reflect.String:
			value.SetString(text)
		case value.Kind() == reflect.Bool:
			flag, err := strconv.ParseBool(text)
			if err != nil {
				return refuse(http.StatusBadRequest, "%s must be true or false", name)
			}
			value.SetBool(flag)
		default:
			number, err := strconv.ParseInt(text, 10, 64)
			if err != nil || number < 0 {
				return refuse(http.StatusBadRequest, "%s must be a whole number", name)
			}
			value.SetInt(number)
		}
	}
	return nil
}

func writeJSON(w http.ResponseWriter, status int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	send(w, status, "application/json", append(body, '\n'))
	return nil
}

func send(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = w.Write(body) // nobody is left to tell if this fails
}

// list makes an empty slice marshal as [] rather than null.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
