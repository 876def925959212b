package inbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"

	"belay/agent"
	"belay/audit/recording"
	"belay/guard"
	"belay/guard/cards"
	"belay/inbox/people"
)

// refusal is an error with the HTTP status that it is reported under.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

// refuse returns an error that the person is shown. Its message names the cause and the fix.
func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

var errNoPage error = &refusal{http.StatusNotFound, "there is nothing at this address"}

type errorReply struct {
	Error string `json:"error"`
}

var statuses = []struct {
	err    error
	status int
}{
	{guard.ErrNotFound, http.StatusNotFound},
	{guard.ErrConflict, http.StatusConflict},
	{guard.ErrNotOffered, http.StatusUnprocessableEntity},
	{guard.ErrInvalid, http.StatusUnprocessableEntity},
	{guard.ErrForbidden, http.StatusForbidden},
	{agent.ErrNoToken, http.StatusNotFound},
	{agent.ErrBadToken, http.StatusUnprocessableEntity},
	{people.ErrNoSession, http.StatusUnauthorized},
	{people.ErrWrongPassword, http.StatusUnauthorized},
	{people.ErrNoSuchPerson, http.StatusNotFound},
	{recording.ErrNotFound, http.StatusNotFound},
	{recording.ErrCursor, http.StatusBadRequest},
	{recording.ErrSearch, http.StatusBadRequest},
	{cards.ErrStillNeeded, http.StatusConflict},
	{context.Canceled, http.StatusServiceUnavailable},
}

func statusOf(err error) int {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.status
	}
	if _, ok := errors.AsType[*people.InvalidError](err); ok {
		return http.StatusUnprocessableEntity
	}
	if _, ok := errors.AsType[*people.PauseError](err); ok {
		return http.StatusTooManyRequests
	}
	for _, known := range statuses {
		if errors.Is(err, known.err) {
			return known.status
		}
	}
	return http.StatusInternalServerError
}

// fail reports err: as JSON to a program, and as a page to someone who followed a link.
func (s *Server) fail(r *request, err error) {
	status, message := statusOf(err), s.Vault.Redact(err.Error())
	if status == http.StatusInternalServerError {
		slog.Error("inbox request failed", "route", r.Pattern, "error", message)
		if r.Person.Name == "" {
			message = "belay cannot do that now: its log says why"
		}
	}
	if errors.Is(err, context.Canceled) {
		message = "belay is shutting down"
	}
	if pause, ok := errors.AsType[*people.PauseError](err); ok {
		r.reply.Header().Set("Retry-After", strconv.Itoa(int(pause.Wait.Seconds())+1))
	}
	if !r.wantsPage() || s.showFailure(r, status, message) != nil {
		writeError(r.reply, status, message)
	}
}

func (s *Server) showFailure(r *request, status int, message string) error {
	if status == http.StatusUnauthorized {
		return s.askToSignIn(r)
	}
	return s.render(r, status, "error", view{Title: http.StatusText(status), Data: sentence(message), Bare: r.Person.Name == ""})
}

func writeError(w http.ResponseWriter, status int, message string) {
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="belay"`)
	}
	_ = writeJSON(w, status, errorReply{message}) // a string always marshals
}
