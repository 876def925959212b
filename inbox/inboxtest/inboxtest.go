// Package inboxtest plays a person who uses the inbox in a real browser. Only tests import it.
package inboxtest

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mxschmitt/playwright-go"

	"belay/e2e/rig"
)

//go:embed inspect.js
var inspectScript string

// Person is one device's tab on the inbox. A script error or a broken content policy fails the test.
type Person struct {
	playwright.Page
	t    testing.TB
	base string
}

// Open starts a device that has never been to the inbox at base.
func Open(t testing.TB, browser playwright.Browser, base string) *Person {
	t.Helper()
	p := &Person{t: t, base: base}
	device, err := browser.NewContext(playwright.BrowserNewContextOptions{ReducedMotion: playwright.ReducedMotionReduce})
	p.Must(err)
	t.Cleanup(func() { _ = device.Close() })
	p.Page, err = device.NewPage()
	p.Must(err)
	p.OnPageError(func(err error) { t.Errorf("script error: %v", err) })
	p.OnConsole(func(message playwright.ConsoleMessage) {
		if strings.Contains(message.Text(), "Content Security Policy") {
			t.Error(message.Text())
		}
	})
	return p
}

// Must fails the test on an error.
func (p *Person) Must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// Visit opens a path of the inbox.
func (p *Person) Visit(path string) {
	p.t.Helper()
	_, err := p.Goto(p.base + path)
	p.Must(err)
}

// SignIn follows a link that asks for sign-in, and waits until it has led there.
func (p *Person) SignIn(path, name, password string) {
	p.t.Helper()
	p.Visit(path)
	p.Enter("Name", name)
	p.Enter("Password", password)
	p.Push("Sign in")
	p.Must(p.Locator(".signed-in").WaitFor())
	p.Must(p.WaitForURL(p.base + path))
}

// Button finds a button by its whole name.
func (p *Person) Button(name string) playwright.Locator {
	return p.GetByRole("button", playwright.PageGetByRoleOptions{Name: name, Exact: new(true)})
}

// Push presses the first button with a name, once it is ready.
func (p *Person) Push(name string) {
	p.t.Helper()
	button := p.Button(name).First()
	p.Must(button.WaitFor())
	p.Must(p.WaitForLoadState()) // a button shows before the script that sends its form has run
	p.Must(button.Click())
}

// Confirm says yes to the question that a destructive step asks.
func (p *Person) Confirm() {
	p.t.Helper()
	p.Must(p.Locator("#confirm-yes").Click())
}

// Enter fills the first visible field with a label.
func (p *Person) Enter(label, text string) {
	p.t.Helper()
	p.Must(p.GetByLabel(label).Filter(playwright.LocatorFilterOptions{Visible: new(true)}).First().Fill(text))
}

// Text finds the first place where text is shown.
func (p *Person) Text(text string) playwright.Locator {
	return p.GetByText(text).Filter(playwright.LocatorFilterOptions{Visible: new(true)}).First()
}

// Sees waits until text is shown.
func (p *Person) Sees(text string) {
	p.t.Helper()
	p.Must(p.Text(text).WaitFor())
}

// Lacks waits until text is not shown.
func (p *Person) Lacks(text string) {
	p.t.Helper()
	p.Must(p.Text(text).WaitFor(playwright.LocatorWaitForOptions{State: playwright.WaitForSelectorStateDetached}))
}

// Inspect checks a page with axe-core, on a phone and a desktop, light and dark.
// If BELAY_SCREENSHOTS names a folder, it saves a picture of each there.
func (p *Person) Inspect(name, path string) {
	p.t.Helper()
	p.Visit(path)
	axe, err := os.ReadFile(rig.NodeModule(p.t, "axe-core/axe.min.js"))
	p.Must(err)
	_, err = p.Evaluate(string(axe))
	p.Must(err)
	if title, _ := p.Title(); strings.Contains(title, "Error") || strings.Contains(title, "Not Found") && name != "error" {
		p.t.Errorf("%s is an error page: %s", name, title)
	}
	for _, look := range []struct {
		width  int
		scheme *playwright.ColorScheme
	}{{375, playwright.ColorSchemeDark}, {1360, playwright.ColorSchemeLight}} {
		p.Must(p.SetViewportSize(look.width, 800))
		p.Must(p.EmulateMedia(playwright.PageEmulateMediaOptions{ColorScheme: look.scheme}))
		faults, err := p.Evaluate(inspectScript)
		p.Must(err)
		for _, fault := range faults.([]any) {
			p.t.Errorf("%s, %d wide, %s: %s", name, look.width, *look.scheme, fault)
		}
		if folder := os.Getenv("BELAY_SCREENSHOTS"); folder != "" {
			p.photograph(filepath.Join(folder, fmt.Sprintf("%s-%d", name, look.width)))
		}
	}
}

// Glance checks that the page fits its screen as it is now, and saves its picture as Inspect does.
func (p *Person) Glance(name string) {
	p.t.Helper()
	if wide, _ := p.Evaluate(`document.documentElement.scrollWidth > innerWidth`); wide == true {
		p.t.Errorf("%s scrolls sideways", name)
	}
	if folder := os.Getenv("BELAY_SCREENSHOTS"); folder != "" {
		p.photograph(filepath.Join(folder, name))
	}
}

func (p *Person) photograph(stem string) {
	p.t.Helper()
	p.Must(p.Locator("form[data-steady] [aria-disabled]").First().WaitFor(playwright.LocatorWaitForOptions{State: playwright.WaitForSelectorStateDetached}))
	for _, scheme := range []*playwright.ColorScheme{playwright.ColorSchemeLight, playwright.ColorSchemeDark} {
		p.Must(p.EmulateMedia(playwright.PageEmulateMediaOptions{ColorScheme: scheme}))
		_, err := p.Screenshot(playwright.PageScreenshotOptions{Path: new(fmt.Sprintf("%s-%s.png", stem, *scheme)), FullPage: new(true)})
		p.Must(err)
	}
}

// Follow clicks a control, and waits until the page that it leads to has loaded.
func (p *Person) Follow(control playwright.Locator) {
	_, err := p.ExpectEvent("load", func() error { return control.Click() })
	p.Must(err)
}
