package jobs

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/riverqueue/river"

	"belay/audit/recording"
	"belay/connectors/email"
	"belay/guard"
	"belay/internal/config"
	"belay/internal/ident"
	"belay/internal/store"
	"belay/jobs/notify"
)

const (
	maxNotices      = 4096 // that wait for the database
	deliveryTimeout = 20 * time.Second
	// deliveryAttempts, with River's growing pauses, go on for about a day.
	deliveryAttempts = 14
)

// notice is one message on its way to one receiver.
type notice struct {
	Receiver string         `json:"receiver"`
	Message  notify.Message `json:"message"`
	Card     string         `json:"card,omitempty"` // while it waits
}

func (notice) Kind() string { return "notification" }

func (notice) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: noticeQueue, MaxAttempts: deliveryAttempts}
}

// reportCard tells the receivers of a new card, of one whose outcome is unknown, and of how that turned out.
// What a job's run leaves and does not wait for is told together, at its end.
func (s *Scheduler) reportCard(card guard.Card) {
	if card.Job != "" && card.Durable && card.State == guard.StatePending {
		runs, _ := selectRuns(s.ctx, s.DB, `run = $1`, card.Run) // in doubt, people are told
		if card.Deferred || len(runs) > 0 && (runs[0].Active() || !card.Created.After(runs[0].Ended)) && !s.waitsFor(runs[0].ID) {
			return
		}
	}
	s.announceCard(card)
}

func (s *Scheduler) waitsFor(runID string) bool {
	e := s.execution(runID)
	return e != nil && e.waitsForCards.Load()
}

// reportReady tells the receivers, in one message, of all that a run has left for a person.
func (s *Scheduler) reportReady(ctx context.Context, run Run) {
	waiting, _ := s.waiting(ctx) // the link is right without them
	cfg := s.Guard.Config()
	if len(waiting[run.Job])+run.skipped > 0 {
		s.announce(notify.Card, notify.Message{
			Type: "job.ready", Text: headline(run.Job, waiting[run.Job], run.skipped), Link: cfg.InboxURL() + run.Link(), Job: run.Job, Room: cfg.Jobs[run.Job].Room.Text,
		}, "")
	}
}

func (s *Scheduler) announceCard(card guard.Card) {
	m := notify.Message{Type: "card.waiting", Text: "A card waits for your decision", Link: s.Guard.Link(card.ID), Job: card.Job, Room: card.Room}
	waiting := card.ID
	switch card.State {
	case guard.StateUnknown:
		m.Type, m.Text, waiting = "card.unknown", "An approved action may or may not have happened, and needs checking", ""
	case guard.StateDone:
		m.Type, m.Text, waiting = "card.done", "An action whose outcome was unknown did happen", ""
	case guard.StateFailed:
		m.Type, m.Text, waiting = "card.failed", "An action whose outcome was unknown did not happen", ""
	}
	switch {
	case card.Job != "":
		m.Text += fmt.Sprintf(", from the job “%s”", card.Job)
	case card.Room != "":
		m.Text += fmt.Sprintf(", in the room “%s”", card.Room)
	}
	m.Text += "."
	s.announce(notify.Card, m, waiting)
}

// reportHelp tells the receivers of cards that the job waits for a person to take over its page.
func (e *execution) reportHelp(runID string) {
	e.s.announce(notify.Card, notify.Message{
		Type: "help.wanted", Text: fmt.Sprintf("The job “%s” waits for a person to finish a sign-in.", e.record.Job),
		Link: e.s.Guard.Config().InboxURL() + "/runs/" + runID + "/takeover", Job: e.record.Job, Room: e.plan.Room.Text,
	}, "")
}

func (s *Scheduler) reportFailure(run Run) {
	cfg := s.Guard.Config()
	room, verb := cfg.Jobs[run.Job].Room.Text, map[State]string{Failed: "failed", Interrupted: "was interrupted"}[run.State]
	text := fmt.Sprintf("The job “%s” %s.", run.Job, verb)
	s.Recorder.Record(recording.Receipt{
		Run: run.Recording, Room: room, Connection: connectionJob, Tool: strings.TrimSuffix(text, "."), Status: string(run.State), Text: run.Summary, Attention: true,
	})
	s.announce(notify.Failure, notify.Message{
		Type: "job." + string(run.State), Text: text, Link: cfg.InboxURL() + "/jobs/" + url.PathEscape(run.Job), Job: run.Job, Room: room,
	}, "")
}

func (s *Scheduler) announce(topic string, m notify.Message, card string) {
	m.ID, m.Time = ident.New("msg"), s.Now().UTC()
	for name, receiver := range s.Guard.Config().Notify {
		if !slices.Contains(receiver.On, topic) {
			continue
		}
		select {
		case s.notices <- notice{name, m, card}:
		default:
			slog.Error("a notification is dropped: too many wait for the database", "receiver", name)
		}
	}
}

// queueNotices moves notices into River, which keeps them across failures and restarts.
func (s *Scheduler) queueNotices() {
	for {
		select {
		case card := <-s.Cards:
			s.reportCard(card)
		case n := <-s.notices:
			for s.queueNotice(n) != nil {
				if !s.pause() {
					return
				}
			}
		case <-s.ctx.Done():
			return
		}
	}
}

func (s *Scheduler) queueNotice(n notice) error {
	client, err := s.river()
	if err == nil {
		_, err = client.Insert(context.WithoutCancel(s.ctx), n, nil)
	}
	return err
}

// queueLastNotices stores what is left at shutdown, such as the news of the runs that it interrupted.
func (s *Scheduler) queueLastNotices() {
	for len(s.notices) > 0 {
		if s.queueNotice(<-s.notices) != nil {
			return
		}
	}
}

func (s *Scheduler) deliver(ctx context.Context, job *river.Job[notice]) error {
	n := job.Args
	if _, configured := s.Guard.Config().Notify[n.Receiver]; !configured {
		return nil
	}
	if news, err := s.isNews(ctx, n.Card); err != nil || !news {
		return err
	}
	return s.send(ctx, n.Receiver, n.Message)
}

// isNews is false for a card that no longer waits, and for one behind an earlier card of its run:
// fifty expenses from one job make one notification.
func (s *Scheduler) isNews(ctx context.Context, cardID string) (bool, error) {
	if cardID == "" {
		return true, nil
	}
	card, err := s.Guard.Card(ctx, cardID)
	if errors.Is(err, guard.ErrNotFound) || err == nil && card.State != guard.StatePending {
		return false, nil
	}
	if err != nil || card.Run == "" {
		return err == nil, err
	}
	earlier, err := s.Guard.Cards(ctx, guard.CardFilter{State: guard.StatePending, Run: card.Run, Before: card.ID, Limit: 1})
	return len(earlier) == 0 || earlier[0].Background, err
}

func (s *Scheduler) send(ctx context.Context, name string, m notify.Message) error {
	receiver, problem := s.Guard.Config().Notify[name], ""
	if err := s.post(ctx, name, receiver, m); err != nil {
		problem = store.Text(s.Vault.Redact(err.Error()))
	}
	// This is only for show. Failing here would send the message a second time.
	_, _ = s.DB.Change(ctx, `INSERT INTO notification_results (receiver, tried, problem) VALUES ($1, $2, $3)
		ON CONFLICT (receiver) DO UPDATE SET tried = $2, problem = $3`, name, s.Now().UnixMilli(), problem)
	s.Guard.Changed()
	if problem != "" {
		return fmt.Errorf("the notification %q was not delivered: %s", name, problem)
	}
	return nil
}

func (s *Scheduler) post(ctx context.Context, name string, receiver config.Receiver, m notify.Message) error {
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	if receiver.Type == "email" {
		return email.Notify(ctx, s.Registry, receiver.Connection.Text, nil, "belay: "+m.Text, m.Text+"\n\n"+m.Link+"\n")
	}
	secret, err := s.useSecret(ctx, receiverSecret(name, receiver), "")
	if err != nil {
		return err
	}
	return notify.Post(ctx, s.Route.Client(), receiver, secret, m, s.Now())
}

// Receiver is an entry of "notify", with how its last notification went.
type Receiver struct {
	Name    string    `json:"name"`
	Type    string    `json:"type"`
	On      []string  `json:"on"`
	Tried   time.Time `json:"tried,omitzero"`
	Problem string    `json:"problem,omitempty"`
}

// Receivers lists the receivers by name.
func (s *Scheduler) Receivers(ctx context.Context) ([]Receiver, error) {
	configured, list := s.Guard.Config().Notify, []Receiver{}
	for _, name := range slices.Sorted(maps.Keys(configured)) {
		r := Receiver{Name: name, Type: configured[name].Type, On: configured[name].On}
		var tried int64
		err := s.DB.QueryRowContext(ctx, `SELECT tried, problem FROM notification_results WHERE receiver = $1`, name).Scan(&tried, &r.Problem)
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return nil, err
		}
		r.Tried = store.Time(tried)
		list = append(list, r)
	}
	return list, nil
}

// TestReceiver sends a notification at once, and returns why it was not delivered.
func (s *Scheduler) TestReceiver(ctx context.Context, name string) error {
	cfg := s.Guard.Config()
	if _, ok := cfg.Notify[name]; !ok {
		return guard.Problemf(guard.ErrNotFound, `there is no %q under "notify"%s`, name, config.Suggest(name, slices.Sorted(maps.Keys(cfg.Notify))))
	}
	m := notify.Message{ID: ident.New("msg"), Type: "test", Time: s.Now().UTC(), Text: "This is a test of belay's notifications.", Link: cfg.InboxURL() + "/jobs"}
	if err := s.send(ctx, name, m); err != nil {
		return guard.Problemf(guard.ErrInvalid, "%v", err)
	}
	return nil
}
