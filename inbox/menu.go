package inbox

import (
	"strings"

	"belay/guard"
)

type menuGroup struct {
	Heading string
	Items   []menuItem
}

type menuItem struct {
	Path, Label, Icon string
	role              guard.Role
	Current           bool
}

var menu = []menuGroup{
	{"", []menuItem{
		{Path: "/", Label: "Home", Icon: "inbox", role: guard.Member},
		{Path: "/rooms", Label: "Rooms", Icon: "room", role: guard.Member},
		{Path: "/jobs", Label: "Jobs", Icon: "clock", role: guard.Member},
	}},
	{"History", []menuItem{
		{Path: "/runs", Label: "Runs", Icon: "play", role: guard.Member},
		{Path: "/receipts", Label: "Receipts", Icon: "receipt", role: guard.Member},
		{Path: "/audit", Label: "Audit log", Icon: "chain", role: guard.Lead},
	}},
	{"What asks", []menuItem{
		{Path: "/grants", Label: "Standing approvals", Icon: "check", role: guard.Member},
		{Path: "/tools", Label: "Tools", Icon: "switches", role: guard.Member},
		{Path: "/rules", Label: "Rules", Icon: "shield", role: guard.Member},
	}},
	{"Access", []menuItem{
		{Path: "/sites", Label: "Sites", Icon: "globe", role: guard.Member},
		{Path: "/connections", Label: "Connections", Icon: "plug", role: guard.Member},
		{Path: "/credentials", Label: "Sign-ins", Icon: "key", role: guard.Member},
		{Path: "/tokens", Label: "Agent tokens", Icon: "terminal", role: guard.Owner},
		{Path: "/team", Label: "Team", Icon: "people", role: guard.Member},
	}},
}

// menuFor returns the entries that a role may open, with the one that holds path marked.
func menuFor(role guard.Role, path string) []menuGroup {
	groups := make([]menuGroup, len(menu))
	for i, group := range menu {
		groups[i].Heading = group.Heading
		for _, item := range group.Items {
			if role.AtLeast(item.role) {
				item.Current = path == item.Path || strings.HasPrefix(path, item.Path+"/")
				groups[i].Items = append(groups[i].Items, item)
			}
		}
	}
	return groups
}
