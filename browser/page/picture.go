package page

import (
	"bytes"
	"context"
	"errors"
	"image"
	"image/color"
	"image/jpeg"
	"time"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/control"
)

const (
	pictureQuality = 70
	pictureWait    = 3 * time.Second
	// longestSide bounds a screenshot, in pixels. It is also the most that WebP allows.
	longestSide = 16383
)

// closeUp is the size of the part of a page whose text a phone can still show.
var closeUp = image.Pt(520, 390)

// Picture is a JPEG of a tab for a person.
type Picture struct {
	JPEG    []byte
	CloseUp image.Rectangle // the part around the outlined element; empty if there is none
}

// Shot says what to take a screenshot of.
type Shot struct {
	Format   string   // png, jpeg or webp
	Element  *Element // nil for the window
	FullPage bool
}

// Screenshot takes a picture of the current tab.
func (b *Browser) Screenshot(ctx context.Context, shot Shot) ([]byte, error) {
	t, err := b.tab()
	if err != nil {
		return nil, err
	}
	defer b.drawWhole(t)()
	request := params{"format": shot.Format, "optimizeForSpeed": true}
	if shot.Element == nil && !shot.FullPage {
		return b.capture(ctx, t, request, 0)
	}
	var area image.Rectangle
	if e := shot.Element; e != nil {
		if area, err = b.box(ctx, e.doc, e.node, true); err != nil {
			return nil, e.named(err)
		}
	}
	var metrics struct {
		CSSContentSize    struct{ Width, Height float64 }
		CSSVisualViewport struct{ PageX, PageY, ClientWidth, ClientHeight float64 }
	}
	if err := b.call(ctx, t, t.session, proto.PageGetLayoutMetrics{}, &metrics); err != nil {
		return nil, err
	}
	window := metrics.CSSVisualViewport
	if shot.FullPage {
		area = image.Rect(0, 0, int(metrics.CSSContentSize.Width), int(metrics.CSSContentSize.Height))
	}
	request["captureBeyondViewport"] = !area.In(image.Rect(0, 0, int(window.ClientWidth), int(window.ClientHeight)))
	if !shot.FullPage {
		area = area.Add(image.Pt(int(window.PageX), int(window.PageY)))
	}
	request["clip"] = params{"x": area.Min.X, "y": area.Min.Y, "width": min(max(area.Dx(), 1), longestSide), "height": min(max(area.Dy(), 1), longestSide), "scale": 1}
	return b.capture(ctx, t, request, 0)
}

func (b *Browser) capture(ctx context.Context, t *tab, request params, limit time.Duration) ([]byte, error) {
	if err := locked(b, func() error { return b.obstacle(t) }); err != nil {
		return nil, err
	}
	if mask := b.Options().Mask; mask != nil {
		undo, err := mask(ctx)
		if err != nil {
			return nil, err
		}
		defer undo()
	}
	var reply struct{ Data []byte }
	c := b.start(t, t.session, raw("Page.captureScreenshot", request))
	c.limit = limit
	err := b.await(ctx, c, &reply)
	return reply.Data, err
}

// Picture photographs the current tab, with an element outlined if one is given. A page
// that is blocked cannot be drawn, so the last picture of the same document stands in if there is one.
func (b *Browser) Picture(ctx context.Context, target *control.Facts) (Picture, error) {
	t, err := b.tab()
	if err != nil {
		return Picture{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, pictureWait)
	defer cancel()
	defer b.drawWhole(t)()
	var area image.Rectangle
	var corner point
	if target != nil && target.Node != "" && target.Tag != "html" && target.Tag != "body" {
		if d := b.reachable(locked(b, func() *frame { return b.frames[target.Frame] })); d != nil {
			area, _ = b.box(ctx, d, target.Node, true) // a picture with no outline is still of use
			_ = b.run(ctx, d, &corner, "bestView", target.Node, closeUp.X, closeUp.Y)
		}
	}
	loads := locked(b, func() int { return t.loads })
	picture, err := b.capture(ctx, t, params{"format": "jpeg", "quality": pictureQuality, "optimizeForSpeed": true}, pictureWait)
	b.update(func() {
		if err == nil && loads == t.loads {
			t.picture = picture
		} else if t.picture != nil && (errors.Is(err, ErrParked) || errors.Is(err, ErrDialog)) {
			picture, err = t.picture, nil
		}
	})
	if err != nil || area.Empty() {
		return Picture{JPEG: picture}, err
	}
	return outlined(picture, area, area.Min.Add(image.Pt(int(corner.X), int(corner.Y))))
}

// box gives an element's place in its tab's window.
func (b *Browser) box(ctx context.Context, d *document, node string, scroll bool) (image.Rectangle, error) {
	var corners [2]point
	err := b.run(ctx, d, &corners, "box", node, scroll)
	// A frame's scrolling reaches its parents a moment later, and it is drawn only once it is in view.
	for f := d.frame; scroll && err == nil && d.frame.parent != nil && f != nil; f = f.parent {
		if each := b.reachable(f); each != nil {
			err = b.run(ctx, each, nil, "nextFrame")
		}
	}
	for i := range corners {
		if err == nil {
			corners[i], err = b.pointInTab(ctx, d.frame, corners[i], false)
		}
	}
	if err != nil {
		return image.Rectangle{}, err
	}
	return image.Rect(int(corners[0].X), int(corners[0].Y), int(corners[1].X+0.999), int(corners[1].Y+0.999)), nil
}

// outlined draws here and not in the page, which could otherwise move, hide or forge the outline.
func outlined(picture []byte, area image.Rectangle, corner image.Point) (Picture, error) {
	source, err := jpeg.Decode(bytes.NewReader(picture))
	if err != nil {
		return Picture{}, err
	}
	canvas, inColour := source.(*image.YCbCr)
	if !inColour {
		return Picture{}, errors.New("the picture has no colours")
	}
	paintRing(canvas, area.Inset(-8), area.Inset(-6), color.White)
	paintRing(canvas, area.Inset(-6), area.Inset(-2), color.RGBA{R: 0xe1, G: 0x1d, B: 0x48, A: 0xff})
	var out bytes.Buffer
	err = jpeg.Encode(&out, canvas, &jpeg.Options{Quality: 85})
	last := canvas.Rect.Max.Sub(closeUp)
	corner = image.Pt(max(0, min(corner.X, last.X)), max(0, min(corner.Y, last.Y)))
	return Picture{out.Bytes(), image.Rectangle{corner, corner.Add(closeUp)}.Intersect(canvas.Rect)}, err
}

// paintRing paints in a JPEG's own planes, which spares converting every pixel there and back.
func paintRing(canvas *image.YCbCr, outer, inner image.Rectangle, colour color.Color) {
	paint := color.YCbCrModel.Convert(colour).(color.YCbCr)
	outer = outer.Intersect(canvas.Rect)
	for y := outer.Min.Y; y < outer.Max.Y; y++ {
		for x := outer.Min.X; x < outer.Max.X; x++ {
			if !image.Pt(x, y).In(inner) {
				shared := canvas.COffset(x, y)
				canvas.Y[canvas.YOffset(x, y)], canvas.Cb[shared], canvas.Cr[shared] = paint.Y, paint.Cb, paint.Cr
			}
		}
	}
}
