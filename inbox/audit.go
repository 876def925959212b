package inbox

import (
	"archive/zip"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"belay/audit"
	"belay/guard"
)

const (
	entriesPerPage = 100
	exportPath     = "/api/audit/export.zip"
)

type auditQuery struct {
	Search string `json:"search,omitempty" jsonschema:"words that the entry must all hold"`
	After  int64  `json:"after,omitempty" jsonschema:"the seq of the last entry of the page before"`
}

type auditReply struct {
	Fingerprint string            `json:"fingerprint"`
	Entries     []json.RawMessage `json:"entries"`
}

type auditView struct {
	auditQuery
	Fingerprint, Export, Older string
	Lines                      []audit.Line
}

func (s *Server) auditRoutes() {
	s.page(guard.Lead, "/audit", "audit", s.auditPage)
	s.handle(guard.Lead, "GET "+exportPath, s.exportAudit)
	api(s, guard.Lead, "GET /api/audit", "List audit entries, newest first, 100 at a time", func(r *request, in auditQuery) (auditReply, error) {
		lines, err := s.Log.Lines(r.Context(), in.After, in.Search, r.zone(), entriesPerPage)
		reply := auditReply{Fingerprint: s.Log.Fingerprint(), Entries: make([]json.RawMessage, len(lines))}
		for i, line := range lines {
			reply.Entries[i] = json.RawMessage(line.Raw)
		}
		return reply, err
	})
}

func (s *Server) auditPage(r *request) (view, error) {
	v := auditView{Fingerprint: s.Log.Fingerprint(), Export: r.linkTo(exportPath)}
	err := r.decode(&v.auditQuery)
	if err != nil {
		return view{}, err
	}
	v.Lines, err = s.Log.Lines(r.Context(), v.After, v.Search, r.zone(), entriesPerPage+1)
	if len(v.Lines) > entriesPerPage {
		v.Lines = v.Lines[:entriesPerPage]
		v.Older = r.linkAfter(strconv.FormatInt(v.Lines[entriesPerPage-1].Seq, 10))
	}
	return view{Title: "Audit log", Data: v}, err
}

func (s *Server) exportAudit(w http.ResponseWriter, r *request) error {
	if err := s.Log.Commit(r.Context(), nil, audit.Entry{Event: "audit.exported", Actor: r.Person.Name}); err != nil {
		return err
	}
	now := time.Now()
	w.Header().Set("Content-Type", "application/zip")
	w.Header().Set("Content-Disposition", `attachment; filename="belay-audit-`+now.Format(time.DateOnly)+`.zip"`)
	archive := zip.NewWriter(w)
	err := audit.WriteExport(r.Context(), s.DB, nil, func(name string, fill func(io.Writer) error) error {
		file, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: now})
		if err != nil {
			return err
		}
		return fill(file)
	})
	if err != nil || archive.Close() != nil {
		slog.Error("the audit export was cut off", "error", err)
		panic(http.ErrAbortHandler) // the browser then shows a failed download, not a short file
	}
	return nil
}
