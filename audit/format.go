package audit

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// This file is the format that README.txt explains to an auditor.

const (
	seqPrefix  = `{"seq":`
	hashPrefix = `,"hash":"`
	hashSuffix = `"}`
	hashLength = 2 * sha256.Size
	tailLength = len(hashPrefix) + hashLength + len(hashSuffix)

	checkpointEvery  = 1000
	checkpointFormat = "belay audit checkpoint: entry %d has hash %s"
	headFormat       = "belay audit log: after entry %d with hash %s up to entry %d with hash %s as of %s"
)

// link is a place in the chain: an entry's number and its hash in hexadecimal.
type link struct {
	seq  int64
	hash [hashLength]byte
}

// origin is the place before the first entry.
func origin() link { return link{hash: [hashLength]byte(bytes.Repeat([]byte("0"), hashLength))} }

func parseLink(seq int64, hash string) (link, error) {
	if len(hash) != hashLength || seq < 0 {
		return link{}, errors.New("it names no entry")
	}
	return link{seq, [hashLength]byte([]byte(hash))}, nil
}

// next is the place of the line that follows l and starts with content.
func (l link) next(content []byte) link {
	hasher := sha256.New()
	hasher.Write(l.hash[:])
	hasher.Write(content)
	var sum [sha256.Size]byte
	next := link{seq: l.seq + 1}
	hex.Encode(next.hash[:], hasher.Sum(sum[:0]))
	return next
}

// line makes the line that follows l from a JSON object.
func (l link) line(body []byte) (string, link) {
	content := fmt.Appendf(nil, "%s%d,%s", seqPrefix, l.seq+1, body[1:len(body)-1])
	next := l.next(content)
	return string(content) + hashPrefix + string(next.hash[:]) + hashSuffix, next
}

// follow checks that line is the one after l, and returns its place.
func (l link) follow(line []byte) (link, error) {
	rest, hasSeq := bytes.CutPrefix(line, []byte(seqPrefix))
	number, _, _ := bytes.Cut(rest, []byte(","))
	seq, err := strconv.ParseInt(string(number), 10, 64)
	end := len(line) - tailLength
	if !hasSeq || err != nil || end < 0 || !bytes.HasPrefix(line[end:], []byte(hashPrefix)) || !bytes.HasSuffix(line, []byte(hashSuffix)) {
		return link{}, errors.New("it is not a whole entry")
	}
	if seq != l.seq+1 {
		return link{}, fmt.Errorf("entry %d is in its place: a line was removed, added or moved", seq)
	}
	next := l.next(line[:end])
	if !bytes.Equal(next.hash[:], line[end+len(hashPrefix):][:hashLength]) {
		return link{}, errors.New("it does not match its hash: it was edited")
	}
	return next, nil
}

// head vouches for both ends of the chain. Its wording differs from a checkpoint's,
// so that a log cut off at a checkpoint does not pass for a whole one.
type head struct {
	start, end link // start is the place before the oldest entry that is kept
	time       string
}

func (h head) sign(key ed25519.PrivateKey) string {
	return sign(key, fmt.Sprintf(headFormat, h.start.seq, h.start.hash[:], h.end.seq, h.end.hash[:], h.time))
}

func openHead(key ed25519.PublicKey, signed string) (head, error) {
	var h head
	var startSeq, endSeq int64
	var startHash, endHash string
	if err := openSigned(key, signed, headFormat, &startSeq, &startHash, &endSeq, &endHash, &h.time); err != nil {
		return head{}, err
	}
	var startErr, endErr error
	h.start, startErr = parseLink(startSeq, startHash)
	h.end, endErr = parseLink(endSeq, endHash)
	return h, errors.Join(startErr, endErr)
}

func signCheckpoint(key ed25519.PrivateKey, at link) string {
	return sign(key, fmt.Sprintf(checkpointFormat, at.seq, at.hash[:]))
}

func openCheckpoint(key ed25519.PublicKey, signed string) (link, error) {
	var seq int64
	var hash string
	if err := openSigned(key, signed, checkpointFormat, &seq, &hash); err != nil {
		return link{}, err
	}
	return parseLink(seq, hash)
}

type signedStatement struct {
	Statement string `json:"statement"`
	Signature []byte `json:"signature"`
}

func sign(key ed25519.PrivateKey, statement string) string {
	signed, _ := json.Marshal(signedStatement{statement, ed25519.Sign(key, []byte(statement))}) // cannot fail
	return string(signed)
}

func openSigned(key ed25519.PublicKey, signed, format string, into ...any) error {
	var s signedStatement
	if json.Unmarshal([]byte(signed), &s) != nil {
		return errors.New("it is not a signed statement")
	}
	if !ed25519.Verify(key, []byte(s.Statement), s.Signature) {
		return errors.New("its signature is wrong")
	}
	if _, err := fmt.Fscanf(strings.NewReader(s.Statement), format, into...); err != nil {
		return errors.New("it is a statement of another kind")
	}
	return nil
}

func fingerprint(key ed25519.PublicKey) string {
	sum := sha256.Sum256(key)
	return hex.EncodeToString(sum[:])
}
