package email

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"belay/audit"
	"belay/connectors"
	"belay/guard"
	"belay/guard/policy"
)

var sendingTools = connectors.Toolset[*Mailbox]{
	connectors.NewTool(guard.Tool{
		Name: "send", Effect: guard.Sends,
		Description: "Send a message. With nobody attending, one to anyone but the owner is kept as a draft instead.",
	}, (*Mailbox).send),
	connectors.NewTool(guard.Tool{
		Name: "save_draft", Effect: guard.KeepsInside, Description: "Keep a message inside belay, for a person or a later call to send.",
	}, (*Mailbox).saveDraft),
	connectors.NewTool(guard.Tool{Name: "drafts", Effect: guard.Reads, Description: "List the drafts that belay keeps."}, (*Mailbox).listDrafts),
	connectors.NewTool(guard.Tool{Name: "send_draft", Effect: guard.Sends, Description: "Send a draft."}, (*Mailbox).sendDraft),
}

// sending is a card's raw data. Tries makes a card void once its message has gone by another way.
type sending struct {
	Message
	Tries int64 `json:"sent_before,omitempty"`
}

func (m *Mailbox) send(ctx context.Context, args messageArgs) (guard.Action, error) {
	message, err := m.newMessage(args)
	if err != nil {
		return guard.Action{}, err
	}
	return m.describeSending(ctx, message, true)
}

type draftArgs struct {
	ID string `json:"id" jsonschema:"The draft's id."`
}

func (m *Mailbox) sendDraft(ctx context.Context, args draftArgs) (guard.Action, error) {
	draft, err := m.waitingDraft(ctx, args.ID)
	if err == nil {
		err = m.unchanged(ctx, draft.Message, draft.Tries)
	}
	if err != nil {
		return guard.Action{}, err
	}
	action, err := m.describeSending(ctx, draft.Message, false)
	action.Recheck = func(ctx context.Context) error {
		_, err := m.waitingDraft(ctx, args.ID)
		return cmp.Or(m.unchanged(ctx, draft.Message, draft.Tries), err)
	}
	return action, err
}

func (m *Mailbox) describeSending(ctx context.Context, message Message, editable bool) (guard.Action, error) {
	earlier, err := m.draft(ctx, message.id())
	if err != nil {
		return guard.Action{}, err
	}
	action := guard.Action{
		Data: sending{message, earlier.Tries}, View: message.view(editable), Durable: true,
		Recheck: func(ctx context.Context) error { return m.unchanged(ctx, message, earlier.Tries) },
		Run: func(ctx context.Context, _ guard.Approval) guard.Outcome {
			return m.deliver(ctx, message, earlier.Tries, nil)
		},
	}
	if earlier.Tries > 0 {
		action.View.Warnings = []string{"This very message has been sent before, or may have been."}
	}
	if slices.ContainsFunc(message.recipients(), m.isNotOwner) {
		action.NeedsOwner = fmt.Sprintf("it goes to someone other than the owner, so it was not sent and is kept as %s for a person to send", message.id())
		action.Drop = func(outcome guard.Outcome) {
			if outcome.Status != guard.Refused || !strings.Contains(outcome.Text, action.NeedsOwner) {
				return // it was stopped for another reason
			}
			if err := m.keep(context.WithoutCancel(ctx), message, "Not sent, because nobody was there to approve it."); err != nil {
				slog.Error("keep an unsent message", "connection", m.link.Name, "error", err)
			}
		}
	}
	return action, nil
}

func (m *Mailbox) isNotOwner(address string) bool {
	return !slices.ContainsFunc(m.settings.Owner, func(owner string) bool { return strings.EqualFold(owner, address) })
}

func (m *Mailbox) unchanged(ctx context.Context, message Message, tries int64) error {
	for _, file := range message.Attachments {
		if now, err := m.link.HoldFile(file.Path, maxAttached); err != nil || now != file {
			return fmt.Errorf("%q has changed since it was attached", file.Path)
		}
	}
	now, err := m.draft(ctx, message.id())
	if err == nil && now.Tries != tries {
		return errSentMeanwhile
	}
	return err
}

// Fields are what a person is shown of a message: all of it.
func (m Message) Fields() []guard.Field {
	fields := []guard.Field{
		{Label: "From", Value: m.From},
		{Label: "To", Value: strings.Join(m.To, ", "), Arg: "to"},
		{Label: "Cc", Value: strings.Join(m.Cc, ", "), Arg: "cc"},
		{Label: "Bcc", Value: strings.Join(m.Bcc, ", "), Arg: "bcc"},
		{Label: "Subject", Value: m.Subject, Arg: "subject"},
		{Label: "In reply to", Value: m.InReplyTo},
		{Label: "Text", Value: m.Text, Arg: "text"},
	}
	for _, file := range m.Attachments {
		fields = append(fields, guard.Field{Label: "Attachment", Value: file.String(), File: guard.File{Path: file.Path, SHA256: file.SHA256}})
	}
	return slices.DeleteFunc(fields, func(field guard.Field) bool { return field.Value == "" })
}

func (m Message) view(editable bool) guard.View {
	view := guard.View{Title: "Send an email to " + m.To[0], Approve: "Send", Decline: "Don't send", Irreversible: true, Fields: m.Fields()}
	view.Payee = strings.Join(m.recipients(), ", ")
	if others := len(m.recipients()) - 1; others > 0 {
		view.Title += fmt.Sprintf(" and %d more", others)
	}
	for i := range view.Fields {
		if !editable {
			view.Fields[i].Arg = ""
		}
	}
	return view
}

// deliver sends a message unless it has been tried since it was shown. entry is for a send that the
// guard has not recorded.
func (m *Mailbox) deliver(ctx context.Context, message Message, tries int64, entry *audit.Entry) guard.Outcome {
	if err := m.claim(ctx, message, tries, entry); err != nil {
		return guard.Failure(err)
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	content, err := m.transmit(ctx, message)
	if saveErr := m.conclude(context.WithoutCancel(ctx), message.id(), err); saveErr != nil {
		slog.Error("note what became of a message", "connection", m.link.Name, "error", saveErr)
	}
	switch {
	case errors.Is(err, errMaybeSent):
		return guard.Outcome{Status: guard.Unknown, Text: fmt.Sprintf("Unknown: %v. Do not send it again unless a person asks.", err)}
	case err != nil:
		return guard.Failure(fmt.Errorf("it was not sent, and is kept as %s: %w", message.id(), err))
	}
	text := "Sent to " + strings.Join(message.recipients(), ", ") + "."
	if m.settings.SentFolder != "" {
		if err := m.fileCopy(ctx, content); err != nil {
			text += fmt.Sprintf(" No copy could be put in %s: %v", m.settings.SentFolder, err)
		}
	}
	return connectors.Result(text, map[string]any{"recipients": message.recipients()})
}

// Open returns the mailbox of an email connection.
func Open(registry *connectors.Registry, connection string) (*Mailbox, error) {
	connector, err := registry.Connector(connection)
	if err != nil {
		return nil, err
	}
	if mailbox, ok := connector.(*Mailbox); ok && mailbox.settings.SMTP != "" {
		return mailbox, nil
	}
	return nil, connectors.Invalid("%s is not an email connection with an smtp server", connection)
}

// Notify sends one of belay's own notifications, to the connection's owner if to is empty. It takes
// no card, so no agent may choose its recipients or text. In simulation it sends nothing.
func Notify(ctx context.Context, registry *connectors.Registry, connection string, to []string, subject, text string) error {
	m, err := Open(registry, connection)
	if err != nil || m.link.Is(policy.SwitchSimulate, "") {
		return err
	}
	if len(to) == 0 {
		to = m.settings.Owner
	}
	message, err := m.newMessage(messageArgs{To: strings.Join(to, ","), Subject: subject, Text: text})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	_, err = m.transmit(ctx, message)
	return err
}
