package protocol

import (
	"testing"

	"belay/browser/control"
)

func TestIsExactly(t *testing.T) {
	fields := []control.Field{{Name: "sum", Value: "40"}, {Name: "tag", Value: "a\nb"}, {Name: "tag", Value: ""}}
	const same = "sum=40&tag=a%0D%0Ab&tag="
	for line, want := range map[string]bool{
		"post /pay " + same: true,
		"get /pay?" + same:  true,
		"post /pay " + parts(`name="sum"; filename="40": content`, "name=\"tag\": a\r\nb", `name="tag": `): true,

		"post /pay " + same + "&csrf=t":                false,
		"post /pay " + same + "&go.x=3":                false,
		"post /pay " + same + "&fee=":                  false,
		"post /pay " + same + "&sum=40":                false,
		"post /pay sum=40&tag=a%0Ab":                   false,
		"post /pay sum=40&tag=&tag=a%0Ab":              false,
		"post /pay sum=40.0&tag=a%0Ab&tag=":            false,
		"post /pay?" + same:                            false,
		"get /pay?" + same + "&to=two":                 false,
		`post /pay {"sum":"40","tag":"a\nb","tag":""}`: false,
		"post /pay " + parts(`name="sum": 40`)[:30]:    false,
	} {
		if got := IsExactly(&control.Form{Fields: fields}, request(line)); got != want {
			t.Errorf("%q: got %v", line, got)
		}
	}
}
