package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"belay/browser/outline"
	"belay/browser/page"
	"belay/internal/plain"
)

// Sizes in characters.
const (
	replyLimit  = 9000
	bodyLimit   = 7800 // of the lines of a page, leaving room for its address and the notices
	goneLimit   = 400  // of the lines that have gone
	lineLimit   = 300  // of an address, a title or a notice
	dialogLimit = 2000
	foldGain    = 300 // the least that folding must save
)

const onlyFocus = "Only the focus changed:\n"

// Report says what has changed since the last reply, or gives the start of a new page.
func Report(ctx context.Context, b *page.Browser) (Reply, error) { return report(ctx, b, "") }

// report is Report with a first line of its own, in place of "nothing changed".
func report(ctx context.Context, b *page.Browser, lead string) (Reply, error) {
	if b.CurrentTab() == "" {
		return withNotices(ctx, b, "No tab is open."), nil
	}
	update, err := b.Update(ctx, bodyLimit)
	switch {
	case errors.Is(err, page.ErrDialog):
		return withNotices(ctx, b, lead), nil
	case err != nil:
		return Reply{}, err
	case update.Loading:
		lead += "The page is still loading: browser_wait_for can wait for more.\n"
	}
	if update.Before == nil {
		pages := outline.Pages(update.Lines, bodyLimit)
		text := heading(update.View) + writeFolded(b, pages[0], update)
		if len(pages) > 1 || update.Partial {
			text += "The page goes on: call browser_snapshot with page 2, or browser_find to search all of it.\n"
		}
		reply := withNotices(ctx, b, lead+text)
		if update.Status >= http.StatusInternalServerError {
			reply.BrokenPage = fmt.Sprintf("the site answered with HTTP status %d", update.Status)
		}
		return reply, nil
	}
	changed := changes(b, update)
	reply := withNotices(ctx, b, lead+changed)
	reply.Unchanged = reply.Text == "" || strings.HasPrefix(changed, onlyFocus) && reply.Text == strings.TrimSpace(changed)
	if reply.Text == "" {
		reply.Text = "Done. Nothing on the page changed."
	}
	return reply, nil
}

func heading(view *page.View) string {
	text := "Page URL: " + plain.Cut(view.URL, lineLimit) + "\n"
	if view.Title != "" {
		text += "Page Title: " + plain.Cut(view.Title, lineLimit/2) + "\n"
	}
	switch {
	case view.Status >= 400:
		text += fmt.Sprintf("HTTP status: %d\n", view.Status)
	case view.Failure == "net::ERR_CACHE_MISS":
		text += "This page was the answer to a form, and the browser did not keep it. The form was not sent again, since that could " +
			"repeat what it did. Call browser_navigate_back once more to reach the form, or open another address.\n"
	case view.Failure == "net::ERR_RESPONSE_HEADERS_MULTIPLE_CONTENT_LENGTH": // how the wall fails a request without a retry
		text += "The page could not be loaded: the site gave no answer. If a form was sent, it may or may not have been stored: check before you repeat it.\n"
	case view.Failure != "":
		text += "The page could not be loaded: " + view.Failure + "\n"
	}
	return text
}

func changes(b *page.Browser, update *page.Update) string {
	var text string
	if update.URL != update.Before.URL || update.Title != update.Before.Title {
		text = heading(update.View)
	}
	change := update.Change
	if len(change.New) > 0 {
		pages := outline.Pages(change.New, bodyLimit-goneLimit)
		text += "Changed:\n" + writeFolded(b, pages[0], update)
		if len(pages) > 1 {
			text += fmt.Sprintf("%d more lines changed: call browser_snapshot or browser_find to read them.\n", len(change.New)-len(pages[0]))
		}
	}
	if len(change.Gone) > 0 {
		shown := outline.Pages(change.Gone, goneLimit)[0]
		text += "Gone:\n" + strings.TrimSuffix(plain.Cut(outline.Write(shown, nil), goneLimit), "\n") + "\n"
		if more := len(change.Gone) - len(shown); more > 0 {
			text += fmt.Sprintf("and %d more lines.\n", more)
		}
	}
	if at := indexOf(update.Lines, update.Focus); text == "" && at >= 0 && update.Focus != update.Before.Focus {
		line := update.Lines[at]
		line.Depth = 0
		text = onlyFocus + outline.Write([]outline.Line{line}, b.Ref)
	}
	return text
}

func indexOf(lines []outline.Line, node outline.Node) int {
	return slices.IndexFunc(lines, func(line outline.Line) bool { return line.Node == node && node != 0 })
}

func write(b *page.Browser, lines []outline.Line, focus outline.Node) string {
	if at := indexOf(lines, focus); at >= 0 {
		lines = slices.Clone(lines)
		lines[at].Head += " [active]"
	}
	return outline.Write(lines, b.Ref)
}

// writeFolded is write with what repeats from earlier replies folded, if that is worth its explanation.
func writeFolded(b *page.Browser, lines []outline.Line, update *page.Update) string {
	const howToUnfold = "Lines with | are folded, and lack addresses: browser_snapshot unfolds them.\n"
	defer b.Shown().Add(lines)
	whole := write(b, lines, update.Focus)
	if update.Again || len(whole) < foldGain {
		return whole
	}
	if folded := write(b, b.Shown().Fold(lines, update.Focus, b.Ref), update.Focus) + howToUnfold; len(folded)+foldGain <= len(whole) {
		return folded
	}
	return whole
}

// withNotices makes a reply of text and of what has happened outside the page. If both do not fit, the list of
// tabs is dropped first: no line of a page may be lost between its pages.
func withNotices(ctx context.Context, b *page.Browser, text string) Reply {
	notices := b.TakeNotices()
	var lines []string
	if d := notices.Dialog; d != nil {
		lines = append(lines, fmt.Sprintf("A dialog is open (%s): %s. Answer it with browser_handle_dialog.", d.Type, strconv.Quote(plain.Cut(d.Message, dialogLimit))))
	}
	if notices.Chooser {
		lines = append(lines, "A file chooser is open. Answer it with browser_file_upload.")
	}
	for _, name := range notices.Files {
		lines = append(lines, "Downloaded to the workspace: "+name)
	}
	for _, name := range notices.Downloading {
		lines = append(lines, "Still downloading "+strconv.Quote(plain.Cut(name, lineLimit))+". A later reply says when it is done.")
	}
	for _, note := range notices.Notes {
		lines = append(lines, plain.Cut(note, lineLimit))
	}
	text = strings.TrimSpace(strings.TrimSuffix(text, "\n") + "\n" + strings.Join(lines, "\n"))
	if notices.TabsChanged {
		list, _ := tabList(ctx, b) // without it the reply is still true
		if utf8.RuneCountInString(text+list) > min(replyLimit-1, len(text)+bodyLimit/4) {
			list = "The open tabs changed: call browser_tabs to list them."
		}
		text = strings.TrimSpace(text + "\n" + list)
	}
	return Reply{Text: plain.Cut(text, replyLimit), Files: notices.Files, PageAsks: notices.Dialog != nil && notices.Dialog.Type != "alert"}
}

func tabList(ctx context.Context, b *page.Browser) (string, error) {
	tabs, err := b.Tabs(ctx)
	if len(tabs) == 0 {
		return "No tab is open.", err
	}
	room := min(lineLimit, bodyLimit/len(tabs)-len("- 99: []()\n")) / 2
	lines := []string{"Open tabs:"}
	for i, t := range tabs {
		var current string
		if t.Current {
			current = "(current) "
		}
		lines = append(lines, fmt.Sprintf("- %d: %s[%s](%s)", i, current, plain.Cut(t.Title, room), plain.Cut(t.URL, room)))
	}
	return strings.Join(lines, "\n"), nil
}

// output replies with redacted text of any length: in a file if one is named, else as much as fits.
func output(ctx context.Context, b *page.Browser, filename, text string) (Reply, error) {
	if filename != "" {
		return saved(ctx, b, filename, []byte(text))
	}
	return withNotices(ctx, b, fitted(text, bodyLimit)), nil
}

func fitted(text string, limit int) string {
	if short := plain.Cut(text, limit); short != text {
		return fmt.Sprintf("%s\nThat is %d of %d characters: pass filename to save them all.", short, limit, utf8.RuneCountInString(text))
	}
	return text
}

func saved(ctx context.Context, b *page.Browser, filename string, content []byte) (Reply, error) {
	name, err := b.Save(filename, bytes.NewReader(content))
	if err != nil {
		return Reply{}, err
	}
	reply := withNotices(ctx, b, "Saved to the workspace: "+name)
	reply.Files = append(reply.Files, name)
	return reply, nil
}
