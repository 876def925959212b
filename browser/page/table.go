package page

import "context"

// Row is one row of a table, with a cell for each place that a spanning cell fills.
type Row struct {
	Head  bool
	Cells []struct{ Text, Link string }
}

// Table reads the table at, in or around an element, or the largest in the main frame if e is nil.
func (b *Browser) Table(ctx context.Context, e *Element) ([]Row, error) {
	if e == nil {
		t, err := b.tab()
		if err != nil {
			return nil, err
		}
		e = &Element{b: b, name: "The page"}
		if e.doc, err = b.document(ctx, t.main); err != nil {
			return nil, err
		}
	}
	var rows []Row
	if err := b.run(ctx, e.doc, &rows, "table", e.node); err != nil {
		return nil, e.named(err)
	}
	redact := b.Options().Redact
	spelling := speller{redact: redact}
	defer spelling.end()
	for _, row := range rows {
		for i, cell := range row.Cells {
			row.Cells[i].Text, row.Cells[i].Link = redact(cell.Text), redact(cell.Link)
			spelling.add(&row.Cells[i].Text, "")
		}
	}
	return rows, nil
}
