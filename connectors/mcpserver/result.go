package mcpserver

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/guard"
)

const (
	maxText   = 1 << 20
	maxImages = 10
)

func outcomeOf(result *mcp.CallToolResult) guard.Outcome {
	if result.NeedsInput() {
		return guard.Outcome{Status: guard.Failed, Text: "Error: the server wants to ask something before it goes on, which belay does not pass on."}
	}
	outcome := guard.Outcome{Status: guard.Done, Value: result.StructuredContent}
	var texts []string
	for _, content := range result.Content {
		if image, ok := content.(*mcp.ImageContent); ok && len(outcome.Images) < maxImages {
			outcome.Images = append(outcome.Images, guard.Image{MIME: image.MIMEType, Data: image.Data})
		} else {
			texts = append(texts, textOf(content))
		}
	}
	if len(texts) == 0 && outcome.Value != nil {
		texts = []string{asJSON(outcome.Value)}
	}
	outcome.Text = cmp.Or(strings.Join(texts, "\n"), "The server's reply has no text.")
	if len(outcome.Text) > maxText {
		// Between words, so as not to cut a secret out of the redactor's sight.
		kept := outcome.Text[:max(strings.LastIndexAny(outcome.Text[:maxText], "\n "), 0)]
		outcome.Text = fmt.Sprintf("%s\n[The reply has %d more bytes, which were left out. Ask for less at once.]", kept, len(outcome.Text)-len(kept))
		outcome.Value = nil
	}
	if result.IsError {
		outcome.Status, outcome.Text = guard.Failed, "Error: "+strings.TrimPrefix(outcome.Text, "Error: ")
	}
	return outcome
}

func textOf(content mcp.Content) string {
	switch content := content.(type) {
	case *mcp.TextContent:
		return content.Text
	case *mcp.ResourceLink:
		return fmt.Sprintf("[%s: %s]", content.Name, content.URI)
	case *mcp.EmbeddedResource:
		if content.Resource != nil {
			return cmp.Or(content.Resource.Text, fmt.Sprintf("[%s is not text, and was left out]", content.Resource.URI))
		}
	}
	return "[A part of the reply that is not text was left out]"
}
