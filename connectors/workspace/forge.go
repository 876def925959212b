package workspace

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"belay/connectors"
)

const (
	tokenName = "token"
	github    = "github"
	gitea     = "gitea"

	pullsAtOnce = 50
	maxPages    = 200
	maxReply    = 16 << 20
)

// remote is a repository on GitHub or Gitea.
type remote struct {
	URL   string `yaml:"url" config:"short,required" doc:"The repository's HTTPS address."`
	Forge string `yaml:"forge" enum:"github,gitea" doc:"What serves it. Left out, any server but github.com is taken for Gitea."`

	server, api, owner, fullName string
}

// Validate works out the repository's address in its server's API.
func (r *remote) Validate() error {
	if err := connectors.CheckURL("url", r.URL); err != nil {
		return err
	}
	address, _ := url.Parse(r.URL)
	front, name := path.Split(strings.TrimSuffix(strings.TrimSuffix(address.EscapedPath(), "/"), ".git"))
	prefix, owner := path.Split(strings.TrimSuffix(front, "/"))
	if owner == "" || name == "" || address.RawQuery+address.Fragment != "" {
		return errors.New(`"url" must be a repository's address, such as https://github.com/acme/site`)
	}
	r.server, r.owner, r.fullName = address.Scheme+"://"+strings.ToLower(address.Host), owner, owner+"/"+name
	r.URL = r.server + prefix + r.fullName + ".git"
	switch {
	case r.server == "https://github.com":
		r.Forge, r.api = github, "https://api.github.com"
	case r.Forge == github: // Enterprise Server
		r.api = r.server + prefix + "api/v3"
	default:
		r.Forge, r.api = gitea, r.server+prefix+"api/v1"
	}
	r.api += "/repos/" + r.fullName
	return nil
}

func (w *workspace) token(ctx context.Context, r remote) (string, error) {
	secrets, err := w.Secrets(ctx, tokenName)
	if err != nil {
		return "", err
	}
	w.NoteSecretUse(r.server)
	return secrets[tokenName].Reveal(), nil
}

// declined is a server's definite no.
type declined struct{ error }

func (d declined) Unwrap() error { return d.error }

// ask makes one request of a repository's API.
func (w *workspace) ask(ctx context.Context, r remote, method, path string, body, into any) error {
	token, err := w.token(ctx, r)
	if err != nil {
		return declined{err}
	}
	var data []byte
	if body != nil {
		data, _ = json.Marshal(body) // text and flags
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, r.api+path, bytes.NewReader(data))
	if err != nil {
		return declined{err}
	}
	request.Header = http.Header{
		"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json"}, "User-Agent": {"belay"},
	}
	response, err := w.Route.Client().Do(request)
	if err != nil {
		w.NoteResult(ctx, err)
		return err
	}
	defer response.Body.Close()
	reply := json.NewDecoder(io.LimitReader(response.Body, maxReply))
	if response.StatusCode < http.StatusMultipleChoices {
		w.NoteResult(ctx, nil)
		return reply.Decode(cmp.Or[any](into, new(any)))
	}
	var fault struct {
		Message string
		Errors  []struct{ Message string }
	}
	_ = reply.Decode(&fault) // the status says enough without it
	for _, detail := range fault.Errors {
		fault.Message += ": " + detail.Message
	}
	err = fmt.Errorf("%s answered %s for %s (%s)", r.server, response.Status, r.fullName, w.shorten(fault.Message, 500))
	switch code := response.StatusCode; {
	case code >= http.StatusInternalServerError:
		return err
	case code == http.StatusUnauthorized:
		err = w.NotConnected(fmt.Sprintf("%v: it does not accept the token", err))
		w.NoteResult(ctx, err)
	case code <= http.StatusNotFound && code != http.StatusBadRequest:
		err = fmt.Errorf("%w: check the repository's address, and that the token may write to it", err)
	}
	return declined{err}
}

type pull struct {
	Number int    `json:"number"`
	URL    string `json:"html_url"`
	Head   struct {
		Ref  string
		Repo struct {
			FullName string `json:"full_name"`
		}
	} `json:"head"`
	Base struct{ Ref string } `json:"base"`
}

// findPull returns the open pull request between the proposal's branches, or nil.
func (w *workspace) findPull(ctx context.Context, p proposal) (*pull, error) {
	r := w.Repositories[p.Repository]
	query := url.Values{"state": {"open"}, "limit": {fmt.Sprint(pullsAtOnce)}}
	if r.Forge == github {
		query = url.Values{"state": {"open"}, "head": {r.owner + ":" + p.Branch.Name}, "base": {p.Base.Name}}
	}
	for page := 1; page <= maxPages; page++ {
		var pulls []pull
		query.Set("page", fmt.Sprint(page))
		if err := w.ask(ctx, r, http.MethodGet, "/pulls?"+query.Encode(), nil, &pulls); err != nil || len(pulls) == 0 {
			return nil, err
		}
		for _, open := range pulls {
			if open.Head.Ref == p.Branch.Name && open.Base.Ref == p.Base.Name && strings.EqualFold(open.Head.Repo.FullName, r.fullName) {
				return &open, nil
			}
		}
	}
	return nil, fmt.Errorf("%s has too many open pull requests to look through", r.fullName)
}

// createPull sends the request once. If the reply is lost, it looks for the pull request.
func (w *workspace) createPull(ctx context.Context, p proposal) (opened pull, err error) {
	r := w.Repositories[p.Repository]
	body := map[string]any{"head": p.Branch.Name, "base": p.Base.Name, "title": p.Title, "body": p.Body, "draft": true}
	if r.Forge == gitea {
		delete(body, "draft")
		body["title"] = "WIP: " + p.Title // which is what makes a draft there
	}
	err = w.ask(ctx, r, http.MethodPost, "/pulls", body, &opened)
	if _, definite := errors.AsType[declined](err); definite || err == nil {
		return opened, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTime)
	defer cancel()
	if found, _ := w.findPull(ctx, p); found != nil {
		return *found, nil
	}
	return pull{}, fmt.Errorf("%w: %w", errUnknown, err)
}
