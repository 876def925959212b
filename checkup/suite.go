// Package checkup lets a person prove that a configuration does what they think: it runs their
// expectations, judges recorded runs again, suggests rules and examines an installation.
// It carries out no change, files no card and alters no setting.
package checkup

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"belay/allowlist"
	"belay/internal/config"
)

// Suite is one file of expectations.
type Suite struct {
	Name string `yaml:"-"`

	Room  string          `yaml:"room"`
	Pages map[string]page `yaml:"pages"`
	Files []string        `yaml:"files"`
	Tests []expectation   `yaml:"tests" config:"required"`

	dir     string
	pages   pages
	witness *witness
}

// An expectation is one action, and the verdicts that it may get.
type expectation struct {
	Name       string `yaml:"name"`
	Room       string `yaml:"room"`
	Unattended string `yaml:"unattended" enum:"deny,park,allow"`
	Page       string `yaml:"page"`
	SignIn     signIn `yaml:"sign_in"`
	Before     []call `yaml:"before"`

	Address string `yaml:"address"`
	Click   click  `yaml:"click"`
	Call    call   `yaml:"call"`

	Wait   time.Duration `yaml:"wait"`
	Expect []string      `yaml:"expect"`
	Sends  string        `yaml:"sends" enum:"nothing"`
	Never  []string      `yaml:"never"`
	Line   int           `yaml:"-"`

	never *allowlist.List
}

// signIn is a saved sign-in to use before the page is opened.
type signIn struct {
	Credential string `yaml:"credential" json:"credential" config:"short"`
	URL        string `yaml:"url" json:"url"` // of its form; by default the page
}

// What can happen to an action.
const (
	allowed   = "allowed"
	simulated = "simulated"
	asks      = "asks"
	skipped   = "skipped"
	refused   = "refused"
)

// verdicts are in order of gravity.
var verdicts = []string{allowed, simulated, asks, skipped, refused}

const longestWait = time.Minute

// Validate is called by config.Decode.
func (e *expectation) Validate() error {
	actions := countGiven(e.Address, e.Click.tool, e.Call.tool)
	for _, word := range e.Expect {
		if !slices.Contains(verdicts, word) {
			return fmt.Errorf("expect cannot be %q%s", word, config.Suggest(word, verdicts))
		}
	}
	switch {
	case actions > 1:
		return errors.New("a test has one of address, click and call; make another test for the other")
	case actions == 0 && e.Page == "":
		return errors.New("this test does nothing: give it an address, a page, a click or a call")
	case e.Page == "" && (e.Click.tool != "" || len(e.Before) > 0 || e.SignIn.Credential != ""):
		return errors.New("say which page this happens on, as in page: https://vendor.example/bills")
	case len(e.Expect) == 0 && len(e.Never) == 0 && e.Sends == "":
		return fmt.Errorf("this test expects nothing: add expect, with one of %s", strings.Join(verdicts, ", "))
	case actions == 0 && (len(e.Before) > 0 || e.Sends != ""):
		return errors.New("before and sends need a click or a call to go with")
	case e.Wait > longestWait:
		return fmt.Errorf("wait can be at most %s", longestWait)
	}
	var sites []config.Site
	for _, rule := range e.Never {
		sites = append(sites, config.Site{Rule: rule, Line: e.Line})
	}
	var err error
	e.never, err = allowlist.New(sites)
	return err
}

func countGiven(values ...string) int {
	return len(slices.DeleteFunc(values, func(value string) bool { return value == "" }))
}

// action gives the call under test. A test with only a page has none: opening the page is the action.
func (e *expectation) action() (call, bool) {
	switch {
	case e.Address != "":
		return navigation(e.Address), true
	case e.Click.tool != "":
		return e.Click.call, true
	}
	return e.Call, e.Call.tool != ""
}

func (e *expectation) title() string {
	switch {
	case e.Name != "":
		return e.Name
	case e.Address != "":
		return e.Address
	case e.Click.tool != "":
		return "click " + e.Click.target + " on " + e.Page
	case e.Call.tool != "":
		return e.Call.tool
	}
	return e.Page
}

// LoadSuite reads a file of expectations, and checks it against the configuration that it is about.
func LoadSuite(path string, cfg *config.Config) (*Suite, error) {
	data, err := config.ReadFile(path)
	if err != nil {
		return nil, config.InFile(path, err)
	}
	suite, err := parseSuite(data, filepath.Dir(path), cfg)
	if err != nil {
		return nil, config.InFile(path, err)
	}
	suite.Name = path
	return suite, nil
}

func parseSuite(data []byte, dir string, cfg *config.Config) (*Suite, error) {
	node, err := config.ParseNode(data)
	if err != nil {
		return nil, err
	}
	s := &Suite{dir: dir}
	if err := config.Decode(node, s); err != nil {
		return nil, err
	}
	if len(s.Tests) == 0 {
		return nil, config.Errorf(node.Line, "there are no tests: list them under tests")
	}
	for i := range s.Tests {
		test := &s.Tests[i]
		if test.Room == "" {
			test.Room = s.Room
		}
		if _, err := cfg.RoomNamed(test.Room); err != nil {
			return nil, config.Errorf(test.Line, "%v", err)
		}
	}
	s.pages, err = loadPages(s.Pages, dir)
	for _, test := range s.Tests {
		if test.SignIn.Credential != "" && s.pages.cover(withScheme(test.Page)) {
			return nil, config.Errorf(test.Line, "sign_in needs the live site, and pages stands in for this one: take out one of the two")
		}
	}
	return s, err
}
