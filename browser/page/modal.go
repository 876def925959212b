package page

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/control"
)

// maxDialogs is how many dialogs a page may open with no input in between.
const maxDialogs = 20

var errEndlessDialogs = fmt.Errorf("the page opened more than %d dialogs in a row. Use browser_navigate to leave it", maxDialogs)

type dialog struct {
	control.Dialog
	tab *tab
}

type chooser struct {
	frame     *frame
	session   string
	backendID int
	multiple  bool
}

func (b *Browser) followModals() {
	on(b, "Page.javascriptDialogOpening", func(t *tab, _ string, e *struct{ URL, FrameID, Message, Type, DefaultPrompt string }) {
		if t.dialogs++; t.dialogs > maxDialogs && !b.shared {
			t.broken = errEndlessDialogs // the dialog stays open, which keeps the page still
			return
		}
		b.dialogs++
		t.dialog = &dialog{control.Dialog{
			ID: strconv.Itoa(b.dialogs), Type: e.Type, Message: e.Message, Default: e.DefaultPrompt, Frame: cmp.Or(e.FrameID, t.id), Page: e.URL,
		}, t}
	})
	on(b, "Page.javascriptDialogClosed", func(t *tab, _ string, _ *struct{}) { t.dialog = nil })
	on(b, "Page.fileChooserOpened", func(_ *tab, session string, e *struct {
		FrameID, Mode string
		BackendNodeID int
	},
	) {
		if f := b.frames[e.FrameID]; f != nil && e.BackendNodeID != 0 {
			b.chooser = &chooser{f, session, e.BackendNodeID, e.Mode == "selectMultiple"}
		}
	})
	on(b, "Input.dragIntercepted", func(t *tab, _ string, e *struct{ Data *proto.InputDragData }) { t.drag = e.Data })
}

// dialogOver returns the dialog that may be stopping a tab. Another tab's counts, since it stops every page
// of its process; but a script that shares the browser answers those by itself.
func (b *Browser) dialogOver(t *tab) *dialog {
	if t != nil && (t.dialog != nil || b.shared) {
		return t.dialog
	}
	for _, other := range b.tabs {
		if other.dialog != nil {
			return other.dialog
		}
	}
	return nil
}

func (b *Browser) openDialog() *dialog {
	return locked(b, func() *dialog { return b.dialogOver(b.current) })
}

// Dialog returns the open dialog, unredacted, or nil.
func (b *Browser) Dialog() *control.Dialog {
	if d := b.openDialog(); d != nil {
		return new(d.Dialog)
	}
	return nil
}

// Answer closes the dialog with the given id. text answers a prompt.
func (b *Browser) Answer(ctx context.Context, id string, accept bool, text string) error {
	d := b.openDialog()
	if d == nil || d.ID != id {
		return errors.New("that dialog is no longer open")
	}
	return b.act(ctx, func(ctx context.Context) error {
		b.update(func() {
			if f := b.frames[d.Frame]; f != nil {
				b.action.frames = append(b.action.frames, f)
			}
			if main := d.tab.main; d.Type == "beforeunload" && accept {
				main.holdFor(announcedWait)
			} else if d.Type == "beforeunload" {
				main.next = ""
				main.holdFor(0)
			}
		})
		return b.closeDialog(ctx, d, accept, text)
	})
}

func (b *Browser) closeDialog(ctx context.Context, d *dialog, accept bool, text string) error {
	err := b.conn.Call(ctx, d.tab.session, proto.PageHandleJavaScriptDialog{Accept: accept, PromptText: text}, nil)
	b.update(func() {
		if d.tab.dialog == d {
			d.tab.dialog = nil
		}
	})
	return err
}
