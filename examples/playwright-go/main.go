// Playwright-go pays the first bill that is due, if a person agrees:
//
//	belay run -- go run . https://vendor.example/bills
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/mxschmitt/playwright-go"
)

func main() {
	driver := must(playwright.Run())
	defer driver.Stop() //nolint:errcheck // the program is over

	browser := must(driver.Chromium.ConnectOverCDP(os.Getenv("BELAY_CDP_URL"))) // in place of Launch()
	page := must(browser.Contexts()[0].NewPage())
	must(page.Goto(os.Args[1]))
	fmt.Println(must(page.Locator("h1").TextContent()))
	pay := page.GetByRole("button", playwright.PageGetByRoleOptions{Name: "Pay"}).First()
	if err := pay.Click(playwright.LocatorClickOptions{Timeout: playwright.Float(0)}); err != nil { // waits for a person
		fmt.Println("Not paid.", err)
		return
	}
	fmt.Println(must(page.GetByRole("status").TextContent()))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
