package page

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"belay/browser/control"
	"belay/browser/download"
	"belay/internal/workdir"
)

// maxUploadBytes is the most that one browser may upload.
const maxUploadBytes = 10 << 30

// Upload is a set of private copies of workspace files. What is hashed is what is sent.
type Upload struct {
	Files  []control.File
	copies []string
}

// Copies are the paths of the private copies.
func (u *Upload) Copies() []string { return u.copies }

// Stage copies workspace files to where only the browser reads them. They last as long as it does, since
// a page reads a chosen file when it likes.
func (b *Browser) Stage(paths []string) (*Upload, error) {
	workspace := b.Options().Workspace
	if workspace == nil {
		return nil, download.ErrNoWorkspace
	}
	upload := &Upload{copies: []string{}}
	for _, path := range paths {
		if err := b.stage(workspace, path, upload); err != nil {
			return nil, err
		}
	}
	return upload, nil
}

func (b *Browser) stage(workspace *workdir.Dir, path string, upload *Upload) error {
	rel, err := workspace.Resolve(path)
	if err != nil {
		return err
	}
	if info, err := workspace.Root().Stat(rel); err == nil && b.staged.Add(info.Size()) > maxUploadBytes {
		b.staged.Add(-info.Size())
		return fmt.Errorf("a browser may upload at most %d GB. Call browser_close to start another", maxUploadBytes>>30)
	}
	dir, err := os.MkdirTemp(b.process.Dir(), "upload-")
	if err != nil {
		return err
	}
	private, err := os.Create(filepath.Join(dir, filepath.Base(rel)))
	if err != nil {
		return err
	}
	size, digest, err := workspace.Copy(private, rel)
	if err = errors.Join(err, private.Close()); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	upload.Files = append(upload.Files, control.File{Path: rel, Size: size, SHA256: digest})
	upload.copies = append(upload.copies, private.Name())
	return nil
}

// Chooser returns the field whose file chooser is open, for that many files.
func (b *Browser) Chooser(ctx context.Context, files int) (*Element, error) {
	c := locked(b, func() *chooser { return b.chooser })
	if c == nil {
		return nil, errors.New("no file chooser is open. Click the file field or its button first")
	}
	if files > 1 && !c.multiple {
		return nil, errors.New("this file chooser takes one file")
	}
	d, err := b.document(ctx, c.frame)
	if err != nil {
		return nil, err
	}
	e := &Element{b: b, doc: d, name: "The file field", chooser: c}
	if err := b.adopt(ctx, d, c.backendID, "(field) => belay.adoptField(field)", &e.Facts); err != nil {
		return nil, err
	}
	e.Facts.Frame = c.frame.id
	return e, nil
}

// Choose answers the file chooser that e was found by. With no files it cancels.
func (e *Element) Choose(ctx context.Context, upload *Upload) error {
	b, c := e.b, e.chooser
	if locked(b, func() bool { return b.chooser != c }) {
		return errors.New("that file chooser is no longer open")
	}
	b.update(func() { b.chooser = nil })
	if len(upload.copies) == 0 {
		return b.adopt(ctx, e.doc, c.backendID, "(field) => field.dispatchEvent(new Event('cancel', { bubbles: true }))", nil)
	}
	return e.watched(ctx, func() error {
		return b.call(ctx, c.frame.tab, c.session, raw("DOM.setFileInputFiles", params{"files": upload.copies, "backendNodeId": c.backendID}), nil)
	})
}

// CheckFiles fails unless the file field takes that many files.
func (e *Element) CheckFiles(ctx context.Context, count int) error {
	return e.named(e.run(ctx, nil, "checkFiles", count))
}

// Attach gives files to a file field, with no chooser.
func (e *Element) Attach(ctx context.Context, uploads ...*Upload) error {
	var copies []string
	for _, upload := range uploads {
		copies = append(copies, upload.copies...)
	}
	_, err := e.guarded(ctx, nil, func(point) error {
		field, err := e.handle(ctx, e.Facts.Node)
		if err != nil {
			return err
		}
		defer e.b.conn.Send(e.doc.session, raw("Runtime.releaseObject", params{"objectId": field}))
		return delivered(e.b.call(ctx, e.doc.frame.tab, e.doc.session, raw("DOM.setFileInputFiles", params{"files": copies, "objectId": field}), nil))
	})
	return err
}
