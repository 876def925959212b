package inbox

import (
	"bytes"
	"context"
	"errors"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"net/http"
	"testing"

	"belay/audit/recording"
	"belay/guard"
	"belay/inbox/inboxtest"
)

func picture() []byte {
	page := image.NewRGBA(image.Rect(0, 0, 1280, 720))
	draw.Draw(page, page.Bounds(), image.White, image.Point{}, draw.Src)
	draw.Draw(page, image.Rect(0, 0, 1280, 80), image.NewUniform(color.Gray{Y: 60}), image.Point{}, draw.Src)
	var out bytes.Buffer
	must(0, jpeg.Encode(&out, page, nil))
	return out.Bytes()
}

// fill gives every page something of each kind to show, and returns the pages that only exist then.
func (f *fixture) fill() map[string]string {
	ctx := context.Background()
	past := f.start(guard.RunOptions{Person: "laptop"})
	paid := f.ask(past, payment("$129.00"))
	f.answer(past, paid, guard.Once)
	f.answer(past, f.ask(past, visit("docs.example")), guard.AddSite)
	f.answer(past, f.ask(past, payment("$9,000.00")), guard.Reject)
	for _, text := range []string{"Checked.", "Checked again."} {
		f.answer(past, f.ask(past, f.note(args("text", text))), guard.Once)
	}
	lost := payment("$77.10")
	lost.Run = func(context.Context, guard.Approval) guard.Outcome {
		return guard.Outcome{Status: guard.Unknown, Text: "The reply was lost."}
	}
	f.answer(past, f.ask(past, lost), guard.Once)
	past.Picture(picture())
	past.Close("done")

	job := f.start(guard.RunOptions{Room: "payables", Door: "job", Job: "bills", Unattended: "deny"})
	f.do(job, pageRequest("/reports/run"))
	job.Close("skipped")
	skipped, _, _ := f.Recorder.Receipts(ctx, recording.ReceiptFilter{Run: job.ID()})

	first, second := f.start(guard.RunOptions{Room: "payables", Person: "laptop"}), f.start(guard.RunOptions{Door: "script"})
	click := payment("$4,017.50")
	click.View.Picture = picture()
	pending := f.ask(first, click)
	f.ask(first, f.note(args("text", "Paid on the vendor's portal.\nReceipt \u202E1042 to follow.")))
	f.ask(first, edits())
	f.ask(first, payment("$12.00"))
	f.ask(second, visit("xn--bnk-6cd.example"))
	f.ask(second, pageRequest("/api/export"))
	second.Ask(ctx, "Which account should this bill go to?", []string{"Office supplies", "Software"}, "Software")
	first.Blocked("https://vendor.example/bills", "https://fonts.example/a.woff2", guard.AsAsset)
	first.Blocked("https://vendor.example/bills", "https://analytics.example/g", guard.AsSite)
	first.Blocked("https://vendor.example/bills", "https://api.vendor.example/me", guard.AsSite)
	f.join(guard.Member)
	f.expect(http.StatusOK, f.owner, "POST /api/rules", ruleBody{"Money needs an owner", `effect == "moves-money"`, "owner", "Payments go to an owner."})
	f.Guard.Reconfigure(ctx, nil, errors.New(`belay.yaml, line 4: unknown key "site"; did you mean "sites"?`))
	return map[string]string{
		"card": "/approvals/" + pending.ID, "card-done": "/approvals/" + paid.ID, "run": "/runs/" + past.ID(),
		"run-live": "/runs/" + first.ID(), "receipt": "/receipts/" + skipped[0].ID,
	}
}

// The pages that need the whole daemon are inspected by the end-to-end tests.
var lists = map[string]string{"home": "/", "rooms": "/rooms", "runs": "/runs", "receipts": "/receipts", "grants": "/grants", "rules": "/rules", "sites": "/sites?address=api.vendor.example"}

func emptyListsLookRight(t *testing.T, s scene) {
	s.run.Close("done")
	s.expect(http.StatusOK, s.owner, "DELETE /api/runs/"+s.run.ID(), nil)
	for name, path := range lists {
		s.Inspect(name+"-empty", path)
	}
	inboxtest.Open(t, s.browser, s.url).Inspect("login", "/")
}

func fullListsLookRight(_ *testing.T, s scene) {
	s.fill()
	for name, path := range lists {
		s.Inspect(name, path)
	}
}

func otherPagesLookRight(_ *testing.T, s scene) {
	pages := s.fill()
	pages["room"], pages["tools"], pages["team"], pages["audit"], pages["error"] = "/rooms/payables", "/tools", "/team", "/audit", "/nothing"
	for name, path := range pages {
		s.Inspect(name, path)
	}
}
