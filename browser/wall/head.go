package wall

import (
	"bufio"
	"bytes"
	"errors"
	"slices"
	"strings"
)

// maxHead leaves room for Chromium's longest address, which is 2 MB.
const maxHead = 4 << 20

// head is the start of an HTTP/1.1 message, kept as it was written. net/http would refuse addresses
// that browsers send and servers take, such as /100%, and would reorder and respell the headers.
type head struct {
	start   [3]string // method, target and version; or version, status and reason
	headers []string
}

func readHead(in *bufio.Reader) (head, error) {
	var text []byte
	for !bytes.HasSuffix(text, []byte("\n\r\n")) && !bytes.HasSuffix(text, []byte("\n\n")) {
		line, err := in.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return head{}, err
		}
		if text = append(text, line...); len(text) > maxHead {
			return head{}, errors.New("the headers are too long")
		}
	}
	lines := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\r' || r == '\n' })
	if len(lines) == 0 {
		return head{}, errors.New("the message has no first line")
	}
	h := head{headers: lines[1:]}
	copy(h.start[:], strings.SplitN(lines[0], " ", len(h.start)))
	return h, nil
}

func named(name string) func(line string) bool {
	return func(line string) bool {
		return len(line) > len(name) && line[len(name)] == ':' && strings.EqualFold(line[:len(name)], name)
	}
}

func (h *head) get(name string) string {
	if i := slices.IndexFunc(h.headers, named(name)); i >= 0 {
		return strings.TrimSpace(h.headers[i][len(name)+1:])
	}
	return ""
}

func (h *head) remove(name string) { h.headers = slices.DeleteFunc(h.headers, named(name)) }

// replace puts a line in the place of a header, or first if there is none.
func (h *head) replace(name, line string) {
	i := max(0, slices.IndexFunc(h.headers, named(name)))
	h.remove(name)
	h.headers = slices.Insert(h.headers, i, line)
}

func (h *head) bytes() []byte {
	return []byte(strings.Join(slices.Concat([]string{strings.Join(h.start[:], " ")}, h.headers, []string{"\r\n"}), "\r\n"))
}
