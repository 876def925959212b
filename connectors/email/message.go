package email

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/mail"
	"slices"
	"strings"
	"time"
	"unicode"

	mimemail "github.com/emersion/go-message/mail"
	"golang.org/x/net/idna"

	"belay/connectors"
)

const (
	maxRecipients  = 100
	maxSubject     = 900
	maxText        = 200_000
	maxAttachments = 20
	maxAttached    = 35_000_000
)

type messageArgs struct {
	To          string   `json:"to" jsonschema:"Addresses, separated by commas."`
	Cc          string   `json:"cc,omitempty"`
	Bcc         string   `json:"bcc,omitempty"`
	Subject     string   `json:"subject"`
	Text        string   `json:"text" jsonschema:"The message, as plain text."`
	Attachments []string `json:"attachments,omitempty" jsonschema:"Files in the workspace."`
	InReplyTo   string   `json:"in_reply_to,omitempty" jsonschema:"The Message-ID of the message that this answers."`
}

// Message is exactly what will be sent. Its recipients are bare addresses: a display name could
// pass one address off as another.
type Message struct {
	From        string            `json:"from"`
	To          []string          `json:"to"`
	Cc          []string          `json:"cc,omitempty"`
	Bcc         []string          `json:"bcc,omitempty"`
	Subject     string            `json:"subject"`
	Text        string            `json:"text"`
	Attachments []connectors.File `json:"attachments,omitempty"`
	InReplyTo   string            `json:"in_reply_to,omitempty"`
}

func (m *Mailbox) newMessage(args messageArgs) (Message, error) {
	message := Message{From: m.settings.Address, Subject: args.Subject, Text: args.Text, InReplyTo: strings.Trim(args.InReplyTo, "<> ")}
	var toErr, ccErr, bccErr error
	message.To, toErr = parseAddresses("to", args.To)
	message.Cc, ccErr = parseAddresses("cc", args.Cc)
	message.Bcc, bccErr = parseAddresses("bcc", args.Bcc)
	if err := errors.Join(toErr, ccErr, bccErr); err != nil {
		return Message{}, err
	}
	switch {
	case len(message.To) == 0 || len(message.recipients()) > maxRecipients:
		return Message{}, fmt.Errorf("a message needs an address in to, and takes %d recipients at most", maxRecipients)
	case len(message.Subject) > maxSubject || strings.ContainsFunc(message.Subject, unicode.IsControl):
		return Message{}, fmt.Errorf("subject must be one line of at most %d bytes", maxSubject)
	case strings.Contains(message.Subject, "=?") && strings.Contains(message.Subject, "?="): // mail programs would show other words than the card
		return Message{}, errors.New("subject holds an encoded word (=?…?=): write it as plain text")
	case len(message.Text) > maxText || strings.ContainsRune(message.Text, 0):
		return Message{}, fmt.Errorf("text must be plain text of at most %s: attach anything longer", connectors.Size(maxText))
	case len(message.InReplyTo) > maxSubject || !isPlainASCII(message.InReplyTo):
		return Message{}, errors.New("in_reply_to must be one Message-ID, such as 1234@mail.example")
	case len(args.Attachments) > maxAttachments:
		return Message{}, fmt.Errorf("a message takes %d attachments at most", maxAttachments)
	}
	room := int64(maxAttached)
	for _, path := range args.Attachments {
		file, err := m.link.HoldFile(path, room)
		if err != nil {
			return Message{}, err
		}
		message.Attachments, room = append(message.Attachments, file), room-file.Size
	}
	return message, nil
}

func isPlainASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`<>()",;:\`, r) })
}

// parseAddresses returns bare addresses, with their domains in ASCII so that look-alikes show.
func parseAddresses(arg, text string) ([]string, error) {
	if text = strings.Trim(text, " ,;"); text == "" {
		return nil, nil
	}
	parsed, err := mail.ParseAddressList(strings.ReplaceAll(text, ";", ","))
	if err != nil {
		return nil, fmt.Errorf("%s must be addresses such as name@mail.example, separated by commas", arg)
	}
	addresses := make([]string, len(parsed))
	for i, address := range parsed {
		local, domain, _ := strings.Cut(address.Address, "@")
		domain, err := idna.Lookup.ToASCII(domain)
		if addresses[i] = local + "@" + domain; err != nil || domain == "" || !isPlainASCII(addresses[i]) {
			return nil, fmt.Errorf("%s has %.80q, which belay cannot send to: give a plain address, in ASCII before its @", arg, address.Address)
		}
	}
	return addresses, nil
}

func (m Message) recipients() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(m.To, m.Cc, m.Bcc))))
}

// id is the same for the same message, so drafting it twice keeps one draft.
func (m Message) id() string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(m) // it holds only text and numbers
	return fmt.Sprintf("draft_%x", hash.Sum(nil)[:12])
}

// compose writes the message as it goes over the wire, without its Bcc.
func (m *Mailbox) compose(message Message) ([]byte, error) {
	var header mimemail.Header
	header.SetDate(time.Now())
	header.SetSubject(message.Subject)
	header.SetAddressList("From", []*mail.Address{{Name: m.settings.Name, Address: message.From}})
	for key, addresses := range map[string][]string{"To": message.To, "Cc": message.Cc} {
		if len(addresses) > 0 {
			header.Set(key, strings.Join(addresses, ", "))
		}
	}
	if message.InReplyTo != "" {
		header.SetMsgIDList("In-Reply-To", []string{message.InReplyTo})
		header.SetMsgIDList("References", []string{message.InReplyTo})
	}
	_, domain, _ := strings.Cut(message.From, "@")
	if err := header.GenerateMessageIDWithHostname(domain); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err := m.writeBody(&out, header, message)
	return out.Bytes(), err
}

func (m *Mailbox) writeBody(out io.Writer, header mimemail.Header, message Message) error {
	const plainText = "text/plain; charset=utf-8"
	if len(message.Attachments) == 0 {
		header.Set("Content-Type", plainText)
		return fill([]byte(message.Text))(mimemail.CreateSingleInlineWriter(out, header))
	}
	writer, err := mimemail.CreateWriter(out, header)
	if err != nil {
		return err
	}
	var text mimemail.InlineHeader
	text.Set("Content-Type", plainText)
	if err := fill([]byte(message.Text))(writer.CreateSingleInline(text)); err != nil {
		return err
	}
	for _, file := range message.Attachments {
		content, err := m.link.ReadFile(file)
		if err != nil {
			return err
		}
		var attached mimemail.AttachmentHeader
		attached.SetContentType(file.MediaType(), nil)
		attached.SetFilename(file.Name())
		if err := fill(content)(writer.CreateAttachment(attached)); err != nil {
			return err
		}
	}
	return writer.Close()
}

// fill returns a function that writes content into a newly made part and closes it.
func fill(content []byte) func(io.WriteCloser, error) error {
	return func(part io.WriteCloser, err error) error {
		if err != nil {
			return err
		}
		_, err = part.Write(content)
		return errors.Join(err, part.Close())
	}
}
