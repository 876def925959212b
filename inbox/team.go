package inbox

import (
	"errors"
	"net/http"

	"belay/guard"
	"belay/inbox/people"
)

type usersReply struct {
	Users []people.User `json:"users"`
}

type userBody struct {
	Name     string     `json:"name"`
	Role     guard.Role `json:"role" jsonschema:"owner, lead or member"`
	Password string     `json:"password"`
}

type roleBody struct {
	Role guard.Role `json:"role" jsonschema:"owner, lead or member"`
}

type passwordBody struct {
	Current  string `json:"current" jsonschema:"the password of the person who asks"`
	Password string `json:"password"`
}

func (s *Server) teamRoutes() {
	s.page(guard.Member, "/team", "team", func(r *request) (view, error) {
		users, err := s.team.List(r.Context())
		return view{Title: "Team", Data: users}, err
	})
	api(s, guard.Member, "GET /api/me", "Say who is signed in", func(r *request, _ none) (guard.Person, error) { return r.Person, nil })
	api(s, guard.Member, "GET /api/users", "List the team", func(r *request, _ none) (usersReply, error) {
		users, err := s.team.List(r.Context())
		return usersReply{list(users)}, err
	})
	api(s, guard.Owner, "POST /api/users", "Add a person", func(r *request, in userBody) (none, error) {
		return none{}, s.team.Add(r.Context(), r.Person.Name, in.Name, in.Role, in.Password)
	})
	api(s, guard.Owner, "PUT /api/users/{name}/role", "Change a person's role", func(r *request, in roleBody) (none, error) {
		return none{}, s.team.SetRole(r.Context(), r.Person.Name, r.PathValue("name"), in.Role)
	})
	api(s, guard.Owner, "DELETE /api/users/{name}", "Remove a person and end their sessions", func(r *request, _ none) (none, error) {
		err := s.team.Remove(r.Context(), r.Person.Name, r.PathValue("name"))
		if err == nil && s.Door != nil {
			s.Door.ReleasePages(r.PathValue("name"))
		}
		return none{}, err
	})
	api(s, guard.Member, "PUT /api/users/{name}/password", "Change your password or, as an owner, anybody's; it ends their sessions", s.setPassword)
}

func (s *Server) setPassword(r *request, in passwordBody) (none, error) {
	name := r.PathValue("name")
	if name != r.Person.Name && r.Person.Role != guard.Owner {
		return none{}, refuse(http.StatusForbidden, "only an owner can change someone else's password")
	}
	// An unlocked screen must not be enough to take an account.
	err := s.team.Confirm(r.Context(), attemptOf(r, r.Person.Name, in.Current))
	if errors.Is(err, people.ErrWrongPassword) {
		return none{}, refuse(http.StatusForbidden, "your current password is wrong")
	} else if err != nil {
		return none{}, err
	}
	return none{}, s.team.SetPassword(r.Context(), r.Person.Name, name, in.Password)
}
