package steps

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"belay/internal/exactjson"
)

// Recorded is one call of a recorded run.
type Recorded struct {
	Tool   string
	Args   json.RawMessage
	Reply  string
	Files  []string
	Repeat bool // it ran, or would have with a person's approval
}

var (
	// lookingTools only inform a model, which a steps job does not have.
	lookingTools = []string{
		"browser_snapshot", "browser_find", "browser_console_messages", "browser_network_requests", "browser_network_request",
		"approval_wait", "ask_person", "note_list", "reply_continue",
	}
	referencePattern = pattern(`^(f\d+)?e\d+$`)
	snapshotPattern  = pattern(`- ([a-z]+)(?: ("(?:[^"\\]|\\.)*"))?[^"\n]*?\[ref=(\w+)\]`)
)

// FromRun writes the job that repeats a run's calls, as YAML for belay.yaml. References from
// snapshots, which mean nothing in another run, become roles and names.
func FromRun(name, room string, calls []Recorded) ([]byte, error) {
	w := rewriter{elements: map[string]element{}, files: map[string]*yaml.Node{}}
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, call := range calls {
		if call.Repeat && !slices.Contains(lookingTools, call.Tool) {
			step, err := w.step(call)
			if err != nil {
				return nil, fmt.Errorf("step %d, %s: %w", len(list.Content)+1, call.Tool, err)
			}
			list.Content = append(list.Content, step)
		}
		w.learn(call.Reply)
	}
	if len(list.Content) == 0 {
		return nil, errors.New("the run did nothing that a job could repeat")
	}
	job := mapping("steps", list)
	if room != "" {
		job.Content = append(mapping("room", scalar(room)).Content, job.Content...)
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(mapping("jobs", mapping(name, job))), encoder.Close())
	return text.Bytes(), err
}

func scalar(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

func mapping(key string, value *yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{scalar(key), value}}
}

// element is what a snapshot said of a reference.
type element struct {
	role, name string
	nth        int // among the like elements of that reply; 0 if it was alone
}

type rewriter struct {
	elements map[string]element
	files    map[string]*yaml.Node // the step that made each file
	named    int
}

func (w *rewriter) learn(reply string) {
	alike := map[element][]string{}
	for _, match := range snapshotPattern().FindAllStringSubmatch(reply, -1) {
		e := element{role: match[1]}
		if match[2] != "" && json.Unmarshal([]byte(match[2]), &e.name) != nil || slices.Contains(alike[e], match[3]) {
			continue
		}
		alike[e] = append(alike[e], match[3])
	}
	for e, references := range alike {
		for i, reference := range references {
			known := w.elements[reference]
			if len(references) > 1 {
				e.nth = i + 1
			}
			// A later reply shows only a part of the page, so the first one counts best.
			if known.role != e.role || known.name != e.name || known.nth == 0 {
				w.elements[reference] = e
			}
		}
	}
}

func (w *rewriter) step(call Recorded) (*yaml.Node, error) {
	args := &yaml.Node{Kind: yaml.MappingNode}
	var decoded any
	if len(call.Args) > 0 {
		if err := exactjson.Unmarshal(call.Args, &decoded); err != nil {
			return nil, err
		}
	}
	switch decoded := decoded.(type) {
	case nil:
	case map[string]any:
		if call.Tool == "approve" {
			return mapping(call.Tool, scalar(literally(cellText(decoded["question"])))), nil
		}
		if err := args.Encode(withNumbers(decoded)); err != nil {
			return nil, err
		}
	default:
		return nil, errors.New("its arguments were too large to record")
	}
	if err := w.rewrite(args, "", strings.HasPrefix(call.Tool, "browser_")); err != nil {
		return nil, err
	}
	args.Style = yaml.FlowStyle
	step := mapping(call.Tool, args)
	if len(call.Files) > 0 {
		w.files[call.Files[0]] = step
	}
	return step, nil
}

func (w *rewriter) rewrite(node *yaml.Node, key string, inBrowser bool) error {
	switch {
	case node.Kind == yaml.MappingNode:
		var kept []*yaml.Node
		for pair := range slices.Chunk(node.Content, 2) {
			if inBrowser && strings.HasSuffix(strings.ToLower(pair[0].Value), "element") {
				continue // the model's own description
			}
			if err := w.rewrite(pair[1], pair[0].Value, inBrowser); err != nil {
				return err
			}
			kept = append(kept, pair...)
		}
		node.Content = kept
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			if err := w.rewrite(item, key, inBrowser); err != nil {
				return err
			}
		}
	case inBrowser && slices.Contains(targetArgs, key) && referencePattern().MatchString(node.Value):
		e, known := w.elements[node.Value]
		if !known {
			return fmt.Errorf("no recorded reply says what %s was", node.Value)
		}
		*node = *e.target()
	case w.files[node.Value] != nil && key != "filename": // the next run's download gets another name
		*node = *scalar(opening + " " + w.nameOf(w.files[node.Value]) + ".file " + closing)
	default:
		node.Value = literally(node.Value)
	}
	return nil
}

// literally keeps recorded text from being read as an expression.
func literally(text string) string { return strings.ReplaceAll(text, opening, `${{ '$' }}{{`) }

func (e element) target() *yaml.Node {
	node := mapping("role", scalar(e.role))
	if e.name != "" {
		node.Content = append(node.Content, scalar("name"), scalar(literally(e.name)))
	}
	if e.nth != 0 {
		node.Content = append(node.Content, scalar("nth"), &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!int", Value: fmt.Sprint(e.nth)})
	}
	return node
}

func (w *rewriter) nameOf(step *yaml.Node) string {
	if len(step.Content) == 2 {
		w.named++
		step.Content = append(step.Content, scalar("as"), scalar(fmt.Sprint("download", w.named)))
	}
	return step.Content[3].Value
}
