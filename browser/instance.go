package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/chromium"
	"belay/browser/page"
	"belay/browser/wall"
	"belay/internal/config"
	"belay/internal/egress"
)

// instance is one Chromium behind its wall. Until a run takes it, nothing gets out.
type instance struct {
	settings launchSettings
	wall     *wall.Wall
	process  *chromium.Process
	conn     *chromium.Conn
	pages    *page.Browser
	owner    atomic.Pointer[guarded]
}

// launchSettings is what a browser takes from the configuration at its start, and keeps.
type launchSettings struct {
	trust  *egress.Trust
	manner chromium.Manner
}

// MannerOf returns how the configuration wants a browser to appear.
func MannerOf(b config.Browser) chromium.Manner {
	return chromium.Manner{Language: b.Language, Timezone: b.Timezone, UserAgent: b.UserAgent, Window: b.Window}
}

func (o Outside) settings() (launchSettings, error) {
	trust, err := o.Route.Trust()
	return launchSettings{trust: trust, manner: MannerOf(o.Config().Browser)}, err
}

func launch(ctx context.Context, outside Outside) (_ *instance, err error) {
	in := &instance{}
	if in.settings, err = outside.settings(); err != nil {
		return nil, err
	}
	if in.wall, err = wall.New(wall.Network{Route: outside.Route, OwnPorts: outside.OwnPorts}); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			in.close()
		}
	}()
	in.process, err = chromium.Launch(ctx, chromium.Options{
		Proxy: in.wall.Proxy(), SocketProxy: in.wall.SocketProxy(), SPKI: in.wall.SPKI(),
		Authorities: in.settings.trust.Authorities, Manner: in.settings.manner,
	})
	if err != nil {
		return nil, err
	}
	in.conn = in.process.Conn()
	in.listen()
	// On the browser target, one interception point covers every tab, frame and worker to come.
	if err = in.conn.Call(ctx, "", proto.FetchEnable{HandleAuthRequests: true}, nil); err != nil {
		return nil, fmt.Errorf("intercept the browser's requests: %w", err)
	}
	if in.pages, err = page.Attach(ctx, in.process); err != nil {
		return nil, err
	}
	return in, nil
}

// listen passes the events that the gate needs to the run that has the browser.
// A request that arrives before there is one stays paused.
func (in *instance) listen() {
	on := func(method string, browserOnly bool, handle func(*guarded, json.RawMessage)) {
		in.conn.On(method, func(session string, params json.RawMessage) {
			if b := in.owner.Load(); b != nil && (session == "" || !browserOnly) {
				handle(b, params)
			}
		})
	}
	on("Fetch.requestPaused", true, (*guarded).onPaused)
	on("Fetch.authRequired", true, func(b *guarded, params json.RawMessage) { b.urge(func() { b.offerChallenge(params) }) })
	on("Network.loadingFailed", false, (*guarded).onFailed)
	on("Page.javascriptDialogOpening", false, (*guarded).onDialog)
}

func (in *instance) alive() bool {
	select {
	case <-in.process.Done():
		return false
	default:
		return true
	}
}

func (in *instance) close() {
	// The wall goes first, so that a closing page sends nothing.
	_ = in.wall.Close()
	if in.process != nil {
		in.process.Close()
	}
}
