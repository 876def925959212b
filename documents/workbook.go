package documents

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"
)

const (
	maxUnpacked = 64 << 20
	// compoundFile starts Office's older files, and newer ones that have a password.
	compoundFile = "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
)

func whyNotCompound(content []byte) error {
	if bytes.Contains(content, []byte(strings.Join(strings.Split("EncryptedPackage", ""), "\x00"))) {
		return errLocked
	}
	return errors.New("it is in an older format of Office, such as .xls or .msg: save it as .xlsx, .csv or .eml")
}

// readWorkbook gives cells as they are shown, and a formula as the value that was saved with it.
func readWorkbook(d *Document, content []byte) error {
	if err := checkArchive(content); err != nil {
		return err
	}
	book, err := excelize.OpenReader(bytes.NewReader(content), excelize.Options{
		UnzipSizeLimit: maxUnpacked, UnzipXMLSizeLimit: maxUnpacked, ShortDatePattern: "yyyy-mm-dd",
	})
	if err != nil {
		return errDamaged
	}
	defer book.Close()
	for _, sheet := range book.GetSheetList() {
		text, err := sheetText(book, sheet)
		if err = cmp.Or(err, d.add(Page{Title: "Sheet " + sheet, Text: text})); err != nil {
			return err
		}
	}
	if len(d.Pages) == 0 {
		return errDamaged
	}
	return nil
}

func checkArchive(content []byte) error {
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return errDamaged
	}
	if !slices.ContainsFunc(archive.File, func(f *zip.File) bool { return strings.HasSuffix(f.Name, "workbook.xml") }) {
		return errNotKnown
	}
	var unpacked uint64
	for _, file := range archive.File {
		if unpacked += min(file.UncompressedSize64, maxUnpacked+1); unpacked > maxUnpacked {
			return fmt.Errorf("it unpacks to over %d MB, the most that belay reads: split it", maxUnpacked>>20)
		}
	}
	return nil
}

func sheetText(book *excelize.File, sheet string) (string, error) {
	rows, err := book.Rows(sheet)
	if err != nil {
		return "", errDamaged
	}
	defer rows.Close()
	var text strings.Builder
	for rows.Next() && text.Len() <= maxText {
		cells, err := rows.Columns()
		if err != nil {
			return "", errDamaged
		}
		for i, cell := range cells {
			cells[i] = strings.Join(strings.Fields(cell), " ")
		}
		if slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }) {
			text.WriteString(strings.Join(cells, cellGap) + "\n")
		}
	}
	if rows.Error() != nil {
		return "", errDamaged
	}
	return strings.TrimSuffix(text.String(), "\n"), nil
}
