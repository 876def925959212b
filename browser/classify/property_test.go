package classify_test

import (
	"encoding/json"
	"maps"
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

// A grower adds fields to requests at random.
type grower struct {
	*rand.Rand
	keys []string
}

func newGrower() grower {
	g := grower{Rand: rand.New(rand.NewPCG(12, 13))}
	for _, set := range []words.Set{shapes.PositionKeys, shapes.ExtentKeys, shapes.OrderKeys, shapes.SearchKeys, shapes.ViewKeys, shapes.ContentKeys, shapes.AntiForgeryKeys, shapes.UpkeepKeys} {
		g.keys = append(g.keys, slices.Sorted(maps.Keys(set))...)
	}
	g.keys = slices.DeleteFunc(g.keys, func(key string) bool { return shapes.MessageKeys[key] })
	return g
}

func (g grower) grow(r protocol.Request, pool [][][2]string) protocol.Request {
	added, toQuery := pool[g.IntN(len(pool))], g.IntN(4) == 0
	if g.IntN(3) == 0 {
		added = [][2]string{{g.keys[g.IntN(len(g.keys))], []string{"", "1", "list"}[g.IntN(3)]}}
	}
	for _, field := range added {
		r = withField(r, field, toQuery)
	}
	return r
}

// Whatever a script adds, a change stays one. So it does whatever the site adds, short of a name for its own server to choose by.
func TestAddingFieldsNeverTurnsAChangeIntoARead(t *testing.T) {
	const tries = 20
	g := newGrower()
	try := func(r protocol.Request, c classify.Context, pool [][][2]string) {
		if f := classify.Request(r, c); f.Class != classify.Change || !f.Final && isBare(r) {
			return
		}
		grown := r
		for range tries {
			if g.IntN(2) == 0 {
				grown = r
			}
			if grown = g.grow(grown, pool); classify.Request(grown, c).Class == classify.Read {
				t.Errorf("%s %s reads as %s %s (scripted: %v)", r.URL, r.Body, grown.URL, grown.Body, c.Scripted)
				return
			}
		}
	}
	for row := range corpus.Requests() {
		r, c := corpus.Request(row.Line)
		try(r, c, disguises)
		try(r, classify.Context{Scripted: true, ByInput: c.ByInput}, slices.Concat(disguises, names))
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
