package documents

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"image/jpeg"
	"io"
	"runtime"
	"sync"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/enums"
	pdferrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

const (
	maxEngineMemory = 512 << 20
	pictureSide     = 1568 // pixels; models scale anything larger down
	// scanText is the most characters on a scan, such as the scanner's stamp.
	scanText = 60
)

// parser has PDFium in WebAssembly, with no files and no network. Each document gets a memory of its own.
type parser struct{ pool func() (pdfium.Pool, error) }

func newParser(cacheFolder string) parser {
	return parser{sync.OnceValues(func() (pdfium.Pool, error) {
		settings := wazero.NewRuntimeConfig().WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling).
			WithMemoryLimitPages(maxEngineMemory >> 16)
		if cache, err := wazero.NewCompilationCacheWithDir(cacheFolder); err == nil { // without it, the next start only compiles again
			settings = settings.WithCompilationCache(cache)
		}
		return webassembly.Init(webassembly.Config{
			Context: experimental.WithCompilationWorkers(context.Background(), runtime.GOMAXPROCS(0)), RuntimeConfig: settings,
			MaxTotal: 1, FSConfig: wazero.NewFSConfig(), Stdout: io.Discard, Stderr: io.Discard,
		})
	})}
}

func (p parser) readPDF(d *Document, content []byte, firstPage int) error {
	return p.withPDF(content, func(f *pdfFile) error { return f.read(d, firstPage) })
}

// withPDF opens a PDF for the length of use.
func (p parser) withPDF(content []byte, use func(*pdfFile) error) error {
	pool, err := p.pool()
	if err != nil {
		return fmt.Errorf("the PDF reader cannot start: %w", err)
	}
	instance, err := pool.GetInstanceWithContext(context.Background())
	if err != nil {
		return err
	}
	defer instance.Kill() //nolint:errcheck // it drops the memory whole, where Close would free it piece by piece
	f := &pdfFile{Pdfium: instance}
	if err := f.open(content); err != nil {
		return err
	}
	return use(f)
}

// pdfFile is one open PDF.
type pdfFile struct {
	pdfium.Pdfium
	document references.FPDF_DOCUMENT
	hasForm  bool
	pages    int
	pictures int
}

func (f *pdfFile) open(content []byte) error {
	opened, err := f.OpenDocument(&requests.OpenDocument{File: &content})
	if errors.Is(err, pdferrors.ErrPassword) || errors.Is(err, pdferrors.ErrSecurity) {
		return errLocked
	} else if err != nil {
		return errDamaged
	}
	f.document = opened.Document
	counted, countErr := f.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: f.document})
	form, formErr := f.FPDF_GetFormType(&requests.FPDF_GetFormType{Document: f.document})
	switch {
	case cmp.Or(countErr, formErr) != nil || counted.PageCount == 0:
		return errDamaged
	case counted.PageCount > maxPages:
		return fmt.Errorf("it has %d pages, and belay reads at most %d: split it", counted.PageCount, maxPages)
	}
	f.pages, f.hasForm = counted.PageCount, form.FormType != enums.FPDF_FORMTYPE_NONE
	return nil
}

func (f *pdfFile) title(number int) string { return fmt.Sprintf("Page %d of %d", number, f.pages) }

// show lists the pages, and draws one.
func (f *pdfFile) show(d *Document, wanted int) error {
	for number := 1; number <= f.pages; number++ {
		d.Pages = append(d.Pages, Page{Title: f.title(number), Drawn: true})
	}
	if wanted < 1 || wanted > f.pages {
		return nil
	}
	return cmp.Or(f.flatten(wanted), f.withPage(wanted, func(open requests.Page) (err error) {
		d.Pages[wanted-1].Picture, err = f.draw(open)
		return err
	}))
}

func (f *pdfFile) read(d *Document, firstPage int) error {
	if firstPage > f.pages {
		return fmt.Errorf("its last page is %d", f.pages)
	}
	for number := firstPage; number <= f.pages; number++ {
		page, err := f.page(number)
		if err != nil {
			return fmt.Errorf("page %d is damaged, or needs over %d MB of memory: download it again, or print it to a new PDF", number, maxEngineMemory>>20)
		}
		page.Title = f.title(number)
		if err := d.add(page); err != nil {
			return err
		}
	}
	return nil
}

// withPage opens a page for the length of use.
func (f *pdfFile) withPage(number int, use func(requests.Page) error) error {
	loaded, err := f.FPDF_LoadPage(&requests.FPDF_LoadPage{Document: f.document, Index: number - 1})
	if err != nil {
		return err
	}
	err = use(requests.Page{ByReference: &loaded.Page})
	_, closeErr := f.FPDF_ClosePage(&requests.FPDF_ClosePage{Page: loaded.Page})
	return cmp.Or(err, closeErr)
}

// flatten makes what was filled into a form a part of its page, from when that is next opened.
func (f *pdfFile) flatten(number int) error {
	if !f.hasForm {
		return nil
	}
	return f.withPage(number, func(open requests.Page) error {
		_, err := f.FPDFPage_Flatten(&requests.FPDFPage_Flatten{Page: open, Usage: requests.FPDFPage_FlattenUsageNormalDisplay})
		return err
	})
}

func (f *pdfFile) page(number int) (page Page, err error) {
	err = cmp.Or(f.flatten(number), f.withPage(number, func(open requests.Page) error {
		words, err := f.words(open)
		if page.Text = layOut(words); err != nil || len(page.Text) > scanText {
			return err
		}
		if scan, err := f.isScan(open, len(words) == 0); err != nil || !scan {
			return err
		}
		return f.addPicture(&page, open, number)
	}))
	return page, err
}

// isScan is true for a page with an image, and for one with no words and yet something on it, such as letters drawn as shapes.
func (f *pdfFile) isScan(page requests.Page, wordless bool) (bool, error) {
	objects, err := f.FPDFPage_CountObjects(&requests.FPDFPage_CountObjects{Page: page})
	if err != nil || wordless {
		return err == nil && objects.Count > 0, err
	}
	for i := range objects.Count {
		object, err := f.FPDFPage_GetObject(&requests.FPDFPage_GetObject{Page: page, Index: i})
		if err != nil {
			return false, err
		}
		if kind, err := f.FPDFPageObj_GetType(&requests.FPDFPageObj_GetType{PageObject: object.PageObject}); err != nil || kind.Type == enums.FPDF_PAGEOBJ_IMAGE {
			return err == nil, err
		}
	}
	return false, nil
}

func (f *pdfFile) addPicture(page *Page, open requests.Page, number int) error {
	if page.Text != "" {
		page.Text += "\n"
	}
	if f.pictures++; f.pictures > maxPictures {
		page.Text += fmt.Sprintf("[This page is a scan. For its picture, read the file again with page: %d.]", number)
		return nil
	}
	picture, err := f.draw(open)
	page.Text, page.Picture = page.Text+"[This page is a scan, so it comes as a picture.]", picture
	return err
}

func (f *pdfFile) draw(open requests.Page) ([]byte, error) {
	drawn, err := f.RenderPageInPixels(&requests.RenderPageInPixels{Page: open, Width: pictureSide, Height: pictureSide})
	if err != nil {
		return nil, err
	}
	defer drawn.Cleanup()
	var picture bytes.Buffer
	err = jpeg.Encode(&picture, drawn.Result.RenderedImage, &jpeg.Options{Quality: 80})
	return picture.Bytes(), err
}
