package admin

import (
	"context"

	"belay/audit/recording"
	"belay/daemon"
)

// Recover replaces the first owner's password, says so on the inbox's home page, and returns the next recovery code.
func Recover(ctx context.Context, s *daemon.Stores, code string, password func() (string, error)) (next string, err error) {
	if next, err = s.Team().Recover(ctx, code, password); err == nil {
		s.Recorder.Record(recording.Receipt{
			Tool: "The owner's password was replaced", Status: "recovered", Attention: true,
			Text: "The recovery code was used on the daemon's machine. If that was not you, stop the daemon and change the saved sign-ins.",
		})
	}
	return next, err
}
