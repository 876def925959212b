package agent

import (
	"context"
	"fmt"
	"net/http"

	"belay/connectors"
	"belay/guard"
	"belay/internal/workdir"
)

type documentArgs struct {
	Path string `json:"path" jsonschema:"A file in the workspace"`
	Page int    `json:"page,omitempty" jsonschema:"The page of a PDF to start at"`
}

func (d desk) readDocument(_ context.Context, args documentArgs) (guard.Action, error) {
	workspace, err := d.workspace()
	if err != nil {
		return guard.Action{}, err
	}
	defer workspace.Close()
	name, err := workspace.Resolve(args.Path)
	return connectors.Simple("Read "+name, func(ctx context.Context) (guard.Outcome, error) { return d.read(ctx, name, args.Page) }), err
}

func (d desk) read(ctx context.Context, name string, firstPage int) (guard.Outcome, error) {
	workspace, err := d.workspace()
	if err != nil {
		return guard.Outcome{}, err
	}
	defer workspace.Close()
	file, err := workspace.OpenFile(name)
	if err != nil {
		return guard.Outcome{}, err
	}
	defer file.Close()
	document, err := d.documents.Read(ctx, file, firstPage)
	if err != nil {
		return guard.Outcome{}, fmt.Errorf("%s cannot be read: %w", name, err)
	}
	outcome, pages := guard.Success(document.Text()), []string{}
	for _, page := range document.Pages {
		if pages = append(pages, page.Text); page.Picture != nil {
			outcome.Images = append(outcome.Images, guard.Image{MIME: http.DetectContentType(page.Picture), Data: page.Picture})
		}
	}
	outcome.Value = map[string]any{"text": outcome.Text, "pages": pages} // a reply is cut short, and a step needs all of it
	return outcome, nil
}

func (d *Door) openWorkspace() (*workdir.Dir, error) {
	return workdir.Open(d.Guard.Config().Workspace, string(d.Home))
}
