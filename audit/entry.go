package audit

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	"belay/internal/plain"
)

// maxField bounds each text of an entry, so that a page or an agent cannot fill the disk through one.
const maxField = 1000

// Entry is one thing that happened. Every field but Data is stored as written, less secrets,
// so values belong in Data alone.
type Entry struct {
	Event      string `json:"event"` // such as "card.approved"
	Actor      string `json:"actor,omitempty"`
	Room       string `json:"room,omitempty"`
	Run        string `json:"run,omitempty"`
	Card       string `json:"card,omitempty"`
	Connection string `json:"connection,omitempty"`
	Tool       string `json:"tool,omitempty"`
	Account    string `json:"account,omitempty"`
	Subject    string `json:"subject,omitempty"` // the name or id of what it concerns: a user, a grant, a sign-in, a job
	// Digest is stored under a secret key: the plain digest of an amount or a name can be guessed.
	Digest string `json:"digest,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Data is stored as types, sizes and paths unless values are on.
	Data any `json:"-"`
}

// pending is an entry that no longer shares memory with its caller.
type pending struct {
	entry Entry
	data  []byte
	at    time.Time
	body  []byte // in place of the others, for one that would take too much room while it waits
}

func (l *Log) capture(entry Entry) pending {
	p := pending{entry: entry, at: l.options.Now()}
	if entry.Data != nil {
		var err error
		if p.data, err = json.Marshal(entry.Data); err != nil {
			p.data = []byte("null")
		}
		p.entry.Data = nil
	}
	if p.size() > maxValues {
		return pending{at: p.at, body: l.encodeOne(p)}
	}
	return p
}

func (p *pending) size() int {
	size := 256 + len(p.data) + len(p.body)
	for _, text := range p.entry.texts() {
		size += len(*text)
	}
	return size
}

func (e *Entry) texts() [10]*string {
	return [...]*string{&e.Event, &e.Actor, &e.Room, &e.Run, &e.Card, &e.Connection, &e.Tool, &e.Account, &e.Subject, &e.Reason}
}

// body is a line without its number and hash.
type body struct {
	Time string `json:"time"`
	Entry
	description
}

func (l *Log) encode(entries []pending) [][]byte {
	bodies := make([][]byte, len(entries))
	for i, p := range entries {
		if bodies[i] = p.body; p.body == nil {
			bodies[i] = l.encodeOne(p)
		}
	}
	return bodies
}

func (l *Log) encodeOne(p pending) []byte {
	b := body{Time: stamp(p.at), Entry: p.entry, description: describe(p.data, l.options.Redact, l.options.Settings().AuditValues)}
	for _, text := range b.texts() {
		if *text != "" {
			*text = plain.Clip(l.options.Redact(*text), maxField)
		}
	}
	if b.Digest != "" {
		mac := hmac.New(sha256.New, l.digestKey)
		mac.Write([]byte(b.Digest))
		b.Digest = hex.EncodeToString(mac.Sum(nil))
	}
	data, _ := json.Marshal(b) // strings, and values that came from JSON
	return data
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }
