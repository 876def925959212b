package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"belay/e2e/rig"
	"belay/internal/egress/egresstest"
)

func TestTheBrowserAndNotificationsGoThroughTheProxyWithItsSavedPassword(t *testing.T) {
	t.Parallel()
	const password = "a word for the proxy"
	proxy, site, hooks := egresstest.NewProxy(t, password), rig.NewSite(t), rig.NewSite(t)
	named := strings.NewReplacer("127.0.0.1", "example.com").Replace
	site.Page("/", "Intranet")
	b := rig.Start(t, fmt.Sprintf(`proxy: %s
sites: [%q]
browser: {language: fr_CA}
notify: {phone: {type: ntfy, url: %q}}
jobs: {look: {steps: [{browser_navigate: {url: %[2]q}}]}}
`, proxy.URL, named(site.URL), named(hooks.URL)+"/store/topic"))
	notify := func() rig.Result { return b.Run(rig.Password+"\n", "jobs", "notify", "phone", "--password-stdin") }
	if result := notify(); !strings.Contains(result.Stderr, "belay jobs secret proxy.password") || proxy.Asked() != nil {
		t.Errorf("with no password: %+v", result)
	}
	if result := b.Run(rig.Password+"\n"+password+"\n", "jobs", "secret", "proxy.password", "--password-stdin"); result.Status != 0 {
		t.Fatal(result.Stderr)
	}
	runJob(t, b, "look", 0)
	if result := notify(); result.Status != 0 || len(hooks.Changes()) != 1 {
		t.Errorf("the notification: %+v", result)
	}
	heard := site.Hits()[0].Header
	if !slices.Equal(proxy.Asked(), slices.Sorted(slices.Values([]string{named(site.Host), named(hooks.Host)}))) || !strings.HasPrefix(heard.Get("Accept-Language"), "fr-CA,fr") {
		t.Errorf("the proxy was asked for %q, and the site heard %v", proxy.Asked(), heard)
	}
}
