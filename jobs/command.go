package jobs

import (
	"context"
	"errors"
)

func (e *execution) runCommand(context.Context) (string, error) {
	return "", errors.New("there is no sandbox, and belay runs no command without one")
}
