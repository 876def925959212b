package checkup

import (
	"encoding/json"
	"slices"

	"go.yaml.in/yaml/v3"

	"belay/browser"
	"belay/guard"
	"belay/internal/config"
	"belay/jobs/steps"
)

// A call is a tool with its arguments, written as a job's step is: "tool: {argument: value}".
type call struct {
	tool string
	args json.RawMessage
}

// UnmarshalYAML reads a call.
func (c *call) UnmarshalYAML(node *yaml.Node) error {
	switch {
	case node.Kind == yaml.ScalarNode:
		return c.read(node.Value, &yaml.Node{Kind: yaml.MappingNode}, node.Line)
	case node.Kind != yaml.MappingNode || len(node.Content) != 2:
		return config.Errorf(node.Line, "write one tool and its arguments, as in browser_press_key: {key: Enter}")
	}
	return c.read(node.Content[0].Value, node.Content[1], node.Line)
}

// read checks the arguments of a browser's tool. Those of any other are checked when it is described.
func (c *call) read(name string, args *yaml.Node, line int) (err error) {
	tool, _ := browserTool(name)
	c.tool = name
	c.args, err = steps.Arguments(tool, args, line)
	return err
}

func browserTool(name string) (_ guard.Tool, found bool) {
	tools := browser.Tools()
	if i := slices.IndexFunc(tools, func(tool guard.Tool) bool { return tool.Name == name }); i >= 0 {
		return tools[i], true
	}
	return guard.Tool{Name: name}, false
}

func (c call) inBrowser() bool {
	_, found := browserTool(c.tool)
	return found
}

// A click is a call of browser_click, written as its target.
type click struct {
	call
	target string
}

// UnmarshalYAML reads a selector, or a role and a name.
func (c *click) UnmarshalYAML(node *yaml.Node) error {
	args := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{{Kind: yaml.ScalarNode, Value: "target"}, node}}
	if err := c.read("browser_click", args, node.Line); err != nil {
		return err
	}
	var read struct{ Target string }
	err := json.Unmarshal(c.args, &read)
	c.target = read.Target
	return err
}

// navigation takes an address with no scheme as a browser's address bar does.
func navigation(address string) call {
	args, _ := json.Marshal(map[string]string{"url": withScheme(address)}) // strings always marshal
	return call{"browser_navigate", args}
}
