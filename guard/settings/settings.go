// Package settings keeps the belay.yaml that an owner last accepted, and works out from it what of
// today's file is in force. It checks no password and raises no card.
package settings

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"belay/guard/policy"
	"belay/internal/config"
	"belay/internal/home"
	"belay/internal/store"
)

// WaitingNotice is what a person is told while a change waits.
const WaitingNotice = "belay.yaml has changes that are not in force, because they may widen access. An owner can accept them on their card, or with belay apply."

// Standing is how a home's file stands to what was accepted.
type Standing struct {
	File    *config.Config
	InForce *config.Config      // File itself when nothing waits
	Waiting []policy.Difference // for an owner
	// Unasked says why File is to be accepted with no owner's word. It is empty when it is not.
	Unasked string

	own     row
	changed bool // own differs from what is stored
}

// row is one home's part of the table. An acceptance counts for every home on the database, and a
// narrowing for the one whose file it came from.
type row struct {
	home              string
	accepted, follows int64
	history
}

type history struct {
	// Files are the last file that was wholly in force, and each later one that narrowed it. Without
	// those, a site that was taken out could be put back with no card.
	Files [][]byte `json:"files"`
	Place place    `json:"place"`
	Seen  string   `json:"seen"` // the digest of the home's file when this was saved
}

// place holds the keys that can differ between the daemons of one database.
type place struct{ Listen, Workspace, TLSCert, TLSKey, CAFile string }

func placeOf(cfg *config.Config) place {
	return place{cfg.Listen, cfg.Workspace, cfg.Inbox.TLSCert, cfg.Inbox.TLSKey, cfg.CAFile}
}

func historyOf(cfg *config.Config) history {
	return history{Files: [][]byte{cfg.Source()}, Place: placeOf(cfg), Seen: cfg.Digest()}
}

func loadRows(ctx context.Context, db *store.DB) ([]row, error) {
	return store.Rows(ctx, db, func(rows *sql.Rows, r *row) error {
		var body []byte
		if err := rows.Scan(&r.home, &r.accepted, &r.follows, &body); err != nil {
			return err
		}
		return json.Unmarshal(body, &r.history)
	}, `SELECT home, accepted, follows, body FROM accepted_settings ORDER BY accepted DESC, home`)
}

// Load compares a home's file with what was accepted. Where nothing ever was, first stands for that.
func Load(ctx context.Context, db *store.DB, dir home.Dir, file, first *config.Config) (Standing, error) {
	rows, err := loadRows(ctx, db)
	if err != nil {
		return Standing{}, fmt.Errorf("read the accepted settings: %w", err)
	}
	s := Standing{File: file, own: row{home: string(dir), history: historyOf(file)}}
	if target, err := filepath.EvalSymlinks(s.own.home); err == nil {
		s.own.home = target
	}
	i := slices.IndexFunc(rows, func(r row) bool { return r.home == s.own.home })
	if i >= 0 {
		s.own = rows[i]
	}
	switch {
	case len(rows) == 0:
		s.own.history, s.changed = historyOf(first), true
	case i < 0 || s.own.follows != rows[0].accepted:
		s.own.Files, s.own.follows, s.changed = rows[0].Files, rows[0].accepted, true
		if rows[0].Seen == file.Digest() {
			s.own.Place = rows[0].Place
		}
	}
	s.settle()
	switch {
	case len(s.Waiting) > 0 && dir != "" && config.IsFixed(dir.Config()):
		s.InForce, s.Waiting, s.Unasked = file, nil, "belay's user cannot change the file"
	case len(s.Waiting) == 0 && len(rows) == 0:
		s.Unasked = "it is the first that this database has seen"
	}
	return s, nil
}

// settle works out what is in force, and remembers what the file has narrowed.
func (s *Standing) settle() {
	before := s.own.inForce(s.File)
	s.InForce, s.Waiting = Compare(before, s.File)
	switch {
	case s.File.Digest() == s.own.Seen: // an old file must not undo what an owner has since accepted in another home
	case len(s.Waiting) == 0:
		s.own.history, s.changed = historyOf(s.File), true
	default:
		if len(policy.Differences(before, s.InForce)) > 0 {
			s.own.Files = append(slices.Clip(s.own.Files), s.File.Source())
		}
		s.own.Seen, s.changed = s.File.Digest(), true
	}
}

// inForce replays the files. One that this version cannot read counts as empty, so that all of today's waits.
func (h history) inForce(file *config.Config) (cfg *config.Config) {
	for _, text := range h.Files {
		next, err := file, error(nil)
		if !bytes.Equal(text, file.Source()) {
			next, err = config.Parse(text, policy.CheckConfig)
		}
		if err != nil {
			next, _ = config.Parse(nil)
		}
		if cfg != nil {
			next = policy.Narrowed(cfg, next)
		}
		cfg = next
	}
	placed := *cfg
	placed.Listen, placed.Workspace, placed.CAFile = h.Place.Listen, h.Place.Workspace, h.Place.CAFile
	placed.Inbox.TLSCert, placed.Inbox.TLSKey = h.Place.TLSCert, h.Place.TLSKey
	return &placed
}

// Compare returns before with all of file that provably gives no more access, and what is left of file.
func Compare(before, file *config.Config) (inForce *config.Config, waiting []policy.Difference) {
	inForce = policy.Narrowed(before, file)
	inForce.Database = file.Database // another database has its own owners, vault and accepted settings
	if isLoopback(file.Listen) {
		inForce.Listen = file.Listen
	}
	if waiting = policy.Differences(inForce, file); len(waiting) == 0 {
		return file, nil
	}
	return inForce, waiting
}

func isLoopback(listen string) bool {
	host, _, _ := net.SplitHostPort(listen)
	ip, _ := netip.ParseAddr(host)
	return host == "localhost" || ip.IsLoopback()
}

// Diff shows, in unified format, how the file differs from the last one that was wholly in force.
func (s Standing) Diff() string {
	accepted := s.InForce.Source()
	if len(s.own.Files) > 0 {
		accepted = s.own.Files[0]
	}
	return udiff.Unified("belay.yaml", "belay.yaml", asLines(accepted), asLines(s.File.Source()))
}

// asLines hides what an editor changes by itself, which would mark every line, or the last, as new.
func asLines(file []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	return strings.TrimSuffix(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n") + "\n"
}

// Unsaved reports whether Save has anything to store.
func (s Standing) Unsaved() bool { return s.changed || s.Unasked != "" }

const upsert = `INSERT INTO accepted_settings (home, accepted, follows, body) VALUES ($1, $2, $3, $4)
	ON CONFLICT (home) DO UPDATE SET accepted = excluded.accepted, follows = excluded.follows, body = excluded.body
	WHERE accepted_settings.follows <= excluded.follows`

func (r row) store(ctx context.Context, tx *sql.Tx) error {
	body, err := json.Marshal(r.history)
	if err == nil {
		_, err = tx.ExecContext(ctx, upsert, r.home, r.accepted, r.follows, string(body))
	}
	return err
}

// Save makes what is in force last. It never undoes an acceptance that came after Load.
func (s Standing) Save(ctx context.Context, tx *sql.Tx) error {
	if s.Unasked != "" {
		return s.Accept(ctx, tx)
	}
	return s.own.store(ctx, tx)
}

// Accept stores all of File as an owner's word.
func (s Standing) Accept(ctx context.Context, tx *sql.Tx) error {
	var last int64
	if err := tx.QueryRowContext(ctx, lastAccepted).Scan(&last); err != nil {
		return err
	}
	return row{home: s.own.home, accepted: last + 1, follows: last + 1, history: historyOf(s.File)}.store(ctx, tx)
}

const lastAccepted = `SELECT COALESCE(MAX(accepted), 0) FROM accepted_settings`

// Acceptances returns a number that rises with each acceptance, in any home.
func Acceptances(ctx context.Context, db *store.DB) (count int64, err error) {
	err = db.QueryRowContext(ctx, lastAccepted).Scan(&count)
	return count, err
}

// CarryOver gives a backup's database the settings that were accepted in the one that it is about to replace.
func CarryOver(ctx context.Context, current, restored *store.DB) error {
	rows, err := loadRows(ctx, current)
	if err != nil || len(rows) == 0 {
		return err
	}
	return restored.Write(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM accepted_settings`)
		for _, r := range rows {
			if err == nil {
				err = r.store(ctx, tx)
			}
		}
		return err
	})
}
