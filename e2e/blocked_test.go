package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"belay/e2e/rig"
	"belay/guard"
	"belay/guard/policy"
)

func TestOnePressGivesAPagesHostsWhatTheyNeed(t *testing.T) {
	t.Parallel()
	app, cdn, api := rig.NewSite(t), rig.NewSite(t), rig.NewSite(t)
	// The API host is an asset host already, which does not let it answer a fetch.
	b := rig.Start(t, fmt.Sprintf("sites: [{site: %q, assets: [%q]}]", app.URL, api.URL))
	cdn.Page("/app.js", "document.body.append('Drawn. ')")
	api.Handle("/me", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Access-Control-Allow-Origin", "*") }))
	app.Page("/", fmt.Sprintf(`<body><script src=%s/app.js></script><img src=https://analytics.test/g>`, cdn.URL)+
		onLoad("fetch('"+api.URL+"/me').then(()=>document.body.append('Signed in'))"))
	agent := b.Agent()
	for range 2 {
		agent.Expect("Not loaded.*"+api.Host, "browser_navigate", rig.Args{"url": app.URL})
	}
	var blocked struct{ Assets []guard.BlockedHost }
	b.API(http.MethodGet, "/api/assets", nil, &blocked)
	var ids, needs []string
	for _, host := range blocked.Assets {
		if needs = append(needs, fmt.Sprint(host.Access, " ", host.Tracker)); !host.Tracker {
			ids = append(ids, host.ID)
		}
	}
	if slices.Sort(needs); fmt.Sprint(needs) != "[asset false asset true site false]" {
		t.Fatalf("blocked: %+v", blocked.Assets)
	}
	b.API(http.MethodPost, "/api/assets/add", rig.Args{"ids": ids}, nil)
	agent.Expect("(?s)Drawn.*Signed in", "browser_navigate", rig.Args{"url": app.URL})
	for site, allowed := range map[*rig.Site]bool{api: true, cdn: false} {
		var check policy.SiteCheck
		if b.API(http.MethodGet, "/api/sites/check?address="+site.URL, nil, &check); check.Allowed != allowed {
			t.Errorf("%s: %+v", site.URL, check)
		}
	}
}
