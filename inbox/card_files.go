package inbox

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"

	"belay/documents"
	"belay/guard"
	"belay/internal/plain"
)

// pagesAtOnce is how many pages of a file one screen has. Each is drawn when it comes into view.
const pagesAtOnce = 10

// fileView is a file on a card, opened.
type fileView struct {
	Card           guard.Card
	Name, Download string
	Problem        string // why it has no pages
	Pages          []filePage
	More           string // the address of the next pages
}

type filePage struct{ Title, Text, Picture string }

func (s *Server) cardFileRoutes() {
	s.page(guard.Member, "/approvals/{id}/files/{hash}", "card_file", s.cardFilePage)
	s.handle(guard.Member, "GET /api/approvals/{id}/files/{hash}", s.serveCardFile)
	s.handle(guard.Member, "GET /api/approvals/{id}/files/{hash}/pages/{number}", s.serveCardFilePage)
}

// cardOrDraft also finds the card of a job's later step, which is stored only once it is approved.
func (s *Server) cardOrDraft(r *request) (guard.Card, error) {
	card, err := s.Guard.Card(r.Context(), r.PathValue("id"))
	if job := r.URL.Query().Get("job"); errors.Is(err, guard.ErrNotFound) && job != "" && s.Jobs != nil {
		drafts, _ := s.Jobs.Drafts(r.Context(), job) // with none, the card is not found
		if draft, found := drafts[r.PathValue("id")]; found {
			return draft.Card(), nil
		}
	}
	return card, err
}

// cardFile reads a file that a card names, and refuses it unless it is still the very one that was hashed.
func (s *Server) cardFile(r *request) (card guard.Card, name string, content []byte, err error) {
	if card, err = s.cardOrDraft(r); err != nil {
		return card, "", nil, err
	}
	i := slices.IndexFunc(card.View.Fields, func(field guard.Field) bool { return field.File.SHA256 == r.PathValue("hash") })
	if i < 0 {
		return card, "", nil, refuse(http.StatusNotFound, "this card has no such file")
	}
	file := card.View.Fields[i].File
	workspace, err := s.openWorkspace()
	if err != nil {
		return card, "", nil, err
	}
	defer workspace.Close()
	info, err := workspace.Root().Stat(file.Path)
	if err != nil {
		return card, "", nil, refuse(http.StatusNotFound, "%s is no longer in the workspace", file.Path)
	} else if info.Size() > largestMasked {
		return card, "", nil, refuse(http.StatusRequestEntityTooLarge, "%s is over %d MB, too large to open here: it is in the workspace", file.Path, largestMasked>>20)
	}
	var copied bytes.Buffer
	_, hash, err := workspace.Copy(&copied, file.Path)
	if err == nil && hash != file.SHA256 {
		err = refuse(http.StatusConflict, "%s has changed in the workspace since this card was made, so it is not the file that the card is about", file.Path)
	}
	return card, path.Base(file.Path), copied.Bytes(), err
}

func (s *Server) cardFilePage(r *request) (view, error) {
	card, name, content, err := s.cardFile(r)
	if err != nil {
		return view{}, err
	}
	job := "job=" + url.QueryEscape(card.Job)
	v := fileView{Card: card, Name: name, Download: r.linkTo("/api"+r.URL.Path) + "&" + job}
	document, err := s.documents.Show(r.Context(), bytes.NewReader(content), 0)
	if err != nil {
		v.Problem, document = "It cannot be shown here: "+err.Error()+".", &documents.Document{}
	}
	first, _ := strconv.Atoi(r.URL.Query().Get("from"))
	for number := max(first, 1); number <= len(document.Pages); number++ {
		if len(v.Pages) == pagesAtOnce {
			v.More = fmt.Sprintf("%s?from=%d&%s", r.URL.Path, number, job)
			break
		}
		page := document.Pages[number-1]
		shown := filePage{Title: page.Title}
		if page.Picture != nil || page.Drawn {
			shown.Picture = r.linkTo(fmt.Sprintf("/api%s/pages/%d", r.URL.Path, number)) + "&" + job
		} else {
			shown.Text = plain.Cut(s.Vault.Redact(page.Text), 200_000)
		}
		v.Pages = append(v.Pages, shown)
	}
	return view{Title: name, Data: v}, nil
}

func (s *Server) serveCardFilePage(w http.ResponseWriter, r *request) error {
	_, _, content, err := s.cardFile(r)
	if err != nil {
		return err
	}
	number, _ := strconv.Atoi(r.PathValue("number"))
	document, err := s.documents.Show(r.Context(), bytes.NewReader(content), number)
	if err != nil {
		return refuse(http.StatusUnprocessableEntity, "the file cannot be shown: %v", err)
	} else if number < 1 || number > len(document.Pages) || document.Pages[number-1].Picture == nil {
		return refuse(http.StatusNotFound, "the file has no such page")
	}
	picture := document.Pages[number-1].Picture
	send(w, http.StatusOK, http.DetectContentType(picture), picture)
	return nil
}

func (s *Server) serveCardFile(w http.ResponseWriter, r *request) error {
	_, name, content, err := s.cardFile(r)
	if err != nil {
		return err
	}
	return s.sendFile(w, name, bytes.NewReader(content))
}
