package inbox

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"belay/guard"
	"belay/guard/policy"
	"belay/internal/config"
	"belay/internal/plain"
)

// How many characters of one value, diff or raw request a card shows.
const (
	textInList    = 6000
	textOnOwnPage = 8 << 20
)

const (
	unfoldedFields = 8
	fieldsInList   = 100 // and as many more that are folded
)

// shownCard is a card laid out for a person.
type shownCard struct {
	guard.Card
	Place     place
	Picture   string // its address
	IsCloseUp bool
	Warnings  []string
	Fields    []shownField // those that the page shows come first
	Folded    []shownField // blank, untouched and hidden ones, which would push the buttons out of sight
	Editable  []guard.Field
	Parts     []shownPart
	Diff      []diffLine
	RawText   string

	Pending, MayDecide bool
	Partial            bool // only some of its parts were approved
	InList             bool
	Shortened          bool // a value or the diff is cut short here
	textLimit          int
}

// place is where an action happens, split so that the host can stand out.
type place struct {
	Before, Host, After string
	IsSite              bool
}

type shownField struct {
	guard.Field
	Edited bool
	Was    string // the agent's value, if a person edited it
	Opens  string // the address of its file
}

type shownPart struct {
	guard.Part
	LeftOut bool
}

// Long reports whether the value needs a box of its own to scroll in.
func (f shownField) Long() bool { return len(f.Value) > 500 || strings.Count(f.Value, "\n") > 8 }

// Extent says how much there is to scroll through, so that blank lines cannot hide the end.
func (f shownField) Extent() string {
	return count(strings.Count(f.Value, "\n")+1, "line") + ", " + count(utf8.RuneCountInString(f.Value), "character")
}

var kindNames = map[guard.Kind]string{
	guard.KindClick: "Click", guard.KindType: "Typing", guard.KindUpload: "Upload", guard.KindRequest: "Page request",
	guard.KindScript: "Script", guard.KindSite: "New site", guard.KindCredential: "Sign-in", guard.KindTool: "Action",
	guard.KindCheckpoint: "Checkpoint", guard.KindHost: "Program's connection",
}

// KindName says in a word what the card is about.
func (c shownCard) KindName() string { return kindNames[c.Kind] }

// Original is the agent's title, if a person's changes led to another.
func (c shownCard) Original() string {
	if original := cmp.Or(c.Proposed, &c.View).Title; original != titleAsAnswered(c.Card) {
		return original
	}
	return ""
}

func showCard(r *request, card guard.Card, knownHosts []string, textLimit int) shownCard {
	c := shownCard{
		Card: card, Pending: card.State == guard.StatePending, MayDecide: card.Blocked == "" && r.Person.Role.AtLeast(cmp.Or(card.Needs, guard.Member)),
		Partial: isPartial(card), InList: textLimit == textInList, textLimit: textLimit,
	}
	if card.HasPicture {
		c.Picture, c.IsCloseUp = r.linkTo(cardPicture(card.ID)), card.View.CloseUp.Width > 0
	}
	var host string
	c.Place, host = splitPlace(card.View.Where)
	if card.Site != "" {
		host = ruleHost(card.Site)
	}
	c.Warnings = append(hostWarnings(host, knownHosts), card.View.Warnings...)
	for _, field := range withOriginals(card) {
		c.addField(field)
	}
	for _, part := range card.View.Parts {
		part.Before, part.After = c.shorten(part.Before), c.shorten(part.After)
		c.Parts = append(c.Parts, shownPart{part, leftOut(card, part)})
	}
	c.Diff = diffLines(c.shorten(card.View.Diff))
	raw, _ := indentJSON(card.Raw) // the guard stored it as JSON
	c.RawText = plain.Cut(raw, textLimit)
	return c
}

func (c *shownCard) addField(field shownField) {
	field.Folded = !field.Edited && (field.Folded || field.Hidden && !field.Leads && len(c.Fields) >= unfoldedFields)
	if c.InList && (field.Folded && len(c.Folded) >= fieldsInList || !field.Folded && len(c.Fields) >= fieldsInList) {
		c.Shortened = true
		return
	}
	whole := field.Value
	field.Value, field.Was = c.shorten(whole), plain.Cut(field.Was, c.textLimit)
	if field.File.SHA256 != "" {
		field.Opens = "/approvals/" + c.ID + "/files/" + url.PathEscape(field.File.SHA256)
		if c.Job != "" {
			field.Opens += "?job=" + url.QueryEscape(c.Job)
		}
	}
	if field.Folded {
		c.Folded = append(c.Folded, field)
	} else {
		c.Fields = append(c.Fields, field)
	}
	if field.Arg != "" && field.Value == whole {
		c.Editable = append(c.Editable, field.Field)
	}
}

func (c *shownCard) shorten(text string) string {
	short := plain.Cut(text, c.textLimit)
	c.Shortened = c.Shortened || short != text
	return short
}

// splitPlace leaves out an address's user name, which could be written to look like a host.
func splitPlace(where string) (p place, host string) {
	address, err := url.Parse(where)
	if err != nil || address.Host == "" {
		return place{Host: where}, ""
	}
	p.Host, p.IsSite = strings.Replace(address.Host, address.Hostname(), plain.Host(address.Hostname()), 1), true
	if address.Scheme != "https" {
		p.Before = address.Scheme + "://"
	}
	p.After = plain.Cut(strings.TrimSuffix(address.RequestURI(), "/"), 300)
	return p, address.Hostname()
}

func hostWarnings(host string, known []string) []string {
	if host == "" || slices.Contains(known, strings.TrimPrefix(host, "www.")) {
		return nil
	}
	for _, listed := range known {
		if plain.Imitates(host, listed) {
			return []string{fmt.Sprintf("This is not %s. It is another site with a similar name: %s.", listed, plain.Host(host))}
		}
	}
	if strings.Contains(plain.Host(host), "xn--") {
		return []string{"This site's name has letters beyond a to z, which can imitate another name: " + plain.Host(host) + "."}
	}
	return nil
}

// knownHosts lists the hosts that people have allowed in any room: the ones worth imitating.
func (s *Server) knownHosts(ctx context.Context) ([]string, error) {
	var hosts []string
	add := func(room config.Room) {
		for _, site := range room.Sites {
			hosts = append(hosts, ruleHost(site.Rule))
		}
	}
	cfg := s.Guard.Config()
	add(cfg.Room)
	for _, room := range cfg.Rooms {
		add(room)
	}
	grants, err := s.Guard.Grants(ctx)
	for _, grant := range grants {
		if grant.Kind == policy.GrantSite {
			hosts = append(hosts, ruleHost(grant.Site))
		}
	}
	return hosts, err
}

func ruleHost(rule string) string {
	if _, rest, found := strings.Cut(rule, "://"); found {
		rule = rest
	}
	rule = strings.TrimSuffix(strings.Trim(rule, " /"), ":*")
	return strings.TrimPrefix(strings.TrimPrefix(hostName(rule), "*."), "www.")
}
