package inbox

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"belay/audit/recording"
	"belay/guard"
	"belay/guard/policy"
	"belay/internal/config"
)

type roomsReply struct {
	Rooms []roomSummary `json:"rooms"`
}

type roomSummary struct {
	Name        string   `json:"name" jsonschema:"empty for the setting of runs without a room"`
	Policy      string   `json:"policy"`
	Unattended  string   `json:"unattended"`
	Sites       []string `json:"sites"`
	Connections []string `json:"connections"`
	Waiting     int      `json:"waiting"`
}

// Slug is the room's name in addresses.
func (r roomSummary) Slug() string { return cmp.Or(r.Name, recording.NoRoom) }

type roomView struct {
	roomSummary
	Queue   queue
	Running []guard.RunInfo
	Grants  []policy.Grant
}

func (s *Server) roomRoutes() {
	api(s, guard.Member, "GET /api/rooms", "List the rooms, with their waiting cards", s.listRooms)
	s.page(guard.Member, "/rooms", "rooms", func(r *request) (view, error) {
		reply, err := s.listRooms(r, none{})
		return view{Title: "Rooms", Live: true, Data: reply.Rooms}, err
	})
	s.page(guard.Member, "/rooms/{name}", "room", s.roomPage)
}

func summarise(name string, room config.Room, waiting int) roomSummary {
	sites := make([]string, len(room.Sites))
	for i, site := range room.Sites {
		sites[i] = site.Rule
	}
	return roomSummary{name, room.Policy, room.Unattended, sites, list(room.Uses), waiting}
}

func (s *Server) listRooms(r *request, _ none) (reply roomsReply, err error) {
	waiting, err := s.Guard.Waiting(r.Context())
	cfg := s.Guard.Config()
	for _, name := range s.roomNames() {
		reply.Rooms = append(reply.Rooms, summarise(name, cfg.Rooms[name], waiting[name]))
	}
	reply.Rooms = append(reply.Rooms, summarise("", cfg.Room, waiting[""]))
	return reply, err
}

func (s *Server) roomPage(r *request) (view, error) {
	name := roomName(r.PathValue("name"))
	room, err := s.room(name)
	if err != nil {
		return view{}, err
	}
	queue, queueErr := s.loadQueue(r, guard.CardFilter{Room: &name})
	running, runsErr := s.Guard.Runs(r.Context())
	grants, grantsErr := s.Guard.Grants(r.Context())
	v := roomView{
		roomSummary: summarise(name, room, queue.Count), Queue: queue,
		Running: slices.DeleteFunc(running, func(run guard.RunInfo) bool { return run.Room != name }),
		Grants:  slices.DeleteFunc(grants, func(grant policy.Grant) bool { return grant.Room != name }),
	}
	return view{Title: cmp.Or(name, "No room"), Live: true, Data: v}, errors.Join(queueErr, runsErr, grantsErr)
}

func (s *Server) roomNames() []string { return slices.Sorted(maps.Keys(s.Guard.Config().Rooms)) }
