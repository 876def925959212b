package inbox

import (
	"errors"
	"net/http"

	"belay/agent"
	"belay/browser"
	"belay/browser/signin"
	"belay/guard"
)

// SignInOptions is what the pages for saved sign-ins need besides the vault.
type SignInOptions struct {
	Door *agent.Door // for the browsers of live runs
}

type inputsBody struct {
	Inputs []signin.Input `json:"inputs"`
}

func (s *Server) takeOverRoutes() {
	s.page(guard.Member, "/runs/{id}/takeover", "takeover", func(r *request) (view, error) {
		session, err := s.liveBrowser(r)
		if err != nil {
			return view{}, err
		}
		return view{Title: "Take over", Script: "takeover.js", Data: map[string]string{"Run": r.PathValue("id"), "Holder": session.TakenOverBy()}}, nil
	})
	api(s, guard.Member, "POST /api/runs/{id}/takeover", "Take over a run's page; its agent waits", func(r *request, _ none) (none, error) {
		return none{}, s.withBrowser(r, func(session *browser.Session) error { return session.TakeOver(r.Context(), r.Person.Name) })
	})
	api(s, guard.Member, "POST /api/runs/{id}/takeover/screen", "See a page that you took over", func(r *request, _ none) (screen browser.Screen, err error) {
		err = s.withBrowser(r, func(session *browser.Session) (err error) {
			screen, err = session.Screen(r.Context(), r.Person.Name)
			return err
		})
		return screen, err
	})
	api(s, guard.Member, "POST /api/runs/{id}/takeover/input", "Click, scroll and type in a page that you took over", func(r *request, in inputsBody) (none, error) {
		return none{}, s.withBrowser(r, func(session *browser.Session) error { return session.Input(r.Context(), r.Person.Name, in.Inputs) })
	})
	api(s, guard.Member, "DELETE /api/runs/{id}/takeover", "Hand a page back to its agent", func(r *request, _ none) (none, error) {
		return none{}, s.withBrowser(r, func(session *browser.Session) error { return session.HandBack(r.Person.Name) })
	})
}

func (s *Server) liveBrowser(r *request) (*browser.Session, error) {
	if run, live := s.Door.Live(r.PathValue("id")); live {
		return run.Browser(), nil
	}
	return nil, refuse(http.StatusNotFound, "this run has ended, or its browser is on another daemon")
}

func (s *Server) withBrowser(r *request, use func(*browser.Session) error) error {
	session, err := s.liveBrowser(r)
	if err == nil {
		err = use(session)
	}
	if _, refused := errors.AsType[browser.TakeOverError](err); refused {
		return refuse(http.StatusConflict, "%v", err)
	}
	return err
}
