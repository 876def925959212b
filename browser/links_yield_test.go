package browser

import (
	"testing"

	"belay/browser/control"
)

func TestAFinalLinkOutweighsAHarmlessOneButAtAnotherStepOfItsPage(t *testing.T) {
	const site = "https://shop.example"
	for _, c := range []struct {
		path, clickedOn string
		final           bool
	}{
		{"/next", "", true}, {"/next", "/one", true}, {"/next", "/two", true}, {"/next", "/one?step=2", false},
		{"/x/7", "/one?step=2", true}, {"/x?id=a", "/one?step=2", true},
	} {
		l := newLinks()
		l.add(site+"/zero", "en", []control.Link{{Href: site + c.path, Name: "Delete"}})
		l.add(site+"/one", "en", []control.Link{{Href: site + c.path, Name: "Delete"}})
		var clicked *control.Facts
		if c.clickedOn != "" {
			clicked = &control.Facts{Name: "Details", Page: site + c.clickedOn}
		}
		if _, final := l.finalControl(site+c.path, clicked, nil); final != c.final {
			t.Errorf("%+v: got %v", c, final)
		}
	}
}
