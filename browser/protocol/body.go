package protocol

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"strings"
	"unicode/utf8"
)

type format int

const (
	opaque format = iota
	formFormat
	jsonFormat
	xmlFormat
)

// A body is a request's parsed content.
type body struct {
	*value
	format  format
	problem string // why it is opaque
	files   bool
}

func parseBody(r Request) body {
	media, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // without a type, the content decides
	data := bytes.TrimPrefix(r.Body, []byte("\ufeff"))
	b := body{value: &value{kind: object}, format: formFormat, files: r.Partial}
	var err error
	switch {
	case len(data) > maxBody:
		err = errors.New("it is too large")
	case r.Header.Get("Content-Encoding") != "":
		err = errors.New("it is compressed")
	case media == "multipart/form-data":
		err = b.readParts(data, parameters["boundary"])
	case r.Partial:
		err = errors.New("it is a file or a stream")
	case len(data) == 0:
	case media == "application/graphql":
		b.add("query", string(data), text)
	case looksLikeJSON(data):
		b.format = jsonFormat
		b.value, err = parseJSON(data)
	case data[0] == '<':
		b.format = xmlFormat
		b.value, err = parseXML(data)
	case bytes.Count(data, []byte("&")) > maxValues:
		err = errTooComplex
	case media == "application/x-www-form-urlencoded", looksLikeForm(data):
		b.value = parseQuery(string(data))
	default:
		err = errors.New("its format is unknown")
	}
	if err != nil {
		b.format, b.problem = opaque, "belay cannot understand what it sends"
		if errors.Is(err, errTooComplex) || len(data) > maxBody {
			b.problem = "it is too large or too deeply nested to be judged"
		}
		if media != "multipart/form-data" {
			b.value = nil
		}
	}
	return b
}

func looksLikeForm(data []byte) bool {
	return bytes.IndexByte(data, '=') > 0 && utf8.Valid(data) && !bytes.ContainsFunc(data, func(r rune) bool { return r <= ' ' })
}

func (b *body) readParts(data []byte, boundary string) error {
	parts := multipart.NewReader(bytes.NewReader(data), boundary)
	for len(b.items) < maxValues {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF means that the body was cut short
			return nil
		}
		if err != nil {
			return err
		}
		if name := part.FileName(); name != "" {
			b.add(part.FormName(), name, file)
			b.files = true
			continue
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return err
		}
		b.add(part.FormName(), string(content), text)
	}
	return errTooComplex
}

// parseXML reads a document as objects keyed by their elements' local names.
func parseXML(data []byte) (*value, error) {
	decoder := xml.NewDecoder(bytes.NewReader(data))
	open := []*value{{kind: object}}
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
			child := &value{kind: text, key: token.Name.Local}
			current.kind, current.items = object, append(current.items, child)
			open = append(open, child)
			content.Reset()
		case xml.CharData:
			content.Write(token)
		case xml.EndElement:
			if current.kind == text {
				current.text = strings.TrimSpace(content.String())
			}
			open = open[:len(open)-1]
		case xml.Directive:
			return nil, errors.New("a document type can redefine the content")
		}
	}
	return nil, errTooComplex
}
