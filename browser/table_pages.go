package browser

import (
	"context"
	"fmt"

	"belay/browser/tools"
	"belay/guard"
)

// readTablePages is browser_table. Each click on its next control is a call of its own, which the gate judges like any other.
func (s *Session) readTablePages(ctx context.Context, call guard.Call) guard.Outcome {
	ctx, pager := tools.WithPager(ctx)
	for {
		outcome := s.callOnce(ctx, call)
		next := pager.Next()
		if next == nil || outcome.Status != guard.Done {
			return outcome
		}
		click := guard.Call{Connection: call.Connection, InPage: true, Page: call.Page, Tool: "browser_click", Args: next}
		outcome = s.run.Call(ctx, click, func(ctx context.Context) guard.Outcome { return s.callOnce(ctx, click) })
		stopped := fmt.Sprintf("the table was not read past page %d", pager.Pages())
		switch {
		case outcome.Status == guard.Held: // the card's result would be taken for the table
			return guard.Failure(fmt.Errorf("%s, because the click on next waits for a person. Call approval_wait with %s, "+
				"then read the table again from its first page", stopped, outcome.Card))
		case outcome.Status != guard.Done:
			return guard.Failure(fmt.Errorf("%s. The click on next gave: %s", stopped, outcome.Text))
		case outcome.BrokenPage != "":
			return guard.Failure(fmt.Errorf("%s: %s", stopped, outcome.BrokenPage))
		}
	}
}
