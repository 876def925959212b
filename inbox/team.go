package inbox

import (
	"database/sql"
	"errors"
	"net/http"

	"belay/audit"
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
	s.page(guard.Member, "/team", "team", s.teamPage)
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
	api(s, guard.Owner, "DELETE /api/users/{name}", "Remove a person, and end their sessions and the tokens that they made", s.removePerson)
	api(s, guard.Member, "PUT /api/users/{name}/password", "Change your password or, as an owner, anybody's; it ends their sessions", s.setPassword)
}

// teammate is a person with what removing them would end, and what it would leave.
type teammate struct {
	people.User
	Tokens  []string
	Metrics bool // they made the metrics token
	Grants  int
}

func (s *Server) teamPage(r *request) (view, error) {
	users, usersErr := s.team.List(r.Context())
	tokens, tokensErr := s.Tokens.List(r.Context())
	grants, grantsErr := s.Guard.Grants(r.Context())
	metricsBy, metricsErr := s.team.MetricsTokenMaker(r.Context())
	team := make([]teammate, len(users))
	for i, user := range users {
		team[i] = teammate{User: user, Metrics: user.Name == metricsBy}
		for _, token := range tokens {
			if token.CreatedBy == user.Name {
				team[i].Tokens = append(team[i].Tokens, token.Name)
			}
		}
		for _, grant := range grants {
			if grant.By == user.Name {
				team[i].Grants++
			}
		}
	}
	return view{Title: "Team", Live: true, Data: team}, errors.Join(usersErr, tokensErr, grantsErr, metricsErr)
}

func (s *Server) removePerson(r *request, _ none) (none, error) {
	name := people.Canonical(r.PathValue("name"))
	err := s.Tokens.RevokeAllOf(r.Context(), r.Person.Name, name, func(revoke func(*sql.Tx) error, revoked []audit.Entry) error {
		return s.team.Remove(r.Context(), r.Person.Name, name, revoke, revoked...)
	})
	if err == nil {
		s.Door.ReleasePages(name)
	}
	return none{}, err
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
