package signin

import (
	"encoding/json"
	"testing"
)

func TestOverlappingRunsKeepEachOthersChanges(t *testing.T) {
	one, two := json.RawMessage("1"), json.RawMessage("2")
	latest := keptState{"theirs": two, "mine": one, "gone": one, "new": one}
	latest.apply(keptState{"theirs": one, "mine": one, "gone": one}, keptState{"theirs": one, "mine": two})
	if got, _ := json.Marshal(latest); string(got) != `{"mine":2,"new":1,"theirs":2}` {
		t.Errorf("got %s", got)
	}
}
