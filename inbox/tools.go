package inbox

import (
	"net/http"
	"slices"

	"belay/guard"
	"belay/guard/policy"
	"belay/internal/config"
)

type toolQuery struct {
	Room       string `json:"room,omitempty"`
	Connection string `json:"connection,omitempty"`
}

type toolsReply struct {
	Tools []treatedTool `json:"tools"`
}

// treatedTool is what a tool does, and how it is treated in one room.
type treatedTool struct {
	Connection  string       `json:"connection"`
	Name        string       `json:"name"`
	Description string       `json:"description"`
	Effect      guard.Effect `json:"effect"`
	Version     string       `json:"version,omitempty"`
	Treatment   string       `json:"treatment"`
	Reason      string       `json:"reason"`
	Except      string       `json:"except,omitempty" jsonschema:"the calls that fare worse"`

	Off  switchView  `json:"-"`
	Auto *switchView `json:"-"` // nil where auto-approval would change nothing
}

type switchView struct {
	policy.Switch
	On, Fixed bool // a switch is fixed when belay.yaml sets it, or the reader may not
	InFile    bool
}

type switchBody struct {
	Setting    policy.Setting `json:"setting"`
	Connection string         `json:"connection"`
	Tool       string         `json:"tool,omitempty" jsonschema:"empty for the whole connection"`
	Version    string         `json:"version,omitempty" jsonschema:"the tool's version, when auto-approving it"`
	On         bool           `json:"on"`
}

type toolGroup struct {
	Name           string
	Simulate, Auto *switchView
	Tools          []treatedTool
}

type toolsView struct {
	toolQuery
	Rooms, Connections []string
	Groups             []toolGroup
}

var effectWords = map[guard.Effect]string{
	guard.Unclassified: "Not known", guard.Reads: "Reads", guard.KeepsInside: "Stays in belay", guard.Changes: "Changes",
	guard.Overwrites: "Overwrites", guard.Deletes: "Deletes", guard.Sends: "Sends", guard.MovesMoney: "Moves money",
	guard.RunsCommand: "Runs commands", guard.Checkpoint: "Checkpoint",
}

// Does says in a word or two what the tool does.
func (t treatedTool) Does() string {
	if t.JudgedByUse() {
		return "Reads or changes"
	}
	return effectWords[t.Effect]
}

// JudgedByUse reports whether the treatment holds only for those uses that could change something.
func (t treatedTool) JudgedByUse() bool {
	return t.Connection == policy.BrowserConnection && t.Effect != guard.Reads
}

// place puts reads last: people come to this page for what can change something.
func (t treatedTool) place() int {
	if t.Effect == guard.Reads {
		return 1
	}
	return 0
}

func (s *Server) toolRoutes() {
	s.page(guard.Member, "/tools", "tools", s.toolsPage)
	api(s, guard.Member, "GET /api/tools", "List a room's tools, and how each is treated", func(r *request, in toolQuery) (toolsReply, error) {
		tools, err := s.treatedTools(r, in)
		return toolsReply{list(tools)}, err
	})
	api(s, guard.Member, "PUT /api/switches", "Switch a tool off, or a connection's auto-approval or simulation", func(r *request, in switchBody) (none, error) {
		setting := policy.Switch{Setting: in.Setting, Connection: in.Connection, Tool: in.Tool, Version: in.Version}
		return none{}, s.Guard.SetSwitch(r.Context(), r.Person, setting, in.On)
	})
}

func (s *Server) room(name string) (config.Room, error) {
	room, err := s.Guard.Config().RoomNamed(roomName(name))
	if err != nil {
		return room, refuse(http.StatusNotFound, "%v", err)
	}
	return room, nil
}

func (s *Server) treatedTools(r *request, query toolQuery) ([]treatedTool, error) {
	if _, err := s.room(query.Room); err != nil {
		return nil, err
	}
	room := roomName(query.Room)
	var tools []treatedTool
	for _, tool := range s.Tools(r.Context(), room) {
		if query.Connection != "" && tool.Connection != query.Connection {
			continue
		}
		treatment := s.Guard.Treatment(room, tool)
		t := treatedTool{
			Connection: tool.Connection, Name: tool.Name, Description: tool.Description, Effect: tool.Effect, Version: tool.Version,
			Treatment: treatment.Label, Reason: treatment.Reason, Except: treatment.Except,
			Off: *s.showSwitch(r, policy.Switch{Setting: policy.SwitchOff, Connection: tool.Connection, Tool: tool.Name}),
		}
		auto := s.showSwitch(r, policy.Switch{Setting: policy.SwitchAuto, Connection: tool.Connection, Tool: tool.Name, Version: tool.Version})
		if offersAuto(room, tool.Connection) && (auto.On || treatment.Label == "asks first") {
			t.Auto = auto
		}
		tools = append(tools, t)
	}
	return tools, nil
}

// offersAuto reports whether auto-approval applies: rooms ignore it, and only outside services have it.
func offersAuto(room, connection string) bool {
	return room == "" && connection != policy.BrowserConnection && connection != guard.OwnConnection
}

func (s *Server) showSwitch(r *request, setting policy.Switch) *switchView {
	on, inFile := s.Guard.Switched(setting)
	loosens := on != (setting.Setting == policy.SwitchAuto)
	return &switchView{Switch: setting, On: on, InFile: inFile, Fixed: inFile || loosens && !r.Person.Role.AtLeast(guard.Lead)}
}

func (s *Server) toolsPage(r *request) (view, error) {
	v := toolsView{Rooms: s.roomNames()}
	if err := r.decode(&v.toolQuery); err != nil {
		return view{}, err
	}
	tools, err := s.treatedTools(r, v.toolQuery)
	if err != nil {
		return view{}, err
	}
	v.Room = roomName(v.Room)
	room, _ := s.room(v.Room) // treatedTools has found it
	v.Connections = slices.Concat(room.Uses, []string{policy.BrowserConnection, guard.OwnConnection})
	for _, name := range v.Connections {
		if v.Connection != "" && name != v.Connection {
			continue
		}
		group := toolGroup{Name: name, Tools: slices.DeleteFunc(slices.Clone(tools), func(t treatedTool) bool { return t.Connection != name })}
		slices.SortStableFunc(group.Tools, func(a, b treatedTool) int { return a.place() - b.place() })
		if name != guard.OwnConnection {
			group.Simulate = s.showSwitch(r, policy.Switch{Setting: policy.SwitchSimulate, Connection: name})
		}
		if offersAuto(v.Room, name) {
			group.Auto = s.showSwitch(r, policy.Switch{Setting: policy.SwitchAuto, Connection: name})
		}
		v.Groups = append(v.Groups, group)
	}
	return view{Title: "Tools", Data: v}, nil
}
