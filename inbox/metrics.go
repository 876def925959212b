package inbox

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"runtime/metrics"
	"strings"
	"time"

	"belay/guard"
	"belay/inbox/people"
)

func (s *Server) metricsRoutes() {
	s.handle(anyone, "GET /metrics", s.serveMetrics)
	api(s, guard.Owner, "POST /api/metrics-token", "Make the token that reads only /metrics, in place of any earlier one", func(r *request, _ none) (tokenReply, error) {
		token, err := s.team.NewMetricsToken(r.Context(), r.Person.Name)
		return tokenReply{token}, err
	})
	api(s, guard.Owner, "DELETE /api/metrics-token", "Revoke the metrics token", func(r *request, _ none) (none, error) {
		return none{}, s.team.RevokeMetricsToken(r.Context(), r.Person.Name)
	})
}

func (s *Server) serveMetrics(w http.ResponseWriter, r *request) error {
	if session, err := s.team.Session(r.Context(), bearerToken(r.Request)); err != nil || session.Kind != people.Metrics {
		if err := s.admit(r, guard.Member); err != nil {
			return err
		}
	}
	var out exposition
	if err := s.measureGuard(r, &out); err != nil {
		return err
	}
	memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(memory)
	out.gauge("belay_memory_bytes", "Memory that the daemon holds, without its browsers.", memory[0].Value.Uint64()-memory[1].Value.Uint64())
	out.gauge("go_gc_heap_live_bytes", "The heap in use after the last collection.", memory[2].Value.Uint64())
	out.gauge("go_goroutines", "Goroutines in the daemon.", runtime.NumGoroutine())
	out.gauge("process_start_time_seconds", "When the daemon started.", s.started.Unix())
	send(w, http.StatusOK, "text/plain; version=0.0.4; charset=utf-8", out.Bytes())
	return nil
}

func (s *Server) measureGuard(r *request, out *exposition) error {
	pending, pendingErr := s.Guard.Pending(r.Context())
	unknown, unknownErr := s.Guard.Cards(r.Context(), guard.CardFilter{State: guard.StateUnknown, Unseen: true})
	runs, runsErr := s.Guard.Runs(r.Context())
	waiting, running, longest := map[string]int{}, map[string]int{}, time.Duration(0)
	for _, card := range pending {
		waiting[card.Room]++
		longest = max(longest, time.Since(card.Created))
	}
	for _, run := range runs {
		running[run.Room]++
	}
	rooms := append([]string{""}, s.roomNames()...)
	out.gaugeByRoom("belay_cards_waiting", "Cards that wait for a person.", rooms, waiting)
	out.gaugeByRoom("belay_runs_live", "Runs in progress.", rooms, running)
	out.gauge("belay_card_longest_wait_seconds", "How long the oldest waiting card has waited.", int(longest.Seconds()))
	out.gauge("belay_cards_unknown", "Actions with an unknown outcome that nobody has checked.", len(unknown))
	out.gauge("belay_config_problem", "1 while belay.yaml is broken or a change to it waits for an owner.", min(1, len(s.Guard.Problem())))
	out.declare("belay_calls_total", "counter", "Tool calls that this daemon has answered.")
	calls := s.Guard.Counts()
	for _, outcome := range outcomes {
		out.labelled("belay_calls_total", "outcome", outcome, calls[outcome])
	}
	out.declare("belay_cards", "gauge", "Stored cards, by how they stand or ended.")
	states, statesErr := s.Guard.CardCounts(r.Context())
	for _, state := range cardStates {
		out.labelled("belay_cards", "state", string(state), states[state])
	}
	return errors.Join(statesErr, pendingErr, unknownErr, runsErr)
}

// exposition is metrics in Prometheus's text format.
type exposition struct{ bytes.Buffer }

func (e *exposition) declare(name, kind, help string) {
	fmt.Fprintf(e, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, kind)
}

func (e *exposition) gauge(name, help string, value any) {
	e.declare(name, "gauge", help)
	fmt.Fprintln(e, name, value)
}

func (e *exposition) gaugeByRoom(name, help string, rooms []string, values map[string]int) {
	e.declare(name, "gauge", help)
	for _, room := range rooms {
		e.labelled(name, "room", room, values[room])
	}
}

func (e *exposition) labelled(name, label, text string, value any) {
	escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text)
	fmt.Fprintf(e, "%s{%s=\"%s\"} %v\n", name, label, escaped, value)
}
