package devtools

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/chromium"
	"belay/browser/download"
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

// downloadPlace is where a client wants downloads.
type downloadPlace struct {
	folder string // in the workspace
	byGUID bool   // named by their ids, not as the site suggests
}

// downloads gives each place a private folder for Chromium to fill. All of a run's clients share it.
type downloads struct {
	download.Tracker

	mu     sync.Mutex
	places map[string]downloadPlace // by private folder
}

func newDownloads() *downloads {
	return &downloads{places: map[string]downloadPlace{}}
}

func (d *downloads) folderFor(scratch string, place downloadPlace) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	for folder, known := range d.places {
		if known == place && filepath.Dir(folder) == scratch {
			return folder
		}
	}
	folder := filepath.Join(scratch, fmt.Sprint("script-downloads-", len(d.places)))
	d.places[folder] = place
	return folder
}

// find returns the private folder that has a download, and the place that it stands for.
func (d *downloads) find(guid string) (string, downloadPlace) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for folder, place := range d.places {
		if _, err := os.Stat(filepath.Join(folder, filepath.Base(guid))); err == nil {
			return folder, place
		}
	}
	return "", downloadPlace{}
}

// downloadByDefault sends a context's downloads to the top of the workspace, until the client says otherwise.
func (c *client) downloadByDefault(context string) {
	c.conn.Send(c.root.id, c.downloadBehavior(context, "allowAndName", downloadPlace{folder: "."}))
}

func (c *client) downloadBehavior(context, behavior string, place downloadPlace) chromium.Raw {
	args := object{"behavior": behavior, "downloadPath": c.downloads.folderFor(c.script.Dir(), place), "eventsEnabled": true}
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
	place, err := c.readPlace(cmd.args)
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
	c.relay(cmd, c.root.id, c.downloadBehavior(context, behavior, place))
	return nil
}

func (c *client) readPlace(args object) (downloadPlace, error) {
	behavior, path := args.text("behavior"), args.text("downloadPath")
	if behavior != "allow" && behavior != "allowAndName" {
		return downloadPlace{folder: "."}, nil
	}
	folder, err := c.Workspace.Resolve(path)
	switch {
	case err != nil && strings.HasPrefix(filepath.Base(path), "playwright-artifacts-"):
		// Playwright always names a temporary folder, and would fail to connect. This one did not get the run's TMPDIR.
		return downloadPlace{folder: "."}, nil
	case err == nil && folder != "." && strings.Contains("/"+folder, "/."):
		return downloadPlace{}, errors.New("downloads cannot go to a dot folder")
	}
	return downloadPlace{folder: folder, byGUID: behavior == "allowAndName"}, err
}

// onDownload holds back the end of a download until the file is in place.
func (c *client) onDownload(s *session, method string, params json.RawMessage) {
	var e download.Event
	if json.Unmarshal(params, &e) != nil {
		return
	}
	_ = json.Unmarshal(c.RedactJSON(encode(e.SuggestedFilename)), &e.SuggestedFilename) // a string stays one
	file := c.downloads.Follow(&e, func() { c.cancelDownload(e.GUID) })
	if !e.Ended() {
		c.announce(s, method, params)
		return
	}
	c.start(func() {
		folder, place := c.downloads.find(e.GUID)
		name := file.Name
		if place.byGUID {
			name = e.GUID
		}
		event, _ := decodeObject(params)
		if path, err := file.Keep(c.Workspace, folder, filepath.Join(place.folder, name)); err != nil {
			event["state"] = "canceled"
			delete(event, "filePath")
			c.tellOnce("belay kept no file, because " + err.Error() + ".")
		} else {
			event["filePath"] = filepath.Join(c.Workspace.Path(), path)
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
