package inbox

import (
	"errors"
	"net/http"
	"slices"

	"belay/agent"
	"belay/browser/takeover"
	"belay/guard"
)

// SignInOptions is what the pages for saved sign-ins need besides the vault.
type SignInOptions struct {
	Door *agent.Door // for the browsers of live runs
}

type inputsBody struct {
	Inputs []takeover.Input `json:"inputs"`
}

func (s *Server) takeOverRoutes() {
	s.page(guard.Member, "/runs/{id}/takeover", "takeover", s.takeOverPage)
	api(s, guard.Member, "POST /api/runs/{id}/takeover", "Take over a run's page, as an owner also from someone else; its agent waits", func(r *request, _ none) (none, error) {
		return none{}, s.withPage(r, func(page *takeover.Page) error { return page.Take(r.Context(), r.Person) })
	})
	api(s, guard.Member, "POST /api/runs/{id}/takeover/screen", "See a page that you took over", func(r *request, _ none) (screen takeover.Screen, err error) {
		err = s.withPage(r, func(page *takeover.Page) (err error) {
			screen, err = page.Screen(r.Context(), r.Person.Name)
			return err
		})
		return screen, err
	})
	api(s, guard.Member, "POST /api/runs/{id}/takeover/input", "Click, scroll and type in a page that you took over", func(r *request, in inputsBody) (none, error) {
		return none{}, s.withPage(r, func(page *takeover.Page) error { return page.Give(r.Context(), r.Person.Name, in.Inputs) })
	})
	api(s, guard.Member, "DELETE /api/runs/{id}/takeover", "Hand a page back to its agent", func(r *request, _ none) (none, error) {
		return none{}, s.withPage(r, func(page *takeover.Page) error { return page.HandBack(r.Context(), r.Person.Name) })
	})
}

type takeOverView struct {
	Run, Holder string
	Questions   []guard.Question
	Queue       queue
}

func (s *Server) takeOverPage(r *request) (view, error) {
	v := takeOverView{Run: r.PathValue("id")}
	if err := s.withPage(r, func(page *takeover.Page) error { v.Holder = page.Holder(); return nil }); err != nil {
		return view{}, err
	}
	questions, err := s.Guard.Questions(r.Context())
	v.Questions = slices.DeleteFunc(questions, func(q guard.Question) bool { return q.Run != v.Run })
	if err == nil && v.Holder == r.Person.Name {
		v.Queue, err = s.loadQueue(r, guard.CardFilter{Run: v.Run})
	}
	return view{Title: "Take over", Script: "takeover.js", Live: true, Data: v}, err
}

func (s *Server) withPage(r *request, use func(*takeover.Page) error) error {
	run, live := s.Door.Live(r.PathValue("id"))
	if !live {
		return refuse(http.StatusNotFound, "this run has ended, or its browser is on another daemon")
	}
	page, err := run.Browser().TakeOver()
	if err == nil {
		err = use(page)
	}
	if _, refused := errors.AsType[takeover.Refusal](err); refused {
		return refuse(http.StatusConflict, "%v", err)
	}
	return err
}
