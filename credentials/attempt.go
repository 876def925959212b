package credentials

import "context"

// Reserve makes this process's other attempts with a sign-in wait until release is called, so that
// eight jobs with a wrong password make one failed attempt and not eight.
func (v *Vault) Reserve(ctx context.Context, name string) (release func(), err error) {
	stored, _ := v.attempts.LoadOrStore(name, make(chan struct{}, 1))
	slot := stored.(chan struct{}) //nolint:errcheck // stored just above
	select {
	case slot <- struct{}{}:
		return func() { <-slot }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
