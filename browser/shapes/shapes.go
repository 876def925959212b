// Package shapes holds the keys and path words by which requests are understood, as data in shapes.txt.
package shapes

import (
	_ "embed"

	"belay/browser/words"
)

//go:embed shapes.txt
var file string

// Lists holds every list by its heading.
var Lists = words.ReadLists(file)

// The lists, which shapes.txt explains.
var (
	ActionKeys    = Lists.Under("action keys")
	SecondaryKeys = Lists.Under("secondary keys")
	RouteKeys     = Lists.Under("route keys")
	MessageKeys   = Lists.Under("message keys")
	ActionHeaders = Lists.Under("action headers")
	PassesOn      = Lists.Under("passes on")
	Wrappers      = Lists.Under("wrappers")

	PositionKeys = Lists.Under("position keys")
	ExtentKeys   = Lists.Under("extent keys")
	OrderKeys    = Lists.Under("order keys")
	SearchKeys   = Lists.Under("search keys")
	ViewKeys     = Lists.Under("view keys")

	ProseKeys   = Lists.Under("prose keys")
	ContentKeys = Lists.Under("content keys")
	Money       = Lists.Under("money")
	AfterMoney  = Lists.Under("after money")
	AroundVerbs = Lists.Under("around a command")
	AfterNouns  = Lists.Under("after a noun")

	AntiForgeryKeys = Lists.Under("anti-forgery keys")
	SessionKeys     = Lists.Under("session keys")
	BrowserTraits   = Lists.Under("browser traits")
	PassingKeys     = Lists.Under("passing keys")
	StampKeys       = Lists.Under("stamp keys")
	SignInKeys      = Lists.Under("sign-in keys")
	TransportKeys   = Lists.Under("transport keys")

	ScriptEndings = Lists.Under("script endings")
	StaticEndings = Lists.Under("static endings")
	Gateways      = Lists.Under("gateways")
	Collections   = Lists.Under("collections")
	SignInPaths   = Lists.Under("sign-in paths")
	Reports       = Lists.Under("reports")
	ReportsAtEnd  = Lists.Under("reports at the end")
	Views         = Lists.Under("views")
	Filler        = Lists.Under("filler")

	Upkeep     = Lists.Under("upkeep")
	UpkeepKeys = Lists.Under("upkeep keys")
	Tunes      = Lists.Under("tunes")
	Feeds      = Lists.Under("feeds")
	NewsPaths  = Lists.Under("news paths")

	Choosers     = Lists.Under("choosers")
	RecordKeys   = Lists.Under("record keys")
	Screen       = Lists.Under("screen state")
	TakesProse   = Lists.Under("takes prose")
	Runs         = Lists.Under("runs")
	Runnable     = Lists.Under("runnable")
	SQLFunctions = Lists.Under("before a parenthesis in SQL")
)
