package chromium

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

// MaxBody is about how much of a request's body an event gives. Chromium sends a body whole and twice over,
// which for a large upload would take several times its size in memory.
//
// Past it, postData is left out, and a member of postDataEntries has no bytes, as for a file. It has instead
// the body's size, and a digest that is the same for the same bytes.
const MaxBody = 8 << 20

// bodyEvents are the starts of the messages that carry a request's body.
var bodyEvents = []string{`{"method":"Fetch.`, `{"method":"Network.requestWillBeSent"`}

// readMessage returns the next message without its final NUL.
func readMessage(in *bufio.Reader) ([]byte, error) {
	start, err := in.ReadSlice(0)
	data := bytes.Clone(start)
	if errors.Is(err, bufio.ErrBufferFull) {
		if slices.ContainsFunc(bodyEvents, func(event string) bool { return bytes.HasPrefix(data, []byte(event)) }) {
			return withoutLargeBodies(bufio.NewReaderSize(io.MultiReader(bytes.NewReader(data), &restOfMessage{in: in}), in.Size()))
		}
		var rest []byte
		rest, err = in.ReadBytes(0)
		data = append(data, rest...)
	}
	return bytes.TrimSuffix(data, []byte{0}), err
}

// restOfMessage reads up to the next NUL.
type restOfMessage struct {
	in    *bufio.Reader
	ended bool
}

func (r *restOfMessage) Read(p []byte) (int, error) {
	if r.ended {
		return 0, io.EOF
	}
	if _, err := r.in.Peek(1); err != nil {
		return 0, io.ErrUnexpectedEOF
	}
	ready, _ := r.in.Peek(min(len(p), r.in.Buffered()))
	ready, _, r.ended = bytes.Cut(ready, []byte{0})
	n := copy(p, ready)
	if _, _ = r.in.Discard(n); r.ended {
		_, _ = r.in.Discard(1)
	}
	return n, nil
}

// withoutLargeBodies copies an event's JSON, string by string.
func withoutLargeBodies(in *bufio.Reader) ([]byte, error) {
	var out []byte
	roomForEntries := base64.StdEncoding.EncodedLen(MaxBody)
	for {
		between, err := in.ReadBytes('"')
		if out = append(out, bytes.TrimSuffix(between, []byte(`"`))...); errors.Is(err, io.EOF) {
			return out, nil
		}
		beforeText, isText := bytes.CutSuffix(out, []byte(`,"postData":`))
		beforeEntry, isEntry := bytes.CutSuffix(out, []byte(`{"bytes":`))
		room := math.MaxInt
		if isText {
			room = MaxBody
		} else if isEntry = isEntry && !bytes.HasSuffix(beforeEntry, []byte(":")); isEntry { // in a list, and so no header of that name
			room = roomForEntries
		}
		s, err := readString(in, room)
		switch {
		case err != nil:
			return nil, err
		case s.length <= room:
			out = append(append(append(out, '"'), slices.Concat(s.parts...)...), '"')
			if isEntry {
				roomForEntries -= s.length
			}
		case isText:
			out = beforeText
		default:
			out = fmt.Appendf(beforeEntry, `{"size":%d,"digest":"%x"`, s.length/4*3-s.padding, s.digest)
		}
	}
}

// jsonString is a string as it was written, between its quotes.
type jsonString struct {
	parts           [][]byte // only if it was short enough
	digest          []byte   // only if it was not
	length, padding int
}

// readString reads to the closing quote, and keeps no more than room.
func readString(in *bufio.Reader, room int) (s jsonString, _ error) {
	sum := sha256.New()
	for escaped := false; ; {
		part, err := in.ReadSlice('"')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return s, io.ErrUnexpectedEOF
		}
		content := bytes.TrimSuffix(part, []byte(`"`))
		slashes := len(content) - len(bytes.TrimRight(content, `\`))
		escaped = (escaped && slashes == len(content)) != (slashes%2 == 1)
		closed := err == nil && !escaped
		if closed {
			part = content
		}
		escaped = escaped && err != nil
		s.length, s.padding = s.length+len(part), s.padding+bytes.Count(part, []byte("="))
		if s.length <= room {
			s.parts = append(s.parts, bytes.Clone(part))
		} else {
			for _, kept := range s.parts {
				sum.Write(kept)
			}
			sum.Write(part)
			s.parts = nil
		}
		if closed {
			if s.length > room {
				s.digest = sum.Sum(nil)
			}
			return s, nil
		}
	}
}
