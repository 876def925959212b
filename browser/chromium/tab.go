package chromium

import (
	_ "embed"

	"github.com/go-rod/rod/lib/proto"
	"golang.org/x/text/language"
)

//go:embed passkeys.js
var passkeysScript string

// TabSetup returns what no flag can do, to be sent to each tab and cross-site frame once its Page domain is on.
// Their errors can be ignored: tabs that share a process share its locale.
func (p *Process) TabSetup() []proto.Request {
	requests := []proto.Request{proto.PageAddScriptToEvaluateOnNewDocument{Source: passkeysScript, RunImmediately: true}}
	if p.language != language.AmericanEnglish { // Chromium writes numbers and dates only in a language that its own menus have
		requests = append(requests, proto.EmulationSetLocaleOverride{Locale: p.language.String()})
	}
	return requests
}
