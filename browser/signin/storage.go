package signin

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/chromium"
	"belay/browser/page"
)

//go:embed storage.js
var storageScript string

// maxDatabases is how many characters of IndexedDB are kept for an origin. More than this is a cache, not a sign-in.
const maxDatabases = 2 << 20

// keptState is what a browser keeps, one item to a key: "KIND OWNER NAME".
type keptState map[string]json.RawMessage

// The kinds of item.
const (
	cookieItem   = "cookie"
	localItem    = "local"
	databaseItem = "database"
	signInItem   = "sign-in"
)

func split(key string) (kind, owner, name string) {
	kind, key, _ = strings.Cut(key, " ")
	owner, name, _ = strings.Cut(key, " ")
	return kind, owner, name
}

// apply makes in s the changes that led from before to after, so that runs of one room which
// overlap do not undo each other's work.
func (s keptState) apply(before, after keptState) {
	for key := range before {
		if after[key] == nil {
			delete(s, key)
		}
	}
	for key, value := range after {
		if !bytes.Equal(before[key], value) {
			s[key] = value
		}
	}
}

// addSignIn notes that the state may come of a saved sign-in.
func (s keptState) addSignIn(name string) { s[signInItem+" "+name] = json.RawMessage("true") }

// signIns lists what addSignIn noted.
func (s keptState) signIns() (names []string) {
	for key := range s {
		if kind, name, _ := split(key); kind == signInItem {
			names = append(names, name)
		}
	}
	return names
}

// stored is one origin's storage, as storage.js has it.
type stored struct {
	Local     map[string]json.RawMessage `json:"local"`
	Databases map[string]json.RawMessage `json:"databases"`
}

// storage moves state in and out of one browser, one call at a time. It sends nothing to any site.
type storage struct {
	pages   *page.Browser
	conn    *chromium.Conn
	session atomic.Value // of the scratch tab
}

// newStorage returns the storage of a browser.
func newStorage(pages *page.Browser) *storage {
	conn := pages.Conn()
	k := &storage{pages: pages, conn: conn}
	conn.On("Fetch.requestPaused", func(session string, params json.RawMessage) {
		var paused struct{ RequestID proto.FetchRequestID }
		if session == k.session.Load() && json.Unmarshal(params, &paused) == nil {
			conn.Send(session, proto.FetchFulfillRequest{
				RequestID: paused.RequestID, ResponseCode: http.StatusOK, Body: []byte("<!doctype html>"),
				ResponseHeaders: []*proto.FetchHeaderEntry{{Name: "Content-Type", Value: "text/html"}},
			})
		}
	})
	return k
}

// restore puts state into a fresh browser.
func (k *storage) restore(ctx context.Context, state keptState) error {
	cookies := []json.RawMessage{}
	origins := map[string]*stored{}
	for key, value := range state {
		kind, origin, name := split(key)
		if origins[origin] == nil && (kind == localItem || kind == databaseItem) {
			origins[origin] = &stored{Local: keptState{}, Databases: keptState{}}
		}
		switch kind {
		case cookieItem:
			cookies = append(cookies, value)
		case localItem:
			origins[origin].Local[name] = value
		case databaseItem:
			origins[origin].Databases[name] = value
		}
	}
	// One at a time, because Chromium refuses the whole list for one that it will not take back.
	for _, cookie := range cookies {
		k.conn.Send("", chromium.Raw{Method: "Storage.setCookies", Params: map[string]any{"cookies": []json.RawMessage{cookie}}})
	}
	if _, err := k.cookies(ctx); err != nil {
		return err
	}
	_, err := k.exchange(ctx, origins)
	return err
}

// capture returns before, with the browser's cookies and the storage of some origins as they are now.
func (k *storage) capture(ctx context.Context, before keptState, origins []string) (keptState, error) {
	state, err := k.cookies(ctx)
	if err != nil {
		return nil, err
	}
	wanted := map[string]*stored{}
	for _, origin := range origins {
		wanted[origin] = nil
	}
	found, err := k.exchange(ctx, wanted)
	if err != nil {
		return nil, err
	}
	for key, value := range before {
		if kind, origin, _ := split(key); kind != cookieItem && !slices.Contains(origins, origin) {
			state[key] = value
		}
	}
	for origin, items := range found {
		for kind, values := range map[string]keptState{localItem: items.Local, databaseItem: items.Databases} {
			for name, value := range values {
				state[kind+" "+origin+" "+name] = value
			}
		}
	}
	// Through JSON once, so that an unchanged item has the bytes that it was stored with.
	text, err := json.Marshal(state)
	if err != nil {
		return nil, err
	}
	return state, json.Unmarshal(text, &state)
}

func (k *storage) cookies(ctx context.Context) (keptState, error) {
	var jar struct{ Cookies []map[string]any }
	if err := k.conn.Call(ctx, "", proto.StorageGetCookies{}, &jar); err != nil {
		return nil, err
	}
	state := keptState{}
	for _, cookie := range jar.Cookies {
		value, err := json.Marshal(cookie)
		if err != nil {
			return nil, err
		}
		state[fmt.Sprintf("%s %s %q %q %v", cookieItem, cookie["domain"], cookie["path"], cookie["name"], cookie["partitionKey"])] = value
	}
	return state, nil
}

// exchange writes the storage of each origin that has a value, and reads that of the others.
// Storage can be reached only from a page of its origin, so a scratch tab shows a blank one for each.
func (k *storage) exchange(ctx context.Context, origins map[string]*stored) (map[string]stored, error) {
	found := map[string]stored{}
	if len(origins) == 0 {
		return found, nil
	}
	tab, closeTab, err := k.pages.Scratch(ctx)
	if err != nil {
		return nil, err
	}
	defer closeTab()
	k.session.Store(tab.Session)
	for _, request := range []proto.Request{proto.FetchEnable{}, proto.NetworkSetBypassServiceWorker{Bypass: true}} {
		if err := k.conn.Call(ctx, tab.Session, request, nil); err != nil {
			return nil, err
		}
	}
	for origin, write := range origins {
		var items stored
		err := k.show(ctx, tab, origin+"/")
		if err == nil {
			err = k.pages.Eval(ctx, tab.ID, storageScript, &items, origin, write, maxDatabases)
		}
		if err != nil {
			return nil, fmt.Errorf("the storage of %s: %w", origin, err)
		}
		found[origin] = items
	}
	return found, nil
}

// show returns once the page reader has heard that a tab shows an address.
func (k *storage) show(ctx context.Context, tab page.FrameInfo, address string) error {
	var loaded proto.PageNavigateResult
	if err := k.conn.Call(ctx, tab.Session, proto.PageNavigate{URL: address}, &loaded); err != nil {
		return err
	}
	if loaded.ErrorText != "" {
		return errors.New(loaded.ErrorText)
	}
	// The page answers only after its events, which are handled in order.
	return k.conn.Call(ctx, tab.Session, proto.PageGetFrameTree{}, nil)
}
