package classify

import (
	"net/http"
	"testing"

	"belay/allowlist"
	"belay/browser/protocol"
	"belay/internal/config"
)

func TestAListedReadDoesNotCoverAnOverriddenMethod(t *testing.T) {
	sites, err := allowlist.New([]config.Site{{Rule: "https://shop.example", Reads: []string{"POST /run"}}})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		query, header, body string
		listed              bool
	}{
		{body: "a=1", listed: true}, {header: "GET", listed: true},
		{header: "DELETE"}, {query: "?_method=DELETE"}, {body: "_method=put"},
	} {
		r := protocol.Request{Method: http.MethodPost, URL: "https://shop.example/run" + c.query, Header: http.Header{}, Body: []byte(c.body)}
		if c.header != "" {
			r.Header.Set("X-HTTP-Method-Override", c.header)
		}
		if listedAsRead(sites, r) != c.listed {
			t.Errorf("%+v", c)
		}
	}
}
