package tools

import (
	"bytes"
	"image"
	"image/color"
	"testing"
)

// These pages have no cross-site frame, and so are drawn on one pixel until their first picture.

func TestAPageCannotTellWhetherItIsDrawn(t *testing.T) {
	r := open(t, `<button onclick="this.textContent=[innerWidth,innerHeight,outerWidth,outerHeight,screen.width,visualViewport.width,window.resizes]">Sizes</button>
		<script>resizes = 0; onresize = visualViewport.onresize = () => resizes++</script>`)
	r.has(r.click("button"), `"1280,720,`)
	before := r.snapshot()
	r.call("take_screenshot", nil)
	r.click("button")
	if after := r.snapshot(); after != before {
		t.Errorf("before a picture the page said\n%s\nand after it\n%s", before, after)
	}
}

func TestThePointerReachesAllOfAPageThatIsNotDrawn(t *testing.T) {
	r := open(t, `<body style="margin:0;height:3000px" onscroll="o.textContent='Page at '+scrollY"><p id=o></p>
		<div style="position:fixed;right:0;bottom:0;width:200px;height:200px;overflow:auto" onscroll="o.textContent='List at '+this.scrollTop">
		<p style=height:2000px>Rows</p></div>
		<p id=bill draggable=true style="position:fixed;top:300px">Bill</p>
		<p id=bin style="position:fixed;top:600px;left:900px" ondragover="return false" ondrop="o.textContent='Dropped'">Bin</p>`)
	r.call("mouse_move_xy", args{"x": 1200, "y": 650})
	r.has(r.call("mouse_wheel", args{"deltaY": 300}), "List at 300")
	r.call("mouse_move_xy", args{"x": 600, "y": 400})
	r.has(r.call("mouse_wheel", args{"deltaY": 500}), "Page at 500")
	r.has(r.call("drag", args{"startTarget": "#bill", "endTarget": "#bin"}), "Dropped")
}

func TestTheFirstPictureOfAPageIsWhole(t *testing.T) {
	r := open(t, `<p style="position:fixed;right:0;bottom:0;margin:0;width:40px;height:40px;background:#00f"></p>`)
	for _, size := range []image.Point{{900, 500}, {1280, 720}} {
		r.call("resize", args{"width": size.X, "height": size.Y})
		r.call("navigate", args{"url": r.url})
		forCard, err := r.b.Picture(t.Context(), nil)
		r.must(err)
		r.call("navigate", args{"url": r.url})
		shot, err := r.try("take_screenshot", nil)
		r.must(err)
		for _, data := range [][]byte{forCard.JPEG, shot.Image} {
			picture, _, err := image.Decode(bytes.NewReader(data))
			r.must(err)
			corner := color.RGBAModel.Convert(picture.At(size.X-10, size.Y-10)).(color.RGBA)
			if picture.Bounds().Size() != size || corner.B < 200 || corner.R > 50 {
				t.Errorf("a picture of %v is %v, and its corner is %v", size, picture.Bounds(), corner)
			}
		}
	}
}

func TestACrossSiteFrameThatComesLaterTakesClicks(t *testing.T) {
	r := newRig(t)
	r.serve("/far", `<button onclick="this.textContent='Paid'">Pay</button>`)
	r.open(`<button onclick="o.innerHTML='<iframe src=FAR/far></iframe>'">Show</button><p id=o style="margin:400px 0 0 800px"></p>`)
	for range 2 {
		r.click("body > button")
		r.has(r.click(r.ref("Pay")), "Paid")
	}
}
