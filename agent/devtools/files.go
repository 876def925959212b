package devtools

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/chromium"
	"belay/browser/page"
)

// Chromium never gets a path from a client. It reads copies and writes downloads in its private
// folder, and belay moves them through the workspace's root, so that no link or race leads outside.

// upload is DOM.setFileInputFiles.
func (c *client) upload(cmd *command) error {
	files := cmd.args.list("files")
	for i, file := range files {
		path, _ := file.(string)
		private, err := c.copyIn(path)
		if err != nil {
			return err
		}
		files[i] = private
	}
	c.forward(cmd)
	return nil
}

// copyIn returns a private copy of a file or a folder of the workspace.
func (c *client) copyIn(path string) (string, error) {
	top, err := c.Workspace.Resolve(path)
	if err != nil {
		return "", err
	}
	private, err := os.MkdirTemp(c.script.Dir(), "chosen-")
	if err != nil {
		return "", err
	}
	return filepath.Join(private, top), fs.WalkDir(c.Workspace.Root().FS(), top, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		staged, err := c.script.Stage(name)
		if err != nil {
			return err
		}
		target := filepath.Join(private, name)
		return errors.Join(os.MkdirAll(filepath.Dir(target), 0o700), os.Rename(staged, target), os.Chtimes(target, info.ModTime(), info.ModTime()))
	})
}

// wish is where a client wants downloads.
type wish struct {
	folder string // in the workspace
	byGUID bool   // named by their ids, not as the site suggests
}

// downloads moves finished downloads to where they were wished for. All of a run's clients share it.
type downloads struct {
	Options

	mu      sync.Mutex
	staging map[string]wish      // by the private folder that Chromium fills
	started map[string]*download // by id
}

type download struct {
	name   string
	number int
	once   sync.Once
	path   string
	err    error
}

func newDownloads(options Options) *downloads {
	return &downloads{Options: options, staging: map[string]wish{}, started: map[string]*download{}}
}

// stage returns the private folder for a wish.
func (d *downloads) stage(scratch string, w wish) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	for folder, known := range d.staging {
		if known == w && filepath.Dir(folder) == scratch {
			return folder
		}
	}
	folder := filepath.Join(scratch, fmt.Sprint("script-downloads-", len(d.staging)))
	d.staging[folder] = w
	return folder
}

func (d *downloads) named(guid, name string) *download {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.started[guid] == nil {
		d.started[guid] = &download{name: page.FileName(name), number: len(d.started) + 1}
	}
	return d.started[guid]
}

// land moves a finished download into the workspace, once, and returns its path.
func (d *downloads) land(guid string) (string, error) {
	file := d.named(guid, "")
	file.once.Do(func() {
		if file.path, file.err = d.move(guid, file.name); file.err != nil {
			d.Tell(fmt.Sprintf("The download %q was not saved: %v", file.name, file.err))
		}
	})
	return file.path, file.err
}

func (d *downloads) move(guid, name string) (string, error) {
	source, w, err := d.find(guid)
	if err != nil {
		return "", err
	}
	defer os.Remove(source.Name())
	defer source.Close()
	if w.byGUID {
		name = guid
	}
	target, path, err := d.Workspace.CreateNew(filepath.Join(w.folder, name))
	if err != nil {
		return "", err
	}
	_, err = io.Copy(target, source)
	if err = errors.Join(err, target.Close()); err != nil {
		return "", errors.Join(err, d.Workspace.Root().Remove(path))
	}
	return filepath.Join(d.Workspace.Path(), path), nil
}

func (d *downloads) find(guid string) (*os.File, wish, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for folder, w := range d.staging {
		if file, err := os.OpenInRoot(folder, guid); err == nil {
			return file, w, nil
		}
	}
	return nil, wish{}, errors.New("the browser did not keep it")
}

// downloadByDefault sends a context's downloads to the top of the workspace, until the client says otherwise.
func (c *client) downloadByDefault(context string) {
	c.conn.Send(c.root.id, c.downloadBehavior(context, "allowAndName", wish{folder: "."}))
}

func (c *client) downloadBehavior(context, behavior string, w wish) chromium.Raw {
	args := object{"behavior": behavior, "downloadPath": c.downloads.stage(c.script.Dir(), w), "eventsEnabled": true}
	if context != "" {
		args["browserContextId"] = context
		c.mu.Lock()
		c.contexts[context] = true
		c.mu.Unlock()
	}
	return chromium.Raw{Method: "Browser.setDownloadBehavior", Params: args}
}

// setDownloads is Browser.setDownloadBehavior and its older twin for a page.
func (c *client) setDownloads(cmd *command) error {
	w, err := c.readWish(cmd.args)
	if err != nil {
		return err
	}
	behavior, context := "allowAndName", cmd.args.text("browserContextId")
	if cmd.args["behavior"] == "deny" {
		behavior = "deny"
	}
	c.mu.Lock()
	if cmd.Method == "Page.setDownloadBehavior" && c.contexts[cmd.session.context] {
		context = cmd.session.context
	}
	if cmd.args["eventsEnabled"] == true {
		cmd.session.wantsDownloads = true
	}
	c.mu.Unlock()
	c.relay(cmd, c.root.id, c.downloadBehavior(context, behavior, w))
	return nil
}

func (c *client) readWish(args object) (wish, error) {
	behavior, path := args.text("behavior"), args.text("downloadPath")
	if behavior != "allow" && behavior != "allowAndName" {
		return wish{folder: "."}, nil
	}
	folder, err := c.Workspace.Resolve(path)
	switch {
	case err != nil && strings.HasPrefix(filepath.Base(path), "playwright-artifacts-"):
		// Playwright always names a temporary folder, and would fail to connect. This one did not get the run's TMPDIR.
		return wish{folder: "."}, nil
	case err == nil && folder != "." && strings.Contains("/"+folder, "/."):
		return wish{}, errors.New("downloads cannot go to a dot folder")
	}
	return wish{folder: folder, byGUID: behavior == "allowAndName"}, err
}

// onDownload holds back the end of a download until the file is in place.
func (c *client) onDownload(s *session, method string, params json.RawMessage) {
	event, _ := decodeObject(params)
	guid := event.text("guid")
	var name string
	_ = json.Unmarshal(c.RedactJSON(encode(event.text("suggestedFilename"))), &name)
	file := c.downloads.named(guid, name)
	if excess := page.DownloadExcess(file.number, max(event.number("totalBytes"), event.number("receivedBytes"))); excess != "" {
		file.once.Do(func() {
			file.err = errors.New(excess)
			c.Tell("A download was cancelled: " + excess + ".")
			c.cancelDownload(guid)
		})
	}
	if event["state"] != "completed" {
		c.announce(s, method, params)
		return
	}
	c.start(func() {
		path, err := c.downloads.land(guid)
		if event["filePath"] = path; err != nil {
			event["state"] = "canceled"
		}
		c.announce(s, method, encode(event))
	})
}

// cancelDownload tries each context, since a download's events do not say which has it.
func (c *client) cancelDownload(guid string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, context := range append(slices.Collect(maps.Keys(c.contexts)), "") {
		c.conn.Send(c.root.id, proto.BrowserCancelDownload{GUID: guid, BrowserContextID: proto.BrowserBrowserContextID(context)})
	}
}

// announce gives a page's download event to its session, and the browser's to the sessions that asked for them.
func (c *client) announce(from *session, method string, params json.RawMessage) {
	if from != c.root {
		c.emit(from, method, params)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.sessions {
		if s.wantsDownloads {
			c.emit(s, method, params)
		}
	}
}
