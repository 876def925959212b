package workspace

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"belay/connectors"
	"belay/guard"
	"belay/internal/config"
)

const (
	pushLifetime = 12 * time.Hour
	checkTime    = 30 * time.Second // to find out what became of a request whose reply was lost
)

// pushing is a branch on its way to a server. The address is belay.yaml's: the agent could rewrite the repository's own.
type pushing struct {
	Repository string   `json:"repository"`
	URL        string   `json:"url"`
	Branch     branch   `json:"branch"`
	OnServer   branch   `json:"on_server"`
	Commits    []string `json:"commits"`
}

// gitSettings sign git in, and give it belay's own way out. The token and a proxy's password go in the
// environment of a git that opens only the mirror, and follows no redirect.
func (w *workspace) gitSettings(ctx context.Context, m *mirror, r remote) ([]string, error) {
	token, err := w.token(ctx, r)
	if err != nil {
		return nil, err
	}
	basic := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + token))
	settings := []string{"http.extraHeader=Authorization: Basic " + basic, "http.followRedirects=false"}
	server, err := url.Parse(r.URL)
	if err != nil {
		return nil, err
	}
	proxy, err := w.Route.ProxyFor(ctx, server)
	if err != nil {
		return nil, err
	}
	if proxy != nil {
		settings = append(settings, "http.proxy="+proxy.String())
	}
	trust, err := w.Route.Trust()
	if err != nil || len(trust.Authorities) == 0 && os.Getenv("SSL_CERT_FILE") == "" {
		return settings, err
	}
	bundle := filepath.Join(m.dir, "authorities.pem")
	return append(settings, "http.sslCAInfo="+bundle, "http.proxySSLCAInfo="+bundle), os.WriteFile(bundle, trust.Bundle(), 0o600)
}

// withServer lends a mirror that also has the server's branches, with the plan for pushing one branch.
func (w *workspace) withServer(ctx context.Context, repository, name string, use func(context.Context, *mirror, *pushing, map[string]string) error) error {
	return w.withMirror(ctx, repository, func(ctx context.Context, m *mirror) error {
		r, ok := w.Repositories[m.folder]
		if !ok {
			return fmt.Errorf("belay.yaml names no server for the repository %q%s", m.folder, config.Suggest(m.folder, slices.Sorted(maps.Keys(w.Repositories))))
		}
		local, err := branchIn(m.local, name, "the repository")
		if err != nil {
			return err
		}
		settings, err := w.gitSettings(ctx, m, r)
		if err != nil {
			return err
		}
		onServer, err := m.fetch(ctx, settings, "server", r.URL)
		if err != nil {
			return fmt.Errorf("check the address of %s and the token: %w", r.URL, err)
		}
		plan := &pushing{Repository: m.folder, URL: r.URL, Branch: local, OnServer: branch{name, onServer[name]}}
		if ahead, err := m.contains(ctx, local.Commit, cmp.Or(onServer[name], local.Commit)); err != nil || !ahead {
			return cmp.Or(err, fmt.Errorf("%s on the server has commits that yours lacks, and belay never forces a push: use a new branch", name))
		}
		return use(ctx, m, plan, onServer)
	})
}

type pushArgs struct {
	Repository string `json:"repository,omitempty" jsonschema:"Its folder. By default the workspace."`
	Branch     string `json:"branch"`
}

func (w *workspace) push(ctx context.Context, args pushArgs) (action guard.Action, err error) {
	err = w.withServer(ctx, args.Repository, args.Branch, func(ctx context.Context, m *mirror, plan *pushing, _ map[string]string) (err error) {
		if plan.Branch == plan.OnServer {
			return fmt.Errorf("the server already has %s", plan.Branch)
		}
		view := guard.View{Where: plan.URL, Approve: "Push", Irreversible: true, Fields: []guard.Field{
			{Label: "From", Value: plan.Branch.String()}, {Label: "To", Value: plan.OnServer.String()},
		}}
		known := cmp.Or(plan.OnServer.Commit, "--glob=refs/server/*")
		plan.Commits, err = w.showCommits(ctx, m, &view, plan.Branch.Commit, "--not", known)
		view.Title = fmt.Sprintf("Push %s to %s", count(len(plan.Commits), "commit"), args.Branch)
		action = guard.Action{View: view, Data: *plan, Lifetime: pushLifetime, Run: func(ctx context.Context, _ guard.Approval) guard.Outcome {
			return w.send(ctx, *plan)
		}}
		return err
	})
	return action, err
}

var errUnknown = errors.New("the server's answer was lost")

// send pushes the very commit of the plan, and only if the server's branch is where the plan saw it.
func (w *workspace) send(ctx context.Context, plan pushing) guard.Outcome {
	ref := "refs/heads/" + plan.Branch.Name
	err := w.withMirror(ctx, plan.Repository, func(ctx context.Context, m *mirror) error {
		settings, err := w.gitSettings(ctx, m, w.Repositories[plan.Repository])
		if err != nil {
			return err
		}
		_, err = m.git(ctx, settings, "push", "--quiet", "--force-with-lease="+ref+":"+plan.OnServer.Commit, plan.URL, plan.Branch.Commit+":"+ref)
		if err == nil {
			return nil
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTime)
		defer cancel()
		now, checkErr := m.git(ctx, settings, "ls-remote", plan.URL, ref)
		switch {
		case checkErr != nil:
			return fmt.Errorf("%w: %w", errUnknown, err)
		case strings.Contains(now, plan.Branch.Commit+"\t"+ref+"\n"):
			return nil
		}
		return err
	})
	return concluded(connectors.Result(fmt.Sprintf("Pushed %s to %s.", plan.Branch, plan.URL), plan.Branch), err)
}

func concluded(success guard.Outcome, err error) guard.Outcome {
	switch {
	case errors.Is(err, errUnknown):
		return guard.Outcome{Status: guard.Unknown, Text: fmt.Sprintf("Unknown: %v. Do not repeat it: a person must look at the server.", err)}
	case err != nil:
		return guard.Failure(err)
	}
	return success
}

type pullArgs struct {
	pushArgs
	Base  string `json:"base" jsonschema:"The branch on the server that it should be merged into."`
	Title string `json:"title"`
	Body  string `json:"body,omitempty"`
}

type proposal struct {
	pushing
	Base  branch `json:"base"`
	Title string `json:"title"`
	Body  string `json:"body"`
}

func (w *workspace) openPullRequest(ctx context.Context, args pullArgs) (guard.Action, error) {
	if strings.TrimSpace(args.Title) == "" {
		return guard.Action{}, errors.New(`argument "title" is empty`)
	}
	p, view := proposal{Title: args.Title, Body: args.Body}, guard.View{Approve: "Open the draft", Irreversible: true}
	err := w.withServer(ctx, args.Repository, args.Branch, func(ctx context.Context, m *mirror, plan *pushing, onServer map[string]string) (err error) {
		p.pushing = *plan
		if p.Base, err = branchIn(onServer, args.Base, "the server"); err != nil {
			return err
		}
		view.Fields = []guard.Field{
			{Label: "Title", Value: p.Title, Arg: "title"}, {Label: "Description", Value: p.Body, Arg: "body"},
			{Label: "From", Value: p.Branch.String()}, {Label: "Into", Value: p.Base.String()},
		}
		p.Commits, err = w.showCommits(ctx, m, &view, p.Base.Commit+".."+p.Branch.Commit)
		return err
	})
	if err == nil && (len(p.Commits) == 0 || args.Branch == args.Base) {
		err = fmt.Errorf("a pull request needs another branch, with commits that %s lacks", args.Base)
	}
	if err != nil {
		return guard.Action{}, err
	}
	if open, err := w.findPull(ctx, p); err != nil || open != nil {
		return guard.Action{}, cmp.Or(err, fmt.Errorf("that pull request is already open, at %s: push to add commits to it", cmp.Or(open, &pull{}).URL))
	}
	view.Title, view.Where = fmt.Sprintf("Open a draft pull request from %s into %s", args.Branch, args.Base), p.URL
	if p.Branch != p.OnServer {
		view.Detail = fmt.Sprintf("First the branch is pushed to %s.", p.OnServer)
	}
	return guard.Action{View: view, Data: p, Lifetime: pushLifetime, Run: func(ctx context.Context, _ guard.Approval) guard.Outcome {
		if p.Branch != p.OnServer {
			if pushed := w.send(ctx, p.pushing); pushed.Status != guard.Done {
				return pushed
			}
		}
		opened, err := w.createPull(ctx, p)
		if err != nil {
			err = fmt.Errorf("the branch is on the server, but opening the pull request failed: %w", err)
		}
		return concluded(connectors.Result(fmt.Sprintf("Opened draft pull request #%d: %s", opened.Number, opened.URL),
			map[string]any{"number": opened.Number, "url": opened.URL}), err)
	}}, nil
}
