package signin

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"belay/credentials"
)

const (
	keepTime       = 15 * time.Second
	maxKeptOrigins = 100 // whose storage one run saves
)

// keeping is a browser's part in what its room keeps between runs.
type keeping struct {
	saving  sync.Mutex
	storage *storage // nil if the room keeps nothing
	since   credentials.Kept
	state   keptState // as last restored or saved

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

// Restore gives a fresh browser the cookies and storage that its room keeps. Without it, Keep does nothing.
func (s *Signer) Restore(ctx context.Context) error {
	if err := s.restore(ctx); err != nil {
		return fmt.Errorf("restore the room's cookies: %w. If this goes on, a person can clear them in the inbox, under Sign-ins", err)
	}
	return nil
}

func (s *Signer) restore(ctx context.Context) (err error) {
	k := &s.keep
	k.saving.Lock()
	defer k.saving.Unlock()
	if k.since, err = s.watch.Vault.Kept(ctx, s.watch.Run.Room()); err != nil {
		return err
	}
	if k.state, err = parseState(k.since.State); err != nil {
		return err
	}
	// A site may have stored the password, so it is watched for as if it had just been filled.
	for _, name := range k.state.signIns() {
		if saved, err := s.watch.Vault.SignIn(ctx, name); err == nil {
			s.watch.Expect(saved)
		}
	}
	storage := newStorage(s.watch.Pages)
	if err := storage.restore(ctx, k.state); err != nil {
		return err
	}
	k.storage = storage
	return nil
}

// Keep saves the room's cookies and storage. Failing to costs a later run a sign-in, and stops nothing.
func (s *Signer) Keep(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), keepTime)
	defer cancel()
	if err := s.save(ctx); err != nil {
		slog.Warn("a room's cookies were not kept", "room", s.watch.Run.Room(), "error", s.watch.Redact(err.Error()))
		s.gate.Note("The room's cookies could not be kept for its next run: " + err.Error())
	}
}

func (s *Signer) save(ctx context.Context) error {
	k := &s.keep
	k.saving.Lock()
	defer k.saving.Unlock()
	if k.storage == nil {
		return nil
	}
	k.mu.Lock()
	origins := slices.Clone(k.origins)
	k.mu.Unlock()
	now, err := k.storage.capture(ctx, k.state, slices.DeleteFunc(origins, func(origin string) bool { return !s.watch.Listed(origin) }))
	if err != nil {
		return err
	}
	for _, name := range s.watch.Given() {
		now.addSignIn(name)
	}
	err = s.watch.Vault.Keep(ctx, k.since, func(stored json.RawMessage) (json.RawMessage, error) {
		latest, err := parseState(stored)
		if err != nil {
			return nil, err
		}
		latest.apply(k.state, now)
		return json.Marshal(latest)
	})
	if err == nil {
		k.state = now
	}
	return err
}

func parseState(stored json.RawMessage) (keptState, error) {
	state := keptState{}
	if stored == nil {
		return state, nil
	}
	return state, json.Unmarshal(stored, &state)
}
