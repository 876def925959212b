package documents

import (
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
)

// pdfText is the characters of one page, in the order in which they were drawn.
type pdfText struct {
	*pdfFile
	page references.FPDF_TEXTPAGE
}

// brokenWord is what PDFium gives for a hyphen at a line's end.
const brokenWord = "\x02\ufffe"

// words returns a page's words, placed as if its text ran from left to right.
func (f *pdfFile) words(page requests.Page) ([]word, error) {
	loaded, err := f.FPDFText_LoadPage(&requests.FPDFText_LoadPage{Page: page})
	if err != nil {
		return nil, err
	}
	defer f.FPDFText_ClosePage(&requests.FPDFText_ClosePage{TextPage: loaded.TextPage}) //nolint:errcheck // its memory goes with the file
	t := pdfText{f, loaded.TextPage}
	characters, err := t.characters()
	if err != nil {
		return nil, err
	}
	var spans [][2]int
	for start, i := 0, 0; i <= len(characters); i++ {
		end := i
		if i < len(characters) && strings.ContainsRune(brokenWord, rune(characters[i])) {
			characters[i], end = '-', i+1
		} else if i < len(characters) && characters[i] > ' ' && !unicode.IsSpace(rune(characters[i])) {
			continue
		}
		if start < end {
			spans = append(spans, [2]int{start, end})
		}
		start = i + 1
	}
	turns, err := t.quarterTurns(spans)
	words := make([]word, len(spans))
	for i := 0; i < len(spans) && err == nil; i++ {
		words[i], err = t.place(spans[i][0], spans[i][1]-1, turns)
		words[i].text = string(utf16.Decode(characters[spans[i][0]:spans[i][1]]))
	}
	return words, err
}

// characters returns them by PDFium's index. Its text in one piece is far quicker to get, but leaves some out.
func (t pdfText) characters() ([]uint16, error) {
	counted, err := t.FPDFText_CountChars(&requests.FPDFText_CountChars{TextPage: t.page})
	if err != nil || counted.Count <= 0 {
		return nil, err
	}
	whole, err := t.FPDFText_GetText(&requests.FPDFText_GetText{TextPage: t.page, Count: counted.Count})
	if err != nil {
		return nil, err
	}
	if characters := utf16.Encode([]rune(whole.Text)); len(characters) == counted.Count {
		return characters, nil
	}
	characters := make([]uint16, counted.Count)
	for i := range characters {
		character, err := t.FPDFText_GetUnicode(&requests.FPDFText_GetUnicode{TextPage: t.page, Index: i})
		if err != nil {
			return nil, err
		}
		characters[i] = uint16(min(character.Unicode, unicode.ReplacementChar)) //nolint:gosec // it fits
	}
	return characters, nil
}

// quarterTurns is by how much most of the text is turned clockwise, as on a page in landscape.
func (t pdfText) quarterTurns(spans [][2]int) (int, error) {
	votes := make([]int, 4)
	for i := 0; i < len(spans); i += 1 + len(spans)/9 {
		angle, err := t.FPDFText_GetCharAngle(&requests.FPDFText_GetCharAngle{TextPage: t.page, Index: spans[i][0]})
		if err != nil {
			return 0, err
		}
		votes[int(math.Round(float64(angle.CharAngle)/(math.Pi/2)))&3]++
	}
	return slices.Index(votes, slices.Max(votes)), nil
}

// place returns the box around a word's first and last characters.
func (t pdfText) place(first, last, turns int) (word, error) {
	w := word{left: math.Inf(1), right: math.Inf(-1), top: math.Inf(-1), bottom: math.Inf(1)}
	for _, index := range slices.Compact([]int{first, last}) {
		box, err := t.FPDFText_GetLooseCharBox(&requests.FPDFText_GetLooseCharBox{TextPage: t.page, Index: index})
		if err != nil {
			return w, err
		}
		w.left, w.right = min(w.left, float64(box.Rect.Left)), max(w.right, float64(box.Rect.Right))
		w.top, w.bottom = max(w.top, float64(box.Rect.Top)), min(w.bottom, float64(box.Rect.Bottom))
	}
	for range turns {
		w = word{left: -w.top, right: -w.bottom, top: w.right, bottom: w.left}
	}
	return w, nil
}
