package connectors

import (
	"bytes"
	"fmt"
	"mime"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
)

// File is a workspace file that an action sends. A card holds it by its hash.
type File struct {
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// HoldFile describes a workspace file of at most limit bytes as it is now.
func (l Link) HoldFile(name string, limit int64) (File, error) {
	workspace, err := l.Workspace()
	if err != nil {
		return File{}, err
	}
	defer workspace.Close()
	var file File
	if file.Path, err = workspace.Resolve(name); err != nil {
		return File{}, err
	}
	if info, err := workspace.Root().Stat(file.Path); err == nil && info.Size() > limit {
		return File{}, fmt.Errorf("%q has %s and the most that can be sent is %s", file.Path, Size(info.Size()), Size(limit))
	}
	file.Size, file.SHA256, err = workspace.Hash(file.Path)
	return file, err
}

// ReadFile returns the very bytes that HoldFile saw, or an error.
func (l Link) ReadFile(file File) ([]byte, error) {
	workspace, err := l.Workspace()
	if err != nil {
		return nil, err
	}
	defer workspace.Close()
	changed := fmt.Errorf("%q changed after it was approved", file.Path)
	if info, err := workspace.Root().Stat(file.Path); err == nil && info.Size() != file.Size {
		return nil, changed
	}
	content := bytes.NewBuffer(make([]byte, 0, file.Size+bytes.MinRead))
	_, digest, err := workspace.Copy(content, file.Path)
	if err == nil && digest != file.SHA256 {
		return nil, changed
	}
	return content.Bytes(), err
}

// Name is the file's name without its folder.
func (f File) Name() string { return filepath.Base(f.Path) }

// MediaType goes by the file's extension.
func (f File) MediaType() string {
	if kind, _, _ := strings.Cut(mime.TypeByExtension(filepath.Ext(f.Path)), ";"); kind != "" {
		return kind
	}
	return "application/octet-stream"
}

// String is how a card shows the file.
func (f File) String() string { return fmt.Sprintf("%s (%s)", f.Path, Size(f.Size)) }

// Size writes a number of bytes for people.
func Size(n int64) string { return humanize.Bytes(uint64(max(n, 0))) }
