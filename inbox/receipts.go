package inbox

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"belay/audit/recording"
	"belay/browser"
	"belay/guard"
	"belay/guard/policy"
)

const needsAttention = "attention"

type receiptQuery struct {
	Search     string `json:"search,omitempty" jsonschema:"whole words, all of which a receipt must have"`
	From       string `json:"from,omitempty" jsonschema:"the first day, such as 2027-03-01"`
	To         string `json:"to,omitempty" jsonschema:"the last day"`
	Zone       string `json:"zone,omitempty" jsonschema:"of those days, such as Europe/Berlin; by default the daemon's"`
	Approver   string `json:"approver,omitempty" jsonschema:"who approved it, or * for anyone"`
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
	People, Approvers            []string
	Older, Export                string
	Mistake                      string // in what was asked for
	Indexing                     bool
}

// Filtered reports whether the list leaves anything out.
func (v receiptsView) Filtered() bool { return v.receiptQuery != receiptQuery{} }

// Narrowed reports whether one of the filters that fold away is in use.
func (v receiptsView) Narrowed() bool { return v.Room+v.Connection+v.Person+v.Outcome != "" }

// shownReceipt is a receipt with the guard's account of it laid out.
type shownReceipt struct {
	recording.Receipt
	Dropped  int // reports on the page's use
	Judged   []guard.Judged
	Readable []string
	Sent     []guard.Sent
	Shown    *shownCard // its card, if that is still kept
}

var outcomes = []string{"done", "failed", "unknown", "held", "rejected", "expired", "withdrawn", "skipped", "refused", "simulated"}

func (s *Server) receiptRoutes() {
	s.page(guard.Member, "/receipts", "receipts", s.receiptsPage)
	s.page(guard.Member, "/receipts/{id}", "receipt", func(r *request) (view, error) {
		receipt, err := s.Recorder.Receipt(r.Context(), r.PathValue("id"))
		return view{Title: "Receipt", Live: true, Data: s.showReceipt(r, receipt)}, err
	})
	s.handle(guard.Member, "GET "+receiptsCSVPath, s.exportReceipts)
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

func (q receiptQuery) filter(r *request) (filter recording.ReceiptFilter, err error) {
	filter = recording.ReceiptFilter{
		Search: q.Search, Approver: q.Approver, Run: q.Run, Room: q.Room, Connection: q.Connection, Person: q.Person, Status: q.Outcome,
		Page: recording.Page{After: q.After, Limit: q.Limit},
	}
	if q.Outcome == needsAttention {
		filter.Status, filter.Attention = "", true
	}
	if _, err := time.LoadLocation(q.Zone); err != nil {
		return filter, refuse(http.StatusBadRequest, "zone must be the name of a time zone, such as Europe/Berlin")
	}
	filter.From, filter.Before, err = period(q.From, q.To, r.zone())
	return filter, err
}

// shownFilter leaves out an agent's waiting for a card, which would fill the page.
func (q receiptQuery) shownFilter(r *request) (recording.ReceiptFilter, error) {
	filter, err := q.filter(r)
	if q.Outcome == "" {
		filter.NotStatus = guard.StatusJoined
	}
	return filter, err
}

func (s *Server) listReceipts(r *request, in receiptQuery) (receiptsReply, error) {
	filter, err := in.filter(r)
	if err != nil {
		return receiptsReply{}, err
	}
	receipts, next, err := s.Recorder.Receipts(r.Context(), filter)
	return receiptsReply{list(receipts), next}, err
}

func (s *Server) receiptsPage(r *request) (view, error) {
	v, ctx := receiptsView{Outcomes: outcomes}, r.Context()
	if err := r.decode(&v.receiptQuery); err != nil {
		return view{}, err
	}
	var next string
	filter, err := v.shownFilter(r)
	if err == nil {
		v.Receipts, next, err = s.Recorder.Receipts(ctx, filter)
	}
	if statusOf(err) == http.StatusBadRequest {
		v.Mistake, err = err.Error(), nil // beside the form, which keeps what was typed
	}
	runs, _, runsErr := s.Recorder.Runs(ctx, recording.RunFilter{Page: recording.Page{Limit: 100}})
	for _, run := range runs {
		v.People = append(v.People, run.Person)
	}
	approvers, approversErr := s.Recorder.Approvers(ctx)
	indexing, indexErr := s.Recorder.Indexing(ctx)
	connections := append(slices.Collect(maps.Keys(s.Guard.Config().Connections)), policy.BrowserConnection, guard.OwnConnection)
	v.People, v.Connections, v.Rooms = choices(v.People, v.Person), choices(connections, v.Connection), choices(s.roomNames(), roomName(v.Room))
	v.Approvers, v.Indexing = choices(approvers, strings.TrimPrefix(v.Approver, recording.AnyApprover)), indexing
	query := r.URL.Query()
	query.Set("zone", r.zone().String())
	v.Older, v.Export = r.linkAfter(next), r.linkTo(receiptsCSVPath)+"&"+query.Encode()
	return view{Title: "Receipts", Live: indexing, Data: v}, errors.Join(err, runsErr, approversErr, indexErr)
}

// choices lists a filter's values in order, with the chosen one even if it no longer exists.
func choices(values []string, chosen string) []string {
	values = slices.DeleteFunc(append(values, chosen), func(value string) bool { return value == "" })
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

func (s *Server) showReceipt(r *request, receipt recording.Receipt) shownReceipt {
	trace := guard.ParseTrace(receipt.Actions)
	shown := shownReceipt{Receipt: receipt, Judged: trace.Actions, Readable: trace.Readable()}
	for _, raw := range trace.Evidence {
		var evidence browser.Evidence
		if json.Unmarshal(raw, &evidence) == nil {
			shown.Dropped += evidence.Dropped
		}
	}
	if card, err := s.Guard.Card(r.Context(), receipt.Card); err == nil { // a receipt may outlive its card
		shown.Shown = new(showCard(r, card, nil, textInList))
	}
	shown.Sent, _ = s.Guard.Sent(r.Context(), receipt) // like its card, they may be gone
	return shown
}
