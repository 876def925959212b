package checkup

import (
	"context"
	"time"

	"belay/audit/recording"
	"belay/guard"
)

// History is the recorded runs that a replay or a suggestion draws on.
type History struct {
	Recorder *recording.Recorder
	Since    time.Time
	Run      string // only this one, however old, if set
}

// each visits every recorded call that was judged, newest first.
func (h History) each(ctx context.Context, visit func(recording.Receipt, guard.Trace)) error {
	filter := recording.ReceiptFilter{Run: h.Run, Page: recording.Page{Limit: 500}}
	if h.Run != "" {
		if _, err := h.Recorder.Run(ctx, h.Run); err != nil {
			return err
		}
	}
	for {
		receipts, next, err := h.Recorder.Receipts(ctx, filter)
		if err != nil {
			return err
		}
		for _, receipt := range receipts {
			if h.Run == "" && receipt.Started.Before(h.Since) {
				return nil
			}
			if trace := guard.ParseTrace(receipt.Actions); len(trace.Actions) > 0 {
				visit(receipt, trace)
			}
		}
		if filter.After = next; next == "" {
			return nil
		}
	}
}
