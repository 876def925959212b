package inbox

import (
	"errors"
	"maps"
	"slices"

	"belay/audit/recording"
	"belay/guard"
	"belay/guard/policy"
)

const needsAttention = "attention"

type receiptQuery struct {
	Run        string `json:"run,omitempty"`
	Room       string `json:"room,omitempty" jsonschema:"a room's name, or - for runs without one"`
	Connection string `json:"connection,omitempty"`
	Person     string `json:"person,omitempty"`
	Outcome    string `json:"outcome,omitempty" jsonschema:"a status, or attention for those that need it"`
	After      string `json:"after,omitempty" jsonschema:"the next of the page before"`
	Limit      int    `json:"limit,omitempty"`
}

type receiptsReply struct {
	Receipts []recording.Receipt `json:"receipts"`
	Next     string              `json:"next,omitempty"`
}

type receiptsView struct {
	receiptQuery
	Receipts                     []recording.Receipt
	Rooms, Connections, Outcomes []string
	People                       []string
	Older                        string
}

// Filtered reports whether the list leaves anything out.
func (v receiptsView) Filtered() bool { return v.receiptQuery != receiptQuery{} }

// shownReceipt is a receipt with the guard's account of it laid out.
type shownReceipt struct {
	recording.Receipt
	Judged   []guard.Judged
	Readable []string
	Answered *guard.Card
}

var outcomes = []string{"done", "failed", "unknown", "held", "rejected", "expired", "withdrawn", "skipped", "refused", "simulated"}

func (s *Server) receiptRoutes() {
	s.page(guard.Member, "/receipts", "receipts", s.receiptsPage)
	s.page(guard.Member, "/receipts/{id}", "receipt", func(r *request) (view, error) {
		receipt, err := s.Recorder.Receipt(r.Context(), r.PathValue("id"))
		return view{Title: "Receipt", Live: true, Data: s.showReceipt(r, receipt)}, err
	})
	api(s, guard.Member, "GET /api/receipts", "List receipts, newest first", s.listReceipts)
	api(s, guard.Member, "GET /api/receipts/{id}", "Get one receipt", func(r *request, _ none) (recording.Receipt, error) {
		return s.Recorder.Receipt(r.Context(), r.PathValue("id"))
	})
	api(s, guard.Member, "POST /api/receipts/dismiss", "Say that receipts need no more attention", func(r *request, in idsBody) (none, error) {
		for _, id := range in.IDs {
			if err := s.Recorder.Dismiss(r.Context(), id); err != nil {
				return none{}, err
			}
		}
		return none{}, nil
	})
	api(s, guard.Member, "POST /api/receipts/{id}/only-reads", "Mark a receipt's skipped requests as reads", func(r *request, _ none) (none, error) {
		return none{}, s.Guard.MarkReads(r.Context(), r.Person, r.PathValue("id"))
	})
}

func (q receiptQuery) filter() recording.ReceiptFilter {
	filter := recording.ReceiptFilter{
		Run: q.Run, Room: q.Room, Connection: q.Connection, Person: q.Person, Status: q.Outcome,
		Page: recording.Page{After: q.After, Limit: q.Limit},
	}
	if q.Outcome == needsAttention {
		filter.Status, filter.Attention = "", true
	}
	return filter
}

func (s *Server) listReceipts(r *request, in receiptQuery) (receiptsReply, error) {
	receipts, next, err := s.Recorder.Receipts(r.Context(), in.filter())
	return receiptsReply{list(receipts), next}, err
}

func (s *Server) receiptsPage(r *request) (view, error) {
	v := receiptsView{Outcomes: outcomes}
	if err := r.decode(&v.receiptQuery); err != nil {
		return view{}, err
	}
	filter := v.filter()
	if v.Outcome == "" {
		filter.NotStatus = guard.StatusJoined // an agent's waiting for one card would fill the page
	}
	receipts, next, listErr := s.Recorder.Receipts(r.Context(), filter)
	runs, _, runsErr := s.Recorder.Runs(r.Context(), recording.RunFilter{Page: recording.Page{Limit: 100}})
	for _, run := range runs {
		v.People = append(v.People, run.Person)
	}
	connections := append(slices.Collect(maps.Keys(s.Guard.Config().Connections)), policy.BrowserConnection, guard.OwnConnection)
	v.People, v.Connections, v.Rooms = choices(v.People, v.Person), choices(connections, v.Connection), choices(s.roomNames(), roomName(v.Room))
	v.Receipts, v.Older = receipts, r.linkAfter(next)
	return view{Title: "Receipts", Data: v}, errors.Join(listErr, runsErr)
}

// choices lists a filter's values in order, with the chosen one even if it no longer exists.
func choices(values []string, chosen string) []string {
	values = slices.DeleteFunc(append(values, chosen), func(value string) bool { return value == "" })
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

func (s *Server) showReceipt(r *request, receipt recording.Receipt) shownReceipt {
	trace := guard.ParseTrace(receipt.Actions)
	shown := shownReceipt{Receipt: receipt, Judged: trace.Actions, Readable: trace.Readable()}
	if card, err := s.Guard.Card(r.Context(), receipt.Card); err == nil && card.State != guard.StatePending { // a receipt may outlive its card
		shown.Answered = &card
	}
	return shown
}
