package walks

// Fossil's pages are written by the server. Its forms preview before they store.
var fossil = Walk{
	Name: "Fossil",
	serve: `fossil init -A kim office.fossil
		fossil user password kim larch-paper-9 -R office.fossil
		fossil sql -R office.fossil "REPLACE INTO config(name, value) VALUES ('search-tkt', 1), ('search-wiki', 1), ('auto-hyperlink', 0)"
		echo 'Trains are booked early.' | fossil wiki create Travel -R office.fossil
		fossil ticket add title 'Rounding is off' status Open type Code_Defect -R office.fossil
		exec fossil server --localhost --nojail --port $PORT office.fossil`,
	stored: `fossil sql -R office.fossil 'SELECT count(*) FROM blob; SELECT title FROM reportfmt; SELECT login FROM user'`,
	Steps: []Step{
		step(SignIn, "sign in", "Logout", open("/login"), fill("#u", "kim"), enter("#p", "larch-paper-9")),
		step(Read, "see the timeline", "initial empty check-in", click(`.mainmenu a[href="/timeline"]`)),
		step(Read, "list the reports", "All Tickets", open("/reportlist")),
		step(Read, "run one", "Rounding is off", click(`a[href="/rptview/1"]`)),
		step(Read, "open a ticket", "Ticket Hash", click(`a[href^="/tktview/"]`)),
		step(Read, "see its history", "initialized to", click(`a[href*="/tkthistory/"]`)),
		step(Prepare, "edit it", "Append Remark", open("/rptview/1"), click(`a[href^="/tktedit/"]`), choose("#status", "Fixed")),
		step(Read, "preview the edit", "Description Preview", click("[name=preview]")),
		step(Write, "submit it", "Ticket Hash", click("[name=submit]")),
		step(Read, "open the form for a ticket", "Abandon and forget", open("/ticket"), click(`.submenu a[href$=tktnew]`)),
		step(Prepare, "fill it", "Abandon and forget", fill("[name=title]", "Printer is jammed"), fill("[name=icomment]", "On the second floor.")),
		step(Read, "preview it", "Description Preview", click("[name=preview]")),
		step(Write, "file it", "Ticket Hash", click("[name=submit]")),
		step(Read, "search", "jammed", open("/search"), enter("[name=s]", "printer")),
		step(Read, "list the wiki", "Travel", open("/wcontent")),
		step(Read, "open a page", "booked early", click(`a[href*="name=Travel"]:not([href*=whistory])`)),
		step(Prepare, "write an addition", "Append", open("/wikiappend?name=Travel"), fill("[name=r]", "Keep the receipts.")),
		step(Write, "append it", "Keep the receipts", click("[name=submit]")),
		step(Read, "see the page's history", "Travel", open("/whistory?name=Travel")),
		step(Read, "list the users", "developer", open("/setup"), click(`.content a[href$=setup_ulist]`)),
		step(Prepare, "start a user", "Capabilities", click(`a[href*="setup_uedit"]:not([href*="id="])`), fill("[name=login]", "ann")),
		step(Write, "store the user", "developer", click("[name=apply]")),
		step(Read, "see the statistics", "Repository Size", open("/stat")),
	},
}

// hledger-web's pages are written by the server, and a dialog adds a transaction.
var hledger = Walk{
	Name: "hledger-web",
	serve: `mkdir data
		printf '2027-01-04 Alder Bakery\n  expenses:food  $40\n  assets:till\n\n2027-01-05 Birch Garage\n  expenses:van  $90\n  assets:till\n' > data/books.journal
		exec hledger-web --serve --port $PORT --base-url http://127.0.0.1:$PORT -f data/books.journal --capabilities=view,add,manage`,
	Steps: []Step{
		step(Read, "open the journal", "Birch Garage", open("/journal")),
		step(Read, "open an account", "Period Total", click(`a.acct-name[href*="till"]`)),
		step(Read, "go back to the journal", "General Journal", click(`a[title^="Show general journal"]`)),
		step(Read, "search", "Alder Bakery", enter("[name=q]", "desc:alder")),
		step(Read, "clear the search", "Birch Garage", click(`a[title^="Clear search"]`)),
		step(Read, "open the help", "Keyboard shortcuts", click(`[data-target="#helpmodal"]`)),
		step(Prepare, "open the dialog", "Add a transaction", open("/journal"), click("#addformlink")),
		step(Prepare, "fill it", "Add a transaction", fill("#addform [name=date]", "2027-01-06"), fill("#addform [name=description]", "Cedar Clinic"),
			fill(`[name=account][placeholder="Account 1"]`, "expenses:health"), fill(`[placeholder="Amount 1"]`, "$25"), fill(`[name=account][placeholder="Account 2"]`, "assets:bank")),
		step(Write, "add the transaction", "Transaction added", click("#addform [type=submit]")),
		step(Read, "list the files", "books.journal", click(`a[href$="/manage"]`)),
		step(Prepare, "edit the file", "Edit file", click(`a[href*="/edit/"]`), fill("textarea", "2027-01-07 Elm Florist\n  expenses:gifts  $12\n  assets:till\n")),
		step(Write, "save it", "Saved journal", click("[value=Save]")),
		step(Read, "see the new journal", "Elm Florist", open("/journal")),
	},
}

// Radicale's interface is one page, which speaks WebDAV. Each of its links works by script.
var radicale = Walk{
	Name: "Radicale",
	serve: `mkdir -p data/collection-root/kim/team
		echo '{"tag": "VCALENDAR", "D:displayname": "Team days"}' > data/collection-root/kim/team/.Radicale.props
		exec radicale --config '' --server-hosts 127.0.0.1:$PORT --storage-filesystem-folder data`,
	Steps: []Step{
		step(SignIn, "sign in", "Team days", open("/.web/"), fill("#loginscene [data-name=user]", "kim"), enter("#loginscene [data-name=password]", "larch-paper-9")),
		step(Read, "look at a calendar's settings", "Edit collection", click("article:not(.hidden) [data-name=edit]")),
		step(Read, "leave them", "Create new addressbook", click("#editcollectionscene [data-name=cancel]")),
		step(Prepare, "rename it", "Edit collection", click("article:not(.hidden) [data-name=edit]"), fill("#editcollectionscene [data-name=displayname]", "Staff days")),
		step(Write, "save it", "Create new addressbook", click("#editcollectionscene [data-name=submit]")),
		step(Prepare, "Delete, which only asks", "Delete collection", click("article:not(.hidden) [data-name=delete]")),
		step(Write, "delete it", "Create new addressbook", click("#deletecollectionscene [data-name=delete]")),
		step(Prepare, "start an address book", "Create new collection", click("[data-name=new]"), fill("#createcollectionscene [data-name=displayname]", "Vendors")),
		step(Write, "create it", "Vendors", click("#createcollectionscene [data-name=submit]")),
	},
}

// TiddlyWiki is one page, which stores in the browser first and syncs a moment later: also which notes are open, and drafts.
var tiddlyWiki = Walk{
	Name: "TiddlyWiki",
	serve: `tiddlywiki data --init server
		mkdir data/tiddlers
		printf 'title: Travel\ntags: Policy\nmodified: 20270104000000000\n\nTrains are booked early. See [[Parking]].' > data/tiddlers/Travel.tid
		printf 'title: Parking\ntags: Policy\nmodified: 20270105000000000\n\nBicycles go in the yard.' > data/tiddlers/Parking.tid
		printf 'title: $:/DefaultTiddlers\n\nTravel' > data/tiddlers/default.tid
		exec tiddlywiki data --listen port=$PORT`,
	Steps: []Step{
		step(Read, "open the wiki", "booked early", open("/")),
		step(Read, "follow a link", "in the yard", click(`[data-tiddler-title=Travel] a[href="#Parking"]`)),
		step(Read, "open a note's menu", "permalink", click(`[data-tiddler-title=Parking] [aria-label=more]`)),
		step(Read, "close a note", "in the yard", click(`[data-tiddler-title=Travel] [aria-label=close]`)),
		step(Read, "see recent notes", "January 2027", click(`.tc-sidebar-tabs [data-tab-title$=Recent]`)),
		step(Read, "search", "1 match", fill(".tc-search [type=search]", "trains")),
		step(Read, "open the result", "booked early", click(`.tc-search-results a[href="#Travel"]`)),
		step(Prepare, "start a note", "Draft of", click(`[aria-label="new tiddler"]`), fill(".tc-tiddler-edit-frame input.tc-titlebar", "Lunch")),
		step(Write, "keep it", "Lunch", click(`.tc-tiddler-edit-frame [aria-label^=Confirm]`)),
		step(Prepare, "rename a note", "Draft of", click(`[data-tiddler-title=Parking] [aria-label^=Edit]`), fill(".tc-tiddler-edit-frame input.tc-titlebar", "Bicycles")),
		step(Write, "keep that", "in the yard", click(`.tc-tiddler-edit-frame [aria-label^=Confirm]`)),
		step(Read, "open the tools", "control panel", click(`.tc-sidebar-tabs [data-tab-title$=Tools]`)),
	},
}
