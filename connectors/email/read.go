package email

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"

	"belay/connectors"
	"belay/guard"
	"belay/internal/plain"
)

const (
	maxTextRead       = 10 << 20
	maxAttachmentPart = 150 << 20
	sectionsAtOnce    = 30   // keeps a command under the 1,000 bytes that every server takes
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
func (m *Mailbox) withMessage(ctx context.Context, id messageID, use func(folder, outline) error) error {
	return m.inFolder(ctx, id.folder, func(f folder) error {
		found, err := f.outlines(id.uid)
		if err != nil {
			return err
		}
		if len(found) == 0 || f.validity != id.validity {
			return errGone
		}
		return use(f, found[0])
	})
}

var errGone = errors.New("that message is no longer in its folder: search again")

func (m *Mailbox) read(_ context.Context, args readArgs) (guard.Action, error) {
	id, err := parseMessageID(args.ID)
	return connectors.Simple("Read a message", func(ctx context.Context) (guard.Outcome, error) {
		var message received
		err := m.withMessage(ctx, id, func(f folder, found outline) (err error) {
			message = received{summary: summarize(found), Cc: addressLine(found.Envelope.Cc), MessageID: found.Envelope.MessageID}
			if replyTo := addressLine(found.Envelope.ReplyTo); replyTo != message.From {
				message.ReplyTo = replyTo
			}
			message.Text, err = f.textOf(id.uid, found.texts)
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

func (f folder) textOf(uid imap.UID, texts []part) (string, error) {
	contents, err := f.fetchParts(uid, maxTextRead, texts...)
	var all []string
	for i, content := range contents {
		all = append(all, texts[i].text(content))
	}
	return strings.Join(all, "\n\n"), err
}

// fetchParts returns each part's content, still in its transfer encoding.
func (f folder) fetchParts(uid imap.UID, limit int64, parts ...part) (contents [][]byte, err error) {
	var size int64
	var sections []*imap.FetchItemBodySection
	for _, p := range parts {
		size, sections = size+int64(p.Size), append(sections, &imap.FetchItemBodySection{Part: p.path, Peek: true})
	}
	if size > limit {
		return nil, fmt.Errorf("that part of the message has %s, and the most that belay reads is %s", connectors.Size(size), connectors.Size(limit))
	}
	for batch := range slices.Chunk(sections, sectionsAtOnce) {
		messages, err := f.Fetch(imap.UIDSetNum(uid), &imap.FetchOptions{BodySection: batch}).Collect()
		at := slices.IndexFunc(messages, func(m *imapclient.FetchMessageBuffer) bool { return len(m.BodySection) > 0 })
		if err != nil || at < 0 {
			return nil, cmp.Or(err, errGone)
		}
		for _, section := range batch {
			contents = append(contents, messages[at].FindBodySection(section))
		}
	}
	return contents, nil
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
		var encoded [][]byte
		err := m.withMessage(ctx, id, func(f folder, found outline) (err error) {
			all := found.attachments
			if args.Number < 1 || args.Number > len(all) {
				return fmt.Errorf("there is no attachment %d: that message has %d", args.Number, len(all))
			}
			chosen = all[args.Number-1]
			encoded, err = f.fetchParts(id.uid, maxAttachmentPart, chosen.part)
			return err
		})
		if err != nil {
			return guard.Outcome{}, err
		}
		content, err := decodeTransfer(chosen.part.Encoding, encoded[0])
		if err != nil {
			return guard.Outcome{}, fmt.Errorf("attachment %d was not saved: %w", args.Number, err)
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
