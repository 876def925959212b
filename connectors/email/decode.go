package email

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"net/url"
	"strconv"
	"strings"

	"belay/connectors"
	"belay/internal/mailtext"
)

// The standard library's decoders give up on flaws that mail programs pass over, such as missing
// padding, long lines and control characters. So these follow the programs.

var errDamaged = errors.New("its encoding is damaged")

// decodeTransfer gives errDamaged with as much as could be read.
func decodeTransfer(encoding string, encoded []byte) ([]byte, error) {
	switch strings.ToLower(encoding) {
	case "base64":
		return decodeBase64(encoded)
	case "quoted-printable":
		return decodeQuoted(encoded), nil
	}
	return encoded, nil
}

func decodeBase64(encoded []byte) (content []byte, err error) {
	for piece := range bytes.SplitSeq(bytes.Join(bytes.Fields(encoded), nil), []byte("=")) {
		if content, err = base64.RawStdEncoding.AppendDecode(content, piece); err != nil {
			return content, errDamaged
		}
	}
	return content, nil
}

func decodeQuoted(encoded []byte) (content []byte) {
	for {
		before, rest, found := bytes.Cut(encoded, []byte("="))
		if content, encoded = append(content, before...), rest; !found {
			return content
		}
		if value, _ := hex.AppendDecode(nil, rest[:min(len(rest), 2)]); len(value) == 1 {
			content, encoded = append(content, value[0]), rest[2:]
		} else if next, joins := bytes.CutPrefix(bytes.TrimLeft(rest, " \t\r"), []byte("\n")); joins || len(next) == 0 {
			encoded = next
		} else {
			content = append(content, '=')
		}
	}
}

// parameter reads one in any form of RFC 2231: servers pass those on as they are.
func parameter(params map[string]string, name string) string {
	pieces := []string{name}
	for i := 0; params[name+"*"] == "" && i < len(params); i++ {
		pieces = append(pieces[:i], name+"*"+strconv.Itoa(i))
	}
	var label, value string
	for i, piece := range pieces {
		escaped, isEscaped := params[piece+"*"]
		if fields := strings.SplitN(escaped, "'", 3); i == 0 && len(fields) == 3 {
			label, escaped = fields[0], fields[2]
		}
		if !isEscaped {
			value += params[piece]
		} else if text, err := url.PathUnescape(escaped); err == nil {
			value += text
		}
	}
	if value == "" {
		return connectors.Text(params[name])
	}
	return mailtext.Decode([]byte(value), label)
}
