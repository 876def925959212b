package documents

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"mime"
	"net/mail"
	"strings"

	"github.com/emersion/go-message"
	"golang.org/x/net/html/charset"

	"belay/internal/mailtext"
)

const (
	maxParts   = 100
	maxNesting = 20
)

// mailSource leaves out what editors and mailbox files put before a message.
func mailSource(content []byte) io.Reader {
	if !bytes.Contains(content, []byte("\n")) {
		content = bytes.ReplaceAll(content, []byte("\r"), []byte("\n"))
	}
	content = bytes.TrimLeft(content, "\ufeff\r\n")
	if bytes.HasPrefix(content, []byte("From ")) {
		_, content, _ = bytes.Cut(content, []byte("\n"))
	}
	return bytes.NewReader(content)
}

func isMail(content []byte) bool {
	m, err := mail.ReadMessage(io.LimitReader(mailSource(content), 1<<20))
	return err == nil && m.Header.Get("From") != "" && m.Header.Get("Date")+m.Header.Get("Subject")+m.Header.Get("Content-Type") != ""
}

// savedMail is a message as a mail program would show it.
type savedMail struct {
	texts       []string
	attachments []attachment
	parts       int
}

type attachment struct {
	name    string
	content []byte
}

// readMail reads the attachments too: the invoice is usually there.
func (p parser) readMail(d *Document, content []byte) error {
	var m savedMail
	if err := m.addMessage(mailSource(content), 0); err != nil {
		return err
	}
	if err := d.add(Page{Text: strings.Join(m.texts, "\n\n")}); err != nil {
		return err
	}
	for _, attached := range m.attachments {
		page := Page{Title: "Attachment " + attached.name, Text: "[It is a mail. Save it by itself to read it.]"}
		if !isMail(attached.content) { // or mails within mails would have no limit
			if inner, err := p.parse(attached.content, 1); err != nil {
				page.Text = fmt.Sprintf("[It cannot be read: %v.]", err)
			} else {
				page.Text, page.Picture = inner.Text(), inner.Pages[0].Picture
			}
		}
		if err := d.add(page); err != nil {
			return err
		}
	}
	return nil
}

var headerWords = mime.WordDecoder{CharsetReader: charset.NewReaderLabel}

func headerText(value string) string {
	if decoded, err := headerWords.DecodeHeader(value); err == nil {
		value = decoded
	}
	return strings.Join(strings.Fields(plainText([]byte(value), "")), " ")
}

func (m *savedMail) addMessage(source io.Reader, depth int) error {
	entity, err := message.Read(source)
	if err != nil && !message.IsUnknownCharset(err) {
		return errDamaged
	}
	var lines []string
	for _, name := range []string{"From", "To", "Cc", "Date", "Subject"} {
		if value := entity.Header.Get(name); value != "" {
			lines = append(lines, name+": "+headerText(value))
		}
	}
	m.texts = append(m.texts, strings.Join(lines, "\n"))
	return m.add(entity, depth)
}

func (m *savedMail) add(entity *message.Entity, depth int) error {
	if m.parts++; m.parts > maxParts || depth > maxNesting {
		return fmt.Errorf("it has over %d parts, or parts over %d deep: save the part that you need", maxParts, maxNesting)
	}
	kind, params, _ := entity.Header.ContentType()
	if parts := entity.MultipartReader(); parts != nil {
		return m.addParts(parts, kind == "multipart/alternative", depth+1)
	}
	if kind == "message/rfc822" {
		return m.addMessage(entity.Body, depth+1)
	}
	content, err := io.ReadAll(entity.Body)
	if err != nil {
		return errDamaged
	}
	_, disposition, _ := entity.Header.ContentDisposition()
	switch name := headerText(cmp.Or(disposition["filename"], params["name"])); {
	case strings.HasPrefix(kind, "image/") && entity.Header.Has("Content-Id"): // a logo
	case name != "" || kind != "text/plain" && kind != "text/html":
		m.attachments = append(m.attachments, attachment{cmp.Or(name, "with no name"), content})
	case kind == "text/html":
		m.texts = append(m.texts, mailtext.FromHTML(plainText(content, params["charset"])))
	default:
		m.texts = append(m.texts, plainText(content, params["charset"]))
	}
	return nil
}

func (m *savedMail) addParts(parts message.MultipartReader, alternatives bool, depth int) error {
	for before := len(m.texts); ; {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped one means that the mail is cut off
			return nil
		} else if err != nil && !message.IsUnknownCharset(err) {
			return errDamaged
		}
		shown := len(m.texts)
		if err := m.add(part, depth); err != nil {
			return err
		}
		if alternatives && len(m.texts) > shown { // the last is the one that people see
			m.texts = append(m.texts[:before], m.texts[shown:]...)
		}
	}
}
