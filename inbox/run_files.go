package inbox

import (
	"bytes"
	"io"
	"mime"
	"net/http"
	"net/url"
	"path"
	"slices"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"belay/audit/recording"
	"belay/internal/workdir"
)

// largestMasked is above any text file that a tool can write.
const largestMasked = 32 << 20

// runFile is a file that a run made, as it is in the workspace now.
type runFile struct {
	Name, Size string
	Address    string // empty if it is gone
	Changed    bool   // since the run ended
}

func (s *Server) openWorkspace() (*workdir.Dir, error) {
	return workdir.Open(s.Guard.Config().Workspace, string(s.Door.Home))
}

func (s *Server) filesOf(r *request, run recording.Run, steps []recording.Step) (files []runFile, err error) {
	var names []string
	for _, step := range steps {
		names = append(names, step.Files...)
	}
	if len(names) == 0 {
		return nil, nil
	}
	workspace, err := s.openWorkspace()
	if err != nil {
		return nil, err
	}
	defer workspace.Close()
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		file := runFile{Name: name}
		if within, err := workspace.Resolve(name); err == nil {
			if info, err := workspace.Root().Stat(within); err == nil && info.Mode().IsRegular() {
				file.Address = r.linkTo("/api/runs/"+run.ID+"/file") + "&name=" + url.QueryEscape(name)
				file.Size, file.Changed = humanize.Bytes(uint64(info.Size())), !run.Ended.IsZero() && info.ModTime().After(run.Ended)
			}
		}
		files = append(files, file)
	}
	return files, nil
}

// serveRunFile gives only a file that one of the run's receipts names, and never as a page.
func (s *Server) serveRunFile(w http.ResponseWriter, r *request) error {
	name := r.URL.Query().Get("name")
	steps, err := s.Recorder.Steps(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(steps, func(step recording.Step) bool { return slices.Contains(step.Files, name) }) {
		return refuse(http.StatusNotFound, "this run made no such file")
	}
	workspace, err := s.openWorkspace()
	if err != nil {
		return err
	}
	defer workspace.Close()
	file, err := workspace.OpenFile(name)
	if err != nil {
		return refuse(http.StatusNotFound, "that file is no longer in the workspace")
	}
	defer file.Close()
	return s.sendFile(w, name, file)
}

// sendFile gives a download, with secrets masked if it is text.
func (s *Server) sendFile(w http.ResponseWriter, name string, file io.Reader) error {
	start, err := io.ReadAll(io.LimitReader(file, largestMasked))
	if err != nil {
		return err
	}
	if utf8.Valid(start) && !bytes.ContainsRune(start, 0) && !bytes.HasPrefix(start, []byte("%PDF")) {
		start = []byte(s.Vault.Redact(string(start)))
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)}))
	if _, err := io.Copy(w, io.MultiReader(bytes.NewReader(start), file)); err != nil {
		panic(http.ErrAbortHandler) // the browser then shows a failed download, not a short file
	}
	return nil
}
