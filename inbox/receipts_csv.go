package inbox

import (
	"encoding/csv"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"belay/audit"
	"belay/internal/plain"
)

const receiptsCSVPath = "/api/receipts/export.csv"

var csvColumns = []string{"Time", "What", "Outcome", "Site", "Amount", "Currency", "Payee", "Approved by", "Values", "Room", "Person", "Tool", "Receipt", "Run", "Card"}

// exportReceipts writes every receipt that the page's filters leave, a page at a time.
func (s *Server) exportReceipts(w http.ResponseWriter, r *request) error {
	var query receiptQuery
	if err := r.decode(&query); err != nil {
		return err
	}
	query.After, query.Limit = "", 500
	filter, err := query.shownFilter(r)
	if err != nil {
		return err
	}
	receipts, next, err := s.Recorder.Receipts(r.Context(), filter)
	if err != nil {
		return err
	}
	if err := s.Log.Commit(r.Context(), nil, audit.Entry{Event: "receipts.exported", Actor: r.Person.Name}); err != nil {
		return err
	}
	zone := r.zone()
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="belay-receipts-`+time.Now().In(zone).Format(time.DateOnly)+`.csv"`)
	_, _ = io.WriteString(w, "\uFEFF") // without it, Excel does not take the file for UTF-8
	table := csv.NewWriter(w)
	table.UseCRLF = true
	_ = table.Write(csvColumns) // Error reports a failure
	for {
		for _, c := range receipts {
			_ = table.Write(cells(c.Started.In(zone).Format(time.DateTime), headline(c), c.Status, c.Site, c.Amount, c.Currency, c.Payee,
				c.Approver, c.Values, c.Room, c.Person, c.Tool, c.ID, c.Run, c.Card))
		}
		if table.Flush(); next == "" || table.Error() != nil {
			return nil //nolint:nilerr // the reader has gone
		}
		filter.After = next
		if receipts, next, err = s.Recorder.Receipts(r.Context(), filter); err != nil {
			slog.Error("the export of receipts was cut off", "error", err)
			panic(http.ErrAbortHandler) // the browser then shows a failed download, not a short file
		}
	}
}

// cells keeps each value text, also where a spreadsheet splits lines at semicolons and so ignores the quotes.
func cells(values ...string) []string {
	for i, value := range values {
		pieces := strings.Split(plain.Line(strings.ReplaceAll(value, "\n", " | ")), ";")
		for j, piece := range pieces {
			if pieces[j] = plain.Cell(piece); j > 0 && strings.HasPrefix(piece, `"`) {
				pieces[j] = " " + piece
			}
		}
		values[i] = strings.Join(pieces, ";")
	}
	return values
}
