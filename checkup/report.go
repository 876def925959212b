package checkup

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	"belay/internal/plain"
)

// String gives the result for a terminal: one line if it passed, and else what was expected, what happened and why.
func (r Result) String() string {
	if r.Passed {
		return "ok    " + plain.Visible(r.Name)
	}
	return fmt.Sprintf("FAIL  %s (%s)\n      %s", plain.Visible(r.Name), plain.Visible(r.place()), strings.Join(r.details(), "\n      "))
}

func (r Result) place() string {
	if r.Line == 0 {
		return r.File
	}
	return fmt.Sprintf("%s:%d", r.File, r.Line)
}

func (r Result) details() []string {
	lines := []string{"expected:   " + plain.Visible(r.Expected), "happened:   " + plain.Visible(r.Happened)}
	if r.Rule != "" {
		lines = append(lines, "decided by: "+plain.Visible(r.Rule))
	}
	return lines
}

// Failures counts the results that did not pass.
func Failures(results []Result) int {
	return len(slices.DeleteFunc(slices.Clone(results), func(r Result) bool { return r.Passed }))
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr"`
	Line    int           `xml:"line,attr,omitempty"`
	Time    string        `xml:"time,attr"`
	Failure *junitFailure `xml:"failure"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit gives results as JUnit XML, with a suite for each file.
func JUnit(results []Result) ([]byte, error) {
	report := struct {
		XMLName  xml.Name     `xml:"testsuites"`
		Tests    int          `xml:"tests,attr"`
		Failures int          `xml:"failures,attr"`
		Suites   []junitSuite `xml:"testsuite"`
	}{Tests: len(results), Failures: Failures(results)}
	for i, r := range results {
		if i == 0 || r.File != results[i-1].File {
			report.Suites = append(report.Suites, junitSuite{Name: r.File})
		}
		suite := &report.Suites[len(report.Suites)-1]
		c := junitCase{Name: r.Name, Class: r.File, File: r.File, Line: r.Line, Time: fmt.Sprintf("%.3f", r.Took.Seconds())}
		if suite.Tests++; !r.Passed {
			suite.Failures++
			c.Failure = &junitFailure{Message: fmt.Sprintf("expected %s; happened: %s", r.Expected, r.Happened), Text: strings.Join(r.details(), "\n")}
		}
		suite.Cases = append(suite.Cases, c)
	}
	data, err := xml.MarshalIndent(report, "", "  ")
	return append(append([]byte(xml.Header), data...), '\n'), err
}
