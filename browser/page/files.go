package page

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/control"
	"belay/internal/plain"
	"belay/internal/workdir"
)

// Limits on the files of one run.
const (
	maxDownloads     = 1000
	maxDownloadBytes = 10 << 30 // for each
	maxUploadBytes   = 10 << 30 // in all
	wholeFileName    = 200      // bytes of a name that is kept as it is
	longestFileName  = 60       // characters before the extension, of any other
	longestExtension = 12
)

var errNoWorkspace = errors.New("there is no workspace. Set workspace in belay.yaml")

type download struct {
	name    string // as the site suggests it
	awaited bool   // by settling
	over    bool
}

func (b *Browser) followDownloads() {
	on(b, "Browser.downloadWillBegin", func(_ *tab, _ string, e *struct{ FrameID, GUID, SuggestedFilename string }) {
		if b.shared {
			return
		}
		b.action.expected, b.action.download = time.Time{}, time.Time{}
		b.action.downloads++
		if f := b.frames[e.FrameID]; f != nil && time.Until(f.hold) <= announcedWait {
			f.hold = time.Time{}
		}
		if len(b.downloads) >= maxDownloads {
			b.conn.Send("", proto.BrowserCancelDownload{GUID: e.GUID})
			b.note(fmt.Sprintf("A download was refused: a run may make at most %d.", maxDownloads))
			return
		}
		b.downloads[e.GUID] = &download{name: e.SuggestedFilename, awaited: true}
	})
	on(b, "Browser.downloadProgress", func(_ *tab, _ string, e *struct {
		GUID, State               string
		TotalBytes, ReceivedBytes float64
	},
	) {
		d := b.downloads[e.GUID]
		switch {
		case d == nil:
		case e.State == "completed":
			go b.deliver(e.GUID, d, b.options) // ends with the copy, or with the browser's folder
		case e.State == "canceled" && !d.over:
			d.over = true
			b.note("The download of " + strconv.Quote(d.name) + " failed.")
		case max(e.TotalBytes, e.ReceivedBytes) > maxDownloadBytes && !d.over:
			b.conn.Send("", proto.BrowserCancelDownload{GUID: e.GUID})
			b.note(fmt.Sprintf("A download may have at most %d GB.", maxDownloadBytes>>30))
		}
	})
}

func (b *Browser) expectDownload() {
	if b.action.downloads == 0 {
		b.action.events++
		b.action.download = time.Now().Add(requestWait)
	}
}

func (b *Browser) isDownloading() bool {
	for _, d := range b.downloads {
		if d.awaited && !d.over {
			return true
		}
	}
	return false
}

// deliver moves a finished download into the workspace, so that no half of one is ever found there.
func (b *Browser) deliver(guid string, d *download, o Options) {
	source := filepath.Join(b.process.Dir(), "downloads", filepath.Base(guid))
	name, err := func() (string, error) {
		file, err := os.Open(source)
		if err != nil {
			return "", err
		}
		defer file.Close()
		return b.Save(FileName(o.Redact(d.name)), file)
	}()
	_ = os.Remove(source) // it goes with the browser's folder in any case
	b.update(func() {
		d.over = true
		if err != nil {
			b.note(fmt.Sprintf("The download of %q could not be saved: %v.", d.name, err))
			return
		}
		b.news.Files = append(b.news.Files, name)
	})
}

// FileName makes a site's suggestion a plain, visible name.
func FileName(suggested string) string {
	name := strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) || r == '/' || r == '\\' {
			return '_'
		}
		return r
	}, suggested)
	name = strings.TrimLeft(name, ".- ")
	if name != "" && len(name) <= wholeFileName {
		return name
	}
	ext := filepath.Ext(name)
	if len(ext) > longestExtension {
		ext = ""
	}
	if stem := strings.TrimSuffix(name, ext); stem != "" {
		return plain.Cut(stem, longestFileName) + ext
	}
	return "download"
}

// Save writes a new file in the workspace and returns its name there.
func (b *Browser) Save(name string, content io.Reader) (string, error) {
	workspace := b.Options().Workspace
	if workspace == nil {
		return "", errNoWorkspace
	}
	file, name, err := workspace.CreateNew(name)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, workspace.Root().Remove(name))
	}
	return name, nil
}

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
		return nil, errNoWorkspace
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
