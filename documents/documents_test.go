package documents

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"belay/internal/checkout"
	"belay/internal/practice"
)

var reader = NewReader(filepath.Join(checkout.Root(), ".tools", "cache"))

var at = practice.PDFText

func read(t testing.TB, content []byte) *Document {
	t.Helper()
	d, err := reader.Read(t.Context(), bytes.NewReader(content), 1)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestAPDFIsReadInReadingOrder(t *testing.T) {
	// Drawn column by column, and the heading last.
	table := at(400, 680, "1") + at(400, 660, "20") + at(72, 680, "Toner (black)") + at(72, 660, "Copy paper") +
		at(440, 680, "240,00") + at(440, 660, "9,20") + at(72, 720, "Invoice 7")
	const rows = "Invoice 7\nToner (black) | 1 | 240,00\nCopy paper | 20 | 9,20"
	columns, prose := at(72, 740, "Terms")+at(500, 740, "2027"), "Terms | 2027"
	for _, x := range []int{72, 320} {
		for line := range 4 {
			text := fmt.Sprintf("this is line %d of the column at %d", line, x)
			columns, prose = columns+at(x, 700-14*line, text), prose+"\n"+text
		}
	}
	for name, c := range map[string][2]string{
		"a table":           {table, rows},
		"a table on a side": {"0 .7 -.7 0 600 0 cm\n" + table, rows},
		"on the other side": {"0 -.7 .7 0 0 700 cm\n" + table, rows},
		"two columns":       {columns, prose},
		"a wrapped cell": {
			at(72, 700, "1") + at(100, 700, "Copy paper,") + at(100, 687, "white") + at(300, 700, "20") + at(400, 700, "9,20") + at(400, 687, "11,20") +
				at(72, 650, "Total") + at(400, 656, "1.332,25") + at(400, 643, "EUR"),
			"1 | Copy paper, white | 20 | 9,20\n11,20\nTotal | 1.332,25 EUR",
		},
		"a broken word": {at(72, 700, "Pay with-") + at(72, 686, "in a week"), "Pay with-\nin a week"},
		"an empty page": {"", ""},
	} {
		if page := read(t, practice.PDF(c[0])).Pages[0]; page.Text != c[1] || page.Picture != nil {
			t.Errorf("%s:\n%s", name, page.Text)
		}
	}
	if got := read(t, practice.PDF(at(72, 700, "One"), at(72, 700, "Two"))).Text(); got != "--- Page 1 of 2 ---\nOne\n\n--- Page 2 of 2 ---\nTwo" {
		t.Error(got)
	}
}

func TestAScanComesAsAPicture(t *testing.T) {
	const scan = "q 306 0 0 792 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 00> EI Q\n" // black on the left
	file := practice.PDF(scan+at(400, 20, "Scanned by Office 3"), scan, scan, scan, scan, scan)
	d := read(t, file)
	picture, _, err := image.Decode(bytes.NewReader(d.Pages[0].Picture))
	if err != nil {
		t.Fatal(err)
	}
	left, _, _, _ := picture.At(100, 100).RGBA()
	right, _, _, _ := picture.At(1000, 100).RGBA()
	if left > 0x1000 || right < 0xf000 || d.Pages[5].Picture != nil || !strings.Contains(d.Pages[5].Text, "page: 6") {
		t.Errorf("left %x, right %x, %s", left, right, d.Text())
	}
	if d, err = reader.Read(t.Context(), bytes.NewReader(file), 6); err != nil || len(d.Pages) != 1 || d.Pages[0].Picture == nil {
		t.Errorf("from page 6: %v", err)
	}
}

func workbook(t testing.TB) []byte {
	book := excelize.NewFile()
	date, _ := book.NewStyle(&excelize.Style{NumFmt: 14})
	money, _ := book.NewStyle(&excelize.Style{NumFmt: 4})
	_, sheetErr := book.NewSheet("Notes")
	err := errors.Join(sheetErr, book.SetSheetRow("Sheet1", "A1", &[]any{"No", "Date", "Memo", "Sum"}),
		book.SetSheetRow("Sheet1", "A3", &[]any{"007", time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC), nil, 1240.5}),
		book.SetCellStyle("Sheet1", "B3", "B3", date), book.SetCellStyle("Sheet1", "D3", "D3", money), book.SetCellStr("Notes", "A1", "Two\nlines"))
	file, writeErr := book.WriteToBuffer()
	if err = errors.Join(err, writeErr); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func savedInvoice() []byte {
	return []byte(strings.ReplaceAll(`From: =?iso-8859-2?Q?=A3ukasz?= <l@larch.example>
Subject: Invoice 7
Content-Type: multipart/mixed; boundary=a

--a
Content-Type: multipart/alternative; boundary=b

--b
Content-Type: text/plain

See the HTML.
--b
Content-Type: text/html; charset=windows-1252
Content-Transfer-Encoding: quoted-printable

<table><tr><td>Total<td>=80 240,00</table>
--b--
--a
Content-Type: application/octet-stream; name="7.pdf"
Content-Transfer-Encoding: base64

`+base64.StdEncoding.EncodeToString(practice.PDF(at(72, 700, "Due 1 March")))+"\n--a--\n", "\n", "\r\n"))
}

func TestOtherKindsOfFile(t *testing.T) {
	const mail = "From: Łukasz <l@larch.example>\nSubject: Invoice 7\n\nTotal | € 240,00\n\n--- Attachment 7.pdf ---\n--- Page 1 of 1 ---\nDue 1 March"
	for _, c := range [][2]string{
		{string(workbook(t)), "--- Sheet Sheet1 ---\nNo | Date | Memo | Sum\n007 | 2027-03-01 |  | 1,240.50\n\n--- Sheet Notes ---\nTwo lines"},
		{string(savedInvoice()), mail},
		{"From l@larch.example Mon Mar 1\n" + string(savedInvoice()), mail},
		{"No;Sum\r\n7;\x80 9\r\n", "No;Sum\n7;€ 9"},
		{"\xff\xfeN\x00\t\x00\xac\x20", "N\t€"},
		{"\ufeffN,€\r7,9", "N,€\n7,9"},
		{"<!doctype html><h1>Sign in</h1>", "--- A web page ---\nSign in"},
	} {
		if got := read(t, []byte(c[0])).Text(); got != c[1] {
			t.Errorf("got %q, want %q", got, c[1])
		}
	}
}

func zipped(name string, size int) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	part, _ := archive.Create(name)
	_, _ = part.Write(make([]byte, size))
	_ = archive.Close()
	return file.Bytes()
}

func TestABadFileGetsAClearError(t *testing.T) {
	whole, zeros := practice.PDF(at(72, 700, "Total 9")), "<"+strings.Repeat("00", 32)+">"
	locked := bytes.Replace(whole, []byte("/Root"), []byte("/Encrypt<</Filter/Standard/V 1/R 2/P -4/O"+zeros+"/U"+zeros+">>/Root"), 1)
	for name, c := range map[string]struct {
		content []byte
		want    string
	}{
		"empty":          {nil, "empty"},
		"half a PDF":     {whole[:len(whole)/3], "damaged"},
		"a locked PDF":   {locked, "password"},
		"many pages":     {practice.PDF(make([]string, maxPages+1)...), "1001 pages"},
		"too large":      {make([]byte, maxBytes+1), "over 50 MB"},
		"too much text":  {bytes.Repeat([]byte("a"), maxText+1), "4 MB of text"},
		"half a book":    {workbook(t)[:900], "damaged"},
		"a packed bomb":  {zipped("xl/workbook.xml", maxUnpacked+1), "unpacks to over"},
		"another zip":    {zipped("word/document.xml", 9), "not a PDF"},
		"an old book":    {[]byte(compoundFile), "save it as .xlsx"},
		"half a mail":    {savedInvoice()[:500], "damaged"},
		"endless layers": {bytes.Repeat([]byte("From: a@a.example\nContent-Type: message/rfc822\n\n"), 50), "20 deep"},
	} {
		if _, err := reader.Read(t.Context(), bytes.NewReader(c.content), 1); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestCorruptedFilesNeverCrashTheReader(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // seeded on purpose
	for _, whole := range [][]byte{practice.PDF(at(72, 700, "Total 9")), workbook(t), savedInvoice()} {
		for range 25 {
			content := bytes.Clone(whole)
			for range 5 {
				content[random.IntN(len(content))] = byte(random.Uint32()) //nolint:gosec // any byte
			}
			if d, err := reader.Read(t.Context(), bytes.NewReader(content), 1); err == nil && len(d.Pages) == 0 {
				t.Errorf("neither a page nor an error from %q", content)
			}
		}
	}
}

func TestAReadThatIsGivenUpLeavesTheReaderUsable(t *testing.T) {
	slow := practice.PDF(strings.Repeat("0 0 m 600 700 l 0 700 l b\n", 200_000))
	read(t, practice.PDF(""))
	for range 2 {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if _, err := reader.Read(ctx, bytes.NewReader(slow), 1); !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
		cancel()
	}
	read(t, practice.PDF(""))
}

// BenchmarkTenPagePDF reads a statement of 450 rows, in turn with pdftotext -layout.
func BenchmarkTenPagePDF(b *testing.B) {
	pages := make([]string, 10)
	for i := range 450 {
		y := 740 - i%45*15
		pages[i/45] += at(40, y, fmt.Sprint("LP-", 1000+i)) + at(110, y, "2027-03-01") + at(190, y, "Copy paper, white, 20 reams of 500 sheets") + at(480, y, "$1,184.00")
	}
	file, path := practice.PDF(pages...), filepath.Join(b.TempDir(), "statement.pdf")
	if err := os.WriteFile(path, file, 0o600); err != nil {
		b.Fatal(err)
	}
	read(b, file)
	var peer time.Duration
	for b.Loop() {
		read(b, file)
		b.StopTimer()
		started, cmd := time.Now(), exec.CommandContext(b.Context(), "pdftotext", "-layout", path, "-")
		cmd.Stdout = io.Discard
		if err := cmd.Run(); err != nil {
			b.Fatalf("%v: install poppler-utils", err)
		}
		peer += time.Since(started)
		b.StartTimer()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(peer), "x-pdftotext")
}
