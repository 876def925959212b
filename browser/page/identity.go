package page

import (
	"context"
	"time"

	"github.com/go-rod/rod/lib/proto"
)

// headingsWait is how long a busy page gets to name itself.
const headingsWait = time.Second

// Identity tells the current tab's page from another: by its address and, since an application can show
// every record at one address, by its title and headings. A page that cannot be read has only its address.
func (b *Browser) Identity(ctx context.Context) string {
	t, err := b.tab()
	if err != nil {
		return ""
	}
	var headings string
	if d := b.reachable(locked(b, func() *frame { return t.main })); d != nil && b.Dialog() == nil {
		ctx, cancel := context.WithTimeout(ctx, headingsWait)
		defer cancel()
		_ = b.run(ctx, d, &headings, "headings")
	}
	return locked(b, func() string { return t.main.address() }) + "\n" + headings
}

// StopLoading does what the browser's Stop button does, in the current tab.
func (b *Browser) StopLoading() {
	if t, err := b.tab(); err == nil && locked(b, func() bool { return t.main.loading || t.main.next != "" }) {
		b.conn.Send(t.session, proto.PageStopLoading{})
	}
}
