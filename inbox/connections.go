package inbox

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"belay/connectors"
	"belay/connectors/email"
	"belay/connectors/mcpserver"
	"belay/credentials"
	"belay/guard"
)

// ConnectionOptions is what the pages for connections need.
type ConnectionOptions struct {
	Registry *connectors.Registry
}

type connectionsReply struct {
	Connections []connectors.Status `json:"connections"`
}

type disconnectBody struct {
	Force bool `json:"force,omitempty"` // delete the secrets even if the service does not revoke them
}

type consentReply struct {
	Redirect string `json:"redirect"` // the service's consent page
}

type addressBody struct {
	Address string `json:"address"` // where the service sent the person after consent
}

type markBody struct {
	Mark    mcpserver.Mark `json:"mark"` // empty removes it
	Version string         `json:"version"`
}

type draftsReply struct {
	Drafts []email.Draft `json:"drafts"`
}

type sendDraftBody struct {
	Tries int64 `json:"tries"` // as it was listed, so that a second press sends nothing
}

type sentReply struct {
	Result string `json:"result"`
}

// connectionAPI declares a route about the connection in its path.
func connectionAPI[In, Out any](s *Server, role guard.Role, pattern, summary string, answer func(r *request, name string, in In) (Out, error)) {
	api(s, role, pattern, summary, func(r *request, in In) (Out, error) {
		out, err := answer(r, r.PathValue("name"), in)
		return out, connectionError(err)
	})
}

func connectionError(err error) error {
	_, invalid := errors.AsType[connectors.InputError](err)
	switch {
	case invalid:
		return refuse(http.StatusUnprocessableEntity, "%v", err)
	case errors.Is(err, connectors.ErrUnknownConnection):
		return refuse(http.StatusNotFound, "%v", err)
	case errors.Is(err, connectors.ErrNotRevoked):
		return refuse(http.StatusBadGateway, "%v. Try again, or delete them without revoking", err)
	}
	return err
}

// serviceError reports a failure of the service as such, and not as one of belay's.
func serviceError(err error) error {
	if err = connectionError(err); err != nil && statusOf(err) == http.StatusInternalServerError {
		return refuse(http.StatusBadGateway, "%v", err)
	}
	return err
}

// connectorAs returns a connection's connector if it is of a kind that can do something.
func connectorAs[T any](s *Server, name, lack string) (T, error) {
	connector, err := s.Registry.Connector(name)
	able, ok := connector.(T)
	if err == nil && !ok {
		err = connectors.Invalid("%s %s", name, lack)
	}
	return able, err
}

func (s *Server) connectionRoutes() {
	s.page(guard.Member, "/connections", "connections", func(r *request) (view, error) {
		all, err := s.Registry.List(r.Context())
		return view{Title: "Connections", Data: all}, err
	})
	s.page(guard.Member, "/connections/{name}", "connection", s.connectionPage)
	api(s, guard.Member, "GET /api/connections", "List connections, without their secrets", func(r *request, _ none) (connectionsReply, error) {
		all, err := s.Registry.List(r.Context())
		return connectionsReply{all}, err
	})
	connectionAPI(s, guard.Member, "GET /api/connections/{name}", "Get a connection's state and history",
		func(r *request, name string, _ none) (connectors.Status, error) {
			return s.Registry.Status(r.Context(), name)
		})
	connectionAPI(s, guard.Member, "GET /api/connections/{name}/actions", "List a connection's actions, with their marks",
		func(r *request, name string, _ none) (actionsReply, error) {
			actions, err := s.actionsOf(r.Context(), name)
			return actionsReply{list(actions)}, serviceError(err)
		})
	connectionAPI(s, guard.Member, "POST /api/connections/{name}/check", "Try a connection against its service",
		func(r *request, name string, _ none) (none, error) {
			return none{}, serviceError(s.Registry.Check(r.Context(), name))
		})
	connectionAPI(s, guard.Lead, "PUT /api/connections/{name}/secret", "Try a connection's secrets and save them; those left out stay as they are",
		func(r *request, name string, in map[string]string) (none, error) {
			values := map[string]credentials.Secret{}
			for key, value := range in {
				values[key] = credentials.NewSecret(strings.Trim(value, "\r\n")) // as it comes from a file
			}
			return none{}, s.Registry.SetSecrets(r.Context(), r.Person.Name, name, values)
		})
	connectionAPI(s, guard.Lead, "DELETE /api/connections/{name}/secret", "Disconnect: revoke access at the service, and delete the secrets",
		func(r *request, name string, in disconnectBody) (none, error) {
			return none{}, s.Registry.Disconnect(r.Context(), r.Person.Name, name, in.Force)
		})
	connectionAPI(s, guard.Lead, "PUT /api/connections/{name}/marks/{action}", "Mark what a tool of an MCP server does",
		func(r *request, name string, in markBody) (none, error) {
			server, err := connectorAs[*mcpserver.Server](s, name, "is not an MCP server, so belay knows what its actions do")
			if err != nil {
				return none{}, err
			}
			return none{}, serviceError(server.SetMark(r.Context(), r.Person.Name, r.PathValue("action"), in.Version, in.Mark))
		})
	s.consentRoutes()
	s.draftRoutes()
}

func (s *Server) consentRoutes() {
	connectionAPI(s, guard.Lead, "POST /api/connections/{name}/consent", "Begin to connect by consent at the service",
		func(r *request, name string, _ none) (consentReply, error) {
			address, err := s.Registry.BeginConsent(r.Context(), r.Person.Name, name)
			return consentReply{address}, serviceError(err)
		})
	connectionAPI(s, guard.Lead, "PUT /api/connections/{name}/consent", "Finish a consent with the address that the service sent you to",
		func(r *request, name string, in addressBody) (none, error) {
			return none{}, s.Registry.FinishConsent(r.Context(), name, in.Address)
		})
	// The callback may come under another host name than the one that has the cookie. Its state,
	// which only the person who began has seen, stands in for a sign-in. However it ends, the
	// connection's page says so; a stranger gets the same answer for every name.
	s.handle(anyone, "GET /connections/{name}/callback", func(w http.ResponseWriter, r *request) error {
		name := r.PathValue("name")
		page := s.Guard.Config().InboxURL() + "/connections/" + url.PathEscape(name)
		err := s.Registry.FinishConsent(r.Context(), name, r.URL.String())
		if _, recorded := errors.AsType[connectors.ConsentError](err); err != nil && !recorded {
			if statusOf(connectionError(err)) == http.StatusInternalServerError {
				return err
			}
			page += "?" + staleConsent + "=" + strconv.FormatInt(time.Now().UnixMilli(), 10)
		}
		http.Redirect(w, r.Request, page, http.StatusSeeOther)
		return nil
	})
}

func (s *Server) draftRoutes() {
	connectionAPI(s, guard.Member, "GET /api/connections/{name}/drafts", "List the drafts that an email connection keeps",
		func(r *request, name string, _ none) (draftsReply, error) {
			mailbox, err := email.Open(s.Registry, name)
			if err != nil {
				return draftsReply{}, err
			}
			drafts, err := mailbox.Drafts(r.Context())
			return draftsReply{list(drafts)}, err
		})
	// No card stands behind this, so it takes the role that any team rule could demand.
	connectionAPI(s, guard.Owner, "POST /api/connections/{name}/drafts/{id}/send", "Send a draft",
		func(r *request, name string, in sendDraftBody) (sentReply, error) {
			mailbox, err := email.Open(s.Registry, name)
			if err != nil {
				return sentReply{}, err
			}
			outcome, err := mailbox.SendDraft(r.Context(), r.Person.Name, r.PathValue("id"), in.Tries)
			if err == nil && outcome.IsError() {
				err = refuse(http.StatusBadGateway, "%s", outcome.Text)
			}
			return sentReply{outcome.Text}, err
		})
	connectionAPI(s, guard.Member, "DELETE /api/connections/{name}/drafts/{id}", "Discard a draft",
		func(r *request, name string, _ none) (none, error) {
			mailbox, err := email.Open(s.Registry, name)
			if err != nil {
				return none{}, err
			}
			return none{}, mailbox.DiscardDraft(r.Context(), r.Person.Name, r.PathValue("id"))
		})
}
