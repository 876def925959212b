// Rod pays the first bill that is due, if a person agrees:
//
//	belay run -- go run . https://vendor.example/bills
package main

import (
	"fmt"
	"os"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/proto"
)

func main() {
	browser := rod.New().ControlURL(os.Getenv("BELAY_CDP_URL")).MustConnect() // in place of rod.New().MustConnect()
	defer browser.MustClose()
	page := browser.MustPage(os.Args[1])
	fmt.Println(page.MustElement("h1").MustText())
	if err := page.MustElementR("button", "Pay").Click(proto.InputMouseButtonLeft, 1); err != nil { // waits for a person
		fmt.Println("Not paid.", err)
		return
	}
	fmt.Println(page.MustElement("[role=status]").MustText())
}
