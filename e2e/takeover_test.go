package e2e

import (
	"testing"

	"belay/e2e/rig"
)

func TestAPersonScrollsWhatIsUnderThePointer(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	s.listed.Page("/", `<a href=/next style="position:fixed;inset:0">Next</a>`)
	s.listed.Page("/next", `<body style=height:3000px onload="fetch('/loaded')">
		<div style="position:fixed;left:900px;top:400px;width:200px;height:200px;overflow:auto" onscroll="fetch('/scrolled')"><p style=height:2000px>Rows`)
	b.Agent().Go(s.listed.URL)
	var runs struct{ Runs []struct{ ID string } }
	b.API("GET", "/api/runs", nil, &runs)
	takeOver := "/api/runs/" + runs.Runs[0].ID + "/takeover"
	give := func(inputs ...rig.Args) { apiAccepts(t, b, "POST", takeOver+"/input", rig.Args{"inputs": inputs}) }
	apiAccepts(t, b, "POST", takeOver, nil)
	give(rig.Args{"kind": "down", "x": 20, "y": 20}, rig.Args{"kind": "up", "x": 20, "y": 20})
	rig.Eventually(t, "the person sees the next page", func() bool {
		var screen struct{ Picture []byte }
		return s.got("/loaded") && b.API("POST", takeOver+"/screen", nil, &screen) == 200 && len(screen.Picture) > 0
	})
	rig.Eventually(t, "the list has scrolled", func() bool {
		give(rig.Args{"kind": "scroll", "x": 1000, "y": 500, "by": 100})
		return s.got("/scrolled")
	})
}
