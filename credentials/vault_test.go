package credentials

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"belay/credentials/redact"
	"belay/internal/home"
	"belay/internal/store"
	"belay/internal/store/storetest"
)

const password = "p@ss wörd&9-Zq"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB) *Vault {
	t.Helper()
	return must(Open(t.Context(), storetest.Open(t), home.Dir(t.TempDir())))
}

func bank(password string) Change {
	return Change{Username: new("kim"), Password: new(NewSecret(password)), Destinations: []string{"Bank.example/login"}}
}

func TestSecretDoesNotPrint(t *testing.T) {
	holder := struct{ Shown, unexported Secret }{NewSecret(password), NewSecret(password)}
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %+[1]v %#[1]v %s %x", holder, holder.Shown, holder.Shown)
	out.Write(must(json.Marshal(holder)))
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "secret", holder.Shown)
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "holder", holder)
	if redact.New(password).ContainsBytes(out.Bytes()) {
		t.Errorf("printed: %s", &out)
	}
}

func TestDaemonsShareOneVault(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		ctx, dir := t.Context(), home.Dir(t.TempDir())
		var vaults [4]*Vault
		var all sync.WaitGroup
		for i := range vaults {
			all.Go(func() {
				vaults[i] = must(Open(ctx, db, dir))
				if err := vaults[i].Save(ctx, nil, fmt.Sprint("bank", i), bank(fmt.Sprint("password-of-", i))); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		a, b := vaults[0], vaults[1]
		if saved := must(a.SignIns(ctx)); len(saved) != len(vaults) {
			t.Errorf("saved %v", saved)
		}
		if !bytes.Equal(must(a.Key(ctx, "cards")), must(b.Key(ctx, "cards"))) || bytes.Equal(must(a.Key(ctx, "cards")), must(a.Key(ctx, "audit"))) {
			t.Error("keys must be the same for each daemon and differ by purpose")
		}
		check(t, a.SetConnection(ctx, "books", map[string]Secret{"refresh_token": NewSecret("token-one"), "realm_id": NewSecret("91304567")}))
		for deadline := time.Now().Add(10 * time.Second); b.Redact("token-one 91304567") != redact.Mask+" 91304567"; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the other daemon's redactor never learnt the token")
			}
		}
		check(t, b.DeleteConnection(ctx, "books"))
		if len(must(a.Connection(ctx, "books"))) != 0 || a.Redact("token-one") != "token-one" {
			t.Error("a deleted secret must be gone, and still hidden")
		}
	})
}

func TestSignInLife(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		ctx := t.Context()
		v := must(Open(ctx, db, home.Dir(t.TempDir())))
		check(t, v.Save(ctx, nil, "bank", bank(password)))
		check(t, v.AddDestination(ctx, nil, "bank", "https://sso.example:443"))
		check(t, v.Used(ctx, nil, "bank", "https://sso.example"))
		saved := must(v.SignIn(ctx, "bank"))
		if !saved.Knows("https://bank.example") || saved.Knows("https://www.bank.example") || saved.Knows("http://bank.example") {
			t.Errorf("destinations must be exact: %v", saved.Destinations)
		}
		if !saved.Destinations[0].LastUsed.IsZero() || saved.Destinations[1].LastUsed.IsZero() {
			t.Errorf("last uses: %v", saved.Destinations)
		}

		check(t, v.Refuse(ctx, nil, saved, Refusal{Origin: "https://bank.example"}))
		check(t, v.RemoveDestination(ctx, nil, "bank", "sso.example"))
		if now := must(v.SignIn(ctx, "bank")); now.Refused == nil || len(now.Destinations) != 1 {
			t.Errorf("after a refusal and taking one back: %+v", now)
		}
		check(t, v.Save(ctx, nil, "bank", Change{TOTP: new(NewSecret("JBSWY3DPEHPK3PXP"))}))
		if now := must(v.SignIn(ctx, "bank")); now.Refused != nil {
			t.Errorf("after a new key for codes: %+v", now)
		}
		check(t, v.Refuse(ctx, nil, saved, Refusal{Origin: "https://bank.example"}))
		check(t, v.Save(ctx, nil, "bank", Change{Password: new(NewSecret("a newer one"))}))
		check(t, v.Refuse(ctx, nil, saved, Refusal{Origin: "https://bank.example"}))
		if now := must(v.SignIn(ctx, "bank")); now.Refused != nil || now.Username != "kim" || now.Password.Reveal() != "a newer one" {
			t.Errorf("after a new password: %+v", now)
		}
		check(t, v.Delete(ctx, nil, "bank"))
		if _, err := v.SignIn(ctx, "bank"); !errors.Is(err, ErrNotFound) {
			t.Errorf("after deleting: %v", err)
		}
	})
}

func TestBadSignInsAreRefusedUnquoted(t *testing.T) {
	v := open(t)
	with := func(edit func(*Change)) Change { c := bank(password); edit(&c); return c }
	for name, change := range map[string]Change{
		"no name!":  bank(password),
		"short":     bank("a b c"),
		"lines":     bank(password + "\n"),
		"missing":   {Username: new("kim")},
		"wildcard":  with(func(c *Change) { c.Destinations = []string{"*.bank.example"} }),
		"file":      with(func(c *Change) { c.Destinations = []string{"file:///" + password} }),
		"code":      with(func(c *Change) { c.TOTP = new(NewSecret("234567")) }),
		"counter":   with(func(c *Change) { c.TOTP = new(NewSecret("otpauth://hotp/x?secret=JBSWY3DPEHPK3PXP")) }),
		"notBase32": with(func(c *Change) { c.TOTP = new(NewSecret(password)) }),
	} {
		err := v.Save(t.Context(), nil, name, change)
		if _, ok := errors.AsType[Invalid](err); !ok || strings.Contains(err.Error(), "9-Zq") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// The expected codes are the test vectors of RFC 6238.
func TestOneTimeCodes(t *testing.T) {
	v := open(t)
	const key = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ"
	for given, want := range map[string]string{
		"gezd gnbv gy3t qojq-gezd gnbv gy3t qojq":                                           "081804",
		"otpauth://totp/Bank:kim?digits=8&secret=" + key:                                    "07081804",
		"otpauth://totp/x?digits=8&algorithm=SHA256&secret=" + key + "GEZDGNBVGY3TQOJQGEZA": "68084774",
	} {
		change := bank(password)
		change.TOTP = new(NewSecret(given))
		check(t, v.Save(t.Context(), nil, "bank", change))
		code, until, err := must(v.SignIn(t.Context(), "bank")).Code(time.Unix(1111111109, 0))
		if err != nil || code.Reveal() != want || until.Unix() != 1111111110 {
			t.Errorf("%s: %s until %v, %v", given, code.Reveal(), until, err)
		}
	}
}

func TestMaskingFollowsWhatIsSaved(t *testing.T) {
	v := open(t)
	save := func(password string) {
		t.Helper()
		if err := v.Save(t.Context(), nil, "bank", Change{Password: new(NewSecret(password))}); err != nil {
			t.Fatal(err)
		}
	}
	const text = "first-pass-7, Wire 215000, then 1500. Password: 1500"
	save("first-pass-7")
	save("1500")
	if got := v.Redact(text); got != "[redacted], Wire 215000, then 1500. Password: [redacted]" {
		t.Errorf("after a change: %s", got)
	}
	if err := v.Delete(t.Context(), nil, "bank"); err != nil || v.Redact(text) != text {
		t.Errorf("after deleting: %s, %v", v.Redact(text), err)
	}
}

func TestTheSenderOfCodesIsReadAsTyped(t *testing.T) {
	for typed, want := range map[string]string{
		" Codes@Vendor.example ": "codes@vendor.example", "Vendor <codes@vendor.example>": "codes@vendor.example", "vendor.example": "@vendor.example",
		"@vendor.example": "@vendor.example", "codes": "", "@": "", "*@vendor.example": "", "a@b.example, c@d.example": "",
	} {
		var e entry
		if err := e.setCodeMail(CodeMail{Connection: "mail", From: typed}); (err == nil) != (want != "") || err == nil && e.CodeMail.From != want {
			t.Errorf("%q: %+v, %v", typed, e.CodeMail, err)
		}
	}
}

func TestWrongOrMissingKeyMakesNoNewVault(t *testing.T) {
	ctx, db, dir := t.Context(), storetest.Open(t), home.Dir(t.TempDir())
	check(t, must(Open(ctx, db, dir)).Save(ctx, nil, "bank", bank(password)))
	file := filepath.Join(string(dir), KeyFile)
	right, other := must(os.ReadFile(file)), must(NewKey()).Reveal()
	fails := func(want string) {
		t.Helper()
		_, err := Open(ctx, db, dir)
		if !errors.Is(err, ErrKey) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), other[20:40]) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	check(t, os.Chmod(file, 0o644))
	fails("chmod 600")
	check(t, os.Remove(file))
	fails("is missing")
	if _, err := os.Stat(file); err == nil {
		t.Error("a new key was made")
	}
	check(t, os.WriteFile(file, []byte(other), 0o600))
	fails("holds another")
	t.Setenv(KeyVariable, other[:50])
	fails("not a whole age key")
	t.Setenv(KeyVariable, other)
	fails(KeyVariable + " holds another")

	t.Setenv(KeyVariable, "\ufeff"+strings.ReplaceAll(string(right), "\n", "\r\n"))
	v := must(Open(ctx, db, dir))
	if must(v.SignIn(ctx, "bank")).Password.Reveal() != password || must(v.Status(ctx)).Source != InEnvironment {
		t.Error("the right key must open it as it was")
	}
}

func keep(t *testing.T, v *Vault, since Kept, state string) {
	t.Helper()
	check(t, v.Keep(t.Context(), since, func(json.RawMessage) (json.RawMessage, error) { return json.RawMessage(state), nil }))
}

func TestRotationSurvivesEachFailure(t *testing.T) {
	crash := errors.New("crash")
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		ctx, dir := t.Context(), home.Dir(t.TempDir())
		daemon := must(Open(ctx, db, dir))
		check(t, daemon.Save(ctx, nil, "bank", bank(password)))
		keep(t, daemon, Kept{Room: "payables"}, `"cookies"`)
		signing := must(daemon.Key(ctx, "audit"))
		for name, commit := range map[string]Commit{
			"before the commit": func(ctx context.Context, change func(*sql.Tx) error) error {
				return db.Write(ctx, func(tx *sql.Tx) error { return errors.Join(change(tx), crash) })
			},
			"after the commit": func(ctx context.Context, change func(*sql.Tx) error) error {
				return errors.Join(db.Write(ctx, change), crash)
			},
			"never": nil,
		} {
			old := must(daemon.ExportKey(ctx)).Reveal()
			if err := must(Open(ctx, db, dir)).Rotate(ctx, commit, ""); (err == nil) != (commit == nil) {
				t.Fatalf("failing %s: %v", name, err)
			}
			for _, v := range []*Vault{daemon, must(Open(ctx, db, dir))} {
				if string(must(v.Kept(ctx, "payables")).State) != `"cookies"` || must(v.SignIn(ctx, "bank")).Password.Reveal() != password ||
					!bytes.Equal(must(v.Key(ctx, "audit")), signing) {
					t.Errorf("failing %s lost something", name)
				}
			}
			if commit == nil && bytes.Contains(must(os.ReadFile(filepath.Join(string(dir), KeyFile))), []byte(old)) {
				t.Error("the old key was kept")
			}
		}
	})
}

func TestRotationInTheEnvironment(t *testing.T) {
	ctx, db, dir := t.Context(), storetest.Open(t), home.Dir(t.TempDir())
	old, next := must(NewKey()).Reveal(), must(NewKey()).Reveal()
	t.Setenv(KeyVariable, old)
	if err := must(Open(ctx, db, dir)).Rotate(ctx, nil, ""); err == nil || !strings.Contains(err.Error(), "NEW,OLD") {
		t.Errorf("with no new key: %v", err)
	}
	t.Setenv(KeyVariable, next+","+old)
	check(t, must(Open(ctx, db, dir)).Rotate(ctx, nil, ""))
	t.Setenv(KeyVariable, next)
	if must(must(Open(ctx, db, dir)).ExportKey(ctx)).Reveal() != next || len(must(os.ReadDir(string(dir)))) != 0 {
		t.Error("the new key must open it, and no file be written")
	}
}

func TestRoomsKeepTheirOwn(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		ctx := t.Context()
		v := must(Open(ctx, db, home.Dir(t.TempDir())))
		atStart := must(v.Kept(ctx, "a"))
		keep(t, v, atStart, `"of a"`)
		keep(t, v, Kept{Room: "b"}, `"of b"`)
		must(db.Change(ctx, `UPDATE kept_rooms SET sealed = (SELECT sealed FROM kept_rooms WHERE room = 'a') WHERE room = 'b'`))
		if kept, err := v.Kept(ctx, "b"); err == nil {
			t.Errorf("room b opened %s", kept.State)
		}
		check(t, v.ClearRoom(ctx, nil, "a"))
		keep(t, v, atStart, `"from a run that was open"`)
		if kept, rooms := must(v.Kept(ctx, "a")), must(v.KeptRooms(ctx)); kept.State != nil || len(rooms) != 1 {
			t.Errorf("after clearing: %s, %v", kept.State, rooms)
		}
	})
}

func BenchmarkOpenThousand(b *testing.B) {
	ctx, db, dir := b.Context(), storetest.Open(b), home.Dir(b.TempDir())
	export := []byte("url,username,password\n")
	for i := range 1000 {
		export = fmt.Appendf(export, "https://site%d.example,kim,password-%[1]d\n", i)
	}
	must(must(Open(ctx, db, dir)).Import(ctx, nil, bytes.NewReader(export)))
	for b.Loop() {
		must(Open(ctx, db, dir))
	}
}

func BenchmarkRedactWithNoSecrets(b *testing.B) {
	v, reply := open(b), strings.Repeat("- link \"Open\"\n", 700)
	for b.Loop() {
		v.Redact(reply)
	}
}

func TestABareDestinationGetsTheSchemeThatTheBrowserWouldUse(t *testing.T) {
	for address, want := range map[string]string{
		"bank.example": "https://bank.example", "localhost:3000": "http://localhost:3000", "https://localhost:3000": "https://localhost:3000",
	} {
		if got := must(Origin(address)); got != want {
			t.Errorf("%s gives %s", address, got)
		}
	}
}
