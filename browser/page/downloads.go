package page

import (
	"bytes"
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
	name, url string
	awaited   bool // by the action under way, which fails if the file does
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
		if f := b.frames[e.FrameID]; f != nil {
			if time.Until(f.hold) <= announcedWait {
				f.hold = time.Time{}
			}
			if t := f.tab; f == t.main && t.isBlankPopup() && t != b.current {
				b.closeTab(t) // it was opened only to fetch the file
			}
		}
		e.SuggestedFilename = b.options.Redact(e.SuggestedFilename)
		b.incoming[e.GUID] = &incomingFile{name: follow(e).Name, url: e.URL, awaited: true}
	})
	on(b, "Browser.downloadProgress", func(_ *tab, _ string, e *download.Event) {
		incoming := b.incoming[e.GUID]
		if incoming == nil {
			return
		}
		if file, workspace := follow(e), b.options.Workspace; e.Ended() {
			if name := b.latin1Names[incoming.url]; name != "" { // the headers can be reported after the download's start
				incoming.name = download.Name(b.options.Redact(name))
				delete(b.latin1Names, incoming.url)
			}
			wanted := incoming.name
			go func() { // ends with the copy, or with the browser's folder
				name, err := file.Keep(workspace, b.downloadFolder(), wanted)
				b.fileArrived(e.GUID, name, err)
			}()
		}
	})
}

// followFileNames keeps the names that Chromium cannot read. It reports no headers for a link with a download attribute.
func (b *Browser) followFileNames() {
	b.conn.On("Network.responseReceivedExtraInfo", func(session string, params json.RawMessage) {
		var e struct {
			RequestID string
			Headers   map[string]string
		}
		if !bytes.Contains(params, []byte("ilename")) || json.Unmarshal(params, &e) != nil {
			return
		}
		for header, value := range e.Headers {
			if name := download.Latin1Name(value); name != "" && strings.EqualFold(header, "Content-Disposition") {
				b.update(func() {
					if t := b.sessions[session]; t != nil && len(b.latin1Names) < download.MaxFiles {
						b.latin1Names[t.addressOf(e.RequestID)] = name
					}
				})
			}
		}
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
