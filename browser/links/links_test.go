package links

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
		l := New()
		l.Add(site+"/zero", "en", []control.Link{{Href: site + c.path, Name: "Delete"}})
		l.Add(site+"/one", "en", []control.Link{{Href: site + c.path, Name: "Delete"}})
		var clicked *control.Facts
		if c.clickedOn != "" {
			clicked = &control.Facts{Name: "Details", Page: site + c.clickedOn}
		}
		if _, final := l.FinalControl(site+c.path, clicked, nil); final != c.final {
			t.Errorf("%+v: got %v", c, final)
		}
	}
}

func TestAFinalLinksAddressIsKnownInAnySpellingAndForAnyRecord(t *testing.T) {
	const site = "https://shop.example:8443"
	l := New()
	for name, path := range map[string]string{
		"Delete": "/x?id=7&op=d", "Open": "/x?id=7", "Pay": "/bills/7/p", "Bill 7": "/bills/7", "Remove": "/row/7", "Row 8": "/row/8",
	} {
		l.Add(site+"/", "en", []control.Link{{Href: site + path, Name: name}})
	}
	for path, want := range map[string]string{
		"/x?op=d&id=7": "same", "/%78/?id=%37&op=d&": "same", "/bills/7/p/": "same", "/row/7": "same",
		"/x?id=7&op=d&z=1": "like", "/x?id=8&op=d": "like", "/Bills/a1b2/p?z": "like",
		"/x?id=8": "", "/x?id=8&op=v": "", "/x": "", "/bills/8": "", "/bills/8/lines": "", "/row/9": "",
	} {
		got := ""
		if _, final := l.FinalControl(site+path, nil, nil); final {
			got = "same"
		} else if _, final := l.FinalKind(site+path, nil); final {
			got = "like"
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}
