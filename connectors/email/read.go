package email

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"

	"belay/connectors"
	"belay/guard"
	"belay/internal/plain"
)

const (
	maxTextPart       = 10 << 20
	maxAttachmentPart = 150 << 20
	textPerReply      = 7000 // characters, which leaves room for the headers
)

type readArgs struct {
	ID     string `json:"id" jsonschema:"The message's id, from a search."`
	Offset int    `json:"offset,omitempty" jsonschema:"How many characters of its text to skip."`
}

// received is a whole message.
type received struct {
	summary
	Cc        string `json:"cc,omitempty"`
	ReplyTo   string `json:"reply_to,omitempty"`
	MessageID string `json:"message_id,omitempty"`
	Text      string `json:"text"`
}

// withMessage gives use the outline of one message, with its folder open.
func (m *Mailbox) withMessage(ctx context.Context, id messageID, use func(*imapclient.Client, *imapclient.FetchMessageBuffer) error) error {
	return m.withIMAP(ctx, func(client *imapclient.Client) error {
		validity, err := examine(client, id.folder)
		if err != nil {
			return err
		}
		found, err := outlines(client, id.uid)
		if err != nil {
			return err
		}
		if len(found) == 0 || validity != id.validity {
			return errGone
		}
		return use(client, found[0])
	})
}

var errGone = errors.New("that message is no longer in its folder: search again")

func (m *Mailbox) read(_ context.Context, args readArgs) (guard.Action, error) {
	id, err := parseMessageID(args.ID)
	return connectors.Simple("Read a message", func(ctx context.Context) (guard.Outcome, error) {
		var message received
		err := m.withMessage(ctx, id, func(client *imapclient.Client, outline *imapclient.FetchMessageBuffer) (err error) {
			message = received{summary: summarize(id, outline), Cc: addressLine(outline.Envelope.Cc), MessageID: outline.Envelope.MessageID}
			if replyTo := addressLine(outline.Envelope.ReplyTo); replyTo != message.From {
				message.ReplyTo = replyTo
			}
			message.Text, err = textOf(client, id.uid, partsOf(outline.BodyStructure).texts)
			return err
		})
		return connectors.Result(message.render(args.Offset), message), err
	}), err
}

func (r received) render(offset int) string {
	var out strings.Builder
	for _, header := range [][2]string{
		{"From", r.From}, {"To", r.To}, {"Cc", r.Cc}, {"Reply-To", r.ReplyTo}, {"Date", r.Date}, {"Subject", r.Subject}, {"Message-ID", r.MessageID},
	} {
		if header[1] != "" {
			fmt.Fprintf(&out, "%s: %s\n", header[0], plain.Line(header[1]))
		}
	}
	for _, a := range r.Attachments {
		fmt.Fprintf(&out, "Attachment %d: %s (%s)\n", a.Number, plain.Line(a.Name), a.Type)
	}
	text := []rune(r.Text)
	start := min(max(offset, 0), len(text))
	end := min(start+textPerReply, len(text))
	out.WriteString("\n" + string(text[start:end]))
	if end < len(text) {
		fmt.Fprintf(&out, "\n\n%d more characters: call again with offset=%d.", len(text)-end, end)
	}
	return out.String()
}

func textOf(client *imapclient.Client, uid imap.UID, texts []part) (string, error) {
	var all []string
	for _, p := range texts {
		content, err := fetchPart(client, uid, p, maxTextPart)
		if err != nil {
			return "", err
		}
		all = append(all, p.text(content))
	}
	return strings.Join(all, "\n\n"), nil
}

// fetchPart returns one part's content, without its transfer encoding.
func fetchPart(client *imapclient.Client, uid imap.UID, p part, limit int64) ([]byte, error) {
	if size := int64(p.Size); size > limit {
		return nil, fmt.Errorf("that part of the message has %s, and the most that belay reads is %s", connectors.Size(size), connectors.Size(limit))
	}
	section := &imap.FetchItemBodySection{Part: p.path, Peek: true}
	messages, err := client.Fetch(imap.UIDSetNum(uid), &imap.FetchOptions{BodySection: []*imap.FetchItemBodySection{section}}).Collect()
	for _, message := range messages {
		if encoded := message.FindBodySection(section); encoded != nil {
			return io.ReadAll(p.decode(bytes.NewReader(encoded)))
		}
	}
	if err == nil && p.Size > 0 {
		err = errGone
	}
	return nil, err
}

type attachmentArgs struct {
	ID     string `json:"id" jsonschema:"The message's id, from a search."`
	Number int    `json:"number" jsonschema:"The attachment's number, from 1."`
	Path   string `json:"path,omitempty" jsonschema:"Where in the workspace to save it. Under mail/ with its own name, unless given."`
}

func (m *Mailbox) saveAttachment(_ context.Context, args attachmentArgs) (guard.Action, error) {
	id, err := parseMessageID(args.ID)
	return connectors.Simple("Save an attachment", func(ctx context.Context) (guard.Outcome, error) {
		var chosen attachment
		var content []byte
		err := m.withMessage(ctx, id, func(client *imapclient.Client, outline *imapclient.FetchMessageBuffer) (err error) {
			all := partsOf(outline.BodyStructure).attachments
			if args.Number < 1 || args.Number > len(all) {
				return fmt.Errorf("there is no attachment %d: that message has %d", args.Number, len(all))
			}
			chosen = all[args.Number-1]
			content, err = fetchPart(client, id.uid, chosen.part, maxAttachmentPart)
			return err
		})
		if err != nil {
			return guard.Outcome{}, err
		}
		return m.saveFile(cmp.Or(args.Path, "mail/"+chosen.fileName()), content)
	}), err
}

func (m *Mailbox) saveFile(name string, content []byte) (guard.Outcome, error) {
	workspace, err := m.link.Workspace()
	if err != nil {
		return guard.Outcome{}, err
	}
	defer workspace.Close()
	file, path, err := workspace.CreateNew(name)
	if err != nil {
		return guard.Outcome{}, err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return guard.Outcome{}, errors.Join(err, workspace.Root().Remove(path))
	}
	outcome := connectors.Result(fmt.Sprintf("Saved %s (%s).", path, connectors.Size(int64(len(content)))), map[string]string{"path": path})
	outcome.Files = []string{path}
	return outcome, nil
}
