package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on a file. They are far above real use, and keep a few aliases from filling the memory.
const (
	maxBytes  = 4 << 20
	maxValues = 500_000
	maxDepth  = 64
)

// ParseNode reads one YAML or JSON document as people save it, and returns its top value.
// Aliases and merge keys are expanded, and every key is a unique scalar. An empty file is a null.
func ParseNode(data []byte) (*yaml.Node, error) {
	if len(data) > maxBytes {
		return nil, Errorf(0, "the file is larger than %d MB", maxBytes>>20)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if json.Valid(data) {
		data = jsonAsYAML(data)
	}
	top := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return new(expander).expand(top, 0)
		case err != nil:
			return nil, syntaxError(data, err)
		case isNull(document.Content[0]):
		case !isNull(top):
			return nil, Errorf(document.Line, "a second document starts here; remove the --- line")
		default:
			top = document.Content[0]
		}
	}
}

// jsonAsYAML mends what the YAML library does not read in JSON: tabs as indentation, \/ and surrogate pairs.
func jsonAsYAML(data []byte) []byte {
	escapes := regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\.`)
	return escapes.ReplaceAllFunc(bytes.ReplaceAll(data, []byte("\t"), []byte(" ")), func(escape []byte) []byte {
		var character string
		if len(escape) == 2 && escape[1] != '/' || json.Unmarshal([]byte(`"`+string(escape)+`"`), &character) != nil {
			return escape
		}
		return []byte(character)
	})
}

// syntaxError adds the fix for the slips that people make most.
func syntaxError(data []byte, err error) error {
	message, line := strings.TrimPrefix(err.Error(), "yaml: "), 0
	if found := regexp.MustCompile(`^line (\d+): (.*)`).FindStringSubmatch(message); found != nil {
		line, _ = strconv.Atoi(found[1])
		message = found[2]
	}
	if strings.Contains(message, "UTF-") {
		return Errorf(line, "the file is not UTF-8 text; save it as UTF-8")
	}
	slips := []struct {
		pattern *regexp.Regexp
		fix     string
	}{
		{regexp.MustCompile("^```"), "remove the ``` lines around the text"},
		{regexp.MustCompile(`^[^#"']*\x{a0}`), "the line has a no-break space, as text copied from a web page can; type a plain one"},
		{regexp.MustCompile(`^ *\t`), "the line is indented with a tab; use spaces"},
		{regexp.MustCompile(`^[^#"']*schedule: +[*@]`), `a schedule that starts with * or @ needs quotes, as in "*/5 * * * *"`},
		{regexp.MustCompile(`^[^#"']*[^#"'${]\{[^#"']*\$\{\{`), `inside { }, a value with ${{ }} needs quotes`},
		{regexp.MustCompile(`^[^#"']*\{[^#"'}]*: #.*\}`), `a value that starts with # needs quotes, as in "#pay"`},
		{regexp.MustCompile(`^[^#"']*(- |: |\[|, ?) *\*[./ ]`), `a value that starts with * needs quotes, as in "*.example.com"`},
		{regexp.MustCompile(`^[^#"']*\[[0-9a-f]*:[0-9a-f:]*\]:`), `an IPv6 address needs quotes, as in "[::1]:3000"`},
	}
	number := 0
	for text := range bytes.Lines(data) {
		number++
		for _, slip := range slips {
			if number >= line-1 && slip.pattern.Match(text) {
				return Errorf(number, "%s", slip.fix)
			}
		}
	}
	if strings.HasPrefix(message, "mapping values are not allowed") {
		return Errorf(line, "a value with a colon and a space in it needs quotes, or else the line is indented too far")
	}
	return Errorf(line, "this is not valid YAML (%s); check the indentation, brackets and quotes", message)
}

func isNull(node *yaml.Node) bool {
	return node == nil || node.Kind == 0 || node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

// expander copies a tree without its aliases, counting the values.
type expander struct{ values int }

func (e *expander) expand(node *yaml.Node, depth int) (*yaml.Node, error) {
	e.values++
	switch {
	case e.values > maxValues:
		return nil, Errorf(node.Line, "the file has more than %d values once its aliases are expanded", maxValues)
	case depth > maxDepth:
		return nil, Errorf(node.Line, "values are nested more than %d deep, or an alias contains itself", maxDepth)
	case node.Kind == yaml.AliasNode:
		return e.expand(node.Alias, depth+1)
	case node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!"):
		return nil, Errorf(node.Line, "a value that starts with ! needs quotes")
	}
	plain := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value, Line: node.Line, Column: node.Column}
	for _, child := range node.Content {
		expanded, err := e.expand(child, depth+1)
		if err != nil {
			return nil, err
		}
		plain.Content = append(plain.Content, expanded)
	}
	if plain.Kind == yaml.MappingNode {
		return plain, mergeKeys(plain)
	}
	return plain, nil
}

// mergeKeys replaces a mapping's "<<" with the keys that it brings, and refuses a repeated key.
func mergeKeys(mapping *yaml.Node) error {
	var content, sources []*yaml.Node
	lines := map[string]int{}
	for key, value := range pairs(mapping) {
		first, repeated := lines[key.Value]
		switch {
		case key.Kind != yaml.ScalarNode:
			return Errorf(key.Line, "a key must be a word; a value that starts with {{ needs quotes")
		case repeated:
			return Errorf(key.Line, "the key %q is already on line %d; keep one of them", key.Value, first)
		case key.Tag != "!!merge":
			content = append(content, key, value)
		case value.Kind == yaml.SequenceNode:
			sources = value.Content
		default:
			sources = []*yaml.Node{value}
		}
		lines[key.Value] = key.Line
	}
	for _, source := range sources {
		if source.Kind != yaml.MappingNode {
			return Errorf(source.Line, "<< can only merge a mapping")
		}
		for key, value := range pairs(source) {
			if _, taken := lines[key.Value]; !taken {
				content, lines[key.Value] = append(content, key, value), key.Line
			}
		}
	}
	mapping.Content = content
	return nil
}

// pairs yields the keys and values of a mapping, and nothing for any other node.
func pairs(mapping *yaml.Node) func(yield func(key, value *yaml.Node) bool) {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; mapping != nil && mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
			if !yield(mapping.Content[i], mapping.Content[i+1]) {
				return
			}
		}
	}
}

// valueOf returns the value of a mapping's key, or nil.
func valueOf(mapping *yaml.Node, name string) *yaml.Node {
	for key, value := range pairs(mapping) {
		if key.Value == name {
			return value
		}
	}
	return nil
}
