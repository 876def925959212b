package protocol

import (
	"bytes"
	"encoding/xml"
	"errors"
	"html"
	"io"
	"mime"
	"mime/multipart"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"belay/internal/lazy"
)

type format int

const (
	opaque format = iota
	formFormat
	jsonFormat
	xmlFormat
	serializedFormat // its values can be shown, but not what they mean
)

// A body is a request's parsed content. Value is nil if none of it could be read.
type body struct {
	*Value
	format  format
	problem string // why it is opaque
	files   bool
}

func mediaType(r Request) (string, map[string]string) {
	media, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // without a type, the content decides
	return media, parameters
}

func parseBody(r Request) body {
	media, parameters := mediaType(r)
	data := bytes.TrimPrefix(r.Body, []byte("\ufeff"))
	b := body{Value: &Value{Kind: Object}, format: formFormat, files: r.Partial}
	var err error
	switch {
	case len(data) > maxBody:
		err = errTooComplex
	case r.Header.Get("Content-Encoding") != "":
		err = errors.New("it is compressed")
	case media == "multipart/form-data":
		err = b.readParts(data, parameters["boundary"])
	case r.Partial:
		err = errors.New("it is a file or a stream")
	case len(data) == 0:
	case media == "application/graphql":
		b.add("query", string(data), String)
	case looksLikeJSON(data) && !strings.Contains(media, "proto"):
		b.format = jsonFormat
		b.Value, err = parseJSON(data)
	case data[0] == '<':
		b.format = xmlFormat
		b.Value, err = parseXML(data)
	case bytes.Count(data, []byte("&")) > maxValues:
		err = errTooComplex
	case media == "application/x-www-form-urlencoded", looksLikeForm(data) && media != gwtMedia && !strings.Contains(media, "grpc"):
		b.Value = parseQuery(string(data))
	default:
		b.format = serializedFormat
		b.Value, err = parseSerialized(media, data)
	}
	if err != nil {
		b.format, b.problem = opaque, "belay cannot understand what it sends"
		if errors.Is(err, errTooComplex) {
			b.problem = "it is too large or too deeply nested to be judged"
		}
		if media != "multipart/form-data" {
			b.Value = nil
		}
	}
	if b.format == formFormat {
		b.decode(r.Charset)
	}
	return b
}

var characterReference = lazy.Regexp(`&#\d+;`)

// decode reads a form's fields from its character set. A browser writes the characters that the set lacks as references.
func (v *Value) decode(charset string) {
	encoding, err := htmlindex.Get(charset)
	if err != nil || encoding == unicode.UTF8 || strings.HasPrefix(strings.ToLower(charset), "utf-") { // a page in UTF-16 sends UTF-8
		return
	}
	for _, member := range v.Items {
		for _, text := range []*string{&member.Key, &member.Text} {
			decoded, _ := encoding.NewDecoder().String(*text) // bytes that mean nothing become U+FFFD
			*text = characterReference().ReplaceAllStringFunc(decoded, html.UnescapeString)
		}
	}
}

func looksLikeForm(data []byte) bool {
	return bytes.IndexByte(data, '=') > 0 && utf8.Valid(data) && !bytes.ContainsFunc(data, func(r rune) bool { return r <= ' ' })
}

func (b *body) readParts(data []byte, boundary string) error {
	parts := multipart.NewReader(bytes.NewReader(data), boundary)
	for len(b.Items) < maxValues {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF means that the body was cut short
			return nil
		}
		if err != nil {
			return err
		}
		if name := part.FileName(); name != "" {
			b.add(part.FormName(), name, File)
			b.files = true
			continue
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return err
		}
		b.add(part.FormName(), string(content), String)
	}
	return errTooComplex
}

// parseXML reads a document as objects keyed by their elements' local names.
func parseXML(data []byte) (*Value, error) {
	decoder := xml.NewDecoder(bytes.NewReader(data))
	open := []*Value{{Kind: Object}}
	var content strings.Builder
	for range maxValues {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return open[0], nil
		}
		if err != nil {
			return nil, err
		}
		current := open[len(open)-1]
		switch token := token.(type) {
		case xml.StartElement:
			if len(open) > maxDepth {
				return nil, errTooComplex
			}
			child := &Value{Kind: String, Key: token.Name.Local}
			current.Kind, current.Items = Object, append(current.Items, child)
			open = append(open, child)
			content.Reset()
		case xml.CharData:
			content.Write(token)
		case xml.EndElement:
			if current.Kind == String {
				current.Text = strings.TrimSpace(content.String())
			}
			open = open[:len(open)-1]
		case xml.Directive:
			return nil, errors.New("a document type can redefine the content")
		}
	}
	return nil, errTooComplex
}
