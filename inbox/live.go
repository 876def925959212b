package inbox

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/gobwas/ws"

	"belay/audit/recording"
	"belay/guard"
	"belay/inbox/people"
)

const (
	heartbeat      = 5 * time.Second        // also moves "5 minutes ago" and a live run's steps along
	betweenUpdates = 200 * time.Millisecond // a flood of changes costs a page five redraws a second
	signedOut      = ws.StatusCode(4401)
)

// pulse tells an open page that it should redraw.
type pulse struct {
	Waiting int      `json:"waiting"`
	Notices []notice `json:"notices"`
}

// notice is something worth a notification. It holds no values: it may show on a locked screen.
type notice struct {
	ID   string `json:"id"`
	Text string `json:"text"`
	Link string `json:"link"`
}

func (s *Server) liveRoutes() {
	// A socket, because a browser allows only six event streams to one host across all its tabs.
	s.handle(guard.Member, "GET /api/live", s.serveLive)
	api(s, guard.Member, "POST /api/watching", "Say that a person is using a visible page, so that unattended runs offer their cards", func(*request, none) (none, error) {
		s.Guard.Watching()
		return none{}, nil
	})
}

func (s *Server) serveLive(w http.ResponseWriter, r *request) error {
	s.sockets.RLock()
	defer s.sockets.RUnlock()
	socket, ctx, ok := s.acceptSocket(w, r.Request)
	if !ok {
		return nil
	}
	defer socket.Close()
	changed, unsubscribe := s.Guard.Subscribe()
	defer unsubscribe()
	for {
		if err := s.sendPulse(ctx, socket, r); errors.Is(err, people.ErrNoSession) {
			_ = socket.send(ws.NewCloseFrame(ws.NewCloseFrameBody(signedOut, "signed out")))
			return nil
		} else if err != nil {
			return nil
		}
		time.Sleep(betweenUpdates)
		select {
		case <-changed:
		case <-time.After(heartbeat):
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *Server) sendPulse(ctx context.Context, socket liveSocket, r *request) error {
	ctx, cancel := context.WithTimeout(ctx, 2*heartbeat)
	defer cancel()
	if _, err := s.authenticate(r.WithContext(ctx)); err != nil {
		return err
	}
	p, err := s.takePulse(ctx)
	if err != nil {
		return err
	}
	text, _ := json.Marshal(p) // text and numbers
	return socket.send(ws.NewTextFrame(text))
}

func (s *Server) takePulse(ctx context.Context) (pulse, error) {
	cards, cardsErr := s.Guard.Pending(ctx)
	questions, questionsErr := s.Guard.Questions(ctx)
	jobs, _, runsErr := s.Recorder.Runs(ctx, recording.RunFilter{Door: "job"})
	p := pulse{Waiting: len(cards), Notices: []notice{}}
	for _, card := range cards {
		if !card.Background { // no agent waits for those, and a page can raise them at will
			p.Notices = append(p.Notices, notice{card.ID, "An action waits for your approval" + inRoom(card.Room), "/approvals/" + card.ID})
		}
	}
	for _, question := range questions {
		text := "An agent has a question"
		if question.Help {
			text = "A sign-in needs a person"
		}
		p.Notices = append(p.Notices, notice{question.ID, text + inRoom(question.Room), "/"})
	}
	for _, run := range jobs {
		if run.State == "failed" || run.State == "interrupted" {
			p.Notices = append(p.Notices, notice{run.ID, "The job " + run.Job + " did not finish", "/runs/" + run.ID})
		}
	}
	return p, errors.Join(cardsErr, questionsErr, runsErr)
}

func inRoom(room string) string {
	if room == "" {
		return ""
	}
	return " in " + room
}
