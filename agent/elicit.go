package agent

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/guard"
	"belay/internal/plain"
)

// linkSender hands a card's link to a client that can open one for its user. The client's answer is
// never read: only a person who is signed in to the inbox decides.
type linkSender struct {
	run     *Run
	request *mcp.CallToolRequest
	asked   *mcp.CallToolResult // the reply that carries the link, in the versions of MCP where only a reply can
}

// send reports whether the call must reply now, with asked.
func (l *linkSender) send(ctx context.Context, card guard.Card) (reply bool) {
	can := l.request.ClientCapabilities()
	if can == nil || can.Elicitation == nil || can.Elicitation.URL == nil {
		return false
	}
	if _, sent := l.run.linked.LoadOrStore(card.ID, nil); sent {
		return false
	}
	link := &mcp.ElicitParams{
		Mode: "url", URL: l.run.door.Guard.Link(card.ID),
		ElicitationID: card.ID, // in every version: Codex fails the call without it
		Message:       "A card waits for you in belay's inbox, and only your answer there counts: " + plain.Clip(card.View.Title, 200),
	}
	if l.request.ProtocolVersion() >= firstStateless {
		l.asked = &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{card.ID: link}, RequestState: card.ID}
		return true
	}
	// The link is of use until the card is answered, which can be long after this call.
	open, closeLink := context.WithCancel(context.WithoutCancel(ctx))
	go l.request.Session.Elicit(open, link) //nolint:errcheck // it decides nothing, and the reply has the link too
	go func() {
		defer closeLink()
		l.run.guard.Await(l.run.guard.Context(), card.ID)
		_ = l.request.Session.NotifyElicitationComplete(l.run.guard.Context(), &mcp.ElicitationCompleteParams{ElicitationID: card.ID}) // the client may have gone
	}()
	return false
}
