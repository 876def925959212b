package quickbooks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"mime/multipart"
	"net/textproto"
	"path/filepath"
	"slices"
	"strings"

	"belay/connectors"
	"belay/guard"
)

const (
	maxNote = 2000 - markRoom
	// maxUpload leaves room for the rest of a request, of which Intuit takes 100 MB.
	maxUpload = 99_000_000
)

// mediaTypes holds the kinds of file that QuickBooks attaches, by extension. The system's own table may lack some.
var mediaTypes = map[string]string{
	"pdf": "application/pdf", "jpg": "image/jpeg", "jpeg": "image/jpeg", "png": "image/png", "gif": "image/gif", "tif": "image/tiff",
	"txt": "text/plain", "csv": "text/csv", "rtf": "text/rtf", "xml": "text/xml", "ai": "application/postscript", "eps": "application/postscript",
	"doc": "application/msword", "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
	"xls": "application/vnd.ms-excel", "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
	"ods": "application/vnd.oasis.opendocument.spreadsheet",
}

func mediaType(file connectors.File) string {
	return mediaTypes[strings.ToLower(strings.TrimPrefix(filepath.Ext(file.Path), "."))]
}

type parentArgs struct {
	Kind string `json:"kind" enum:"expense,bill,payment,invoice,vendor"`
	ID   string `json:"id" jsonschema:"The record's id."`
}

type receiptArgs struct {
	parentArgs
	Path string `json:"path" jsonschema:"The file, in the workspace."`
}

func (b *books) attachReceipt(ctx context.Context, p *plan, args receiptArgs) error {
	parent, attached, err := b.planParent(ctx, p, args.parentArgs)
	if err != nil {
		return err
	}
	if err := b.planUpload(p, args.Path, parent); err != nil {
		return err
	}
	name := p.Requests[0].File.Name()
	for _, other := range attached {
		if other.FileName == name {
			p.warn("Likely duplicate: it already has %s.", p.Company.summary("Attachable", other))
		}
	}
	p.view.Title, p.view.Approve = fmt.Sprintf("Attach %s to %s %s", name, args.Kind, parent.Value), "Attach file"
	return nil
}

type noteArgs struct {
	parentArgs
	Note string `json:"note"`
}

func (b *books) attachNote(ctx context.Context, p *plan, args noteArgs) error {
	if strings.TrimSpace(args.Note) == "" {
		return errors.New("note is empty: give its text")
	}
	if err := checkText("note", args.Note, maxNote); err != nil {
		return err
	}
	parent, attached, err := b.planParent(ctx, p, args.parentArgs)
	if err != nil {
		return err
	}
	for _, other := range attached {
		if text, _, _ := strings.Cut(other.Note, " "+markStart); text == args.Note {
			p.warn("Likely duplicate: it already has this note, as attachment %s.", other.ID)
		}
	}
	p.Requests = []request{{Operation: creating, Entity: "Attachable", Body: object{"Note": args.Note, "AttachableRef": attachedTo(parent)}}}
	p.show("Note", args.Note, "note")
	p.view.Title, p.view.Approve = fmt.Sprintf("Attach a note to %s %s", args.Kind, parent.Value), "Attach note"
	return nil
}

// planParent shows the record that something is attached to, and returns what it has already.
func (b *books) planParent(ctx context.Context, p *plan, args parentArgs) (parent ref, attached []record, err error) {
	entity := entities[args.Kind]
	target, _, err := b.existing(ctx, p, entity, args.ID)
	if err != nil {
		return ref{}, nil, err
	}
	p.showRecord(entity, target)
	parent = ref{Type: entity, Value: target.ID}
	attached, err = b.attachments(ctx, p.Company.Realm, parent)
	return parent, attached, err
}

func (b *books) attachments(ctx context.Context, realm string, parent ref) ([]record, error) {
	return b.all(ctx, realm, "Attachable", "AttachableRef.EntityRef.Type = "+quote(parent.Type), "AttachableRef.EntityRef.value = "+quote(parent.Value))
}

func attachedTo(parent ref) []any { return []any{object{"EntityRef": parent}} }

// planUpload attaches a file to parent, or, if that has no id yet, to what the plan creates.
func (b *books) planUpload(p *plan, path string, parent ref) error {
	file, err := b.link.HoldFile(path, maxUpload)
	if err != nil {
		return err
	}
	if file.Size == 0 {
		return fmt.Errorf("%q is empty, and QuickBooks takes no empty file", file.Path)
	}
	if mediaType(file) == "" {
		return fmt.Errorf("QuickBooks does not take files like %q: save it as one of %s", file.Path, strings.Join(slices.Sorted(maps.Keys(mediaTypes)), ", "))
	}
	p.Requests = append(p.Requests, request{
		Operation: uploading, Entity: "Attachable", File: &file, onLatest: parent.Value == "",
		Body: object{"FileName": file.Name(), "ContentType": mediaType(file), "AttachableRef": attachedTo(parent)},
	})
	p.view.Fields = append(p.view.Fields, guard.Field{Label: "Receipt", Value: file.String(), File: guard.File{Path: file.Path, SHA256: file.SHA256}})
	return nil
}

func uploadForm(metadata []byte, file connectors.File, content []byte) (contentType string, body []byte) {
	buffer := bytes.NewBuffer(make([]byte, 0, len(content)+len(metadata)+2048))
	form := multipart.NewWriter(buffer)
	add := func(field, name, kind string, data []byte) { // writing to a buffer cannot fail
		part, _ := form.CreatePart(textproto.MIMEHeader{"Content-Disposition": {multipart.FileContentDisposition(field, name)}, "Content-Type": {kind}})
		_, _ = part.Write(data)
	}
	add("file_metadata_01", "attachment.json", "application/json", metadata)
	add("file_content_01", file.Name(), mediaType(file), content)
	_ = form.Close()
	return form.FormDataContentType(), buffer.Bytes()
}
