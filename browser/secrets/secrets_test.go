package secrets

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"belay/browser/protocol"
	"belay/credentials/redact"
)

func TestCarriesLooksInsideCompressedBodies(t *testing.T) {
	var body bytes.Buffer
	packer := gzip.NewWriter(&body)
	_, _ = packer.Write([]byte(strings.Repeat(`{"input":"a secret"}`, 50)))
	_ = packer.Close()
	if r := (Request{Request: protocol.Request{Body: body.Bytes()}}); !r.holds(redact.New("a secret")) || r.holds(redact.New("another")) {
		t.Error("only the secret in the body must be found")
	}
}

func TestProbes(t *testing.T) {
	for target, want := range map[string]bool{
		"e12": false, "#login > .row:nth-child(2) input[name='p']": false, "form button:not([type=button])": false,
		`[value^="p"]`: true, `[value*=p]`: true, `[value~="p"]`: true, `[value\5e ="p"]`: true, "text=p": true,
		`p:has-text("p")`: true, `getByText("p")`: true, `role=link[name="p"]`: true, `input:valid`: true,
	} {
		if probes(target) != want {
			t.Errorf("probes(%s) is not %v", target, want)
		}
	}
	if got := targetsOf([]byte(`{"element":"x","fields":[{"target":"a","value":"x"}]}`)); len(got) != 1 || got[0] != "a" {
		t.Errorf("targets: %v", got)
	}
}
