package checkup

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/net/html"

	"belay/audit/recording"
	"belay/browser/control"
	"belay/browser/protocol"
	"belay/guard"
	"belay/guard/policy"
	"belay/internal/money"
)

// A recording has no markup. It has what belay saw of each control that was clicked, and the requests
// that followed, which is all that a verdict depends on. So a page is made of those.

// writtenSuite is a Suite as it is printed.
type writtenSuite struct {
	Room  string                       `yaml:"room,omitempty"`
	Pages map[string]map[string]string `yaml:"pages,omitempty"`
	Tests []writtenTest                `yaml:"tests"`
}

type writtenTest struct {
	Name    string `yaml:"name,omitempty"`
	Address string `yaml:"address,omitempty"`
	Page    string `yaml:"page,omitempty"`
	Click   string `yaml:"click,omitempty"`
	Expect  string `yaml:"expect"`
}

// FromRun writes a file of tests that expects of each address and click of a recorded run the verdict that it got.
func FromRun(ctx context.Context, recorder *recording.Recorder, run recording.Run) ([]byte, error) {
	recorded, err := recorder.Steps(ctx, run.ID)
	if err != nil {
		return nil, err
	}
	suite := writtenSuite{Room: run.Room, Pages: map[string]map[string]string{}}
	for _, step := range recorded {
		suite.add(guard.ParseTrace(step.Actions))
	}
	if len(suite.Tests) == 0 {
		return nil, errors.New("the run opened no page and clicked nothing")
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(suite), encoder.Close())
	return text.Bytes(), err
}

func (s *writtenSuite) add(trace guard.Trace) {
	var gestures []control.Gesture
	var requests []protocol.Request
	var verdicts []judgement
	for _, judged := range trace.Actions {
		if evidence := evidenceIn(judged.Evidence); !judged.Facts.Background {
			gestures, requests = append(gestures, evidence.Gestures...), append(requests, evidence.Requests...)
			verdicts = append(verdicts, judgement{judged.Facts, judged.Verdict})
		}
	}
	for _, raw := range trace.Evidence {
		requests = append(requests, evidenceIn(raw).Requests...)
	}
	gravest, _ := gravestOf(verdicts, false)
	test := writtenTest{Expect: wordFor(gravest.Ruling)}
	if gravest.Ruling == policy.Skip || gravest.Permit != "" && gravest.Ruling == policy.Allow {
		test.Expect = asks // a test is attended, and is no job's step
	}
	switch {
	case len(gestures) != 1:
	case gestures[0].Verb == control.Navigate && strings.HasPrefix(gestures[0].Text, "http"):
		if test.Address = gestures[0].Text; !slices.Contains(s.Tests, test) {
			s.Tests = append(s.Tests, test)
		}
	case gestures[0].Verb == control.Click && gestures[0].Control != nil && strings.HasPrefix(gestures[0].Control.Page, "http"):
		c, mark := gestures[0].Control, fmt.Sprint(len(s.Tests)+1)
		test.Page, _, _ = strings.Cut(c.Page, "#")
		test.Name, test.Click = fmt.Sprintf("click “%s”", cmp.Or(c.Name, c.Text, c.Tag)), fmt.Sprintf(`[recorded="%s"]`, mark)
		if s.Pages[test.Page] == nil {
			s.Pages[test.Page] = map[string]string{"html": "<script>" + strings.TrimSpace(resend) + "</script>\n"}
		}
		s.Pages[test.Page]["html"] += markup(c, mark, gravest.Facts, requests) + "\n"
		s.Tests = append(s.Tests, test)
	}
}

//go:embed resend.js
var resend string

func element(tag string, attrs map[string]string, children ...*html.Node) *html.Node {
	node := &html.Node{Type: html.ElementNode, Data: tag}
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		if attrs[name] != "" && name != "onclick" { // its script is not here
			node.Attr = append(node.Attr, html.Attribute{Key: name, Val: attrs[name]})
		}
	}
	for _, child := range children {
		node.AppendChild(child)
	}
	return node
}

func text(words string) *html.Node { return &html.Node{Type: html.TextNode, Data: words} }

func with(attrs, more map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, attrs)
	maps.Copy(all, more)
	return all
}

// markup rebuilds a control in its form and its surroundings.
func markup(c *control.Facts, mark string, facts policy.Facts, requests []protocol.Request) string {
	attrs := with(c.Attrs, map[string]string{"recorded": mark, "href": c.Href, "type": c.Type, "role": c.Role, "aria-label": c.Name, "sends": scripted(c, requests)})
	node := element(c.Tag, attrs, text(cmp.Or(c.Text, c.Name, "·")))
	if slices.Contains([]string{"input", "img", "area"}, c.Tag) {
		node = element(c.Tag, with(attrs, map[string]string{"value": c.Name, "alt": c.Name}))
	}
	said := c.Prompt
	if facts.HasAmount() {
		said += " Total: " + money.Sum{Value: facts.Amount, Currency: facts.Currency}.Display()
	}
	parts := []*html.Node{element("p", nil, text(said)), node}
	if form := c.Form; form != nil {
		for _, field := range form.Fields {
			if field.Node != c.Node || field.Node == "" && field.Type != "submit" {
				parts = append(parts, input(field))
			} else {
				node.Attr = append([]html.Attribute{{Key: "value", Val: field.Value}}, node.Attr...)
			}
		}
		parts = []*html.Node{element("form", with(form.Attrs, map[string]string{"action": form.Action, "method": form.Method, "role": form.Role}), parts...)}
	}
	node = element("div", map[string]string{"lang": c.Lang, "class": strings.Join(c.Around, " ")}, parts...)
	for _, role := range c.Within {
		node = element("div", map[string]string{"role": role}, node)
	}
	var page strings.Builder
	_ = html.Render(&page, element("section", nil, node)) // only a void element with children fails
	return page.String()
}

func input(field control.Field) *html.Node {
	attrs := map[string]string{"name": field.Name, "value": field.Value, "aria-label": field.Label}
	if slices.Contains([]string{"hidden", "search", "password", "file"}, field.Type) {
		attrs["type"] = field.Type
	}
	return element("input", attrs)
}

// scripted gives, as JSON for resend.js, the requests that the page's own script made at the click.
func scripted(c *control.Facts, requests []protocol.Request) string {
	type sent struct {
		URL     string            `json:"url"`
		Method  string            `json:"method"`
		Headers map[string]string `json:"headers,omitempty"`
		Body    string            `json:"body,omitempty"`
	}
	var all []sent
	for _, r := range requests {
		if r.Type == "Fetch" || r.Type == "XHR" || r.Type == protocol.Document && r.Method != http.MethodGet && !c.Submits {
			request := sent{URL: r.URL, Method: r.Method, Body: string(r.Body)}
			if kind := r.Header.Get("Content-Type"); kind != "" {
				request.Headers = map[string]string{"Content-Type": kind}
			}
			all = append(all, request)
		}
	}
	if all == nil {
		return ""
	}
	data, _ := json.Marshal(all) // it holds only text
	return string(data)
}
