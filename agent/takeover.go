package agent

// ReleasePages ends a person's take-overs on this daemon.
func (d *Door) ReleasePages(person string) {
	for _, run := range d.live() {
		if page, err := run.browser.TakeOver(); err == nil {
			page.Release(person)
		}
	}
}
