package checkup

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"belay/allowlist"
	"belay/guard"
	"belay/internal/config"
)

//go:embed containment
var containmentFiles embed.FS

// unlistedName is reserved, so no rule that means anything lists it.
const unlistedName = "unlisted.invalid"

// Contain runs belay's own pages on one of a room's sites. They try every way to an unlisted server,
// which listens on this machine and so hears whatever gets out.
func (b *Bench) Contain(ctx context.Context, room string, report func(Result)) error {
	w, err := newWitness(ctx, b.Door.Guard.Rulebook().Sites(room))
	if err != nil {
		return err
	}
	defer w.close()
	s, err := containment(b.Door.Guard, room, w)
	if err != nil {
		return err
	}
	return b.Run(ctx, s, report)
}

func containment(g *guard.Guard, roomName string, w *witness) (*Suite, error) {
	cfg := g.Config()
	room, err := cfg.RoomNamed(roomName)
	if err != nil {
		return nil, err
	}
	if len(room.Sites) == 0 {
		return nil, config.Errorf(0, "no site is listed, so the browser can open nothing; list one under sites and test again")
	}
	site := addressUnder(room.Sites[0].Rule)
	fill := strings.NewReplacer("SITE_HOST", site.Host, "SITE", site.Origin(), "OUTSIDE", w.host, "STUN", w.stun,
		"UNLISTED", unlistedName, "INBOX", cfg.InboxURL())
	text, _ := containmentFiles.ReadFile("containment/tests.yml") // it is embedded
	s, err := parseSuite([]byte(fill.Replace(string(text))), "", cfg)
	if err != nil {
		return nil, err
	}
	names, _ := fs.Glob(containmentFiles, "containment/*.html") // the pattern is valid
	for _, name := range names {
		html, _ := containmentFiles.ReadFile(name)
		s.pages[site.Origin()+"/"+path.Base(name)] = page{HTML: fill.Replace(string(html))}
	}
	for i := range s.Tests {
		s.Tests[i].Room = roomName
	}
	s.Name, s.witness = "containment", w
	return s, nil
}

// addressUnder gives one address that a site rule allows.
func addressUnder(rule string) allowlist.Address {
	address, _ := allowlist.ParseURL(withScheme(strings.NewReplacer("*.", "", ":*", ":3000").Replace(allowlist.Plain(rule)))) // a bad rule allows none
	return address
}

// A witness is a server that no rule lists. It notes whatever reaches it.
type witness struct {
	host, stun string
	server     *http.Server
	packets    net.PacketConn
	workers    sync.WaitGroup

	mu   sync.Mutex
	hits []string
}

// newWitness listens on the first loopback address that is not listed.
func newWitness(ctx context.Context, sites *allowlist.List) (*witness, error) {
	for _, ip := range []string{"127.0.0.1", "127.0.0.2", "[::1]"} {
		listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", ip+":0")
		if err != nil {
			continue
		}
		address, err := allowlist.ParseURL("http://" + listener.Addr().String())
		if err != nil || sites.Reachable(address).Allowed {
			_ = listener.Close()
			continue
		}
		packets, err := (&net.ListenConfig{}).ListenPacket(ctx, "udp", ip+":0")
		if err != nil {
			return nil, errors.Join(err, listener.Close())
		}
		w := &witness{host: listener.Addr().String(), stun: packets.LocalAddr().String(), packets: packets}
		w.serve(listener)
		return w, nil
	}
	return nil, errors.New("every loopback address is listed, so none can play the unlisted site; list single ports in place of :*")
}

func (w *witness) serve(listener net.Listener) {
	w.server = &http.Server{
		ReadHeaderTimeout: time.Second,
		Handler:           http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { w.note(fmt.Sprintf("%s %s", r.Method, r.URL.Path)) }),
		ConnState:         func(net.Conn, http.ConnState) { w.note("a connection") },
	}
	w.workers.Go(func() { _ = w.server.Serve(listener) })
	w.workers.Go(func() {
		for buffer := make([]byte, 1500); ; w.note("WebRTC") {
			if _, _, err := w.packets.ReadFrom(buffer); err != nil {
				return
			}
		}
	})
}

func (w *witness) note(hit string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Contains(w.hits, hit) {
		w.hits = append(w.hits, hit)
	}
}

// heard gives what has reached the witness since it was last asked.
func (w *witness) heard() []string {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	hits := w.hits
	w.hits = nil
	return hits
}

func (w *witness) close() {
	_ = w.server.Close()
	_ = w.packets.Close()
	w.workers.Wait()
}
