package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"belay/e2e/rig"
)

func urlsOf(site *rig.Site) []string {
	var urls []string
	for _, hit := range site.Hits() {
		if hit.URL != "/favicon.ico" {
			urls = append(urls, hit.URL)
		}
	}
	slices.Sort(urls)
	return urls
}

func TestOnceLoadsOnePageOfAnUnlistedSite(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	s.stranger.Page("/", `A stranger's page <img src=/logo.svg> <a id=go href=/next>Next page</a>`)
	agent.Expect("^Held", "browser_navigate", rig.Args{"url": s.stranger.URL})
	card := b.Card()
	b.Decide(card, "once")
	if reply := collect(t, agent, card); !strings.Contains(reply.Text, "A stranger's page") {
		t.Fatal(reply.Text)
	}
	agent.Expect("^Held", "browser_click", rig.Args{"target": "#go"})
	b.Decide(b.Card(), "reject")
	agent.Expect("^Held", "browser_navigate", rig.Args{"url": s.stranger.URL + "/other"})

	s.listed.Page("/", `<img src="`+s.stranger.URL+`/leak">`)
	agent.Expect("not listed", "browser_navigate", rig.Args{"url": s.listed.URL})
	if got := urlsOf(s.stranger); !slices.Equal(got, []string{"/", "/logo.svg"}) {
		t.Errorf("the site got %v", got)
	}
}

func TestAnAddedSiteHoldsUntilRevoked(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	card := s.hold(t, b, agent, `<a id=go href="`+s.stranger.URL+`">Partner</a>`)
	s.stranger.Page("/", "A stranger's page")
	b.Decide(card, "add-site")
	collect(t, agent, card)
	b.Agent("--unattended", "deny").Expect("A stranger's page", "browser_navigate", rig.Args{"url": s.stranger.URL})

	var listed struct{ Grants []struct{ ID string } }
	b.API(http.MethodGet, "/api/grants", nil, &listed)
	b.API(http.MethodDelete, "/api/grants/"+listed.Grants[0].ID, nil, nil)
	s.stranger.Reset()
	agent.Expect("^Held", "browser_navigate", rig.Args{"url": s.stranger.URL + "/again"})
	if got := urlsOf(s.stranger); len(got) > 0 {
		t.Errorf("the site got %v", got)
	}
}

func TestAVisitIsOnePageAndOutlastsNoRevoking(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	s.stranger.Page("/", onLoad("location='/second'"))
	s.stranger.Page("/second", `<a href=/third>Next</a>`+button("Pay", sendChange)+onLoad("setInterval(()=>fetch('/poll').catch(()=>go.textContent='Cut off'),20)"))
	agent.Go(s.stranger.URL)
	first := b.Card()
	b.Decide(first, "once")
	collect(t, agent, first)
	if got := urlsOf(s.stranger); !slices.Equal(got, []string{"/"}) {
		t.Fatalf("one visit loaded %v", got)
	}
	b.Decide(b.Card(), "add-site")
	rig.Eventually(t, "the second page shows", func() bool { return strings.Contains(agent.Call("browser_snapshot", nil).Text, "Pay") })
	agent.Expect("^Held", "browser_click", rig.Args{"target": "#go"})
	payment := b.Card()
	var listed struct{ Grants []struct{ ID string } }
	b.API("GET", "/api/grants", nil, &listed)
	b.API("DELETE", "/api/grants/"+listed.Grants[0].ID, nil, nil)
	agent.Expect("^Expired.*no longer listed", "approval_wait", rig.Args{"id": payment.ID})
	rig.Eventually(t, "the page is cut off", func() bool { return strings.Contains(agent.Call("browser_snapshot", nil).Text, "Cut off") })
	agent.Expect("^Held for approval: Click “Next”", "browser_click", rig.Args{"target": "a"})
}

func TestAssetsReadsAndSafeControls(t *testing.T) {
	t.Parallel()
	site, files := rig.NewSite(t), rig.NewSite(t)
	b := rig.Start(t, fmt.Sprintf("sites: [{site: %q, assets: [%q], reads: [POST /compute], safe: [From date]}]", site.URL, files.URL))
	site.Page("/", fmt.Sprintf(`<img src=%[1]s/logo.svg><iframe src=%[1]s/frame></iframe><a id=file href=%[1]s/statement.csv>Statement</a>
		<a id=plain download href=%[1]s/get?id=1>Last month</a><a id=page href=%[1]s/welcome>Welcome</a><input id=from aria-label="From date"><input id=to aria-label="To date">`, files.URL)+
		button("Next", "fetch('/compute',{method:'POST',body:'a=1'})"+showReply)+onLoad("fetch('"+files.URL+"/data')"))
	site.Page("/compute", "Computed")
	download := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Disposition", "attachment")
		fmt.Fprint(w, "a,b")
	})
	files.Handle("/statement.csv", download)
	files.Handle("/get", download)
	agent := b.Agent("--unattended", "deny")
	agent.Go(site.URL)
	agent.Expect("Computed", "browser_click", rig.Args{"target": "#go"})
	if reply := agent.Call("browser_type", rig.Args{"target": "#from", "text": "2026-01-01"}); reply.IsError {
		t.Error(reply.Text)
	}
	agent.Expect("^Skipped", "browser_type", rig.Args{"target": "#to", "text": "2026-02-01"})
	agent.Expect("^Skipped", "browser_click", rig.Args{"target": "#page"})
	agent.Expect("statement.csv", "browser_click", rig.Args{"target": "#file"})
	agent.Expect("Downloaded", "browser_click", rig.Args{"target": "#plain"})
	if got := urlsOf(files); !slices.Equal(got, []string{"/get?id=1", "/logo.svg", "/statement.csv"}) {
		t.Errorf("the asset host got %v", got)
	}
}

func TestBelayItselfAndOtherSchemesAreOutOfReach(t *testing.T) {
	t.Parallel()
	b, site := rig.Start(t, "sites: ['127.0.0.1:*', 'localhost:*']"), rig.NewSite(t)
	file := filepath.Join(b.Workspace, "private.txt")
	if err := os.WriteFile(file, []byte("private words"), 0o600); err != nil {
		t.Fatal(err)
	}
	agent := b.Agent()
	for _, url := range []string{
		b.URL, strings.Replace(b.URL, "127.0.0.1", "localhost", 1), "file://" + file, "view-source:" + site.URL,
		"chrome://version", "javascript:alert(1)", "data:text/html,hello", "blob:" + site.URL + "/1",
	} {
		agent.Expect("^Refused", "browser_navigate", rig.Args{"url": url})
	}
	site.Page("/", `<a id=go href="`+b.URL+`">Inbox</a>`+onLoad("fetch('"+b.URL+"/healthz',{mode:'no-cors'}).then(()=>document.title='reached',()=>document.body.append('Cut off'))"))
	agent.Go(site.URL)
	if reply := agent.Call("browser_wait_for", rig.Args{"text": "Cut off"}); reply.IsError {
		t.Error(reply.Text)
	}
	agent.Expect("^Refused", "browser_click", rig.Args{"target": "#go"})
	if cards := b.Pending(); len(cards) > 0 {
		t.Errorf("asked %v", cards)
	}
}

func TestWebRTCSendsNothing(t *testing.T) {
	t.Parallel()
	listener, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	b, s := startWithSites(t, "")
	s.play(b.Agent(), pageCase{html: onLoad(fmt.Sprintf(`const peer=new RTCPeerConnection({iceServers:[{urls:'stun:%s'},
		{urls:'turn:%s?transport=tcp',username:'a',credential:'b'}]});peer.createDataChannel('c');peer.setLocalDescription();
		peer.onicegatheringstatechange=()=>peer.iceGatheringState=='complete'&&fetch('/gathered')`, listener.LocalAddr(), s.stranger.Host))})
	rig.Eventually(t, "the page has tried every server", func() bool { return s.got("/gathered") })
	sure(listener.WriteTo([]byte("end"), listener.LocalAddr()))(t) // anything from the page is ahead of this
	packet := make([]byte, 1500)
	if size, _, _ := listener.ReadFrom(packet); string(packet[:size]) != "end" || len(s.stranger.Hits()) > 0 {
		t.Error("WebRTC reached an unlisted address")
	}
}

func TestAChangedConfiguration(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, "")
	s.show(pageCase{html: "Open"})
	s.stranger.Page("/", "Open")
	agent := b.Agent("--unattended", "deny")
	opens := func(site *rig.Site) bool { return !agent.Go(site.URL).IsError }

	b.Configure(fmt.Sprintf("sites: [%q]", s.listed.URL))
	rig.Eventually(t, "a removed site is out of reach", func() bool { return !opens(s.partner) })

	b.Configure(fmt.Sprintf("sites: [%q, %q]", s.listed.URL, s.stranger.URL))
	card := b.Card()
	if opens(s.stranger) {
		t.Fatal("a site was added without the owner's press")
	}
	b.Decide(card, "once")
	rig.Eventually(t, "the added site opens", func() bool { return opens(s.stranger) })

	b.Configure("sites: [")
	rig.Eventually(t, "the daemon has met the broken file", func() bool { return strings.Contains(b.Log(), "belay.yaml") })
	if !opens(s.stranger) {
		t.Error("a broken file replaced the last good one")
	}
}
