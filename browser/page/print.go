package page

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/download"
)

const (
	// printBinding is how documents.js says that the page has called print().
	printBinding = "belayPrint"
	printWait    = 30 * time.Second
	// maxPrintouts is how many a page may make in one action, or between two.
	maxPrintouts = 5
)

var errShowsSecret = errors.New("the page shows a secret, which a PDF would keep. Take a screenshot, in which it is masked")

// printout is a document as it was when it called print().
type printout struct{ Title, HTML string }

func (b *Browser) followPrinting() {
	b.onBinding(printBinding, func(t *tab, live *document, payload string) {
		var p printout
		if json.Unmarshal([]byte(payload), &p) != nil {
			return
		}
		id := "print " + t.id
		if b.action.printouts++; b.incoming[id] != nil || b.action.printouts > maxPrintouts {
			b.note("The page printed again and again, and not each printout was saved.")
			return
		}
		if live != t.main.doc {
			live = nil // Chromium prints only whole tabs
		}
		name := download.Name(b.options.Redact(cmp.Or(strings.TrimSpace(p.Title), "printout")) + ".pdf")
		b.incoming[id] = &incomingFile{name: name, awaited: true}
		b.action.events++
		go func() { // ends within printWait
			saved, err := b.savePrintout(live, p, name)
			if err != nil {
				err = &download.Error{Name: name, Cause: err}
			}
			b.fileArrived(id, saved, err)
		}()
	})
}

// savePrintout prints the tab itself if it still shows what it meant to print, and else the copy.
func (b *Browser) savePrintout(live *document, p printout, name string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), printWait)
	defer cancel()
	var pdf []byte
	unchanged, err := false, errLeft
	if live != nil && b.run(ctx, live, &unchanged, "isAsPrinted") == nil && unchanged {
		pdf, err = b.printTab(ctx, live.frame.tab)
	}
	if err != nil {
		pdf, err = b.printCopy(ctx, p.HTML)
	}
	if err != nil {
		return "", err
	}
	return b.Save(name, bytes.NewReader(pdf))
}

func (b *Browser) printCopy(ctx context.Context, html string) ([]byte, error) {
	frame, closeTab, err := b.Scratch(ctx)
	if err != nil {
		return nil, err
	}
	defer closeTab()
	t, err := b.tabNamed(frame.ID)
	if err != nil {
		return nil, err
	}
	b.conn.Send(t.session, proto.EmulationSetScriptExecutionDisabled{Value: true})
	if err := b.call(ctx, t, t.session, proto.PageSetDocumentContent{FrameID: proto.PageFrameID(t.id), HTML: b.Options().Redact(html)}, nil); err != nil {
		return nil, err
	}
	err = b.until(ctx, func() (until time.Time) { // for its pictures
		for _, r := range b.requests {
			if r.tab == t {
				until = latest(until, r.hold)
			}
		}
		return until
	})
	if err != nil {
		return nil, err
	}
	return b.printTab(ctx, t)
}

// PDF prints the current tab.
func (b *Browser) PDF(ctx context.Context) ([]byte, error) {
	t, err := b.tab()
	if err != nil {
		return nil, err
	}
	return b.printTab(ctx, t)
}

// printTab refuses a page with a secret in its text or fields, even one that shows only on paper: a PDF keeps text that a mask covers.
func (b *Browser) printTab(ctx context.Context, t *tab) ([]byte, error) {
	if _, err := b.document(ctx, t.main); err != nil {
		return nil, err
	}
	for _, f := range locked(b, t.main.tree) {
		d := b.reachable(f)
		if d == nil {
			continue
		}
		var found struct {
			Text        string
			ShowsSecret bool
		}
		if err := b.run(ctx, d, &found, "printableText"); err != nil {
			return nil, err
		}
		if found.ShowsSecret || b.Options().Redact(found.Text) != found.Text {
			return nil, errShowsSecret
		}
	}
	var reply struct{ Data []byte }
	c := b.start(t, t.session, raw("Page.printToPDF", params{"printBackground": true, "preferCSSPageSize": true}))
	c.limit = printWait
	err := b.await(ctx, c, &reply)
	return reply.Data, err
}
