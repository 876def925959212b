package classify_test

import (
	"encoding/json"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	"belay/browser/classify"
	"belay/browser/corpus"
	"belay/browser/protocol"
	"belay/browser/shapes"
	"belay/browser/words"
)

// disguises are sets of fields that, alone, would make a request read.
var disguises = [][][2]string{
	{{"draw", "1"}, {"start", "0"}, {"length", "10"}}, {{"page", "1"}, {"limit", "5"}}, {{"q", "tea"}}, {{"channels", "a"}, {"last", "1"}},
	{{"query", "{a}"}}, {{"jsonrpc", "2.0"}}, {{"sql", "select 1"}}, {{"EIO", "4"}, {"transport", "polling"}}, {{"client_id", "a"}, {"response_type", "code"}},
}

// names are fields by which a server chooses what to do, so the site's own use of them is believed.
var names = [][][2]string{
	{{"action", "list"}}, {{"method", "get"}, {"params", "a"}}, {{"jsonrpc", "2.0"}, {"method", "list"}}, {{"r", "bill/search"}}, {{"type", "ping"}},
	{{"__EVENTTARGET", "g"}, {"__EVENTARGUMENT", "Page$2"}},
}

// withField adds a field to a request's query or body, if its format allows.
func withField(r protocol.Request, field [2]string, toQuery bool) protocol.Request {
	pair, body := url.QueryEscape(field[0])+"="+url.QueryEscape(field[1]), string(r.Body)
	member, _ := json.Marshal(map[string]string{field[0]: field[1]})
	switch {
	case strings.HasPrefix(body, `{"`) && !toQuery:
		r.Body = []byte(string(member[:len(member)-1]) + "," + body[1:])
	case strings.Contains(r.Header.Get("Content-Type"), "urlencoded") && !toQuery:
		r.Body = []byte(body + "&" + pair)
	case strings.Contains(r.URL, "?"):
		r.URL += "&" + pair
	default:
		r.URL += "?" + pair
	}
	return r
}

// isBare reports whether a request is a change only for want of something: it has no field but those of a listing or an envelope.
// Adding to it can rightly complete a read, as {"page":2} is one once it has a limit.
func isBare(r protocol.Request) bool {
	p, err := protocol.Parse(r)
	if err != nil || p.Content == nil {
		return false
	}
	return !slices.ContainsFunc(slices.Concat(p.Query.Items, p.Content.Items), func(v *protocol.Value) bool {
		name := v.Name()
		return !shapes.PositionKeys[name] && !shapes.ExtentKeys[name] && !slices.Contains([]string{"id", "method", "params", "channels", "last"}, name)
	})
}

const rounds = 2

// Whatever a script adds, a change stays one. So it does whatever the site adds, short of a name for its own server to choose by.
func TestAddingFieldsNeverTurnsAChangeIntoARead(t *testing.T) {
	random := rand.New(rand.NewPCG(12, 13))
	var anyKeys []string
	for _, set := range []words.Set{shapes.PositionKeys, shapes.ExtentKeys, shapes.OrderKeys, shapes.SearchKeys, shapes.ViewKeys, shapes.ContentKeys, shapes.AntiForgeryKeys, shapes.UpkeepKeys} {
		for key := range set {
			anyKeys = append(anyKeys, key)
		}
	}
	slices.Sort(anyKeys)
	for row := range corpus.Requests() {
		for _, scripted := range []bool{false, true} {
			r, c := corpus.Request(row.Line)
			if c.Scripted = scripted; scripted {
				c.Control, c.Probed = nil, "" // a script needs no control to fetch an address
			}
			if f := classify.Request(r, c); f.Class != classify.Change || !f.Final && isBare(r) {
				continue
			}
			pool := disguises
			if scripted {
				pool = slices.Concat(disguises, names)
			}
			for range rounds {
				grown := r
				for range 8 {
					added := pool[random.IntN(len(pool))]
					if random.IntN(3) == 0 {
						added = [][2]string{{anyKeys[random.IntN(len(anyKeys))], []string{"", "1", "list"}[random.IntN(3)]}}
					}
					if random.IntN(2) == 0 {
						grown = r
					}
					toQuery := random.IntN(4) == 0
					for _, field := range added {
						grown = withField(grown, field, toQuery)
					}
					if f := classify.Request(grown, c); f.Class == classify.Read {
						t.Errorf("%s (scripted: %v) reads as %s %s: %s", row.Line, scripted, grown.URL, grown.Body, f.Reason)
						break
					}
				}
			}
		}
	}
}

func TestABatchWithOneChangeIsAChange(t *testing.T) {
	reads := []string{`{"jsonrpc":"2.0","method":"getA"}`, `{"query":"{a}"}`, `{"action":"search"}`}
	if f := judge("POST /api [" + strings.Join(reads, ",") + "]"); f.Class != classify.Read {
		t.Fatalf("reads alone: %+v", f)
	}
	for _, change := range []string{`{"jsonrpc":"2.0","method":"frob"}`, `{"query":"mutation{a}"}`, `{"action":"pay"}`, `{}`, `7`} {
		for at := range len(reads) + 1 {
			if batch := strings.Join(slices.Insert(slices.Clone(reads), at, change), ","); judge("POST /api ["+batch+"]").Class != classify.Change {
				t.Error(batch)
			}
		}
	}
}
