package page

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/download"
)

// incomingFile is a download or a printout on its way to the workspace.
type incomingFile struct {
	name    string
	awaited bool     // by the action under way, which fails if the file does
	request *Request // nil if Chromium reported none
}

func (b *Browser) downloadFolder() string { return filepath.Join(b.process.Dir(), "downloads") }

// followDownloads leaves a shared browser's downloads to the client, which says where they go.
func (b *Browser) followDownloads() {
	follow := func(e *download.Event) *download.File {
		return b.downloads.Follow(e, func() { b.conn.Send("", proto.BrowserCancelDownload{GUID: e.GUID}) })
	}
	on(b, "Browser.downloadWillBegin", func(_ *tab, _ string, e *download.Event) {
		if b.shared {
			return
		}
		b.action.expected, b.action.download = time.Time{}, time.Time{}
		b.action.downloads++
		e.SuggestedFilename = b.options.Redact(e.SuggestedFilename)
		incoming := &incomingFile{name: follow(e).Name, awaited: true}
		b.incoming[e.GUID] = incoming
		if f := b.frames[e.FrameID]; f != nil {
			incoming.request = f.tab.claimRequest(e.URL)
			if time.Until(f.hold) <= announcedWait {
				f.hold = time.Time{}
			}
			if t := f.tab; f == t.main && t.isBlankPopup() && t != b.current {
				b.unlist(t) // it was opened only to fetch the file, whose name may yet be reported there
				go func() {
					b.awaitName(incoming)
					b.update(func() { b.closeTab(t) })
				}()
			}
		}
	})
	on(b, "Browser.downloadProgress", func(_ *tab, _ string, e *download.Event) {
		incoming := b.incoming[e.GUID]
		if incoming == nil {
			return
		}
		if file, workspace := follow(e), b.options.Workspace; e.Ended() {
			go func() { // ends with the copy, or with the browser's folder
				name, err := file.Keep(workspace, b.downloadFolder(), b.awaitName(incoming))
				b.fileArrived(e.GUID, name, err)
			}()
		}
	})
}

// rawName is a response's file name as its bytes give it. Chromium reports those apart from the response, in any
// order with the download's events, and not at all for a link with a download attribute.
type rawName struct {
	due    time.Time
	heard  bool
	latin1 string // if it is a name that Chromium cannot read
}

// claimRequest finds the navigation that has become a download. A later download from that address is another file.
func (t *tab) claimRequest(address string) *Request {
	r := t.lastRequest(func(r *Request) bool { return r.URL == address && r.Type == "Document" })
	if r == nil || r.downloaded {
		return nil
	}
	r.downloaded = true
	return r
}

func namesAFile(headers json.RawMessage) bool { return bytes.Contains(headers, []byte("ilename")) }

func (b *Browser) followFileNames() {
	b.conn.On("Network.responseReceivedExtraInfo", func(session string, params json.RawMessage) {
		var e struct {
			RequestID string
			Headers   map[string]string
		}
		if !namesAFile(params) || json.Unmarshal(params, &e) != nil {
			return
		}
		name := rawName{heard: true}
		for header, value := range e.Headers {
			if strings.EqualFold(header, "Content-Disposition") {
				name.latin1 = download.Latin1Name(value)
			}
		}
		b.update(func() {
			if t := b.sessions[session]; t != nil {
				if r := t.lastRequest(func(r *Request) bool { return r.id == e.RequestID }); r != nil {
					r.fileName = name
				}
			}
		})
	})
}

// awaitName gives a file's name, once its bytes have come or are overdue.
func (b *Browser) awaitName(file *incomingFile) string {
	r := file.request
	if r == nil {
		return file.name
	}
	_ = b.until(context.Background(), func() time.Time { return r.fileName.due }) // without them Chromium's name stands
	return locked(b, func() string {
		if r.fileName.latin1 == "" {
			return file.name
		}
		return download.Name(b.options.Redact(r.fileName.latin1))
	})
}

// fileArrived ends an incoming file, with its name in the workspace or with why it is not there.
func (b *Browser) fileArrived(id, name string, err error) {
	b.update(func() {
		file := b.incoming[id]
		delete(b.incoming, id)
		switch {
		case file == nil:
		case err != nil && file.awaited:
			b.action.failure = errors.Join(b.action.failure, err)
		case err != nil:
			b.note("Earlier, " + err.Error() + ".")
		case !slices.Contains(b.notices.Files, name):
			b.notices.Files = append(b.notices.Files, name)
		}
	})
}

func (b *Browser) expectDownload() {
	if b.action.downloads == 0 {
		b.action.events++
		b.action.download = time.Now().Add(requestWait)
	}
}

// awaitedFile returns a file that the action under way is still waiting for, or nil.
func (b *Browser) awaitedFile() *incomingFile {
	for _, file := range b.incoming {
		if file.awaited {
			return file
		}
	}
	return nil
}

// Save writes a new file in the workspace and returns its name there.
func (b *Browser) Save(name string, content io.Reader) (string, error) {
	return download.Save(b.Options().Workspace, name, content)
}
