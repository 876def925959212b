// Package documents reads the text of PDFs, spreadsheets and saved mail. Strangers write these files,
// so it takes them as bytes, runs nothing that is in them, and limits its time and memory.
package documents

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"belay/internal/mailtext"
)

// Limits on one document.
const (
	maxBytes    = 50 << 20
	maxText     = 4 << 20
	maxPages    = 1000
	maxPictures = 5
	maxImage    = 5 << 20
)

// cellGap stands between a row's cells. With a space, 1 and 240,00 would read as one amount.
const cellGap = " | "

var (
	errLocked   = errors.New("it is locked with a password: save a copy without one")
	errDamaged  = errors.New("it is damaged or incomplete: download or save it again")
	errTooLong  = fmt.Errorf("it has over %d MB of text, the most that belay reads: split it", maxText>>20)
	errNotKnown = errors.New("it is not a PDF, an .xlsx spreadsheet, a saved mail (.eml), text or a picture: save it as one of those")
)

// Document is what a file says.
type Document struct {
	Pages []Page
	size  int
}

// Page is a page of a PDF, a sheet of a workbook, or a mail or one of its attachments.
type Page struct {
	Title   string // empty if the file has no pages
	Text    string
	Picture []byte // of a scan
	Drawn   bool   // it has no text, and [Reader.Show] gives its picture
}

func (d *Document) add(page Page) error {
	if d.size += len(page.Text); d.size > maxText {
		return errTooLong
	}
	d.Pages = append(d.Pages, page)
	return nil
}

// Text is the whole text, with a line that names each page.
func (d *Document) Text() string {
	var pages []string
	for _, page := range d.Pages {
		if page.Title != "" {
			page.Text = "--- " + page.Title + " ---\n" + page.Text
		}
		pages = append(pages, page.Text)
	}
	return strings.Join(pages, "\n\n")
}

func (p parser) answer(question request) (*Document, error) {
	switch content, d := question.Content, new(Document); {
	case !question.Show:
		return p.parse(content, question.FirstPage)
	case isPDF(content):
		return d, p.withPDF(content, func(f *pdfFile) error { return f.show(d, question.FirstPage) })
	default:
		return p.parse(content, 1)
	}
}

func isPDF(content []byte) bool {
	start := content[:min(len(content), 1024)]
	return bytes.Contains(start, []byte("%PDF-")) && http.DetectContentType(start) != "application/zip" && !isMail(content)
}

// parse tells a file's kind by its content, since downloads are often misnamed.
func (p parser) parse(content []byte, firstPage int) (_ *Document, err error) {
	d, start := &Document{}, content[:min(len(content), 1024)]
	switch kind := http.DetectContentType(start); {
	case len(content) == 0:
		err = errors.New("it is empty: download or save it again")
	case isMail(content):
		err = p.readMail(d, content)
	case isPDF(content):
		err = p.readPDF(d, content, max(firstPage, 1))
	case kind == "application/zip":
		err = readWorkbook(d, content)
	case bytes.HasPrefix(start, []byte(compoundFile)):
		err = whyNotCompound(content)
	case kind == "image/png" || kind == "image/jpeg":
		if err = d.add(Page{Text: "[This is a picture, with no text.]", Picture: content}); len(content) > maxImage {
			err = fmt.Errorf("it is a picture of over %d MB: scale it down", maxImage>>20)
		}
	case strings.HasPrefix(kind, "text/html"):
		err = d.add(Page{Title: "A web page", Text: mailtext.FromHTML(plainText(content, ""))})
	case strings.HasPrefix(kind, "text/"):
		err = d.add(Page{Text: plainText(content, "")})
	default:
		err = errNotKnown
	}
	return d, err
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func plainText(content []byte, charset string) string {
	return strings.TrimRight(lineEnds.Replace(mailtext.Decode(content, charset)), "\n")
}
