package page

// manyDrawings is about where the SVG images of earlier pages cost a few steps more than collecting them does.
const manyDrawings = 64

// countDrawing notes a response from which Chromium builds an SVG image. Each is a document with a scheduler of its
// own, which every later task of the process must visit. Left to itself, Chromium keeps hundreds of dead ones.
func (r *Request) countDrawing(mimeType string) {
	if r.Type == "Image" && mimeType == "image/svg+xml" && !r.reused && r.session == r.tab.session {
		r.tab.drawings++
	}
}

// collectDrawings has a tab's new document collect the garbage of those before it, if they drew much.
func (b *Browser) collectDrawings(d *document) {
	if t := d.frame.tab; d.frame == t.main && t.drawings >= manyDrawings {
		t.drawings = 0
		b.conn.Send(d.session, d.operation("collectGarbage"))
	}
}
