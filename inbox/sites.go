package inbox

import (
	"errors"
	"slices"

	"belay/guard"
	"belay/guard/policy"
	"belay/internal/config"
)

type assetsReply struct {
	Assets []guard.BlockedHost `json:"assets"`
}

type idsBody struct {
	IDs []string `json:"ids"`
}

type addressQuery struct {
	Address string `json:"address"`
	Room    string `json:"room,omitempty"`
}

type sitesView struct {
	addressQuery
	Check *policy.SiteCheck
	Rooms []roomSites
}

// roomSites is all that decides where a room's browser goes.
type roomSites struct {
	Name    string
	InFile  []config.Site
	Added   []policy.Grant
	Marks   []policy.Grant
	Blocked []wantedHosts
}

// wantedHosts are the blocked hosts of one site's pages, which a person answers together.
type wantedHosts struct {
	Room, Site string
	Hosts      []guard.BlockedHost
}

// bySite keeps the order of the hosts, with trackers last.
func bySite(blocked []guard.BlockedHost) (groups []wantedHosts) {
	for _, trackers := range []bool{false, true} {
		for _, host := range blocked {
			if host.Tracker != trackers {
				continue
			}
			i := slices.IndexFunc(groups, func(g wantedHosts) bool { return g.Room == host.Room && g.Site == host.Site })
			if i < 0 {
				i, groups = len(groups), append(groups, wantedHosts{Room: host.Room, Site: host.Site})
			}
			groups[i].Hosts = append(groups[i].Hosts, host)
		}
	}
	return groups
}

// hostsToAnswer are those for Home: not dismissed, and of a site that wants more than trackers.
func hostsToAnswer(blocked []guard.BlockedHost) []wantedHosts {
	groups := bySite(slices.DeleteFunc(blocked, func(host guard.BlockedHost) bool { return host.Dismissed }))
	return slices.DeleteFunc(groups, func(g wantedHosts) bool { return g.Hosts[0].Tracker })
}

func (s *Server) siteRoutes() {
	s.page(guard.Member, "/sites", "sites", s.sitesPage)
	api(s, guard.Member, "GET /api/sites/check", "Say whether a room's browser may open an address", func(_ *request, in addressQuery) (policy.SiteCheck, error) {
		_, err := s.room(in.Room)
		return s.Guard.Rulebook().CheckSite(in.Room, in.Address), err
	})
	api(s, guard.Member, "GET /api/assets", "List the hosts that listed sites' pages wanted, and were refused", func(r *request, _ none) (assetsReply, error) {
		blocked, err := s.Guard.BlockedHosts(r.Context())
		return assetsReply{list(slices.DeleteFunc(blocked, func(host guard.BlockedHost) bool { return host.Dismissed }))}, err
	})
	api(s, guard.Member, "POST /api/assets/add", "Give blocked hosts the access that they need", func(r *request, in idsBody) (none, error) {
		return none{}, s.Guard.AddHosts(r.Context(), r.Person, in.IDs...)
	})
	api(s, guard.Member, "POST /api/assets/dismiss", "Leave hosts blocked, and take them off Home", func(r *request, in idsBody) (none, error) {
		return none{}, s.Guard.DismissHosts(r.Context(), r.Person, in.IDs...)
	})
}

func (s *Server) sitesPage(r *request) (view, error) {
	query := r.URL.Query()
	v := sitesView{addressQuery: addressQuery{Address: query.Get("address"), Room: query.Get("room")}}
	if _, err := s.room(v.Room); err != nil {
		return view{}, err
	}
	if v.Address != "" {
		v.Check = new(s.Guard.Rulebook().CheckSite(v.Room, v.Address))
	}
	grants, grantsErr := s.Guard.Grants(r.Context())
	blocked, blockedErr := s.Guard.BlockedHosts(r.Context())
	for _, name := range append(s.roomNames(), "") {
		room, _ := s.room(name)
		own := roomSites{Name: name, InFile: room.Sites}
		for _, grant := range grants {
			switch {
			case grant.Room != name:
			case grant.Kind == policy.GrantReads:
				own.Marks = append(own.Marks, grant)
			case grant.Kind == policy.GrantSite || grant.Kind == policy.GrantAsset || grant.Kind == policy.GrantTyping:
				own.Added = append(own.Added, grant)
			}
		}
		own.Blocked = bySite(slices.DeleteFunc(slices.Clone(blocked), func(host guard.BlockedHost) bool { return host.Room != name }))
		v.Rooms = append(v.Rooms, own)
	}
	return view{Title: "Sites", Live: true, Data: v}, errors.Join(grantsErr, blockedErr)
}
