package people

import (
	"bytes"
	"database/sql"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"belay/audit"
	"belay/guard"
	"belay/internal/store"
	"belay/internal/store/storetest"
)

const password = "a pässphrase for tests"

type clock struct{ now time.Time }

func (c *clock) read() time.Time { return c.now }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTeam(t *testing.T, db *store.DB) (*Team, *clock) {
	t.Helper()
	log, err := audit.Open(t.Context(), db, bytes.Repeat([]byte{1}, 32), audit.Options{Redact: strings.Clone})
	check(t, err)
	t.Cleanup(func() { _ = log.Close() })
	c := &clock{time.Now()}
	team := New(db, log, c.read)
	check(t, team.Add(t.Context(), "test", FirstOwner, guard.Owner, password))
	return team, c
}

func TestSessionsAreSharedHashedAndEnd(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		team, clock := newTeam(t, db)
		otherDaemon := New(db, team.log, clock.read)
		signIn := func() string {
			tokens, err := team.SignIn(t.Context(), Attempt{Name: "Owner ", Password: strings.Replace(password, "ä", "a\u0308", 1)})
			check(t, err)
			return tokens.Session
		}
		opens := func(token string) bool {
			session, err := otherDaemon.Session(t.Context(), token)
			return err == nil && session.Person == guard.Person{Name: FirstOwner, Role: guard.Owner}
		}
		token := signIn()
		stored, err := store.Rows(t.Context(), db, func(rows *sql.Rows, text *string) error { return rows.Scan(text) },
			`SELECT hash || password FROM people_tokens, people`)
		check(t, err)
		if !opens(token) || strings.Contains(stored[0], token) || !strings.Contains(stored[0], "$argon2id$v=19$m=32768,t=3,p=1$") {
			t.Fatalf("opens: %v; stored: %v", opens(token), stored)
		}
		if clock.now = clock.now.Add(API.Lifetime()); opens(token) {
			t.Error("an expired token opens")
		}
		token = signIn()
		session, _ := team.Session(t.Context(), token)
		if check(t, team.SignOut(t.Context(), session)); opens(token) {
			t.Error("a token opens after signing out")
		}
		token = signIn()
		if check(t, team.SetPassword(t.Context(), "test", FirstOwner, "another long password")); opens(token) {
			t.Error("a token opens after the password changed")
		}
	})
}

func TestAnOwnerAlwaysRemains(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		team, _ := newTeam(t, db)
		if team.SetRole(t.Context(), "test", FirstOwner, guard.Lead) == nil {
			t.Error("the only owner was demoted")
		}
		check(t, team.Add(t.Context(), "test", "second", guard.Owner, password))
		var removals sync.WaitGroup
		for _, name := range []string{FirstOwner, "second"} {
			removals.Go(func() { _ = team.Remove(t.Context(), "test", name, nil) })
		}
		removals.Wait()
		if users, err := team.List(t.Context()); err != nil || len(users) != 1 {
			t.Errorf("after two owners removed each other: %v, %v", users, err)
		}
	})
}

func TestBadPeopleAreRefused(t *testing.T) {
	team, _ := newTeam(t, storetest.Open(t))
	for _, bad := range [][3]string{
		{"OWNER", "member", password}, {"", "member", password}, {"two words", "member", password}, {"..", "member", password},
		{"a\u3164", "member", password}, {"third", "admin", password}, {"third", "member", "short"},
	} {
		if _, ok := errors.AsType[*InvalidError](team.Add(t.Context(), "test", bad[0], guard.Role(bad[1]), bad[2])); !ok {
			t.Errorf("%q was not refused as invalid", bad)
		}
	}
}

func TestGuessingIsSlowedButLocksNobodyOut(t *testing.T) {
	team, clock := newTeam(t, storetest.Open(t))
	right, wrong := Attempt{Name: FirstOwner, Password: password, NewKey: "k"}, Attempt{Name: FirstOwner, Password: "a guess"}
	known, err := team.SignIn(t.Context(), right)
	check(t, err)

	var tried atomic.Int32
	var guesses sync.WaitGroup
	for range 50 {
		guesses.Go(func() {
			if errors.Is(team.Confirm(t.Context(), wrong), ErrWrongPassword) {
				tried.Add(1)
			}
		})
	}
	guesses.Wait()
	if tried.Load() != freeGuessesPerName {
		t.Errorf("%d of 50 guesses at once were tried", tried.Load())
	}
	if _, paused := errors.AsType[*PauseError](team.Confirm(t.Context(), right)); !paused {
		t.Error("the pause tells a right guess from a wrong one")
	}
	fromKnownDevice := right
	fromKnownDevice.Device = known.Device
	if team.Confirm(t.Context(), fromKnownDevice) == nil {
		t.Error("the device's cookie counts without its page key")
	}
	fromKnownDevice.PageKey = right.NewKey
	check(t, team.Confirm(t.Context(), fromKnownDevice))
	clock.now = clock.now.Add(longestPause)
	check(t, team.Confirm(t.Context(), right))
}

func TestThePauseIsBounded(t *testing.T) {
	g, now, name := guesses{streaks: map[string]streak{}}, time.Now(), []allowance{{"name", freeGuessesPerName}}
	for range 1000 {
		g.wrong(now, name)
	}
	if g.check(now.Add(longestPause-time.Second), name) == nil {
		t.Error("the pause did not grow")
	}
	check(t, g.check(now.Add(longestPause), name))
	check(t, g.check(now.Add(-24*time.Hour), name))
	if g.wrong(now.Add(2*guessesForgottenAfter), []allowance{{"other", 1}}); len(g.streaks) != 1 {
		t.Error("old guesses are kept")
	}
}
