package allowlist

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
)

// SocketMethod stands in "reads" for the messages of a WebSocket.
const SocketMethod = "WS"

var methods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "QUERY", "SEARCH", "PROPFIND", "REPORT", SocketMethod}

// read is an entry of "reads": a method, a path in which * stands for any part of one segment,
// and query parameters that must have the given values.
type read struct {
	method   string
	segments []string
	query    url.Values
}

func parseRead(text string) (read, error) {
	words := strings.Fields(text)
	if len(words) != 2 || !strings.HasPrefix(words[1], "/") {
		return read{}, errors.New("write a method and a path, as in POST /reports/run")
	}
	r := read{method: strings.ToUpper(words[0])}
	if !slices.Contains(methods, r.method) {
		return read{}, fmt.Errorf("the method must be one of %s", strings.Join(methods, ", "))
	}
	written, query, _ := strings.Cut(words[1], "?")
	var err error
	r.query, err = url.ParseQuery(query)
	segments, ok := segmentsOf(written)
	if err != nil || !ok {
		return read{}, errors.New(`write the path and the query as the browser sends them, with no "..", ";" or escaped slash`)
	}
	for _, segment := range segments {
		r.segments = append(r.segments, strings.NewReplacer("[", `\[`, "?", `\?`).Replace(segment))
	}
	return r, nil
}

// segmentsOf decodes a path. It fails on one that a server might resolve to another.
func segmentsOf(escaped string) ([]string, bool) {
	segments := strings.Split(strings.TrimSuffix(escaped, "/"), "/")
	for i, segment := range segments {
		plain, err := url.PathUnescape(segment)
		if err != nil || plain == ".." || strings.ContainsAny(plain, `/\;%`) {
			return nil, false
		}
		segments[i] = plain
	}
	return segments, true
}

func (r read) matches(method string, a Address) bool {
	if r.method != method {
		return false
	}
	segments, ok := segmentsOf(a.Path)
	if !ok || !slices.EqualFunc(r.segments, segments, segmentMatches) {
		return false
	}
	query, err := url.ParseQuery(a.Query)
	for name, want := range r.query {
		if err != nil || !slices.Equal(query[name], want) {
			return false
		}
	}
	return true
}

func segmentMatches(pattern, segment string) bool {
	matched, _ := path.Match(pattern, segment)
	return matched
}
