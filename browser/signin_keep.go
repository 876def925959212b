package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/signin"
	"belay/credentials"
)

const (
	keepTime       = 15 * time.Second
	maxKeptOrigins = 100 // whose storage one run saves
)

// keeping is a browser's part in what its room keeps between runs.
type keeping struct {
	saving sync.Mutex
	keeper *signin.Keeper // nil if the room keeps nothing
	since  credentials.Kept
	state  signin.State // as last restored or saved

	mu      sync.Mutex
	origins []string // of the documents that were loaded
}

func (k *keeping) visit(origin string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.origins) < maxKeptOrigins && !slices.Contains(k.origins, origin) {
		k.origins = append(k.origins, origin)
	}
}

// beginSignIns is called when a run takes a browser, with the turn held.
func (g *gate) beginSignIns(ctx context.Context) error {
	g.signIns.init()
	for _, event := range []proto.Event{proto.NetworkResponseReceived{}, proto.NetworkLoadingFailed{}} {
		g.conn.On(event.ProtoEvent(), func(_ string, params json.RawMessage) { g.events.push(func() { g.onAnswer(params) }) })
	}
	g.conn.On("Target.attachedToTarget", func(_ string, params json.RawMessage) { g.signIns.onTarget(params) })
	if !g.session.options.KeepCookies {
		return nil
	}
	if err := g.restore(ctx); err != nil {
		return fmt.Errorf("restore the room's cookies: %w. If this goes on, a person can clear them in the inbox, under Sign-ins", err)
	}
	return nil
}

func (g *gate) restore(ctx context.Context) (err error) {
	k := &g.signIns.keep
	k.saving.Lock()
	defer k.saving.Unlock()
	if k.since, err = g.vault().Kept(ctx, g.run.Room()); err != nil {
		return err
	}
	if k.state, err = parseState(k.since.State); err != nil {
		return err
	}
	// A site may have stored the password, so it is watched for as if it had just been filled.
	for _, name := range k.state.SignIns() {
		if saved, err := g.vault().SignIn(ctx, name); err == nil {
			g.signIns.give(g.vault(), name, saved.Password, false)
		}
	}
	keeper := signin.NewKeeper(g.pages)
	if err := keeper.Restore(ctx, k.state); err != nil {
		return err
	}
	k.keeper = keeper
	return nil
}

// endSignIns is called before the browser closes, which may have crashed.
func (g *gate) endSignIns() {
	g.session.takeOver.end(g)
	g.keepNow(g.ctx)
	g.signIns.releaseAll()
}

// keepNow saves the room's cookies and storage. Failing to costs a later run a sign-in, and stops nothing.
func (g *gate) keepNow(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), keepTime)
	defer cancel()
	if err := g.save(ctx); err != nil && g.alive() {
		slog.Warn("a room's cookies were not kept", "room", g.run.Room(), "error", g.vault().Redact(err.Error()))
		g.notes.add("The room's cookies could not be kept for its next run: " + err.Error())
	}
}

func (g *gate) save(ctx context.Context) error {
	k := &g.signIns.keep
	k.saving.Lock()
	defer k.saving.Unlock()
	if k.keeper == nil {
		return nil
	}
	k.mu.Lock()
	origins := slices.Clone(k.origins)
	k.mu.Unlock()
	now, err := k.keeper.Capture(ctx, k.state, slices.DeleteFunc(origins, func(origin string) bool { return !g.listed(origin) }))
	if err != nil {
		return err
	}
	for _, name := range g.signIns.names() {
		now.AddSignIn(name)
	}
	err = g.vault().Keep(ctx, k.since, func(stored json.RawMessage) (json.RawMessage, error) {
		latest, err := parseState(stored)
		if err != nil {
			return nil, err
		}
		latest.Apply(k.state, now)
		return json.Marshal(latest)
	})
	if err == nil {
		k.state = now
	}
	return err
}

func parseState(stored json.RawMessage) (signin.State, error) {
	state := signin.State{}
	if stored == nil {
		return state, nil
	}
	return state, json.Unmarshal(stored, &state)
}
