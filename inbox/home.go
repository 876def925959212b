package inbox

import (
	"errors"
	"slices"

	"belay/audit/recording"
	"belay/guard"
	"belay/jobs"
)

const recentOnHome = 6

type homeView struct {
	BrokenRules []guard.RuleFailure
	Queue       queue
	Jobs        []jobs.Notice
	Questions   []guard.Question
	Unknown     []guard.Card
	Offers      []guard.Offer
	Hosts       []wantedHosts
	Attention   []recording.Receipt
	Running     []guard.RunInfo
	Decided     []guard.Card
	Ran         []recording.Run
}

// Calm reports whether nothing waits for a person.
func (h homeView) Calm() bool {
	return h.Queue.Count+len(h.Questions)+len(h.Unknown)+len(h.Jobs)+len(h.BrokenRules) == 0
}

// Asking is the question that goes above the cards, since it waits only minutes. More than one could bury them.
func (h homeView) Asking() []guard.Question { return firstOf(h.Questions, 1) }

// AskingMore is the other questions.
func (h homeView) AskingMore() []guard.Question { return h.Questions[len(h.Asking()):] }

type questionsReply struct {
	Questions []guard.Question `json:"questions"`
}

type answerBody struct {
	Answer string `json:"answer"`
}

func (s *Server) homeRoutes() {
	s.page(guard.Member, "/{$}", "home", s.homePage)
	api(s, guard.Member, "GET /api/questions", "List the agents' open questions", func(r *request, _ none) (questionsReply, error) {
		questions, err := s.Guard.Questions(r.Context())
		return questionsReply{list(questions)}, err
	})
	api(s, guard.Member, "POST /api/questions/{id}/answer", "Answer a question", func(r *request, in answerBody) (none, error) {
		return none{}, s.Guard.Answer(r.Context(), r.Person, r.PathValue("id"), in.Answer)
	})
}

func (s *Server) homePage(r *request) (view, error) {
	ctx := r.Context()
	var h homeView
	var errs [9]error
	h.Queue, h.Jobs, errs[0] = s.queueAndJobs(r)
	h.Questions, errs[1] = s.Guard.Questions(ctx)
	h.Unknown, errs[2] = s.Guard.Cards(ctx, guard.CardFilter{State: guard.StateUnknown, Unseen: true})
	h.Offers, errs[3] = s.Guard.Offers(ctx)
	var blocked []guard.BlockedHost
	blocked, errs[4] = s.Guard.BlockedHosts(ctx)
	h.Hosts = firstOf(hostsToAnswer(blocked), recentOnHome)
	h.Attention, _, errs[5] = s.Recorder.Receipts(ctx, recording.ReceiptFilter{Attention: true, Page: recording.Page{Limit: recentOnHome}})
	h.Running, errs[6] = s.Guard.Runs(ctx)
	h.Decided, errs[7] = s.Guard.Cards(ctx, guard.CardFilter{Limit: recentOnHome + min(h.Queue.Count, openCards)})
	h.Ran, _, errs[8] = s.Recorder.Runs(ctx, recording.RunFilter{Page: recording.Page{Limit: recentOnHome + len(h.Running)}})
	var rulesErr error
	h.BrokenRules, rulesErr = s.Guard.RuleFailures(ctx)

	h.Attention = slices.DeleteFunc(h.Attention, func(receipt recording.Receipt) bool {
		return slices.ContainsFunc(h.Unknown, func(card guard.Card) bool { return card.ID == receipt.Card })
	})
	h.Queue.Open = slices.DeleteFunc(h.Queue.Open, func(c shownCard) bool { return c.State == guard.StateUnknown }) // it is under Unknown
	h.Decided = slices.DeleteFunc(h.Decided, func(c guard.Card) bool { return c.State == guard.StatePending })
	h.Ran = slices.DeleteFunc(h.Ran, func(run recording.Run) bool { return run.State == recording.Running })
	h.Decided, h.Ran = firstOf(h.Decided, recentOnHome), firstOf(h.Ran, recentOnHome)
	return view{Title: "Home", Live: true, Data: h}, errors.Join(append(errs[:], rulesErr)...)
}

// queueAndJobs leaves out of the queue the cards of a job that has several: its own page has them.
func (s *Server) queueAndJobs(r *request) (_ queue, notices []jobs.Notice, _ error) {
	pending, err := s.Guard.Cards(r.Context(), guard.CardFilter{State: guard.StatePending})
	if err == nil && s.Jobs != nil {
		notices, err = s.Jobs.Notices(r.Context(), pending)
	}
	if err != nil {
		return queue{}, nil, err
	}
	onItsPage := func(card guard.Card) bool {
		return card.Durable && slices.ContainsFunc(notices, func(n jobs.Notice) bool { return n.Job == card.Job && n.Cards > 1 })
	}
	q, err := s.queueOf(r, slices.DeleteFunc(pending, onItsPage))
	q.Open = slices.DeleteFunc(q.Open, func(c shownCard) bool { return c.Pending && onItsPage(c.Card) }) // it was on screen before there were more
	return q, notices, err
}

func firstOf[T any](items []T, n int) []T { return items[:min(n, len(items))] }
