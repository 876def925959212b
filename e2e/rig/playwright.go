package rig

import (
	"os/exec"
	"testing"

	"github.com/mxschmitt/playwright-go"

	"belay/browser/chromium"
)

// Playwright starts playwright-go on the driver from e2e/package.json. It sets environment
// variables, so the test cannot be parallel.
func Playwright(t testing.TB) *playwright.Playwright {
	t.Helper()
	node, err := exec.LookPath("node")
	must(t, err)
	t.Setenv("PLAYWRIGHT_NODEJS_PATH", node)
	t.Setenv("PLAYWRIGHT_CLI_PATH", NodeModule(t, "playwright-core/cli.js"))
	driver, err := playwright.Run(&playwright.RunOptions{SkipInstallBrowsers: true})
	must(t, err)
	t.Cleanup(func() { _ = driver.Stop() })
	return driver
}

// PersonsBrowser starts an unguarded Chromium that can resolve no name, for using the inbox.
func PersonsBrowser(t testing.TB) playwright.Browser {
	t.Helper()
	path, err := chromium.Find()
	must(t, err)
	browser, err := Playwright(t).Chromium.Launch(playwright.BrowserTypeLaunchOptions{
		ExecutablePath: &path, Args: []string{"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"},
	})
	must(t, err)
	t.Cleanup(func() { _ = browser.Close() })
	return browser
}
