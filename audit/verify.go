package audit

import (
	"bufio"
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLine is far above the longest entry that belay writes.
const maxLine = 1 << 20

// Report says what an export holds, as far as it could be checked.
type Report struct {
	Valid       bool   `json:"valid"`
	FirstBad    int64  `json:"first_bad,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`
	Signed      string `json:"signed,omitempty"` // when its last entry was added
	First       int64  `json:"first"`
	Last        int64  `json:"last"`
	Entries     int64  `json:"entries"`
	Gaps        int64  `json:"gaps"`
}

// BadEntry names the first entry that the signatures do not vouch for.
type BadEntry struct {
	Seq, Line int64
	Cause     error
}

func (b *BadEntry) Error() string {
	return fmt.Sprintf("the first bad entry is %d, at line %d of %s: %v", b.Seq, b.Line, entriesFile, b.Cause)
}

// Verify checks an export, in constant memory. If expectedKey is a fingerprint, that key must have signed it.
func Verify(export fs.FS, expectedKey string) (Report, error) {
	key, err := readKey(export)
	if err != nil {
		return Report{}, err
	}
	report := Report{Fingerprint: fingerprint(key)}
	if expectedKey != "" && !strings.EqualFold(strings.TrimSpace(expectedKey), report.Fingerprint) {
		return report, fmt.Errorf("it is signed by the key %s, and not by the one expected", report.Fingerprint)
	}
	signed, err := readSmall(export, headFile)
	if err != nil {
		return report, err
	}
	h, err := openHead(key, string(signed))
	if err != nil {
		return report, fmt.Errorf("%s is bad: %w", headFile, err)
	}
	report.Signed, report.First, report.Last, report.Entries = h.time, h.start.seq+1, h.end.seq, h.end.seq-h.start.seq

	entries, err := openPart(export, entriesFile)
	if err != nil {
		return report, err
	}
	defer entries.Close()
	checkpoints, err := openPart(export, checkpointsFile)
	if err != nil {
		return report, err
	}
	defer checkpoints.Close()
	v := verifier{key: key, head: h, at: h.start, vouched: h.start.seq, checkpoints: bufio.NewScanner(checkpoints)}
	err = v.walk(entries)
	report.Valid, report.Gaps = err == nil, v.gaps
	if bad, ok := errors.AsType[*BadEntry](err); ok {
		report.FirstBad = bad.Seq
	}
	return report, err
}

type verifier struct {
	key         ed25519.PublicKey
	head        head
	checkpoints *bufio.Scanner
	at          link
	vouched     int64 // the last entry that a signature covers so far
	gaps        int64
}

func (v *verifier) bad(seq int64, cause error) error {
	return &BadEntry{Seq: seq, Line: seq - v.head.start.seq, Cause: cause}
}

// walk takes CRLF for LF.
func (v *verifier) walk(entries io.Reader) error {
	lines := bufio.NewScanner(entries)
	lines.Buffer(make([]byte, maxLine), maxLine)
	for lines.Scan() {
		if err := v.step(lines.Bytes()); err != nil {
			return err
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return v.bad(v.at.seq+1, errors.New("it is too long to be an entry"))
	case err != nil:
		return err
	case v.at.seq < v.head.end.seq:
		return v.bad(v.at.seq+1, fmt.Errorf("it is missing: the log is cut off, and should go on to entry %d", v.head.end.seq))
	case v.checkpoints.Scan():
		return fmt.Errorf("%s goes on past the end that %s gives: the log is cut off", checkpointsFile, headFile)
	}
	return v.vouch(v.head.end)
}

func (v *verifier) step(line []byte) error {
	if v.at.seq == v.head.end.seq {
		if err := v.vouch(v.head.end); err != nil {
			return err
		}
		return v.bad(v.at.seq+1, errors.New("it was added after the signed end"))
	}
	next, err := v.at.follow(line)
	if err != nil {
		return v.bad(v.at.seq+1, err)
	}
	v.at = next
	if bytes.Contains(line[:min(len(line), 100)], []byte(`"event":"`+gapEvent+`"`)) {
		v.gaps++
	}
	if next.seq%checkpointEvery != 0 {
		return nil
	}
	v.checkpoints.Scan()
	checkpoint, err := openCheckpoint(v.key, v.checkpoints.Text())
	if err != nil || checkpoint.seq != next.seq {
		return fmt.Errorf("%s has no valid checkpoint for entry %d", checkpointsFile, next.seq)
	}
	return v.vouch(checkpoint)
}

// vouch catches a forger who made new hashes: they cannot match the signed one.
func (v *verifier) vouch(signed link) error {
	if signed != v.at {
		return v.bad(v.vouched+1, fmt.Errorf("it or a later one up to entry %d was rewritten: they do not lead to the signed hash", v.at.seq))
	}
	v.vouched = signed.seq
	return nil
}

// openPart reads past a byte-order mark and reads UTF-16, as a copy that went through Windows may need.
func openPart(export fs.FS, name string) (io.ReadCloser, error) {
	file, err := export.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is missing: give the whole folder that `belay audit export` wrote", name)
	}
	return struct {
		io.Reader
		io.Closer
	}{transform.NewReader(bufio.NewReaderSize(file, 64<<10), unicode.BOMOverride(transform.Nop)), file}, err
}

func readSmall(export fs.FS, name string) ([]byte, error) {
	file, err := openPart(export, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxLine))
}

func readKey(export fs.FS) (ed25519.PublicKey, error) {
	text, err := readSmall(export, keyFile)
	if err != nil {
		return nil, err
	}
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
		if key, ok := parsed.(ed25519.PublicKey); ok {
			return key, nil
		}
	}
	return nil, fmt.Errorf("%s holds no Ed25519 public key", keyFile)
}
