package steps

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"belay/credentials/redact"
	"belay/internal/exactjson"
	"belay/internal/lazy"
)

// Recorded is one call of a recorded run.
type Recorded struct {
	Tool   string
	Args   json.RawMessage
	Reply  string
	Files  []string
	Repeat bool // it ran, or would have with a person's approval
	// Selectors has, for each element that the call acted on and in that order, one that matched only it, or "".
	Selectors []string
	Next      string // the selector by which a table's pages were turned
}

var (
	// lookingTools only inform a model, which a steps job does not have.
	lookingTools = []string{
		"browser_snapshot", "browser_find", "browser_console_messages", "browser_network_requests", "browser_network_request",
		"approval_wait", "ask_person", "note_list", "reply_continue",
	}
	referencePattern = lazy.Regexp(`^(f\d+)?e\d+$`)
	rolePattern      = lazy.Regexp(`^(?:role=row\[text=("(?:[^"\\]|\\.)*")\] >> )?role=([a-z]+)(?:\[name=("(?:[^"\\]|\\.)*")\])?$`)
)

// draftStep is a step of the job that is being written. Its arguments are JSON data, with these among them:
// an expression, a madeBy, and nil for a target that a person must choose.
type draftStep struct {
	tool  string
	args  any
	as    string
	table *seenTable // the last one that the run had seen

	rows, key, remark string // of a loop
	inner             []*draftStep
}

// expression is text in which ${{ }} is meant.
type expression string

// madeBy is the file of an earlier step. The next run's download may get another name.
type madeBy struct{ step *draftStep }

// FromRun writes the job that repeats a run's calls, as YAML for belay.yaml. References from
// snapshots, which mean nothing in another run, become targets that were unique on their page.
func FromRun(name, room string, calls []Recorded) ([]byte, error) {
	var list []*draftStep
	var table *seenTable
	files := map[string]*draftStep{}
	for _, call := range calls {
		var s *draftStep
		if call.Repeat && !slices.Contains(lookingTools, call.Tool) {
			s = &draftStep{tool: call.Tool, table: table}
			if err := s.read(call, files); err != nil {
				return nil, fmt.Errorf("step %d, %s: %w", len(list)+1, call.Tool, err)
			}
			if list = append(list, s); len(call.Files) > 0 {
				files[call.Files[0]] = s
			}
		}
		if seen := tableIn(call, s); seen != nil {
			if s != nil && s.tool == "browser_table" {
				s.aimAtTable(call, table, seen)
			}
			table = seen
		}
	}
	if len(list) == 0 {
		return nil, errors.New("the run did nothing that a job could repeat")
	}
	job := mapping("steps", new(writer).list(withLoops(list)))
	if room != "" {
		job.Content = append(mapping("room", scalar(room)).Content, job.Content...)
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(mapping("jobs", mapping(name, job))), encoder.Close())
	return text.Bytes(), err
}

func (s *draftStep) read(call Recorded, files map[string]*draftStep) error {
	var decoded any = map[string]any{}
	if len(call.Args) > 0 && string(call.Args) != "null" {
		if err := exactjson.Unmarshal(call.Args, &decoded); err != nil {
			return err
		}
	}
	if _, whole := decoded.(map[string]any); !whole {
		return errors.New("its arguments were too large to record")
	}
	r := argsReader{inBrowser: strings.HasPrefix(call.Tool, "browser_"), selectors: call.Selectors, files: files}
	s.args = r.read("", withNumbers(decoded))
	return nil
}

type argsReader struct {
	inBrowser bool
	selectors []string
	files     map[string]*draftStep
}

func (r *argsReader) read(key string, arg any) any {
	switch arg := arg.(type) {
	case map[string]any:
		for _, name := range inWrittenOrder(arg) {
			if r.inBrowser && strings.HasSuffix(strings.ToLower(name), "element") {
				delete(arg, name) // the model's own description
			} else {
				arg[name] = r.read(name, arg[name])
			}
		}
	case []any:
		for i, item := range arg {
			arg[i] = r.read(key, item)
		}
	case string:
		if r.inBrowser && slices.Contains(targetArgs, key) {
			return r.target(arg)
		} else if r.files[arg] != nil && key != "filename" {
			return madeBy{r.files[arg]}
		}
	}
	return arg
}

func (r *argsReader) target(written string) any {
	unique := ""
	if len(r.selectors) > 0 {
		unique, r.selectors = r.selectors[0], r.selectors[1:]
	}
	if !referencePattern().MatchString(written) {
		unique = written // a selector that matches several fails its call
	}
	match := rolePattern().FindStringSubmatch(unique)
	if match == nil && unique == "" {
		return nil
	} else if match == nil {
		return unique
	}
	target := map[string]any{"role": match[2]}
	for key, quoted := range map[string]string{"row": match[1], "name": match[3]} {
		if text := ""; json.Unmarshal([]byte(quoted), &text) == nil {
			target[key] = text
		}
	}
	return target
}

// inWrittenOrder is also the order in which a call acts on its targets.
func inWrittenOrder(args map[string]any) []string {
	rank := func(key string) int {
		return map[string]int{"url": -3, "startTarget": -3, "target": -2, "role": -2, "submit": 1}[key]
	}
	names := slices.Sorted(maps.Keys(args))
	slices.SortStableFunc(names, func(a, b string) int { return rank(a) - rank(b) })
	return names
}

// writer turns steps into YAML.
type writer struct {
	nodes    map[*draftStep]*yaml.Node
	named    int
	unchosen bool
}

func (w *writer) list(steps []*draftStep) *yaml.Node {
	if w.nodes == nil {
		w.nodes = map[*draftStep]*yaml.Node{}
	}
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, s := range steps {
		w.nodes[s] = w.step(s)
		list.Content = append(list.Content, w.nodes[s])
	}
	return list
}

func (w *writer) step(s *draftStep) *yaml.Node {
	if s.inner != nil {
		loop := mapping("for_each", scalar(s.rows))
		loop.HeadComment = s.remark
		loop.Content = append(loop.Content, scalar("once_per"), scalar(s.key), scalar("steps"), w.list(s.inner))
		return loop
	}
	if args, _ := s.args.(map[string]any); s.tool == "approve" {
		return mapping(s.tool, w.value(args["question"]))
	}
	w.unchosen = false
	step := mapping(s.tool, w.value(s.args))
	if step.Content[1].Style = yaml.FlowStyle; w.unchosen {
		step.HeadComment = "Nothing told this element from the others on its page. Replace null with a selector that does."
	}
	if strings.Contains(fmt.Sprint(s.args), redact.Mask) {
		step.HeadComment = strings.TrimSpace(step.HeadComment + "\nA secret was typed here, and is not recorded. Save it as a sign-in, and use browser_sign_in.")
	}
	if s.as != "" {
		step.Content = append(step.Content, scalar("as"), scalar(s.as))
	}
	return step
}

func (w *writer) value(arg any) *yaml.Node {
	node := &yaml.Node{}
	switch arg := arg.(type) {
	case map[string]any:
		node.Kind = yaml.MappingNode
		for _, name := range inWrittenOrder(arg) {
			w.unchosen = w.unchosen || arg[name] == nil && slices.Contains(targetArgs, name)
			node.Content = append(node.Content, scalar(name), w.value(arg[name]))
		}
	case []any:
		node.Kind = yaml.SequenceNode
		for _, item := range arg {
			node.Content = append(node.Content, w.value(item))
		}
	case string:
		return scalar(literally(arg))
	case expression:
		return scalar(string(arg))
	case madeBy:
		return scalar(opening + " " + w.nameOf(arg.step) + ".file " + closing)
	default:
		_ = node.Encode(arg) // it came from JSON
	}
	return node
}

func (w *writer) nameOf(s *draftStep) string {
	if s.as == "" {
		w.named++
		s.as = fmt.Sprint("download", w.named)
		w.nodes[s].Content = append(w.nodes[s].Content, scalar("as"), scalar(s.as))
	}
	return s.as
}

func scalar(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

func mapping(key string, value *yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{scalar(key), value}}
}

// literally keeps recorded text from being read as an expression.
func literally(text string) string { return strings.ReplaceAll(text, opening, `${{ '$' }}{{`) }
