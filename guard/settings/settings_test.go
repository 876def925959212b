package settings

import (
	"database/sql"
	"fmt"
	"os"
	"reflect"
	"slices"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"belay/internal/config"
	"belay/internal/home"
	"belay/internal/store"
	"belay/internal/store/storetest"
)

type failer interface{ Fatal(...any) }

// start does what a daemon does when it starts on a file, and accepts the file if told to.
func start(t *testing.T, f failer, db *store.DB, dir home.Dir, text string, accept bool) Standing {
	file, err := config.Parse([]byte(text))
	if err != nil {
		f.Fatal(err)
	}
	s, err := Load(t.Context(), db, dir, file, file)
	if save := s.Save; err == nil {
		if accept {
			save = s.Accept
		}
		err = db.Write(t.Context(), func(tx *sql.Tx) error { return save(t.Context(), tx) })
	}
	if err != nil {
		f.Fatal(err)
	}
	return s
}

func sitesOf(s Standing) (rules []string) {
	for _, site := range s.InForce.Sites {
		rules = append(rules, site.Rule)
	}
	return rules
}

func TestASiteIsInForceOnlyIfListedEverSinceItWasAccepted(t *testing.T) {
	db := storetest.Open(t)
	rapid.Check(t, func(r *rapid.T) {
		var allowed []string
		for i := range 8 {
			listed := rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a.example", "b.example", "c.example"}), rapid.ID).Draw(r, "sites")
			text, _ := yaml.Marshal(map[string]any{"sites": listed})
			if i == 0 || rapid.IntRange(0, 3).Draw(r, "accept") == 0 {
				start(t, r, db, "/home", string(text), true)
				allowed = listed
			}
			allowed = slices.DeleteFunc(slices.Clone(listed), func(site string) bool { return !slices.Contains(allowed, site) })
			if s := start(t, r, db, "/home", string(text), false); !slices.Equal(sitesOf(s), allowed) || (len(s.Waiting) == 0) != (len(allowed) == len(listed)) {
				r.Fatalf("%v are in force and %v waits, want %v", sitesOf(s), s.Waiting, allowed)
			}
		}
	})
}

func TestAnAcceptanceCountsForEveryHome(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		const old, wide = "sites: [a.example]", "sites: [a.example, b.example]"
		start(t, t, db, "/first", old, false)
		if s := start(t, t, db, "/second", wide+"\nworkspace: /work/second", false); len(s.Waiting) != 1 || s.InForce.Workspace != "/work/second" {
			t.Errorf("a new home's wider file left %v waiting", s.Waiting)
		}
		start(t, t, db, "/second", wide+"\nworkspace: /work/second", true)
		start(t, t, db, "/first", old, false) // its file comes later
		if s := start(t, t, db, "/first", wide, false); len(s.Waiting) > 0 {
			t.Errorf("what was accepted in another home waits: %v", s.Waiting)
		}
		if s := start(t, t, db, "/first", wide+"\nworkspace: /", false); len(s.Waiting) != 1 {
			t.Errorf("another workspace left %v waiting", s.Waiting)
		}
	})
}

func TestOnlyAFileThatCannotBeMadeWritableIsTakenAsItIs(t *testing.T) {
	db, dir := storetest.Open(t), home.Dir(t.TempDir())
	start(t, t, db, dir, "", true)
	if err := os.WriteFile(dir.Config(), []byte("sites: [a.example]"), 0o400); err != nil {
		t.Fatal(err)
	}
	if s := start(t, t, db, dir, "sites: [a.example]", false); len(s.Waiting) == 0 {
		t.Error("the user's own read-only file was taken")
	}
}

// TestEveryKeyWaitsUnlessKnownToNarrow sets each plain value of the file in turn, so that it covers a new key too.
func TestEveryKeyWaitsUnlessKnownToNarrow(t *testing.T) {
	narrows := []string{
		".Database", ".Approvals.Wait", ".Approvals.OfferAfter", ".Browser.Off", ".Browser.Simulate", ".Room.Unattended", ".Room.Policy",
		".Room.Uses", // the top level's follows from Connections
	}
	const text = `{sites: [a.example], programs: {hosts: [a.example]}, connections: {work: workspace}, jobs: {j: {steps: [{browser_snapshot: {}}]}}}`
	before, _ := config.Parse([]byte(text))
	after, _ := config.Parse([]byte(text))
	var visit func(path string, v reflect.Value, commit func())
	visit = func(path string, v reflect.Value, commit func()) {
		was := reflect.New(v.Type()).Elem()
		was.Set(v)
		switch {
		case v.Type() == reflect.TypeFor[yaml.Node]():
			v.Set(reflect.ValueOf(yaml.Node{Kind: yaml.ScalarNode, Value: "other"}))
		case v.Kind() == reflect.Struct:
			for field, value := range v.Fields() {
				if field.IsExported() && field.Name != "Line" {
					visit(path+"."+field.Name, value, commit)
				}
			}
			return
		case v.Kind() == reflect.Map && v.Len() > 0:
			key, entry := v.MapKeys()[0], reflect.New(v.Type().Elem()).Elem()
			entry.Set(v.MapIndex(key))
			visit(path, entry, func() { v.SetMapIndex(key, entry); commit() })
			return
		case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.String:
			v.Set(reflect.Append(v, reflect.ValueOf("other").Convert(v.Type().Elem())))
		case v.Kind() == reflect.Slice && v.Len() > 0:
			visit(path, v.Index(0), commit)
			return
		case v.Kind() == reflect.String:
			v.SetString("free") // which a site's typing takes too
		case v.Kind() == reflect.Bool:
			v.SetBool(true)
		case v.CanInt():
			v.SetInt(v.Int() + 1)
		default:
			return
		}
		commit()
		isSwitch := path == ".Connections.Off" || path == ".Connections.Simulate"
		if _, waiting := Compare(before, after); len(waiting) == 0 && !isSwitch && !slices.Contains(narrows, path) {
			t.Errorf("%s needs no owner to become %s", path, fmt.Sprint(v))
		}
		v.Set(was)
		commit()
	}
	visit("", reflect.ValueOf(after).Elem(), func() {})
}

func TestOAuthAndRequestFieldsWait(t *testing.T) {
	const text = `{connections: {chat: {type: mcp, url: "https://a.example", %s}}, models: {m: {url: "https://b.example", model: m, %s}}}`
	before, _ := config.Parse(fmt.Appendf(nil, text, "", ""))
	for _, keys := range [][2]string{{"oauth: true", ""}, {"scopes: [admin]", ""}, {"", "request: {store: true}"}, {"", "request: {think: false}"}} {
		after, err := config.Parse(fmt.Appendf(nil, text, keys[0], keys[1]))
		if err != nil {
			t.Fatal(err)
		}
		if _, waiting := Compare(before, after); len(waiting) == 0 {
			t.Errorf("%s needs no owner", keys)
		}
	}
}
