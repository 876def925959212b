package protocol

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
	"google.golang.org/protobuf/encoding/protowire"

	"belay/internal/lazy"
)

const gwtMedia = "text/x-gwt-rpc"

var errUnknownFormat = errors.New("its format is unknown")

// A budget counts the values that a parser has made.
type budget int

func (b *budget) spend(depth int) error {
	if *b++; *b > maxValues || depth > maxDepth {
		return errTooComplex
	}
	return nil
}

// parseSerialized reads the formats that have no names, or none that say what a request does.
func parseSerialized(media string, data []byte) (*Value, error) {
	switch {
	case media == gwtMedia:
		return parseGWT(string(data))
	case strings.HasPrefix(media, "application/grpc-web-text"):
		decoded, err := base64.StdEncoding.DecodeString(string(data))
		if err != nil {
			return nil, err
		}
		return parseSerialized("application/grpc-web", decoded)
	case strings.Contains(media, "grpc") || strings.Contains(media, "connect+proto"):
		const prefix = 5 // a flag for compression, and the length
		if len(data) < prefix || data[0] != 0 || int(binary.BigEndian.Uint32(data[1:])) != len(data)-prefix {
			return nil, errUnknownFormat
		}
		return parseProtobuf(data[prefix:], new(budget), 0)
	}
	if v := parsePHP(string(data)); v != nil {
		return v, nil
	}
	reader := bytes.NewReader(data)
	if v, err := parseMessagePack(msgpack.NewDecoder(reader), reader, new(budget), 0); err == nil && v.Kind >= Object && reader.Len() == 0 {
		return v, nil
	}
	if isText(data) && data[0] != '\n' && !strings.Contains(media, "proto") { // a line feed is also the tag of field 1
		return nil, errUnknownFormat
	}
	return parseProtobuf(data, new(budget), 0)
}

func isText(data []byte) bool {
	return utf8.Valid(data) && !bytes.ContainsFunc(data, func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) })
}

// textOrBytes keeps binary data as its size, since a person could make nothing of it.
func textOrBytes(data []byte) *Value {
	if isText(data) {
		return &Value{Kind: String, Text: string(data)}
	}
	return &Value{Kind: Bytes, Text: fmt.Sprintf("%d bytes", len(data))}
}

// parseProtobuf reads a message with no schema, as an object keyed by field numbers.
func parseProtobuf(data []byte, spent *budget, depth int) (*Value, error) {
	v := &Value{Kind: Object}
	for len(data) > 0 {
		if err := spent.spend(depth); err != nil {
			return nil, err
		}
		number, wireType, size := protowire.ConsumeField(data)
		if size < 0 || wireType == protowire.StartGroupType {
			return nil, errUnknownFormat
		}
		_, _, tagSize := protowire.ConsumeTag(data)
		content, member := data[tagSize:size], &Value{}
		switch wireType {
		case protowire.VarintType:
			n, _ := protowire.ConsumeVarint(content)
			member.Text = strconv.FormatInt(int64(n), 10)
		case protowire.Fixed32Type:
			member.Text = fmt.Sprint(math.Float32frombits(binary.LittleEndian.Uint32(content)))
		case protowire.Fixed64Type:
			member.Text = fmt.Sprint(math.Float64frombits(binary.LittleEndian.Uint64(content)))
		default:
			content, _ = protowire.ConsumeBytes(content)
			if member = textOrBytes(content); member.Kind == Bytes || strings.HasPrefix(member.Text, "\n") {
				inner, err := parseProtobuf(content, spent, depth+1)
				if errors.Is(err, errTooComplex) {
					return nil, err
				}
				if err == nil {
					member = inner
				}
			}
		}
		member.Key = strconv.Itoa(int(number))
		v.Items, data = append(v.Items, member), data[size:]
	}
	return v, nil
}

func parseMessagePack(d *msgpack.Decoder, rest *bytes.Reader, spent *budget, depth int) (*Value, error) {
	code, err := d.PeekCode()
	if err = errors.Join(err, spent.spend(depth)); err != nil {
		return nil, err
	}
	v := &Value{Kind: List}
	var count int
	switch {
	case msgpcode.IsFixedMap(code), code == msgpcode.Map16, code == msgpcode.Map32:
		v.Kind = Object
		count, err = d.DecodeMapLen()
	case msgpcode.IsFixedArray(code), code == msgpcode.Array16, code == msgpcode.Array32:
		count, err = d.DecodeArrayLen()
	case msgpcode.IsString(code), msgpcode.IsBin(code):
		if count, err = d.DecodeBytesLen(); err != nil || count > rest.Len() { // a false length must not be allocated
			return nil, errUnknownFormat
		}
		data := make([]byte, count)
		err = d.ReadFull(data)
		return textOrBytes(data), err
	default:
		scalar, err := d.DecodeInterface()
		return &Value{Text: strings.Replace(fmt.Sprint(scalar), "<nil>", "null", 1)}, err
	}
	for ; count > 0 && err == nil; count-- {
		key, member := &Value{}, &Value{}
		if v.Kind == Object {
			key, err = parseMessagePack(d, rest, spent, depth+1)
		}
		if err == nil {
			member, err = parseMessagePack(d, rest, spent, depth+1)
		}
		if err == nil {
			member.Key, v.Items = key.Text, append(v.Items, member)
		}
	}
	return v, err
}

var phpHead = lazy.Regexp(`^(?:N;|[ibd]:([^;]{1,40});|s:(\d{1,8}):"|(?:a|O:\d{1,4}:"[^"]{1,200}"):(\d{1,6}):\{)`)

// parsePHP reads an array or an object in the format of PHP's serialize, or gives nil.
func parsePHP(text string) *Value {
	if !strings.HasPrefix(text, "a:") && !strings.HasPrefix(text, "O:") {
		return nil
	}
	if v := phpValue(&text, new(budget), 0); text == "" {
		return v
	}
	return nil
}

// phpValue takes one value from the start of text.
func phpValue(text *string, spent *budget, depth int) *Value {
	head := phpHead().FindStringSubmatch((*text)[:min(len(*text), 250)])
	if head == nil || spent.spend(depth) != nil {
		return nil
	}
	*text = (*text)[len(head[0]):]
	size, _ := strconv.Atoi(head[2] + head[3]) // a scalar has none
	v, end := &Value{Text: head[1]}, ""
	switch {
	case head[2] != "":
		if size > len(*text) {
			return nil
		}
		v.Kind, v.Text, *text, end = String, (*text)[:size], (*text)[size:], `";`
	case head[3] != "":
		v.Kind, end = Object, "}"
		for range size {
			key, member := phpValue(text, spent, depth+1), phpValue(text, spent, depth+1)
			if key == nil || member == nil {
				return nil
			}
			member.Key = key.Text[strings.LastIndexByte(key.Text, 0)+1:] // a private member's name follows its class's
			v.Items = append(v.Items, member)
		}
	}
	var closed bool
	if *text, closed = strings.CutPrefix(*text, end); !closed {
		return nil
	}
	return v
}

var (
	gwtType    = lazy.Regexp(`^(\[*L?[\w.$]+;?/\d+|[\w$]+(\.[\w$]+){2,}|[BCDFIJSZ])$`)
	gwtEscapes = strings.NewReplacer(`\!`, "|", `\\`, `\`)
)

// parseGWT reads a GWT-RPC call: a version, flags, a table of strings, and then numbers that point into it or are arguments.
// The first four point at the module, its policy, the service and the method.
func parseGWT(text string) (*Value, error) {
	parts := strings.SplitN(strings.TrimSuffix(text, "|"), "|", maxValues)
	const header, pointers = 3, 4
	if len(parts) < header || len(parts) == maxValues {
		return nil, errUnknownFormat
	}
	size, err := strconv.Atoi(parts[2])
	if err != nil || size < pointers || size > len(parts)-header-pointers || strings.Join(parts[header+size:][:pointers], "|") != "1|2|3|4" {
		return nil, errUnknownFormat
	}
	table, arguments := parts[header:header+size], &Value{Kind: List, Key: "arguments"}
	for _, entry := range table[pointers:] {
		if !gwtType().MatchString(entry) {
			arguments.add("", gwtEscapes.Replace(entry), String)
		}
	}
	arguments.add("", strings.Join(parts[header+size+pointers:], " "), Scalar)
	v := &Value{Kind: Object}
	v.add("service", table[2], String)
	v.add("method", table[3], String)
	v.Items = append(v.Items, arguments)
	return v, nil
}
