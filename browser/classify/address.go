package classify

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"belay/browser/protocol"
	"belay/browser/shapes"
	"belay/browser/words"
)

// segmentsOf gives the parts of a path, without a script's ending or parameters.
func segmentsOf(address *url.URL) []string {
	var parts []string
	for part := range strings.SplitSeq(address.Path, "/") {
		if part, _, _ = strings.Cut(part, ";"); isScript(part) {
			part = strings.TrimSuffix(part, path.Ext(part))
		}
		if part != "" {
			parts = append(parts, part)
		}
	}
	return parts
}

func ending(name string) string { return strings.ToLower(strings.TrimPrefix(path.Ext(name), ".")) }

func isScript(name string) bool { return shapes.ScriptEndings[ending(name)] }

func (e *exchange) lastSegment() string {
	if len(e.segments) == 0 {
		return ""
	}
	return e.segments[len(e.segments)-1]
}

// gateway reports whether the path alone is unlikely to tell one operation from another.
func (e *exchange) gateway() bool {
	last := e.lastSegment()
	return last == "" || shapes.Gateways[words.Squeeze(last)] || isVersion(last)
}

func isVersion(segment string) bool {
	return len(segment) <= 3 && strings.HasPrefix(segment, "v") && identifies(segment)
}

// identifies reports whether a segment may be a record's number or key rather than a word.
func identifies(segment string) bool { return strings.ContainsFunc(segment, unicode.IsDigit) }

// isRecord reports whether a segment is surely such a number or key, unlike v1 or db2.
func isRecord(segment string) bool {
	digits := 0
	for _, r := range segment {
		if unicode.IsDigit(r) {
			digits++
		}
	}
	return digits > 2 || digits > 0 && digits == len(segment)
}

// atRecord reports whether the path is that of one record, or of a deed done to it. No body makes that a read.
func (e *exchange) atRecord() bool {
	return !e.gateway() && slices.ContainsFunc(e.segments[max(0, len(e.segments)-2):], isRecord)
}

func plural(word string) bool {
	return len(word) > 3 && !strings.Contains(word, ".") && strings.HasSuffix(word, "s") && !strings.HasSuffix(word, "ss") && !strings.HasSuffix(word, "us")
}

// isFile reports whether the path ends in the name of an image, a script or another file.
func (e *exchange) isFile() bool {
	end := ending(e.lastSegment())
	return end != "" && len(end) <= 5 && words.Name(end).Act == words.None
}

// visitedPath finds a command in a path, such as /bills/7/delete, and not the name of a file or an article.
func (e *exchange) visitedPath() (call, bool) {
	parts, isFile, bare := e.segments, e.isFile(), len(e.Query.Items) == 0
	for i, part := range parts {
		last := i == len(parts)-1
		if isFile && (last || !oneOf(e.Type, protocol.Document, "XHR", "Fetch", "")) {
			continue
		}
		sense, named := words.Name(part), words.Split(part)
		if sense.Act == words.None || sense.Opens && !addsTo(part) || len(named) > 3 {
			continue
		}
		afterRecord := i > 0 && identifies(parts[i-1])
		switch {
		case sense.Noun && (!afterRecord || !last || len(named) > 1):
		case !strings.HasPrefix(named[0], sense.Verb) && !strings.HasSuffix(named[len(named)-1], sense.Verb):
		case oneOf(named[0], "how", "why", "when"):
		case last && bare && words.Titled(part) && strings.HasSuffix(e.Address.Path, part):
		case last && bare && i > 0 && shapes.Collections[strings.ToLower(parts[i-1])]:
		default:
			return naming(part, sense), true
		}
	}
	return call{}, false
}

// addsTo tells "add-to-cart", which acts, from "add", which shows a form.
func addsTo(name string) bool { return strings.HasPrefix(words.Squeeze(name), "addto") }

// sentPath finds a change in the path of a request that has a body. Far from its end only the gravest verbs count,
// since the words there mostly name things.
func (e *exchange) sentPath() (call, bool) {
	nearEnd := true
	for _, part := range slices.Backward(e.segments) {
		sense := words.Method(part)
		if sense.Act != words.None && (nearEnd || sense.Final && !sense.Noun && !sense.Opens) {
			return naming(part, sense), true
		}
		nearEnd = nearEnd && identifies(part)
	}
	return call{}, false
}

// mayBeAppended reports whether the end of a path may be only an argument, which a script can add to the
// address of any change: /bills.php/search, /bills/edit/7/search, /bills.search.
func (e *exchange) mayBeAppended() bool {
	written := strings.Split(strings.Trim(e.Address.EscapedPath(), "/"), "/")
	return len(written) != len(e.segments) || strings.ContainsAny(e.lastSegment(), ".:$#") || strings.Contains(e.Address.Path, ";") ||
		slices.ContainsFunc(written[:len(written)-1], func(part string) bool {
			sense := words.Name(part)
			return isScript(part) || isRecord(part) || sense.Act != words.None && !sense.Noun
		})
}

// report says why a request is one of the reports that pages send about their own use, or gives "".
func (e *exchange) report(f Finding) string {
	switch {
	case e.Type == "CSPViolationReport", e.Type == "Ping" && e.Header.Get("Ping-To") != "":
		return "the browser sends it as a report"
	case e.ByInput || e.Probed != "":
	case e.Type == "Ping":
		return "it is a beacon"
	case f.Class == Change && !f.Final && e.Type != protocol.Document && e.Method == http.MethodPost && e.toReports():
		return "it reports on the page's use"
	}
	return ""
}

func (e *exchange) toReports() bool {
	if media := e.Header.Get("Content-Type"); strings.Contains(media, "csp-report") || strings.Contains(media, "reports+json") {
		return true
	}
	parts := e.segments
	for i, part := range parts {
		part = words.Squeeze(part)
		ofRecord := i > 1 && isRecord(parts[i-1]) && part != "envelope" // /invoices/7/collect
		atEnd := i == len(parts)-1 && !ofRecord || i == len(parts)-2 && oneOf(parts[i+1], "event", "events", "batch")
		if shapes.Reports[part] || shapes.ReportsAtEnd[part] && atEnd {
			return true
		}
	}
	return false
}
